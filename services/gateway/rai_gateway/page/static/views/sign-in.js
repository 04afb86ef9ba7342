// Signing in by way of the campus's provider, or with the two keys of a profile.

import { call, Problem } from "../api.js";
import { html } from "../html.js";
import { useLoaded } from "../loading.js";
import { ActionButton, Field, Form } from "../parts/form.js";
import { Notice } from "../parts/layout.js";
import { leaveForProvider, signIn } from "../session.js";
import { refreshUser } from "../view.js";

const KEY = { class: "keys", required: true, spellcheck: false, autocapitalize: "off" };

export function SignIn() {
  const [options] = useLoaded(() => call("v1/sign-in"));
  return html`
    ${options?.has_provider &&
    html`
      <p class="centred"><${ActionButton} class="primary" onClick=${() => leaveForProvider("sign-in")}>Use your campus account<//></p>
      <p class="quiet centred">or your keys</p>
    `}
    <${Form} class="card padded" submit="Sign in" onSubmit=${signInWith} onPaste=${takeProfile}>
      ${!isSecureContext && html`<${Notice}>This address is plain HTTP: others may see your keys.<//>`}
      <p class="quiet">Your keys are in <code>.rai_profile</code>. Paste the whole file to fill in both.</p>
      <${Field} label="Access key" name="access" autocomplete="username" ...${KEY} />
      <${Field} label="Secret key" name="secret" autocomplete="current-password" type="password" ...${KEY} />
    <//>
    <p class="quiet centred">
      Or run <code>rai web</code> to be signed in without typing.<br />
      New here? ${options?.has_provider === false && "Follow the link of your invitation. "}<a href="#/client">Get the client</a>.
    </p>
  `;
}

async function signInWith({ access, secret }) {
  const keys = `${access.trim()}:${secret.trim()}`;
  if (!/^\w+:\w+$/.test(keys)) throw new Problem(400, "A key holds only letters and digits. Copy it from your profile.");
  await signIn(`Basic ${btoa(keys)}`);
  refreshUser();
}

function takeProfile(event) {
  const text = event.clipboardData.getData("text");
  const keys = ["access", "secret"].map((name) => new RegExp(`${name}[-_ ]key\\s*[:=]\\s*["']?(\\w+)`, "i").exec(text));
  if (!keys.every(Boolean)) return;
  event.preventDefault();
  const { access, secret } = event.currentTarget.elements;
  [access.value, secret.value] = keys.map((found) => found[1]);
}

// Accepting an invitation. Only the button uses it up, since mail filters open links.

import { keepToken, send } from "../../api.js";
import { html } from "../../html.js";
import { useLoaded } from "../../loading.js";
import { Form } from "../../parts/form.js";
import { Loading, Notice } from "../../parts/layout.js";
import { go, refreshUser } from "../../view.js";
import { SignIn } from "../sign-in.js";

export function Invitation({ user, query: { token = "" } }) {
  const [invited] = useLoaded(() => send("POST", "v1/sign-in/invitation/check", { token }), [token]);
  if (!invited) return html`<${Loading} />`;
  const isJoining = invited.needs_sign_in;

  async function accept() {
    keepToken(await send("POST", `v1/${isJoining ? "account" : "sign-in"}/invitation`, { token }));
    go("#/account?welcome=1", { replace: true });
    refreshUser();
  }

  if (isJoining && user?.username !== invited.user) {
    return html`
      <${Notice}>
        Another course has made the account ${invited.user}. Sign in to it, to join ${invited.course}. If you cannot, ask
        the operator for an invitation.
      <//>
      <${SignIn} />
    `;
  }
  return html`
    <${Form} class="card padded" submit="Accept the invitation" onSubmit=${accept}>
      <p>This invitation is for <strong>${invited.user}</strong>${invited.course && `, to ${invited.course}`}. It works once.</p>
      ${isJoining && html`<p>Your present keys and sessions end, so that only you get into this course. You then get a new key.</p>`}
      ${user && !isJoining && html`<p class="quiet">It takes the place of your sign-in as ${user.username}.</p>`}
    <//>
  `;
}

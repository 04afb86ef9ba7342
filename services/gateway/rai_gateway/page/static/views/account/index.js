// One's own keys and sessions.

import { notify } from "../../alerts.js";
import { call, send } from "../../api.js";
import { html, useState } from "../../html.js";
import { useLoaded } from "../../loading.js";
import { Dialog, DialogButton } from "../../parts/dialog.js";
import { ActionButton, Field } from "../../parts/form.js";
import { Empty, Loading, Section } from "../../parts/layout.js";
import { Table } from "../../parts/table.js";
import { Quiet, Time } from "../../parts/text.js";
import { save } from "../../saving.js";
import { leaveForProvider } from "../../session.js";

const loadAccount = async () => ({ ...(await call("v1/account/credentials")), ...(await call("v1/sign-in")) });

export function Account({ user, query }) {
  const [account, reload] = useLoaded(loadAccount);
  const [profile, setProfile] = useState(null);
  if (!account) return html`<${Loading} />`;

  async function makeKey({ name }) {
    setProfile((await send("POST", "v1/account/keys", { name })).profile);
    reload();
  }
  const [keys, sessions] = ["key", "session"].map((kind) => account.credentials.filter((each) => each.kind === kind));
  // Someone who came by an invitation may never have been given the operator's key, which alone has no date.
  const lacksKey = !keys.some((key) => key.created_at || !query.welcome);
  const keyTools = html`
    <div class="buttons">
      <a class="button" href="#/device">Enter a device's code</a>
      <${DialogButton} label="New key" submit="Make the key" onSubmit=${makeKey}>
        <${Field} label="Name" name="name" hint="Where you will use it, such as “laptop”." required maxlength="100" />
      <//>
    </div>
  `;
  return html`
    ${!account.is_linked && (account.has_provider || lacksKey) &&
    html`<${WayBackIn} user=${user} hasProvider=${account.has_provider} onSave=${() => makeKey({ name: "My profile" })} />`}
    <${Section} title="Keys" tools=${keyTools}>
      ${keys.length
        ? html`<${Credentials} rows=${keys} onChange=${reload} />`
        : html`<${Empty} title="No keys yet">Run <code>rai login --sso</code> on your computer to get one.<//>`}
    <//>
    <${Section} title="Sessions"><${Credentials} rows=${sessions} onChange=${reload} /><//>
    ${profile && html`<${Profile} text=${profile} onClose=${() => setProfile(null)} />`}
  `;
}

const WayBackIn = ({ user, hasProvider, onSave }) => html`
  <div class="card padded prompt">
    <h2>Before you leave</h2>
    ${hasProvider
      ? html`
          <p>Link your campus sign-in, and it will bring you to the account ${user.username} from now on.</p>
          <${ActionButton} class="primary" onClick=${() => leaveForProvider("account")}>Link campus sign-in<//>
        `
      : html`
          <p>This session ends within 12 hours. You need a profile to sign in again, and to use <code>rai</code>.</p>
          <${ActionButton} class="primary" onClick=${onSave}>Get my profile<//>
        `}
  </div>
`;

function Credentials({ rows, onChange }) {
  const when = (at) => at && html`<${Time} at=${at} />`;
  const columns = {
    Name: (row) => html`${row.name}${row.is_current && html`<${Quiet}> · this one<//>`}`,
    ...(rows[0]?.kind === "key"
      ? { "Access key": (row) => html`<code>${row.id}</code>` }
      : { Rights: (row) => (row.scope === "full" ? "Full rights" : "Reads and cancels") }),
    Made: (row) => when(row.created_at),
    "Last used": (row) => when(row.used_at),
    Action: (row) => html`<${Revoke} credential=${row} onDone=${onChange} />`,
  };
  return html`<${Table} rows=${rows} columns=${columns} wide=${["Name"]} />`;
}

function Revoke({ credential: { id, kind, name }, onDone }) {
  async function revoke() {
    await send("DELETE", `v1/account/credentials/${id}`);
    notify(`Revoked “${name}”.`);
    onDone();
  }
  const effect = kind === "key" ? "It stops working, and browsers that used it are signed out." : "That browser is signed out.";
  return html`<${DialogButton} label="Revoke" title="Revoke “${name}”?" danger onSubmit=${revoke}><p>${effect}</p><//>`;
}

const Profile = ({ text, onClose }) => html`
  <${Dialog} title="Your profile" class="padded wide" onClose=${onClose}>
    <p>It is shown only this once. Save it as <code>.rai_profile</code> in your home folder, and give it to nobody.</p>
    <pre class="profile">${text}</pre>
    <div class="buttons">
      <button type="button" class="primary" onClick=${() => save(text, "rai_profile")}>Download</button>
      <button type="button" onClick=${onClose}>Done</button>
    </div>
  <//>
`;

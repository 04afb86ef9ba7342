// Giving a key to the computer on which `rai login --sso` shows a code.
// The code is typed and never comes in a link, which someone else could send.

import { call, send } from "../../api.js";
import { html, useState } from "../../html.js";
import { ActionButton, Field, Form } from "../../parts/form.js";
import { Empty, Facts, Notice } from "../../parts/layout.js";

export function Device({ user }) {
  const [device, setDevice] = useState(null);
  const [isApproved, setApproved] = useState(null);

  async function find({ code }) {
    const path = `v1/account/devices/${code.replace(/[^a-z]/gi, "") || "none"}`;
    setDevice({ ...(await call(path)), path });
  }
  async function decide(approve) {
    await send("POST", device.path, { approve });
    setApproved(approve);
  }

  if (isApproved) return html`<${Empty} title="${device.name} has a key">You can go back to your terminal.<//>`;
  if (isApproved === false) return html`<${Empty} title="Refused">${device.name} has got no key.<//>`;
  if (!device) {
    return html`
      <${Form} key="code" class="card padded" submit="Continue" onSubmit=${find}>
        <${Field} label="Code" name="code" class="keys" hint="As rai login --sso shows it, such as BCDF-GHJK." required
          autocomplete="off" autocapitalize="characters" spellcheck=${false} />
      <//>
    `;
  }
  const refuse = html`<${ActionButton} onClick=${() => decide(false)}>Refuse<//>`;
  return html`
    <${Form} key="decision" class="card padded" submit="Approve" buttons=${refuse} onSubmit=${() => decide(true)}>
      <${Facts} class="details" values=${{ Device: device.name, "Asked from": device.address }} />
      <${Notice} role="status">
        It will be able to do all that ${user.username} can. Approve it only if you have just
        run <code>rai login --sso</code> yourself. If anyone gave you this code, even your instructor, refuse.
      <//>
    <//>
  `;
}

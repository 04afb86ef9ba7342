// Links by which people sign in for the first time. The service shows each only once.

import { coursePath, send } from "../../../api.js";
import { counted, someOf } from "../../../format.js";
import { html, useState } from "../../../html.js";
import { Dialog, DialogButton } from "../../../parts/dialog.js";
import { Field } from "../../../parts/form.js";
import { Notice } from "../../../parts/layout.js";
import { Time } from "../../../parts/text.js";
import { save } from "../../../saving.js";
import { fullName } from "../parts.js";

export function Invite({ course, people }) {
  const [made, setMade] = useState(null);
  const waiting = people.filter((person) => !person.signed_in && !person.disabled);
  const choices = waiting.map((person) => [person.user, fullName(person)]);
  const invite = async ({ user }) => setMade(await send("POST", coursePath(course, "invitations"), user ? { users: [user] } : {}));
  return html`
    ${waiting.length > 0 &&
    html`<${DialogButton} label="Invite" title="Invite people" submit="Make the links" onSubmit=${invite}>
      <${Field} label="Who" name="user" hint="A new link replaces that person's earlier one."
        choices=${[["", `All who have not signed in (${waiting.length})`], ...choices]} />
    <//>`}
    ${made && html`<${Invitations} ...${made} course=${course} onClose=${() => setMade(null)} />`}
  `;
}

function Invitations({ course, invitations, skipped, onClose }) {
  const saveAll = () => save(spreadsheetOf(invitations), `${course.name}-invitations.csv`);
  return html`<${Dialog} title=${counted(invitations.length, "invitation")} class="padded broad" onClose=${onClose}>
    ${invitations.length > 0 &&
    html`<p>
      Send each person their link. It works once, until <${Time} at=${invitations[0].expires_at} />, and is shown only now.
    </p>`}
    ${[...Map.groupBy(skipped, ({ reason }) => reason)].map(
      ([reason, people]) => html`<${Notice} tone="warn">${someOf(people.map(({ user }) => user))}: ${reason}<//>`,
    )}
    <div class="invitations">
      ${invitations.map(
        ({ user, name, url }) => html`<${Field} label=${fullName({ user, name })} readonly value=${url} onFocus=${({ target }) => target.select()} />`,
      )}
    </div>
    <div class="row">
      ${invitations.length > 0 && html`<button class="primary" onClick=${saveAll}>Save as a spreadsheet</button>`}
      <button onClick=${onClose}>Done</button>
    </div>
  <//>`;
}

function spreadsheetOf(invitations) {
  const inert = (text) => text.replace(/^(?=\s*[=+\-@])/, "'"); // or a spreadsheet would run it as a formula
  const cell = (text) => `"${inert(text ?? "").replaceAll('"', '""')}"`;
  const rows = [["username", "name", "email", "link"], ...invitations.map(({ user, name, email, url }) => [user, name, email, url])];
  return new Blob(["\ufeff", ...rows.map((row) => `${row.map(cell).join()}\r\n`)]);
}

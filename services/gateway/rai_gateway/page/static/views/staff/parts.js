// The pieces that the staff's views share.

import { sentence } from "../../format.js";
import { html } from "../../html.js";
import { Message, Quiet } from "../../parts/text.js";
import { address } from "../../view.js";

export const AssignmentLink = ({ name }) => html`<a href="#/staff/assignments/${name}">${name}</a>`;

export const SubmissionLink = ({ id, course, children }) =>
  html`<a href=${address({ path: `staff/submissions/${id}` }, { course })} class=${children ? undefined : "id"}>${children ?? id}</a>`;

export const Person = ({ user, name }) => (name ? html`${name} <${Quiet}>${user}<//>` : user);

/** The same as plain text. */
export const fullName = ({ user, name }) => (name ? `${name} (${user})` : user);

/** Each value that differs between two records, either of which may be null. */
export function Differences({ before, after }) {
  const [old, fresh] = [before ?? {}, after ?? {}];
  const keys = Object.keys({ ...old, ...fresh }).filter((key) => (old[key] ?? "") !== (fresh[key] ?? ""));
  const shown = (value) => (value === "" ? null : value) ?? "none";
  return html`<dl class="differences">
    ${keys.map(
      (key) => html`<div>
        <dt>${key.replaceAll("_", " ")}</dt>
        <dd><del>${shown(old[key])}</del> → <ins>${shown(fresh[key])}</ins></dd>
      </div>`,
    )}
  </dl>`;
}

export const Refusal = ({ text }) => html`<p class="notice bad refusal" role="alert"><${Message} text=${sentence(text)} /></p>`;

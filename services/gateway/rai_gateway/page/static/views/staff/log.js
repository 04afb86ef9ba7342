// The audit log: each change by staff, with who made it, when, and what it replaced.

import { call, coursePath } from "../../api.js";
import { html } from "../../html.js";
import { useLoaded } from "../../loading.js";
import { Empty, Loading } from "../../parts/layout.js";
import { Pager } from "../../parts/links.js";
import { Table } from "../../parts/table.js";
import { Message, Time } from "../../parts/text.js";
import { AssignmentLink, Differences } from "./parts.js";

const PAGE = 50;
const COLUMNS = {
  When: ({ at }) => html`<${Time} at=${at} exact />`,
  Who: ({ actor }) => actor.replace(/^\+(.*)/, "($1)"), // no user's name starts with a plus
  Assignment: ({ assignment }) => assignment && html`<${AssignmentLink} name=${assignment} />`,
  Change: ({ summary, before, after }) => html`<${Message} text=${summary} />
    ${(before || after) &&
    html`<details class="aside"><summary>Before and after</summary><${Differences} before=${before} after=${after} /></details>`}`,
};

export function AuditLog({ course, query: { assignment = "", from } }) {
  const offset = Math.max(0, parseInt(from) || 0);
  const path = coursePath(course, `log?${new URLSearchParams({ offset, limit: PAGE, ...(assignment && { assignment }) })}`);
  const [log] = useLoaded(() => call(path), [path]);
  if (!log) return html`<${Loading} />`;
  return html`
    ${assignment && html`<p class="quiet">Only changes to ${assignment}. <a href="#/staff/log">Show all</a></p>`}
    ${log.entries.length
      ? html`<div class="log"><${Table} rows=${log.entries} columns=${COLUMNS} wide=${["Change"]} /></div>`
      : html`<${Empty} title="No changes yet">Each change to the roster, an assignment, a deadline or a score is listed here.<//>`}
    <${Pager} next=${log.more && offset + PAGE} />
  `;
}

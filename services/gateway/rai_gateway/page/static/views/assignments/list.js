// A student's assignments, each with their own deadline and how they stand.

import { call } from "../../api.js";
import { now } from "../../clock.js";
import { number } from "../../format.js";
import { html } from "../../html.js";
import { useCourse, useEachSecond } from "../../loading.js";
import { Empty, Loading } from "../../parts/layout.js";
import { Table } from "../../parts/table.js";
import { Badge, Quiet, Time } from "../../parts/text.js";
import { Status, timeLeft } from "./terms.js";

const COLUMNS = {
  Assignment: ({ name }) => html`<a href="#/assignments/${name}"><strong>${name}</strong></a>`,
  Status: ({ standing, opens }) =>
    opens && Date.parse(opens) > now() ? html`<${Quiet}>Opens <${Time} at=${opens} /><//>` : html`<${Status} standing=${standing} />`,
  "Your deadline": (assignment) =>
    assignment.deadline
      ? html`
          <${Time} at=${assignment.deadline} exact /> ${assignment.extended_for && html`<${Badge} state="extended" />`}
          <div class="aside quiet">${timeLeft(assignment)}</div>
        `
      : html`<${Quiet}>None<//>`,
  Submissions: ({ standing }) => standing.submissions || null,
  Score: ({ standing }) => standing.score !== null && html`<strong>${number(standing.score)}</strong><${Quiet}>${standing.partial && " so far"}<//>`,
};

const dueAt = ({ deadline }) => (deadline ? Date.parse(deadline) : Number.MAX_VALUE);

export function MyAssignments({ course }) {
  const [listing] = useCourse(course, () => call(`v1/assignments?course=${course.name}`));
  useEachSecond(listing?.assignments.some(timeLeft));
  if (!listing) return html`<${Loading} />`;
  const rows = listing.assignments.toSorted((one, other) => dueAt(one) - dueAt(other));
  if (!rows.length) return html`<${Empty} title="No assignments yet">They appear here when the staff add them.<//>`;
  return html`
    <${Table} rows=${rows} columns=${COLUMNS} keyOf=${(row) => row.name} numeric=${["Submissions", "Score"]}
      wide=${["Your deadline"]} />
  `;
}

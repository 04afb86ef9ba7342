// The course's assignments, each with how far the class has come.

import { call, coursePath } from "../../api.js";
import { number } from "../../format.js";
import { html } from "../../html.js";
import { useCourse } from "../../loading.js";
import { Empty, Loading, Tools } from "../../parts/layout.js";
import { Table } from "../../parts/table.js";
import { Meter, Quiet, Time } from "../../parts/text.js";
import { AssignmentLink } from "./parts.js";
import { mayTeach } from "./requests.js";

export function StaffAssignments({ course }) {
  const [gradebook] = useCourse(course, () => call(coursePath(course, "gradebook?limit=1")), { standings: true });
  if (!gradebook) return html`<${Loading} />`;
  const { assignments, students } = gradebook;
  const columns = {
    Assignment: ({ name }) => html`<strong><${AssignmentLink} name=${name} /></strong>`,
    Due: ({ deadline }) => (deadline ? html`<${Time} at=${deadline} exact />` : html`<${Quiet}>No deadline<//>`),
    "Handed in": ({ handed_in }) => html`${number(handed_in)} of ${number(students)}<${Meter} share=${handed_in / students} />`,
    Late: ({ late }) => number(late),
    Extended: ({ extended }) => number(extended),
  };
  return html`
    ${mayTeach(course) && html`<${Tools}><a class="button primary" href="#/staff/publish">New assignment</a><//>`}
    ${assignments.length
      ? html`<${Table} rows=${assignments} columns=${columns} numeric=${["Late", "Extended"]} wide=${["Due"]} />`
      : html`<${Empty} title="No assignments yet">An instructor publishes one from a short file, with or without a grader.<//>`}
  `;
}

// One submission: its score and why, its jobs, its team's other submissions, and its source.

import { call, coursePath } from "../../../api.js";
import { counted, number, scoreFormat, sentence } from "../../../format.js";
import { html } from "../../../html.js";
import { useLoaded } from "../../../loading.js";
import { Facts, Loading, Notice, Section, Tools } from "../../../parts/layout.js";
import { Table } from "../../../parts/table.js";
import { Badge, JobLink, Quiet, Time } from "../../../parts/text.js";
import { useTitle } from "../../../view.js";
import { span } from "../../assignments/terms.js";
import { Report, useGrading } from "../../report.js";
import { Extend, Override, Overrides } from "../assignment/exceptions.js";
import { Score } from "../assignment/submissions.js";
import { AssignmentLink, Person, SubmissionLink } from "../parts.js";
import { assignmentPath, mayGrade, orRefusal } from "../requests.js";
import { Source } from "./source.js";

export function StaffSubmission({ course, id }) {
  const [loaded, reload] = useLoaded(() => load(course, id));
  useGrading(loaded ? [loaded.receipt] : [], reload);
  const [roster] = useLoaded(() => call(coursePath(course, "roster")));
  useTitle(loaded ? `${loaded.receipt.assignment} by ${loaded.receipt.team}` : "Submission");
  if (!loaded || !roster) return html`<${Loading} />`;
  const { receipt, summary, history } = loaded;
  const isMember = ({ user }) => receipt.members.includes(user);
  const students = roster.people.filter(isMember);
  const shared = { course, students, onDone: reload, summary: { ...summary, overrides: summary.overrides.filter(isMember) } };
  return html`
    ${mayGrade(course) && !receipt.by_staff &&
    html`<${Tools}>
      ${summary.deadline && html`<${Extend} ...${shared} student=${receipt.submitted_by} />`}
      <${Override} ...${shared} student=${receipt.submitted_by} />
    <//>`}
    <p>
      <${Badge} state=${receipt.state} /> ${receipt.by_staff && html`<${Badge} state="staff" />`}${" "}
      ${receipt.counts && html`<${Badge} state="counts" />`} <${Quiet}>${receipt.why}<//>
    </p>
    ${receipt.failure && html`<${Notice} tone="bad">${sentence(receipt.failure)}<//>`}
    <${Overrides} ...${shared} />
    <${Report} receipt=${receipt} isForStaff />
    <div class="submission">
      <${Source} course=${course} id=${receipt.id} />
      <div>
        <${Section} title="Receipt"><${Receipt} receipt=${receipt} students=${students} /><//>
        ${history.length > 1 &&
        html`<${Section} title=${counted(history.length, "submission")}>
          <${Table} narrow rows=${history.toReversed()} columns=${columnsFor(history)} isMarked=${(each) => each.id === receipt.id} />
        <//>`}
      </div>
    </div>
  `;
}

async function load(course, id) {
  const receipt = await call(`v1/submissions/${id}`);
  const get = (rest) => call(assignmentPath(course, receipt.assignment, rest));
  // Whoever sent it may have left the course since.
  const history = orRefusal(get(`students/${encodeURIComponent(receipt.submitted_by)}/submissions`));
  const [summary, { submissions = [] }] = await Promise.all([get("summary"), history]);
  return { receipt, summary, history: submissions };
}

const columnsFor = (history) => ({
  Submitted: ({ id, submitted_at, late }) =>
    html`<${SubmissionLink} id=${id}><${Time} at=${submitted_at} /><//> ${late && html`<${Badge} state="late" />`}`,
  Score: (receipt) => html`<${Score} receipt=${receipt} format=${scoreFormat(history.map(({ score }) => score))} />`,
});

function Receipt({ receipt, students }) {
  const { score, first_score, reruns, deadline, late_by } = receipt;
  const person = (user) => html`<p><${Person} user=${user} name=${students.find((each) => each.user === user)?.name} /></p>`;
  const values = {
    Score: score === null ? sentence(receipt.note ?? "none") : html`<strong>${number(score)}</strong>`,
    Reruns: reruns > 0 && `${reruns}, after ${first_score === null ? "no score" : number(first_score)} at first`,
    Assignment: html`<${AssignmentLink} name=${receipt.assignment} />`,
    By: person(receipt.submitted_by),
    With: receipt.members.length > 1 && receipt.members.filter((user) => user !== receipt.submitted_by).map(person),
    Submitted: html`<${Time} at=${receipt.submitted_at} exact />`,
    Due: deadline && html`<${Time} at=${deadline} exact />`,
    "Extended for": receipt.extended_for,
    "Late by": receipt.late && html`<${Badge} state="late">${span(late_by)}<//>`,
    Job: html`<${JobLink} id=${receipt.id} />`,
    Grader: receipt.grader && html`<${JobLink} id=${receipt.grader} />`,
  };
  return html`<${Facts} class="card details" values=${values} />`;
}

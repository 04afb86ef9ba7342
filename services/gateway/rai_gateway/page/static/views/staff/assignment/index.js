// One assignment: its terms, what went wrong in grading it, the staff's exceptions, and its submissions.

import { call, coursePath } from "../../../api.js";
import { counted, sentence } from "../../../format.js";
import { html } from "../../../html.js";
import { useCourse, useLoaded, useTask } from "../../../loading.js";
import { Facts, Loading, Notice, Tools } from "../../../parts/layout.js";
import { JobLink, Quiet } from "../../../parts/text.js";
import { pause } from "../../../polling.js";
import { rememberAssignment } from "../../assignment-choice.js";
import { assignmentPath, mayGrade, mayTeach } from "../requests.js";
import { Extend, Extensions, Override, Overrides } from "./exceptions.js";
import { Export } from "./export.js";
import { DropKeptScores, PublishGrades, Regrade, Rerun } from "./grading.js";
import { Submissions } from "./submissions.js";
import { FailureRates } from "./tests.js";

/** No standing tells of a setup, or of a regrade that leaves every score as it was. */
const isUnsettled = ({ pending, setup }) => pending || ["queued", "running"].includes(setup?.state);
const secondsUntilStale = ({ submissions }) => 3 + submissions / 200; // a summary reads them all

export function StaffAssignment({ course, query, name }) {
  rememberAssignment(course, name);
  const [summary, reload] = useCourse(course, () => call(assignmentPath(course, name, "summary")), { standings: true });
  useTask(({ signal }) => summary && isUnsettled(summary) && pause(secondsUntilStale(summary)).then(() => signal.aborted || reload()), [summary]);
  const [roster] = useLoaded(() => call(coursePath(course, "roster")));
  if (!summary || !roster) return html`<${Loading} />`;
  const students = roster.people.filter(({ role }) => role === "student");
  const shared = { course, summary, students, onDone: reload };
  const totals = { Submissions: summary.submissions, Teams: summary.teams, Late: summary.late, "Being graded": summary.pending };
  return html`
    <${Tools}>
      ${mayGrade(course) &&
      html`${summary.deadline && html`<${Extend} ...${shared} student=${query.student} />`}
        <${Override} ...${shared} student=${query.student} />
        <${Regrade} ...${shared} />
        <${Rerun} ...${shared} />`}
      ${mayTeach(course) && html`<${PublishGrades} ...${shared} />`}
      <${Export} course=${course} name=${name} />
      ${mayTeach(course) && html`<a class="button" href="#/staff/assignments/${name}/file">Change</a>`}
    <//>
    <p>
      <${Quiet}>${summary.due ? `Due ${summary.due}` : "No deadline"} · <//>
      <a href="#/staff/gradebook?assignment=${name}">Gradebook</a><${Quiet}> · <//>
      <a href="#/staff/log?assignment=${name}">Log</a>
    </p>
    <${Facts} class="totals" values=${totals} />
    <details class="terms"><summary>How it is graded</summary><${Facts} class="card details" values=${summary.facts} /></details>
    <${Troubles} ...${shared} />
    <${FailureRates} ...${shared} />
    <${Extensions} ...${shared} />
    <${Overrides} ...${shared} />
    <${Submissions} course=${course} name=${name} students=${students} version=${JSON.stringify(summary)} />
  `;
}

function Troubles(props) {
  const { setup, failed, no_score, kept_scores } = props.summary;
  const notice = (tone, what) => ({ reason, count, job }) =>
    html`<${Notice} tone=${tone}>
      <strong>${counted(count, "submission")} ${what}.</strong> ${sentence(reason)} ${job && html`<${JobLink} id=${job} />`}
    <//>`;
  return [
    setup &&
      setup.state !== "succeeded" &&
      html`<${Notice} tone=${setup.failure ? "bad" : "busy"}>
        <strong>The autograder is ${setup.failure ? "not ready" : "being set up"}.</strong> ${setup.failure} <${JobLink} id=${setup.job} />
      <//>`,
    failed.map(notice("bad", "could not be graded")),
    no_score.map(notice("warn", "got no score")),
    kept_scores > 0 &&
      html`<div class="notice warn heading">
        Earlier scores stand for ${counted(kept_scores, "submission")}, where grading again gave none.
        ${mayGrade(props.course) && html`<${DropKeptScores} ...${props} />`}
      </div>`,
  ];
}

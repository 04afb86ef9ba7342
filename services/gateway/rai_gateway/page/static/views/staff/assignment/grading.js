// Grading again, running again, and publishing the grades.

import { Problem } from "../../../api.js";
import { counted } from "../../../format.js";
import { html } from "../../../html.js";
import { DialogButton } from "../../../parts/dialog.js";
import { Field } from "../../../parts/form.js";
import { assignmentPath, change } from "../requests.js";
import { Forecast } from "./trials.js";

export function Regrade(props) {
  const { name, submissions } = props.summary;
  const regrade = () => change(props, "regrade", {});
  return html`<${DialogButton} label="Regrade" title="Grade ${name} again" submit="Regrade" onSubmit=${regrade}>
    <p>This grades ${counted(submissions, "submission")} again. A score stays until a new one replaces it.</p>
    <${Forecast} path=${assignmentPath(props.course, name, "trials/regrade")} />
  <//>`;
}

export function DropKeptScores(props) {
  const drop = () => change(props, "regrade", { drop_kept_scores: true });
  return html`<${DialogButton} label="Drop them" title="Drop the earlier scores?" danger onSubmit=${drop}>
    <p>Those submissions then have no score. If the grader is at fault, mend it instead.</p>
  <//>`;
}

export function Rerun(props) {
  async function rerun({ times }) {
    const { refused } = await change(props, "rerun", { times: Number(times) });
    const reasons = Object.entries(refused).map(([entrant, why]) => `Not run for ${entrant}: ${why}`);
    if (reasons.length) throw new Problem(409, reasons.join("\n"));
  }
  return html`<${DialogButton} label="Rerun" title="Run ${props.summary.name} again" submit="Rerun" onSubmit=${rerun}>
    <p>Each submission that counts runs again with a machine to itself, so that times are fair. Its best score is kept.</p>
    <${Field} label="How many times" name="times" type="number" min="1" defaultValue="1" required />
  <//>`;
}

export function PublishGrades(props) {
  const { name, grades_published } = props.summary;
  const [label, effect] = grades_published
    ? ["Withdraw grades", "Students no longer see what waited for the grades to be published."]
    : ["Publish grades", "Students then see their whole score, the tests that waited for this, and all of a frozen leaderboard."];
  const turn = () => change(props, "grades/publication", { published: !grades_published });
  return html`<${DialogButton} label=${label} title="${label} of ${name}?" onSubmit=${turn}><p>${effect}</p><//>`;
}

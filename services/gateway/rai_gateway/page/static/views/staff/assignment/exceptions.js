// Extensions, and scores that staff give.

import { number } from "../../../format.js";
import { html } from "../../../html.js";
import { DialogButton } from "../../../parts/dialog.js";
import { ActionButton, Field } from "../../../parts/form.js";
import { Section } from "../../../parts/layout.js";
import { Table } from "../../../parts/table.js";
import { Time } from "../../../parts/text.js";
import { fullName, Person } from "../parts.js";
import { change, mayGrade } from "../requests.js";

export function Extend(props) {
  const { summary } = props;
  const extend = ({ whom, deadline }) => change(props, "extensions", { ...JSON.parse(whom), deadline });
  return html`<${DialogButton} label="Extend" title="Extend the deadline of ${summary.name}" submit="Extend" onSubmit=${extend}>
    <${Whom} ...${props} />
    <${Field} label="Until" name="deadline" type="datetime-local" required defaultValue=${summary.due.slice(0, 16).replace(" ", "T")}
      hint="In the time of ${summary.zone}. It also covers what is already handed in." />
  <//>`;
}

export function Override(props) {
  const override = ({ whom, score, reason }) => change(props, "overrides", { ...JSON.parse(whom), score: Number(score), reason });
  return html`<${DialogButton} label="Override" title="Override a score in ${props.summary.name}" submit="Override" onSubmit=${override}>
    <${Whom} ...${props} />
    <${Field} label="Score" name="score" type="number" step="any" required hint="It stands whatever is handed in or graded later." />
    <${Field} label="Reason" name="reason" rows="3" required hint="The student sees it." />
  <//>`;
}

function Whom({ students, student }) {
  const teams = [...new Set(students.map(({ team }) => team).filter(Boolean))].sort();
  const choices = [
    ["", "Choose a student or a team"],
    ...students.map((each) => [JSON.stringify({ user: each.user }), fullName(each)]).sort((a, b) => a[1].localeCompare(b[1])),
    ...teams.map((team) => [JSON.stringify({ team }), `Team ${team}`]),
  ];
  return html`<${Field} label="For" name="whom" required choices=${choices} defaultValue=${student ? JSON.stringify({ user: student }) : ""} />`;
}

export function Extensions(props) {
  const columns = {
    For: ({ kind, name }) => (kind === "team" ? `Team ${name}` : personIn(props.students, name)),
    Until: ({ due }) => due,
    "": ({ kind, name }) => html`<${TakeBack} ...${props} from=${name} path="extensions" body=${{ [kind]: name, deadline: null }} />`,
  };
  return listOf("Extensions", props.summary.extensions, columns);
}

export function Overrides(props) {
  const columns = {
    For: ({ user }) => personIn(props.students, user),
    Score: ({ score }) => html`<strong>${number(score)}</strong>`,
    Reason: ({ reason }) => reason,
    Given: ({ by, at }) => html`<${Time} at=${at} /> by ${by}`,
    "": ({ user }) => html`<${TakeBack} ...${props} from=${user} path="overrides" body=${{ user, score: null, reason: "" }} />`,
  };
  return listOf("Overrides", props.summary.overrides, columns);
}

const personIn = (students, user) => html`<${Person} user=${user} name=${students.find((each) => each.user === user)?.name} />`;

const listOf = (title, rows, columns) =>
  rows.length > 0 && html`<${Section} title=${title}><${Table} rows=${rows} columns=${columns} numeric=${[""]} wide=${["Reason"]} /><//>`;

const TakeBack = ({ from, path, body, ...props }) =>
  mayGrade(props.course) &&
  html`<${ActionButton} aria-label="Take back from ${from}" onClick=${() => change(props, path, body)}>Take back<//>`;

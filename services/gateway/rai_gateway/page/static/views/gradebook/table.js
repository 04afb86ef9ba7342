// A row for each student: against every assignment, or with the details of a chosen one.

import { counted, number, scoreFormat } from "../../format.js";
import { html } from "../../html.js";
import { SortHeading } from "../../parts/table.js";
import { Badge, Quiet, Time } from "../../parts/text.js";
import { address, useView } from "../../view.js";

export function GradeTable({ book, chosen }) {
  const view = useView();
  const order = { sort: view.query.sort ?? "name", isReversed: view.query.order === "down" };
  const shown = chosen ? [chosen] : book.assignments;
  const hasTeams = book.rows.some((row) => row.team);
  const cellOf = (row, assignment) => row.cells[book.assignments.indexOf(assignment)];
  const formats = new Map(shown.map((each) => [each, scoreFormat(book.rows.map((row) => cellOf(row, each).score))]));
  const grade = (row, each) =>
    html`<td><${Grade} cell=${cellOf(row, each)} assignment=${each.name} student=${row.username} format=${formats.get(each)} /></td>`;

  const heading = ({ name, handed_in }) => html`
    <${SortHeading} key=${name} name="score:${name}" ...${order}>
      ${name} <small>${number(handed_in)} of ${number(book.students)}</small>
    <//>
  `;
  const team = (name) =>
    name && html`<a href=${address(view, { team: name, search: "", show: "", from: "" })} title=${name}>${name}</a>`;
  const line = (row) => html`
    <tr key=${row.username}>
      <th scope="row"><${Student} ...${row} /></th>
      ${hasTeams && html`<td class="team">${team(row.team)}</td>`}
      ${shown.map((each) => grade(row, each))}
      ${chosen && html`<${Details} ...${cellOf(row, chosen)} />`}
    </tr>
  `;
  return html`
    <div class="card gradebook" role="region" aria-label="Gradebook" tabindex="0">
      <table>
        <thead>
          <tr>
            <${SortHeading} name="name" ...${order}>Student<//>
            ${hasTeams && html`<${SortHeading} name="team" ...${order}>Team<//>`}
            ${shown.map(heading)}
            ${chosen && ["Handed in", "Due", "Submissions"].map((name) => html`<th scope="col">${name}</th>`)}
          </tr>
        </thead>
        <tbody>${book.rows.map(line)}</tbody>
      </table>
    </div>
  `;
}

const Student = ({ username, full_name, disabled }) => html`
  ${full_name || username} ${disabled && html`<${Badge} state="disabled" />`} ${full_name && html`<small>${username}</small>`}
`;

/** It leads to the submission that counts, or with none to where the student can be given more time or a score. */
function Grade({ cell, assignment, student, format }) {
  const href = cell.submission
    ? `#/staff/submissions/${cell.submission}`
    : `#/staff/assignments/${assignment}?${new URLSearchParams({ student })}`;
  const flags = ["late", "extended", "overridden"].filter((flag) => cell[flag]);
  const penalty = cell.penalty > 0 ? `${counted(cell.days_late, "day")} late, −${number(cell.penalty)}` : undefined;
  const badge = (flag) => html`${" "}<${Badge} state=${flag} children=${flag === "late" ? penalty : undefined} />`;
  return html`<a href=${href}>${outcome(cell, format)}</a>${flags.map(badge)}`;
}

function outcome({ status, score }, format) {
  if (score !== null) return format(score);
  if (status === "graded") return "Handed in";
  if (status === "open") return html`<${Quiet}>Not yet<//>`;
  return html`<${Badge} state=${status} tone=${status === "no_score" ? "bad" : undefined} />`;
}

const Details = ({ submitted_at, deadline, submissions }) => html`
  <td>${submitted_at && html`<${Time} at=${submitted_at} exact />`}</td>
  <td>${deadline && html`<${Time} at=${deadline} exact />`}</td>
  <td>${number(submissions)}</td>
`;

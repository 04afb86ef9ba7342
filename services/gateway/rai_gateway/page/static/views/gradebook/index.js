// The staff's gradebook. The service searches, filters and sorts; the address holds what was asked for.

import { call, coursePath } from "../../api.js";
import { number } from "../../format.js";
import { html } from "../../html.js";
import { useCourse } from "../../loading.js";
import { Empty, Loading, Section } from "../../parts/layout.js";
import { PageLink, Tabs } from "../../parts/links.js";
import { Quiet } from "../../parts/text.js";
import { dueNearest, rememberAssignment } from "../assignment-choice.js";
import { Filters } from "./filters.js";
import { Summary } from "./summary.js";
import { GradeTable } from "./table.js";

const PAGE = 50;

export function Gradebook({ course, query }) {
  const start = Math.max(0, parseInt(query.from) || 0);
  const path = `${coursePath(course, "gradebook")}?${parametersOf(query, start)}`;
  const [book] = useCourse(course, () => call(path), { standings: true, inputs: [path] });
  if (!book) return html`<${Loading} />`;
  if (!book.assignments.length) {
    return html`<${Empty} title="There are no assignments yet"><a href="#/staff/assignments">Publish one</a><//>`;
  }

  const chosen = book.assignments.find(({ name }) => name === query.assignment);
  if (chosen) rememberAssignment(course, chosen.name);
  const choices = [["", "All"], ...book.assignments.map(({ name }) => [name, name])];
  return html`
    <div class="heading"><${Tabs} label="Assignment" parameter="assignment" current=${chosen?.name ?? ""} choices=${choices} /></div>
    <${Summary} assignment=${chosen ?? dueNearest(book.assignments)} students=${book.students} />
    <${Section} title="Students" tools=${html`<${Pages} start=${start} book=${book} />`}>
      <${Filters} sections=${book.sections} />
      ${book.rows.length ? html`<${GradeTable} book=${book} chosen=${chosen} />` : html`<${Nobody} book=${book} />`}
    <//>
  `;
}

function parametersOf({ search, section, team, show, assignment, sort, order }, start) {
  const all = { search, section, team, show, assignment, sort, descending: order === "down", limit: PAGE, offset: start };
  return new URLSearchParams(Object.entries(all).filter(([, value]) => value));
}

function Pages({ start, book: { rows, total } }) {
  const end = start + rows.length;
  const range = rows.length < total && rows.length > 0 ? `${number(start + 1)} to ${number(end)} of ` : "";
  return html`
    <nav class="row" aria-label="Pages">
      <span role="status"><${Quiet}>${range}${number(total)} ${total === 1 ? "student" : "students"}<//></span>
      ${start > 0 && html`<${PageLink} to=${{ from: Math.max(0, start - PAGE) || "" }}>Previous<//>`}
      ${end < total && html`<${PageLink} to=${{ from: end }}>Next<//>`}
    </nav>
  `;
}

const Nobody = ({ book }) =>
  book.students || book.sections.length
    ? html`<${Empty} title="No student matches"><a href="#/staff/gradebook">Show everyone</a><//>`
    : html`<${Empty} title="There are no students yet"><a href="#/staff/roster">Go to the roster</a><//>`;

// Who is in the course.

import { call, coursePath } from "../../../api.js";
import { counted, number } from "../../../format.js";
import { html, useState } from "../../../html.js";
import { useLoaded } from "../../../loading.js";
import { Empty, Loading, Tools } from "../../../parts/layout.js";
import { Table } from "../../../parts/table.js";
import { Badge, Quiet } from "../../../parts/text.js";
import { Person } from "../parts.js";
import { mayTeach } from "../requests.js";
import { Invite } from "./invite.js";

const MOST_ROWS = 200;
export const ROLES = { student: "Student", ta: "TA", instructor: "Instructor" };

const COLUMNS = {
  Name: (person) => html`<${Person} user=${person.user} name=${person.name} />`,
  Role: (person) => ROLES[person.role],
  Team: (person) => person.team,
  Section: (person) => person.section,
  Email: (person) => person.email,
  Account: (person) =>
    person.disabled
      ? html`<${Badge} state="disabled" />`
      : !person.signed_in && html`<${Badge} state="pending">Not signed in yet<//>`,
};

export function Roster({ course }) {
  const [roster] = useLoaded(() => call(coursePath(course, "roster")));
  const [search, setSearch] = useState("");
  if (!roster) return html`<${Loading} />`;
  const { people } = roster;
  const students = people.filter(({ role }) => role === "student");
  const found = people.filter((person) => matches(person, search));
  return html`
    ${mayTeach(course) &&
    html`<${Tools}>
      <${Invite} course=${course} people=${people} />
      <a class="button primary" href="#/staff/roster/import">Import</a>
    <//>`}
    ${!students.length &&
    html`<${Empty} title="No students yet">An instructor imports the class list, as a learning platform exports it.<//>`}
    <div class="heading">
      <${Quiet}>${counted(students.length, "student")} · ${number(people.length - students.length)} on the staff<//>
      <input type="search" aria-label="Search" placeholder="Search" onInput=${({ target }) => setSearch(target.value)} />
    </div>
    ${found.length
      ? html`<${Table} rows=${found.slice(0, MOST_ROWS)} columns=${COLUMNS} wide=${["Email"]} keyOf=${({ user }) => user} />`
      : html`<${Empty} title="Nobody matches">Try a part of a name, an address, a team or a section.<//>`}
    ${found.length > MOST_ROWS && html`<${Quiet}>And ${number(found.length - MOST_ROWS)} more. Search to find them.<//>`}
  `;
}

function matches({ user, name, email, role, team, section }, search) {
  const text = [user, name, email, role, team, section].join(" ").toLowerCase();
  return search.toLowerCase().split(/\s+/).every((word) => text.includes(word));
}

// Tabs for the course's assignments, above a view of the chosen one.

import { call } from "../api.js";
import { now } from "../clock.js";
import { html } from "../html.js";
import { useLoaded } from "../loading.js";
import { Empty, Loading } from "../parts/layout.js";
import { Tabs } from "../parts/links.js";
import { Quiet, Time } from "../parts/text.js";
import { useView } from "../view.js";

const lastSeen = new Map(); // by course

/** So that the next view opens at the same assignment. */
export const rememberAssignment = (course, name) => lastSeen.set(course.name, name);

/** Draws `view` with the chosen `assignment` of those that `only` lets through, or `none` if there are none. */
export function AssignmentChoice({ view, none, only = () => true }) {
  const { course, query } = useView();
  const [listing] = useLoaded(() => call(`v1/assignments?course=${course.name}`));
  if (!listing) return html`<${Loading} />`;
  const assignments = listing.assignments.filter(only);
  if (!assignments.length) return none;

  const named = (name) => assignments.find((each) => each.name === name);
  const chosen = query.assignment ? named(query.assignment) : (named(lastSeen.get(course.name)) ?? dueNearest(assignments));
  if (chosen) rememberAssignment(course, chosen.name);
  const choices = assignments.map(({ name }) => [name, name]);
  return html`
    <div class="heading">
      <${Tabs} label="Assignment" parameter="assignment" current=${chosen?.name} choices=${choices} />
      ${chosen?.deadline && html`<${Quiet}>Due <${Time} at=${chosen.deadline} exact /><//>`}
    </div>
    ${chosen
      ? html`<${view} key=${chosen.name} course=${course} query=${query} assignment=${chosen} />`
      : html`<${Empty} title="There is no “${query.assignment}” here">Choose one of the assignments above.<//>`}
  `;
}

export function dueNearest(assignments) {
  const distance = ({ deadline }) => (deadline ? Math.abs(Date.parse(deadline) - now()) : Number.MAX_VALUE);
  return assignments.reduce((best, each) => (distance(each) < distance(best) ? each : best));
}

// Which of the user's courses the page shows. The address names it, so that a link and the way back keep it.

import { html } from "./html.js";
import { address, go } from "./view.js";

const LAST_CHOICE = `rai-course ${location.pathname}`;
let current = localStorage.getItem(LAST_CHOICE);

/** A link that names no course stays in the current one. One that names a course of others gives none. */
export function chosenCourse({ courses, course: likeliest }, place) {
  const named = (name) => courses.find((course) => course.name === name);
  const usual = named(current) ?? named(likeliest) ?? courses.find((course) => !course.archived) ?? courses[0];
  const course = place.query.course ? named(place.query.course) : usual;
  if (!course) return null;
  current = course.name;
  if (courses.length > 1) history.replaceState(history.state, "", address(place, { course: course.name }));
  return course;
}

const titleOf = ({ name, title, archived }) => `${title || name}${archived ? " (archived)" : ""}`;

/** `pathIn(course)` is where its choice leads. */
export function CourseChoice({ courses, course, pathIn }) {
  // A service with one course has no need of a name for it.
  if (course && courses.length === 1) return titleOf(course) !== "default" && html`<strong>${titleOf(course)}</strong>`;

  function choose({ target }) {
    localStorage.setItem(LAST_CHOICE, target.value);
    const path = pathIn(courses.find(({ name }) => name === target.value));
    go(address({ path }, { course: target.value }));
  }

  return html`
    <select aria-label="Course" value=${course?.name ?? ""} onChange=${choose}>
      ${!course && html`<option value="" disabled>Choose a course</option>`}
      ${courses.map((each) => html`<option key=${each.name} value=${each.name}>${titleOf(each)}</option>`)}
    </select>
  `;
}

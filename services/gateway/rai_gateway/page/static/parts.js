// The pieces that views are made of.

import { now } from "./clock.js";
import { el } from "./dom.js";
import { moment, sentence } from "./format.js";

const TONES = {
  good: ["succeeded", "ready", "counts"],
  busy: ["running", "you", "shell"],
  warn: ["queued", "blocked", "pending", "cancelling", "draining", "late"],
  bad: ["failed", "timed_out", "out_of_memory", "out_of_disk", "error", "sick", "silent"],
};

export function badge(state, before = "") {
  const tone = Object.keys(TONES).find((name) => TONES[name].includes(state)) ?? "";
  return el("span", { class: `badge ${tone}` }, sentence(before + state.replaceAll("_", " ")));
}

export const jobBadge = (job) => badge(job.cancel_requested && !job.ended_at ? "cancelling" : (job.phase ?? job.state));

export const jobLink = (id) => el("a", { href: `#/jobs/${id}`, class: "id" }, id);

export const code = (text) => el("code", {}, text);

/** The service's messages put commands between backticks. */
export const message = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? code(part) : part));

export const quiet = (...content) => content.some(Boolean) && el("span", { class: "quiet" }, content);

export const time = (instant) => el("time", { datetime: instant, title: new Date(instant) }, moment(instant));

export const section = (title, ...content) => el("section", {}, el("h2", {}, title), content);

export const empty = (title, ...advice) =>
  el("div", { class: "card empty" }, el("strong", {}, title), el("p", {}, advice));

export const meter = (share) =>
  el("span", { class: "meter", style: { "--share": Math.min(1, share || 0) }, "aria-hidden": "true" });

/** Named values; those that are missing are left out. */
export function facts(style, values) {
  const known = Object.entries(values).filter(([, value]) => value || value === 0);
  const items = known.map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, value)));
  return el("dl", { class: style }, items);
}

/** `columns` maps each heading to a function of a row. On a phone each row becomes a card, without its `minor`
 * columns and with a line for each `wide` one, unless the table is `narrow`. */
export function table(rows, columns, { narrow = false, isMarked = () => false, ...styles } = {}) {
  const names = Object.keys(columns);
  const style = (name) => ["numeric", "minor", "wide"].filter((each) => styles[each]?.includes(name)).join(" ");
  const cell = (row, name) => el("td", { class: style(name), "data-label": name }, columns[name](row));
  const head = el("tr", {}, names.map((name) => el("th", { scope: "col", class: style(name) }, name)));
  const body = rows.map((row) => el("tr", { class: isMarked(row) && "marked" }, names.map((name) => cell(row, name))));
  const whole = el("table", { class: !narrow && "stacks" }, el("thead", {}, head), el("tbody", {}, body));
  return el("div", { class: "card" }, whole);
}

/** The view's own address, with some parameters changed. */
export function address(view, changes) {
  const given = Object.entries({ ...view.query, ...changes }).filter(([, value]) => value !== "");
  return `#/${view.path}${given.length ? "?" : ""}${new URLSearchParams(given)}`;
}

/** Links that set one parameter. `choices` holds pairs of a value and its name. Any choice starts from page one. */
export function tabs(view, label, parameter, current, choices) {
  const href = (value) => address(view, { [parameter]: value, from: "", to: "" });
  const link = ([value, name]) => el("a", { href: href(value), "aria-current": value === current && "true" }, name);
  return el("nav", { class: "tabs", "aria-label": label }, choices.map(link));
}

export function pager(view, next) {
  const link = (from, name) => el("a", { class: "button", href: address(view, { from }) }, name);
  const links = [view.query.from && link("", "Newest"), next && link(next, "Older")];
  return links.some(Boolean) && el("nav", { class: "row", "aria-label": "Pages" }, links);
}

/** The assignment that the address names, or else the one whose deadline is nearest, with tabs to choose another. */
export function assignmentTabs(view, assignments) {
  const distance = ({ deadline }) => (deadline ? Math.abs(Date.parse(deadline) - now()) : Number.MAX_VALUE);
  const nearest = assignments.reduce((best, each) => (distance(each) < distance(best) ? each : best));
  const chosen = assignments.find(({ name }) => name === view.query.assignment) ?? nearest;
  return [chosen, tabs(view, "Assignment", "assignment", chosen.name, assignments.map(({ name }) => [name, name]))];
}

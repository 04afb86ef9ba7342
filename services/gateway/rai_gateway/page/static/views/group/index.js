// One group: where its jobs stand, and their results as a plot and a table.

import { call } from "../../api.js";
import { el } from "../../dom.js";
import { watch } from "../../events.js";
import { counted, number } from "../../format.js";
import { badge, code, empty, jobLink, quiet, time } from "../../parts.js";
import { repeat } from "../../polling.js";
import { resultsPlot } from "./plot.js";
import { columnsOf, rowOf } from "./rows.js";
import { resultsTable } from "./table.js";

const MOST_COLUMNS = 50;
const PROBLEMS_SHOWN = 5;
const FAILED = ["failed", "timed_out", "out_of_memory", "out_of_disk", "error"];

let latest = null; // kept, because each choice of an order or an axis opens the view anew

export function group(view, groupNumber) {
  const name = `${view.user.username} ${groupNumber}`;
  let [changes, known] = [1, 0];
  const noteChange = async () => changes++;

  // Not in the stream's handler: a large group may change faster than it can be read.
  async function refresh() {
    if (known === changes) return 0.1;
    const [began, seen] = [performance.now(), changes];
    latest = { name, ...(await load(groupNumber)) };
    known = seen;
    view.show(contentOf(view, latest));
    return 0.1 + (3 * (performance.now() - began)) / 1000;
  }

  if (latest?.name === name) view.show(contentOf(view, latest));
  const handlers = { jobs: noteChange };
  return Promise.all([repeat(view, refresh), watch(view, {}, { load: noteChange, draw() {}, handlers })]);
}

async function load(groupNumber) {
  const about = await call(`v1/groups/${groupNumber}`);
  const results = [];
  for (let start = 0; start !== null; ) {
    const page = await call(`v1/groups/${groupNumber}/results?start=${start}`);
    results.push(...page.results);
    start = page.next;
  }
  const rows = results.map(rowOf);
  return { about, rows, columns: columnsOf(rows), broken: results.filter((result) => result.problem) };
}

function contentOf(view, { about, rows, columns, broken }) {
  if (!rows.length) return empty("This group has no jobs", "Its submission was refused, or is still on its way.");
  const shown = columns.slice(0, MOST_COLUMNS);
  const cut = [`These are the first ${MOST_COLUMNS} of ${number(columns.length)} columns. `];
  return [
    statusOf(about, rows),
    resultsPlot(view, rows, shown, about.variables),
    resultsTable(view, rows, shown),
    broken.length > 0 && problems(broken),
    el("p", {}, quiet(shown.length < columns.length && cut, code(`rai results ${about.number} --csv`), " prints the table for a spreadsheet.")),
  ];
}

function statusOf(about, rows) {
  const counts = new Map();
  for (const row of rows) counts.set(row.get("state"), (counts.get(row.get("state")) ?? 0) + 1);
  const badges = [...counts].sort().map(([state, count]) => badge(state, `${number(count)} `));
  const retry = FAILED.some((state) => counts.has(state)) && [" · ", code(`rai retry ${about.number}`), " runs the failed ones again"];
  const facts = quiet(about.name && `${about.name} · `, counted(rows.length, "job"), " · ", time(about.created_at), retry);
  return el("div", { class: "row" }, el("div", { class: "row", role: "status" }, badges), el("p", {}, facts));
}

function problems(broken) {
  const line = ({ id, index, problem }) => el("p", {}, "Job ", jobLink(id), ` (index ${index}): ${problem}.`);
  const more = broken.length - PROBLEMS_SHOWN;
  const rest = more > 0 && el("p", {}, `The metrics.json of ${number(more)} more cannot be used either.`);
  return el("div", { class: "notice warn" }, broken.slice(0, PROBLEMS_SHOWN).map(line), rest);
}

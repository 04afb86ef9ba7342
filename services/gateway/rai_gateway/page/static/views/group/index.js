// One group: where its jobs stand, and their results as a plot and a table.

import { call } from "../../api.js";
import { watch } from "../../events.js";
import { counted, number } from "../../format.js";
import { html } from "../../html.js";
import { useContent, useTask } from "../../loading.js";
import { Empty, Loading } from "../../parts/layout.js";
import { Badge, dotted, JobLink, Time } from "../../parts/text.js";
import { repeat } from "../../polling.js";
import { ResultsPlot } from "./plot.js";
import { columnsOf, rowOf } from "./rows.js";
import { ResultsTable } from "./table.js";

const MOST_COLUMNS = 50;
const PROBLEMS_SHOWN = 5;
const FAILED = ["failed", "timed_out", "out_of_memory", "out_of_disk", "error"];

export function Group({ number: groupNumber, query }) {
  const [group, setGroup] = useContent();
  useTask((task) => keepLoading(task, groupNumber, setGroup), []);
  if (!group) return html`<${Loading} />`;
  const { about, rows, columns, broken } = group;
  if (!rows.length) {
    return html`<${Empty} title="This group has no jobs">Its submission was refused, or is still on its way.<//>`;
  }
  const shown = columns.slice(0, MOST_COLUMNS);
  return html`
    <${Status} about=${about} rows=${rows} />
    <${ResultsPlot} query=${query} rows=${rows} columns=${shown} swept=${about.variables} />
    <${ResultsTable} query=${query} rows=${rows} columns=${shown} />
    ${broken.length > 0 && html`<${Problems} broken=${broken} />`}
    <p class="quiet">
      ${shown.length < columns.length && `These are the first ${MOST_COLUMNS} of ${number(columns.length)} columns. `}
      <code>rai results ${about.number} --csv</code> prints the table for a spreadsheet.
    </p>
  `;
}

/** It does not load in the stream's handler: a large group may change faster than it can be read. */
function keepLoading(task, groupNumber, onLoad) {
  let [changes, known] = [1, 0];
  const noteChange = () => changes++;

  async function refresh() {
    if (known === changes) return 0.1;
    const [began, seen] = [performance.now(), changes];
    onLoad(await load(groupNumber));
    known = seen;
    return 0.1 + (3 * (performance.now() - began)) / 1000;
  }

  return Promise.all([repeat(task, refresh), watch(task, {}, noteChange, { jobs: noteChange })]);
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

function Status({ about, rows }) {
  const counts = new Map();
  for (const row of rows) counts.set(row.get("state"), (counts.get(row.get("state")) ?? 0) + 1);
  const badge = ([state, count]) => html`<${Badge} state=${state}>${number(count)} ${state.replaceAll("_", " ")}<//>`;
  const retry = FAILED.some((state) => counts.has(state)) && html`<code>rai retry ${about.number}</code> runs the failed ones again`;
  return html`
    <div class="row">
      <div class="row" role="status">${[...counts].sort().map(badge)}</div>
      <p class="quiet">${dotted(about.name, counted(rows.length, "job"), html`<${Time} at=${about.created_at} />`, retry)}</p>
    </div>
  `;
}

function Problems({ broken }) {
  const line = ({ id, index, problem }) => html`<p>Job <${JobLink} id=${id} /> (index ${index}): ${problem}.</p>`;
  const more = broken.length - PROBLEMS_SHOWN;
  return html`
    <div class="notice warn">
      ${broken.slice(0, PROBLEMS_SHOWN).map(line)}
      ${more > 0 && html`<p>The metrics.json of ${number(more)} more cannot be used either.</p>`}
    </div>
  `;
}

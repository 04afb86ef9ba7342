// One metric against one variable, with a dot for each job.

import { counted, number, shortened } from "../../format.js";
import { html } from "../../html.js";
import { Empty } from "../../parts/layout.js";
import { Tabs } from "../../parts/links.js";
import { Quiet } from "../../parts/text.js";
import { categoryAxis, DotPlot, valueAxis } from "../../plot.js";
import { asText, OWN_COLUMNS, sortedBy } from "./rows.js";

const TONES = ["busy", "warn", "good", "bad", ""];
const LARGEST = 1e300; // past it, the span of an axis is no number

const isPlottable = (value) => typeof value === "number" && Math.abs(value) < LARGEST;
const valuesOf = (rows, column) => sortedBy([...new Set(rows.map((row) => row.get(column)))], (value) => value);

export function ResultsPlot({ query, rows, columns, swept }) {
  const isMetric = (name) => !OWN_COLUMNS.includes(name) && rows.some((row) => isPlottable(row.get(name)));
  const [metrics, variables] = [columns.filter(isMetric), swept.length ? swept : ["index"]];
  if (!metrics.length) {
    return html`
      <${Empty} title="Nothing to plot yet">
        Numbers that a job writes to <code>/build/metrics.json</code> appear here when it has ended.
      <//>
    `;
  }
  const chosen = (parameter, names) => (names.includes(query[parameter]) ? query[parameter] : names[0]);
  const [metric, variable] = [chosen("y", metrics), chosen("x", variables)];
  const choices = (names) => names.map((name) => [name, shortened(name)]);
  return html`
    <section>
      <div class="row">
        <${Tabs} label="Metric" parameter="y" current=${metric} choices=${choices(metrics)} />
        <${Quiet}>against<//>
        <${Tabs} label="Variable" parameter="x" current=${variable} choices=${choices(variables)} />
      </div>
      <${DotPlot} ...${plotOf(rows, metric, variable, swept)} />
    </section>
  `;
}

function plotOf(rows, metric, variable, swept) {
  const places = new Map(valuesOf(rows, variable).map((value, index) => [value, index]));
  const tones = tonesOf(rows, swept.filter((name) => name !== variable));
  const dots = rows
    .filter((row) => isPlottable(row.get(metric)))
    .map((row) => ({
      name: [`Index ${row.get("index")}`, ...swept.map((name) => setting(name, row.get(name)))].join(", "),
      at: places.get(row.get(variable)),
      value: row.get(metric),
      style: tones.find((tone) => row.get(tone.variable) === tone.value)?.style ?? TONES[0],
    }));
  const values = dots.map((dot) => dot.value).sort((one, other) => one - other);
  const [least, most] = [values[0], values.at(-1)];
  return {
    dots,
    x: categoryAxis([...places.keys()].map(asText), shortened(variable)),
    y: valueAxis([least, most], shortened(metric), { holdsZero: false }),
    legend: tones,
    summary: `${metric} against ${variable}: ${counted(dots.length, "job")}, from ${number(least)} to ${number(most)}.`,
  };
}

/** For the values of the first of these variables that has a few. */
function tonesOf(rows, variables) {
  for (const variable of variables) {
    const values = valuesOf(rows, variable);
    if (values.length > 1 && values.length <= TONES.length) {
      return values.map((value, index) => ({ variable, value, name: setting(variable, value), style: TONES[index] }));
    }
  }
  return [];
}

const setting = (variable, value) => shortened(`${variable}=${asText(value)}`);

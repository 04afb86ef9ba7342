// One metric against one variable, with a dot for each job.

import { el } from "../../dom.js";
import { counted, number, shortened } from "../../format.js";
import { code, empty, quiet, tabs } from "../../parts.js";
import { categoryAxis, dotPlot, valueAxis } from "../../plot.js";
import { asText, OWN_COLUMNS, sortedBy } from "./rows.js";

const TONES = ["busy", "warn", "good", "bad", ""];
const LARGEST = 1e300; // past it, the span of an axis is no number

const isPlottable = (value) => typeof value === "number" && Math.abs(value) < LARGEST;
const valuesOf = (rows, column) => sortedBy([...new Set(rows.map((row) => row.get(column)))], (value) => value);

export function resultsPlot(view, rows, columns, swept) {
  const isMetric = (name) => !OWN_COLUMNS.includes(name) && rows.some((row) => isPlottable(row.get(name)));
  const [metrics, variables] = [columns.filter(isMetric), swept.length ? swept : ["index"]];
  if (!metrics.length) {
    const advice = ["Numbers that a job writes to ", code("/build/metrics.json"), " appear here when it has ended."];
    return empty("Nothing to plot yet", advice);
  }
  const chosen = (parameter, names) => (names.includes(view.query[parameter]) ? view.query[parameter] : names[0]);
  const [metric, variable] = [chosen("y", metrics), chosen("x", variables)];
  const choice = (label, parameter, current, names) =>
    tabs(view, label, parameter, current, names.map((name) => [name, shortened(name)]));
  const choices = [choice("Metric", "y", metric, metrics), quiet("against"), choice("Variable", "x", variable, variables)];
  return el("section", {}, el("div", { class: "row" }, choices), plotOf(rows, metric, variable, swept));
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
  return dotPlot({
    dots,
    x: categoryAxis([...places.keys()].map(asText), shortened(variable)),
    y: valueAxis([least, most], shortened(metric), { holdsZero: false }),
    legend: tones,
    summary: `${metric} against ${variable}: ${counted(dots.length, "job")}, from ${number(least)} to ${number(most)}.`,
  });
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

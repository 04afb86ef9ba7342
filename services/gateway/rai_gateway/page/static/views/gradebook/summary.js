// How the class stands in one assignment: some totals, and a histogram of the scores.

import { counted, number } from "../../format.js";
import { html } from "../../html.js";
import { Empty, Facts, Section } from "../../parts/layout.js";
import { Quiet, Time } from "../../parts/text.js";
import { BarPlot, valueAxis } from "../../plot.js";

const MOST_BARS = 12;
const TICK_WIDTH = 60; // pixels

export function Summary({ assignment, students }) {
  const { name, deadline, scores } = assignment;
  const totals = {
    "Handed in": html`${number(assignment.handed_in)} <${Quiet}>of ${number(students)}<//>`,
    Missing: number(assignment.missing),
    Late: number(assignment.late),
    Extended: number(assignment.extended),
    "No score": number(assignment.no_score),
    Median: scores.length ? short(median(scores), 4) : "–",
  };
  return html`
    <${Section} title=${name} tools=${deadline && html`<${Quiet}>Due <${Time} at=${deadline} exact /><//>`}>
      <div class="pair class-summary">
        <${Facts} class="totals" values=${totals} />
        ${scores.length ? html`<${Histogram} ...${assignment} />` : html`<${Empty} title="No scores yet">Their plot will be here.<//>`}
      </div>
    <//>
  `;
}

function Histogram({ scores, best }) {
  const bins = binsOf(scores);
  const isCrowded = bins.length * TICK_WIDTH > innerWidth;
  const bars = bins.map(({ name, tick, holds }, index) => (
    { name, tick: isCrowded && index % 2 ? "" : tick, value: scores.filter(holds).length, style: "busy" }
  ));
  const direction = best ? ` (${best === "lowest" ? "lower" : "higher"} is better)` : "";
  const y = valueAxis(bars.map(({ value }) => value), "Students by score", { isWhole: true });
  const summary = `${counted(scores.length, "score")}, from ${number(scores[0])} to ${number(scores.at(-1))}.`;
  return html`<${BarPlot} bars=${bars} xLabel="Score${direction}" y=${y} legend=${[]} summary=${summary} />`;
}

/** A bin for each score if few differ, else for each of some round ranges. The last also holds its upper end. */
function binsOf(scores) {
  const distinct = [...new Set(scores)];
  if (distinct.length <= MOST_BARS / 2) {
    return distinct.map((score) => ({ name: number(score), tick: short(score), holds: (each) => each === score }));
  }
  const edges = edgesOf(distinct[0], distinct.at(-1));
  return edges.slice(1).map((high, index) => {
    const [low, isFirst, isLast] = [edges[index], index === 0, index === edges.length - 2];
    const holds = (each) => (isFirst || each >= low) && (isLast || each < high);
    return { name: `${number(low)} to ${number(high)}`, tick: `${short(low)}+`, holds };
  });
}

/** Times that span orders of magnitude go by powers of ten, or nearly all would share one bar. */
function edgesOf(least, most) {
  const spread = (low, high, bins) => Array.from({ length: bins + 1 }, (_, index) => low + ((high - low) * index) / bins);
  if (least > 0 && most / least >= 1000) {
    const [low, high] = [Math.floor(Math.log10(least)), Math.ceil(Math.log10(most))];
    const step = Math.ceil((high - low) / MOST_BARS);
    return Array.from({ length: Math.ceil((high - low) / step) + 1 }, (_, index) => Number(`1e${low + index * step}`));
  }
  const { low, high, ticks } = valueAxis([least, most], "", { holdsZero: false });
  return spread(low, high, 2 * (ticks.length - 1)).map((edge) => Number(edge.toPrecision(12)));
}

const median = (sorted) => (sorted[Math.floor((sorted.length - 1) / 2)] + sorted[Math.floor(sorted.length / 2)]) / 2;

function short(value, digits = 3) {
  const isExtreme = value !== 0 && (Math.abs(value) < 1e-3 || Math.abs(value) >= 1e14);
  return value.toLocaleString("en", { notation: isExtreme ? "scientific" : "compact", maximumSignificantDigits: digits });
}

// Plots in SVG. Axes are placed in percent and marks are stretched, so text keeps its size at any width.

import { now } from "./clock.js";
import { number, shortened } from "./format.js";
import { html } from "./html.js";

const [WIDEST_LINEAR, FARTHEST_FROM_MEDIAN] = [100, 1e7]; // as ratios

const share = (value, { low, high, scale = Number }) => (100 * (scale(value) - scale(low))) / (scale(high) - scale(low));

/** An axis that holds all the values, and ends on round numbers. */
export function valueAxis(values, label, { isWhole = false, holdsZero = true } = {}) {
  const held = holdsZero ? [0, ...values] : values;
  const [least, most] = [Math.min(...held), Math.max(...held)];
  const size = Math.max(-least, most, 1e-300);
  const rough = Math.max((most - least || Math.abs(most) || 1) / 5, size / 1e4, isWhole ? 1 : 0);
  const step = [1, 2, 5, 10].map((each) => each * 10 ** Math.floor(Math.log10(rough))).find((each) => each >= rough);
  const first = Math.floor(least / step);
  const last = Math.max(first + 1, Math.ceil(most / step));
  const marks = Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step);
  const notation = step < 1e-4 || step > 1e14 ? "scientific" : "compact";
  const short = (value) => value.toLocaleString("en", { notation, maximumSignificantDigits: 5 });
  return { label, low: first * step, high: last * step, ticks: marks.map((value) => [value, short(value)]) };
}

/** An axis that tells scores apart: in powers of ten where they differ that much, and without the absurd ones. */
export function scoreAxis(scores, label) {
  const sizes = scores.map(Math.abs).filter(Boolean).sort((one, other) => one - other);
  const median = sizes[(sizes.length - 1) >> 1] ?? 0;
  const held = scores.filter((score) => Math.abs(score) <= median * FARTHEST_FROM_MEDIAN);
  const positive = held.filter((score) => score > median / FARTHEST_FROM_MEDIAN);
  const [least, most] = [Math.min(...positive), Math.max(...positive)];
  if (held.some((score) => score < 0) || !(most / least > WIDEST_LINEAR)) return valueAxis(held, label, { holdsZero: false });

  const [first, last] = [Math.floor(Math.log10(least)), Math.ceil(Math.log10(most))];
  const stride = Math.ceil((last - first) / 7);
  const marks = Array.from({ length: Math.ceil((last - first) / stride) + 1 }, (_, index) => Number(`1e${first + index * stride}`));
  const short = (value) => value.toLocaleString("en", { notation: value < 1e-3 || value > 1e14 ? "scientific" : "compact" });
  return { label, low: marks[0], high: marks.at(-1), scale: Math.log10, ticks: marks.map((value) => [value, short(value)]) };
}

/** Evenly spaced, which suits words, and the powers of ten that are often swept. A name's place is its index. */
export function categoryAxis(names, label) {
  const short = names.map((name) => shortened(name, 12));
  const width = short.reduce((most, name) => Math.max(most, name.length), 0) + 2;
  const stride = Math.ceil((names.length * width) / Math.min(innerWidth / 10, 100));
  const ticks = short.map((name, index) => [index, name]).filter(([index]) => index % stride === 0);
  return { label, low: -0.5, high: names.length - 0.5, ticks };
}

export function timeAxis(hours) {
  const step = [0.25, 2, 6, 48].find((each) => hours / each <= 4) * 3_600_000;
  const high = now();
  const low = high - hours * 3_600_000;
  const format = hours > 24 ? { month: "short", day: "numeric" } : { hour: "numeric", minute: "2-digit" };
  const ticks = [];
  for (let at = new Date(low).setHours(0, 0, 0, 0); at <= high; at += step) {
    if (at >= low) ticks.push([at, new Date(at).toLocaleString([], format)]);
  }
  return { label: "Your local time", low, high, ticks };
}

/** `bars` holds a `name`, a `value`, a `tick` for the axis and a `style` for each. */
export function BarPlot({ bars, xLabel, y, ...rest }) {
  const stride = Math.ceil(bars.length / 10);
  const ticks = bars.map(({ tick }, index) => [index + 0.5, tick]).filter((_, index) => index % stride === 0);
  const x = { label: xLabel, low: 0, high: Math.max(bars.length, 8), ticks };
  const marks = bars.map(({ name, value, style }, index) => {
    const [top, bottom] = [Math.max(value, 0), Math.min(value, 0)].map((each) => 100 - share(each, y));
    const box = { x: share(index + 0.15, x), width: share(0.7, x), y: top, height: Math.max(bottom - top, 0.5) };
    return html`<rect class=${style} ...${box}><title>${name}: ${number(value)}</title></rect>`;
  });
  return html`<${Plot} x=${x} y=${y} ...${rest}>${marks}<//>`;
}

/** Each of `lines` has a `name`, a `style` and `runs`: lists of [x, y] points, between which the line breaks. */
export function LinePlot({ lines, x, y, ...rest }) {
  const place = ([at, value]) => `${Math.max(0, share(at, x)).toFixed(2)} ${(100 - share(value, y)).toFixed(2)}`;
  const trace = (run) => `M${run.map(place).join("L")}h0`;
  const area = (run) => `${trace(run)}V100L${place([run[0][0], 0])}`;
  const marks = lines.map(
    ({ style, runs }) => html`
      <path class="area ${style}" d=${runs.map(area).join("")} />
      <path class="line ${style}" d=${runs.map(trace).join("")} />
    `,
  );
  return html`<${Plot} x=${x} y=${y} legend=${lines} ...${rest}>${marks}<//>`;
}

/** `dots` holds a `name`, a `value`, the place on the x axis that it is `at` and a `style` for each, or a whole `title`. */
export function DotPlot({ dots, x, y, ...rest }) {
  const marks = dots.map(({ name, at, value, style, title = `${name}: ${number(value)}` }) => {
    const d = `M${share(at, x).toFixed(2)} ${(100 - share(value, y)).toFixed(2)}h0`; // a circle would be stretched
    return html`<path class="line dot ${style}" d=${d}><title>${title}</title></path>`;
  });
  return html`<${Plot} x=${x} y=${y} ...${rest}>${marks}<//>`;
}

function Plot({ x, y, legend = [], summary, children }) {
  const rows = y.ticks.map(([value, text]) => {
    const at = `${100 - share(value, y)}%`;
    return html`<line x2="100%" y1=${at} y2=${at} /><text class="y" x="-8" y=${at} dy="4">${text}</text>`;
  });
  const columns = x.ticks.map(([value, text]) => html`<text x="${share(value, x)}%" y="100%" dy="20">${text}</text>`);
  const keys = legend.map(({ name, style }) => html`<span class="key ${style}">${name}</span>`);
  return html`
    <figure class="card plot">
      <figcaption><strong>${y.label}</strong>${keys}</figcaption>
      <svg role="img" aria-label=${summary}>
        ${rows}${columns}
        <text x="50%" y="100%" dy="42">${x.label}</text>
        <svg viewBox="0 0 100 100" preserveAspectRatio="none">${children}</svg>
      </svg>
    </figure>
  `;
}

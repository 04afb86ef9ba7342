import { call } from "../api.js";
import { el } from "../dom.js";
import { watch } from "../events.js";
import { duration } from "../format.js";
import { badge, code, empty, meter, quiet, section, table, tabs } from "../parts.js";
import { linePlot, timeAxis, valueAxis } from "../plot.js";
import { repeat } from "../polling.js";
import { totals } from "./queue.js";

const SPANS = [[1, "1 hour"], [6, "6 hours"], [24, "24 hours"], [168, "7 days"]];
const COLUMNS = {
  Name: (machine) => el("strong", {}, machine.name),
  Status: (machine) => badge(machine.status),
  Hardware: (machine) => machine.summary,
  "GPUs in use": ({ gpus, busy_gpus, pool }) => (pool ? "unknown" : gpus.length ? `${busy_gpus} of ${gpus.length}` : "none"),
  "Slots in use": ({ running, pending, slots }) => [
    `${running} of ${slots}`,
    quiet(pending > 0 && ` (${pending} pending)`),
    meter(running / slots),
  ],
};

export function fleet(view) {
  const [hours] = SPANS.find(([each]) => each === Number(view.query.hours)) ?? SPANS[1];
  let [board, samples] = [null, null];

  async function load() {
    board = await call("v1/queue");
  }

  function draw() {
    if (!board || !samples) return;
    const heading = el("div", { class: "heading" }, el("h2", {}, "Load and wait"), tabs(view, "Span", "hours", hours, SPANS));
    const machines = board.executors.length
      ? table(board.executors, COLUMNS)
      : empty("No machine has joined", "Start one with ", code("raid executor"), ".");
    view.show([totals(board.totals), el("section", {}, heading, plots(samples, hours)), section("Machines", machines)]);
  }

  const handlers = { fleet: load, queue: (news) => Object.assign(board, news) };
  return Promise.all([
    watch(view, { queue: true, fleet: true }, { load, draw, handlers }),
    // Samples come by the clock, whether or not anything changes.
    repeat(view, async () => {
      ({ samples } = await call(`v1/load?hours=${hours}`));
      draw();
      return 20;
    }),
  ]);
}

function plots(samples, hours) {
  if (!samples.length) return empty("Nothing was recorded in this span", "The load is sampled while machines are up.");
  const x = timeAxis(hours);
  const runs = unbroken(samples, Math.max(90_000, (x.high - x.low) / 100));
  const line = (name, style, field, unit = 1) => ({
    name,
    style,
    runs: runs.map((run) => run.map((sample) => [Date.parse(sample.at), sample[field] / unit])),
  });
  const [slots, running, waiting, wait] = ["slots", "running", "waiting", "wait"].map((field) =>
    Math.max(...samples.map((sample) => sample[field])),
  );
  const [unit, unitName] = wait > 180 ? [60, "minutes"] : [1, "seconds"];
  return el(
    "div",
    { class: "pair" },
    linePlot({
      x,
      y: valueAxis([slots, running, waiting], "Jobs", { isWhole: true }),
      lines: [line("Running", "busy", "running"), line("Waiting", "warn", "waiting"), line("Slots", "limit", "slots")],
      summary: `Load over time. At most ${running} jobs ran in ${slots} slots, and ${waiting} waited.`,
    }),
    linePlot({
      x,
      y: valueAxis([wait / unit], `Wait, in ${unitName}`),
      lines: [line("Longest", "warn", "wait", unit)],
      summary: `Wait over time. The longest was ${duration(wait)}.`,
    }),
  );
}

/** No line is drawn across a time in which the service was down. */
function unbroken(samples, longestGap) {
  const runs = [];
  samples.forEach((sample, index) => {
    if (!index || Date.parse(sample.at) - Date.parse(samples[index - 1].at) > longestGap) runs.push([]);
    runs.at(-1).push(sample);
  });
  return runs;
}

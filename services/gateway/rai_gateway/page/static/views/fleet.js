// The machines, and their load over time.

import { call } from "../api.js";
import { duration, sentence } from "../format.js";
import { html } from "../html.js";
import { useLoaded, useWatched } from "../loading.js";
import { Empty, Loading, Section } from "../parts/layout.js";
import { Tabs } from "../parts/links.js";
import { Table } from "../parts/table.js";
import { Badge, Meter, Quiet } from "../parts/text.js";
import { LinePlot, timeAxis, valueAxis } from "../plot.js";
import { Totals } from "./queue.js";

const SPANS = [[1, "1 hour"], [6, "6 hours"], [24, "24 hours"], [168, "7 days"]];
const REASONS = { draining: "it takes no new jobs", silent: "it has stopped answering" };
const COLUMNS = {
  Name: (machine) => html`<strong>${machine.name}</strong>`,
  Status: ({ status, trouble }) => html`<${Badge} state=${status} /> <${Quiet}>${sentence(trouble ?? REASONS[status] ?? "")}<//>`,
  Hardware: (machine) => machine.summary,
  "GPUs in use": ({ gpus, busy_gpus, pool }) => (pool ? "unknown" : gpus.length ? `${busy_gpus} of ${gpus.length}` : "none"),
  "Slots in use": ({ running, pending, slots }) =>
    html`${running} of ${slots}<${Quiet}>${pending > 0 && ` (${pending} pending)`}<//><${Meter} share=${running / slots} />`,
};

export function Fleet({ query }) {
  const [hours] = SPANS.find(([each]) => each === Number(query.hours)) ?? SPANS[1];
  const load = () => call("v1/queue");
  const board = useWatched({ queue: true, fleet: true }, load, { fleet: load, queue: (news) => news });
  // Samples come by the clock, whether or not anything changes.
  const [history] = useLoaded(async () => ({ ...(await call(`v1/load?hours=${hours}`)), hours }), [hours], { every: 20 });
  if (!board || !history) return html`<${Loading} />`;
  return html`
    <${Totals} ...${board.totals} />
    <${Section} title="Load and wait" tools=${html`<${Tabs} label="Span" parameter="hours" current=${hours} choices=${SPANS} />`}>
      <${Plots} ...${history} />
    <//>
    <${Section} title="Machines">
      ${board.executors.length
        ? html`<${Table} rows=${board.executors} columns=${COLUMNS} />`
        : html`<${Empty} title="No machine has joined">Start one with <code>raid executor</code>.<//>`}
    <//>
  `;
}

function Plots({ samples, hours }) {
  if (!samples.length) {
    return html`<${Empty} title="Nothing was recorded in this span">The load is sampled while machines are up.<//>`;
  }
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
  return html`
    <div class="pair">
      <${LinePlot}
        x=${x}
        y=${valueAxis([slots, running, waiting], "Jobs", { isWhole: true })}
        lines=${[line("Running", "busy", "running"), line("Waiting", "warn", "waiting"), line("Slots", "limit", "slots")]}
        summary="Load over time. At most ${running} jobs ran in ${slots} slots, and ${waiting} waited."
      />
      <${LinePlot}
        x=${x}
        y=${valueAxis([wait / unit], `Wait, in ${unitName}`)}
        lines=${[line("Longest", "warn", "wait", unit)]}
        summary="Wait over time. The longest was ${duration(wait)}."
      />
    </div>
  `;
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

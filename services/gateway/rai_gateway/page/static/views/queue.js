// How busy the fleet is, what waits, and where the user's own jobs stand.

import { call } from "../api.js";
import { counted, number, sentence } from "../format.js";
import { html } from "../html.js";
import { useEachSecond, useWatched } from "../loading.js";
import { Empty, Facts, Loading, Section } from "../parts/layout.js";
import { Table } from "../parts/table.js";
import { JobBadge, Meter, Quiet } from "../parts/text.js";
import { identity, placed, waited } from "./job-rows.js";

const MOST_OWN = 25;
const LINE = {
  Waiting: (row) => html`<strong>${counted(row.jobs, "job")}</strong>`,
  Needs: (row) => row.needs,
  Why: (row) => sentence(row.reason ?? ""),
};
const OWN = {
  Job: identity,
  Place: (job) => (job.place ? html`<strong>Number ${number(job.place)}</strong>` : html`<${JobBadge} job=${job} />`),
  Why: (job) => sentence(job.reason ?? ""),
  Waited: waited,
};
const HANDLERS = { jobs: (_, board) => loadOwn(board), queue: (news) => news, places: (places) => ({ places }) };

export function Queue() {
  const board = useWatched({ queue: true }, load, HANDLERS);
  if (!board) return html`<${Loading} />`;
  return html`
    <${Totals} ...${board.totals} />
    <${OwnJobs} ...${board.own} places=${board.places} />
    <${Section} title="The line">
      ${board.waiting.length
        ? html`<${Table} rows=${board.waiting} columns=${LINE} narrow />`
        : html`<${Empty} title="Nothing is waiting">A job that finds no free machine is listed here, with the reason.<//>`}
    <//>
  `;
}

async function load() {
  const board = await call("v1/queue");
  return { ...board, ...(await loadOwn(board)) };
}

async function loadOwn({ totals }) {
  const ask = (state) => call(`v1/jobs?state=${state}&order=oldest&limit=${MOST_OWN}`);
  const [queued, running] = await Promise.all([ask("queued"), totals.pending > 0 && ask("running")]);
  return { own: { pending: running.jobs?.filter((job) => job.phase === "pending") ?? [], ...queued } };
}

/** Of the machines that take jobs. */
export function Totals({ waiting, pending, ready: { machines, slots, running, gpus, busy_gpus } }) {
  const usage = (used, all) => html`${number(used)}<${Quiet}> of ${number(all)}<//><${Meter} share=${used / all} />`;
  const values = {
    "Jobs waiting": number(waiting),
    "Jobs pending": pending > 0 && number(pending),
    "Slots in use": usage(running, slots),
    "GPUs in use": gpus > 0 && usage(busy_gpus, gpus),
    "Machines ready": number(machines),
  };
  return html`<${Facts} class="totals" values=${values} />`;
}

function OwnJobs({ pending, jobs, next, places }) {
  const inLine = placed(jobs, places).sort((one, other) => (one.place ?? Infinity) - (other.place ?? Infinity));
  const rows = [...pending, ...inLine];
  useEachSecond(rows.length);
  if (!rows.length) return null;
  return html`
    <${Section} title="Your waiting jobs">
      <${Table} rows=${rows} columns=${OWN} numeric=${["Waited"]} wide=${["Why"]} />
      ${next && html`<p><a href="#/jobs?state=queued">All your queued jobs</a></p>`}
    <//>
  `;
}

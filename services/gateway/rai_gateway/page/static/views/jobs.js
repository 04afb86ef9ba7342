// The user's jobs, newest first.

import { call } from "../api.js";
import { html } from "../html.js";
import { useEachSecond, useWatched } from "../loading.js";
import { Empty, Loading } from "../parts/layout.js";
import { PageLink, Tabs } from "../parts/links.js";
import { Table } from "../parts/table.js";
import { JobBadge, Quiet, Time } from "../parts/text.js";
import { command, identity, placed, ran, waited } from "./job-rows.js";

const PAGE = 25;
const FILTERS = {
  "": ["All", ""],
  queued: ["Queued", "queued"],
  running: ["Running", "running"],
  succeeded: ["Succeeded", "succeeded"],
  failed: ["Failed", "failed,timed_out,out_of_memory,out_of_disk,error"],
  cancelled: ["Cancelled", "cancelled"],
};
const CHOICES = Object.entries(FILTERS).map(([value, [name]]) => [value, name]);
const COLUMNS = {
  Job: identity,
  State: (job) => html`<${JobBadge} job=${job} />\u00a0<${Quiet}>${job.place ? `no. ${job.place}` : exitStatus(job)}<//>`,
  Command: command,
  Submitted: (job) => html`<${Time} at=${job.submitted_at} />`,
  Waited: waited,
  Ran: ran,
};
const STYLES = { numeric: ["Waited", "Ran"], minor: ["Waited"], wide: ["Command"] };

const exitStatus = (job) => (job.state === "failed" && job.exit_code ? `exit ${job.exit_code}` : null);

export function Jobs({ query }) {
  const filter = Object.hasOwn(FILTERS, query.state) ? query.state : "";
  const load = async () => ({ ...(await pageOf(query, FILTERS[filter][1])), filter });
  const page = useWatched({}, load, { jobs: load, places: (places) => ({ places }) }, [filter]);
  useEachSecond(page?.jobs.some((job) => !job.ended_at));
  if (!page) return html`<${Loading} />`;
  if (!page.jobs.length && !page.filter && !query.from) return html`<${NoJobsYet} />`;
  return html`
    <div class="row"><${Tabs} label="State" parameter="state" current=${filter} choices=${CHOICES} /></div>
    ${page.jobs.length
      ? html`<${Table} rows=${placed(page.jobs, page.places)} columns=${COLUMNS} ...${STYLES} />`
      : html`<${Empty} title="No such jobs">Choose “All” to see the others.<//>`}
    <${Pages} newer=${page.newer} older=${page.older} />
  `;
}

/** The jobs that are just older than `from`, or just newer than `to`, or else the newest. */
async function pageOf({ from, to }, state) {
  const ask = (query) => call(`v1/jobs?${new URLSearchParams({ limit: PAGE, ...(state && { state }), ...query })}`);
  if (to) {
    const { jobs, next } = await ask({ after: to, order: "oldest" });
    if (next) return { jobs: jobs.toReversed(), newer: next, older: jobs[0].id };
  }
  const { jobs, next } = await ask(from ? { before: from } : {});
  return { jobs, newer: from && (jobs[0]?.id ?? from), older: next };
}

function Pages({ newer, older }) {
  const link = (name, bound) => html`<${PageLink} to=${{ from: "", to: "", ...bound }}>${name}<//>`;
  const links = [newer && [link("Newest"), link("Newer", { to: newer })], older && link("Older", { from: older })];
  return (newer || older) && html`<nav class="row" aria-label="Pages">${links}</nav>`;
}

const NoJobsYet = () => html`
  <${Empty} title="No jobs yet">
    <a href="#/client">Get the client</a> and run <code>rai -p .</code> in your project. The job appears here.
  <//>
`;

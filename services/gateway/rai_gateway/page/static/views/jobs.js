import { call } from "../api.js";
import { eachSecond } from "../clock.js";
import { el } from "../dom.js";
import { watch } from "../events.js";
import { address, code, empty, jobBadge, quiet, table, tabs, time } from "../parts.js";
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
const COLUMNS = {
  Job: identity,
  State: (job) => [jobBadge(job), "\u00a0", quiet(job.place ? `no. ${job.place}` : exitStatus(job))],
  Command: command,
  Submitted: (job) => time(job.submitted_at),
  Waited: waited,
  Ran: ran,
};

const exitStatus = (job) => job.state === "failed" && job.exit_code && `exit ${job.exit_code}`;

export function jobs(view) {
  const filter = Object.hasOwn(FILTERS, view.query.state) ? view.query.state : "";
  const choices = Object.entries(FILTERS).map(([value, [name]]) => [value, name]);
  let [page, places] = [null, {}];

  async function load() {
    page = await pageOf(view.query, FILTERS[filter][1]);
  }

  function draw() {
    const isFirstVisit = !page.jobs.length && !filter && !view.query.from;
    if (isFirstVisit) return view.show(noJobsYet());
    const rows = page.jobs.length
      ? table(placed(page.jobs, places), COLUMNS, { numeric: ["Waited", "Ran"], minor: ["Waited"], wide: ["Command"] })
      : empty("No such jobs", "Choose “All” to see the others.");
    view.show([el("div", { class: "row" }, tabs(view, "State", "state", filter, choices)), rows, pager(view, page)]);
  }

  eachSecond(view, () => page?.jobs.some((job) => !job.ended_at) && draw());
  return watch(view, {}, { load, draw, handlers: { jobs: load, places: (news) => (places = news) } });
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

function pager(view, { newer, older }) {
  const link = (name, bound) => el("a", { class: "button", href: address(view, { from: "", to: "", ...bound }) }, name);
  const links = [newer && [link("Newest"), link("Newer", { to: newer })], older && link("Older", { from: older })];
  return (newer || older) && el("nav", { class: "row", "aria-label": "Pages" }, links);
}

function noJobsYet() {
  const link = el("a", { href: "#/client" }, "Get the client");
  return empty("No jobs yet", link, " and run ", code("rai -p ."), " in your project. The job appears here.");
}

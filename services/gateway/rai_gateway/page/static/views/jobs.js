import { call } from "../api.js";
import { el } from "../dom.js";
import { duration, secondsBetween } from "../format.js";
import { code, empty, jobBadge, jobLink, pager, quiet, table, time } from "../parts.js";
import { poll } from "../polling.js";

export const waited = (job) => duration(secondsBetween(job.submitted_at, job.started_at ?? job.ended_at));

export const ran = (job) => job.started_at && duration(job.run_seconds ?? secondsBetween(job.started_at, job.ended_at));

export const groupOf = (job) => job.group && `group ${job.group}, job ${job.index}`;

const COLUMNS = {
  Job: (job) => [jobLink(job.id), " ", quiet(job.assignment ?? groupOf(job))],
  State: (job) => [jobBadge(job), " ", quiet(job.place ? `no. ${job.place}` : exitStatus(job))],
  Image: (job) => job.image,
  Submitted: (job) => time(job.submitted_at),
  Waited: waited,
  Ran: ran,
};

const exitStatus = (job) => job.state === "failed" && job.exit_code && `exit ${job.exit_code}`;

export const jobs = (view) =>
  poll(view, 3, async () => {
    const page = await call(`v1/jobs?limit=25&before=${encodeURIComponent(view.query.from ?? "")}`);
    const rows = table(page.jobs, COLUMNS, { numeric: ["Waited", "Ran"], minor: ["Image", "Waited"] });
    if (page.jobs.length) return [rows, pager(view, page.next)];
    const link = el("a", { href: "#/client" }, "Get the client");
    return empty("No jobs yet", link, " and run ", code("rai -p ."), " in your project. The job appears here.");
  });

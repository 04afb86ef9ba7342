// What every list of jobs says of one.

import { el } from "../dom.js";
import { duration, roughDuration, secondsBetween } from "../format.js";
import { badge, code, jobLink, quiet } from "../parts.js";

const span = (start, end) => (end ? duration : roughDuration)(secondsBetween(start, end));

export const waited = (job) => span(job.submitted_at, job.started_at ?? job.ended_at);

export const ran = (job) =>
  job.started_at && (job.run_seconds === null ? span(job.started_at, job.ended_at) : duration(job.run_seconds));

/** Each user numbers their own groups, so the number leads only its owner to it. */
export function groupOf({ group, index }, isOwn = true) {
  const name = `group ${group}`;
  return group && [isOwn ? el("a", { href: `#/groups/${group}` }, name) : name, `, job ${index}`];
}

export const commitOf = ({ commit }) =>
  commit && el("code", { title: commit }, commit.replace(/^([0-9a-f]{7})[0-9a-f]{33,}/, "$1"));

export function identity(job) {
  const link = job.name ? el("a", { href: `#/jobs/${job.id}` }, el("strong", {}, job.name)) : jobLink(job.id);
  const marks = [job.name && code(job.id), job.project, commitOf(job), job.assignment ?? groupOf(job)];
  const known = marks.filter(Boolean).map((mark, index) => [index > 0 && " · ", mark]);
  return [link, known.length > 0 && el("div", { class: "aside" }, quiet(known))];
}

export const command = (job) =>
  job.shell ? badge("shell") : el("code", { class: "command", title: job.command }, job.command);

/** `places` is the latest event of that name, which is newer than the jobs. */
export const placed = (jobs, places) => jobs.map((job) => (job.state === "queued" ? { ...job, ...places[job.id] } : job));

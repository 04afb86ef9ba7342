// What every list of jobs says of one.

import { duration, roughDuration, secondsBetween } from "../format.js";
import { html } from "../html.js";
import { Badge, dotted, JobLink } from "../parts/text.js";

const span = (start, end) => (end ? duration : roughDuration)(secondsBetween(start, end));

export const waited = (job) => span(job.submitted_at, job.started_at ?? job.ended_at);

export const ran = (job) =>
  job.started_at && (job.run_seconds === null ? span(job.started_at, job.ended_at) : duration(job.run_seconds));

/** Each user numbers their own groups, so the number leads only its owner to it. */
export function groupOf({ group, index }, isOwn = true) {
  const name = `group ${group}`;
  return group && [isOwn ? html`<a href="#/groups/${group}">${name}</a>` : name, `, job ${index}`];
}

export const commitOf = ({ commit }) =>
  commit && html`<code title=${commit}>${commit.replace(/^([0-9a-f]{7})[0-9a-f]{33,}/, "$1")}</code>`;

export function identity(job) {
  const marks = dotted(job.name && html`<code>${job.id}</code>`, job.project, commitOf(job), job.assignment ?? groupOf(job));
  return html`
    ${job.name ? html`<a href="#/jobs/${job.id}"><strong>${job.name}</strong></a>` : html`<${JobLink} id=${job.id} />`}
    ${marks.length > 0 && html`<div class="aside quiet">${marks}</div>`}
  `;
}

export const command = (job) =>
  job.shell ? html`<${Badge} state="shell" />` : html`<code class="command" title=${job.command}>${job.command}</code>`;

/** `places` is the latest event of that name, which is newer than the jobs. */
export const placed = (jobs, places = {}) =>
  jobs.map((job) => (job.state === "queued" ? { ...job, ...places[job.id] } : job));

// Pieces that stand within a line.

import { moment, sentence } from "../format.js";
import { classes, html } from "../html.js";

const TONES = {
  good: ["succeeded", "ready", "counts"],
  busy: ["running", "you", "shell", "extended"],
  warn: ["queued", "blocked", "pending", "cancelling", "draining", "late"],
  bad: ["failed", "timed_out", "out_of_memory", "out_of_disk", "error", "sick", "silent", "missing"],
};

const toneOf = (state) => Object.keys(TONES).find((name) => TONES[name].includes(state));

/** It says its state, unless it has children. */
export const Badge = ({ state, tone = toneOf(state), children }) =>
  html`<span class=${classes("badge", tone)}>${children ?? sentence(state.replaceAll("_", " "))}</span>`;

export const JobBadge = ({ job }) =>
  html`<${Badge} state=${job.cancel_requested && !job.ended_at ? "cancelling" : (job.phase ?? job.state)} />`;

export const JobLink = ({ id }) => html`<a href="#/jobs/${id}" class="id">${id}</a>`;

/** The service's messages put commands between backticks. */
export const Message = ({ text }) =>
  text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? html`<code>${part}</code>` : part));

export const Quiet = ({ children }) => [children].flat().some(Boolean) && html`<span class="quiet">${children}</span>`;

export const Time = ({ at, exact }) => html`<time datetime=${at} title=${moment(at, true)}>${moment(at, exact)}</time>`;

export const Meter = ({ share }) =>
  html`<span class="meter" style=${{ "--share": Math.min(1, share || 0) }} aria-hidden="true" />`;

/** Those of `parts` that are known, with a dot between them. */
export const dotted = (...parts) => parts.filter(Boolean).flatMap((part, index) => (index ? [" · ", part] : [part]));

// A job's steps: their numbers and times, which one ended the job, and the way to each one's output.

import { duration, roughDuration, secondsBetween } from "../../format.js";
import { classes, html } from "../../html.js";
import { Section } from "../../parts/layout.js";
import { Meter, Quiet } from "../../parts/text.js";

const MOST_STEPS = 200;
const STOPPED = ["timed_out", "out_of_memory", "out_of_disk", "cancelled"];

export class Steps {
  #terminal;
  #steps = [];
  #beforeTheCut = Infinity; // how many; the limit on output may have taken the next ones away

  constructor(terminal) {
    this.#terminal = terminal;
  }

  clear() {
    [this.#steps, this.#beforeTheCut] = [[], Infinity];
  }

  /** Returns whether it is one of those that are listed. */
  add({ text, at }) {
    return this.#steps.push({ text, at, line: this.#terminal.say("step", text) }) <= MOST_STEPS;
  }

  noteCut() {
    this.#beforeTheCut = this.#steps.length;
  }

  /** Marks the step that failed in the output too, and goes to its first error, unless the user is reading elsewhere. */
  showFailure(job) {
    const line = this.rowsOf(job).find(({ mark }) => mark === "Failed")?.line;
    if (!line) return;
    const isLast = line === this.#steps.at(-1).line; // else the job went on, and its end tells nothing of this
    if (this.#terminal.isFollowing && (line.error || !isLast)) this.#terminal.reveal(line.error ?? line);
    line.node?.classList.add("failed");
  }

  rowsOf(job) {
    const missing = Math.max(0, job.step_seconds.length - this.#steps.length);
    const ofEachNode = new Map();
    return this.#steps.map((step, index) => {
      const node = job.nodes ? step.text.split(" ", 1)[0] : "";
      const position = (ofEachNode.get(node) ?? 0) + (index === this.#beforeTheCut ? missing : 0);
      ofEachNode.set(node, position + 1);
      const next = this.#steps[index + 1];
      const isLast = !next && !job.nodes;
      const mark = position === job.failed_step ? "Failed" : isLast && STOPPED.includes(job.state) && "Stopped";
      const isRunning = isLast && job.state === "running";
      const isTimed = step.at && !job.nodes && (next?.at || isRunning);
      const soFar = isTimed ? secondsBetween(step.at, next?.at) : undefined;
      return { ...step, position, mark, isRunning, soFar, seconds: job.step_seconds[position] };
    });
  }

  open({ line }) {
    this.#terminal.reveal(line);
    this.#terminal.box.focus({ preventScroll: true });
    this.#terminal.box.scrollIntoView({ block: "nearest" });
  }
}

export function StepList({ steps, job }) {
  const rows = steps.rowsOf(job);
  if (!rows.length) return null;
  const listed = rows.filter((row, index) => index < MOST_STEPS || row.mark);
  return html`
    <${Section} title="Steps">
      <ol class="card steps">
        ${listed.map((row) => html`<${Step} ...${row} job=${job} onOpen=${() => steps.open(row)} />`)}
        ${rows.length > listed.length && html`<li><${Quiet}>Only the first ${MOST_STEPS} are listed.<//></li>`}
      </ol>
    <//>
  `;
}

function Step({ text, position, mark, isRunning, soFar, seconds, job, onOpen }) {
  const timing = seconds === undefined ? soFar !== undefined && roughDuration(soFar) : duration(seconds);
  const state = mark || (isRunning && "Running");
  return html`
    <li class=${classes(mark ? "bad" : isRunning && "busy")}>
      <button title="Show its output" onClick=${onOpen}>
        <span class="number">${position + 1}</span>
        <code>${text}</code>
        <${Quiet}>${state && html`<strong>${state}</strong>${" "}`}${timing}<//>
        ${seconds !== undefined && html`<${Meter} share=${seconds / job.run_seconds} />`}
      </button>
    </li>
  `;
}

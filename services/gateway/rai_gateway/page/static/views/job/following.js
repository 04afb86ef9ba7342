// A job as its events tell of it: its record, its output and its steps.

import { follow } from "../../events.js";
import { useMemo, useState } from "../../html.js";
import { useTask } from "../../loading.js";
import { Terminal } from "../../output/terminal.js";
import { Steps } from "./steps.js";

// The executor's words when output passes its limit. A job could print the second, so it counts only after the first.
const LIMIT_NOTE = /^The output is reaching its limit of (.+?)\. /;
const CUT_LINE = /^\n\[rai: ([\d,]+) bytes of output were cut here\]\n/;

/** `overflow` has the `limit` that the output has reached, and then the bytes that were `cut`. */
export function useFollowedJob(first) {
  const [, redraw] = useState();
  const followed = useMemo(() => new FollowedJob(first, () => redraw({})), []);
  useTask((task) => follow(task, first.id, followed.handlers), []);
  return followed;
}

class FollowedJob {
  terminal = new Terminal();
  steps = new Steps(this.terminal);
  overflow = null;
  isComplete = false;
  #onChange;

  constructor(job, onChange) {
    [this.job, this.#onChange] = [job, onChange];
  }

  handlers = {
    job: (job) => this.update(job),
    queued: ({ place, reason }) => this.update({ ...this.job, place, reason }),
    stdout: (data) => this.#write("stdout", data),
    stderr: (data) => this.#write("stderr", data),
    progress: ({ text }) => this.terminal.say("progress", text),
    step: (step) => this.steps.add(step) && this.#onChange(),
    note: ({ text }) => this.#note(text),
    attempt: ({ attempt, reason }) => this.#startAgain(attempt, reason),
    end: (job) => this.#end(job),
  };

  update(job) {
    if (!this.job.ended_at) this.job = job; // a slow answer must not bring an ended job back
    this.#onChange();
  }

  #write(stream, { base64 }) {
    const bytes = atob(base64);
    if (this.overflow && this.overflow.cut === undefined) {
      this.overflow.cut = Number(CUT_LINE.exec(bytes)?.[1].replaceAll(",", "") ?? 0);
      this.#onChange();
    }
    this.terminal.write(stream, bytesOf(bytes));
  }

  #note(text) {
    this.terminal.say("note", namingTheSpec(text, this.job));
    const limit = LIMIT_NOTE.exec(text)?.[1];
    if (!limit) return;
    this.overflow = { limit };
    this.steps.noteCut();
    this.#onChange();
  }

  #startAgain(attempt, reason) {
    this.overflow = null;
    this.steps.clear();
    this.terminal.clear();
    this.terminal.say("note", `Starting again, as attempt ${attempt}: ${reason}`);
    this.#onChange();
  }

  #end(job) {
    this.isComplete = true;
    this.terminal.draw();
    this.update(job);
    this.steps.showFailure(job);
  }
}

function bytesOf(text) {
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes;
}

export const namingTheSpec = (text, job) =>
  text.replace(/(?<=command \d+ \(line \d+)(?=\))/, () => ` of ${job.spec_name ?? "its spec"}`);

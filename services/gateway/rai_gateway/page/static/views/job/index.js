// One job: its state, output, steps, details and files, all kept up to date by its events.

import { eachSecond } from "../../clock.js";
import { el, update } from "../../dom.js";
import { follow } from "../../events.js";
import { sentence, size } from "../../format.js";
import { Terminal } from "../../output/terminal.js";
import { code, facts, jobBadge, message, quiet, section, time } from "../../parts.js";
import { insist } from "../../polling.js";
import { commitOf, groupOf, ran, waited } from "../job-rows.js";
import { Cancel } from "./cancel.js";
import { saveLog } from "./downloads.js";
import { showFiles } from "./files.js";
import { Steps } from "./steps.js";

// The executor's words when output passes its limit. A job could print the second, so it counts only after the first.
const LIMIT_NOTE = /^The output is reaching its limit of (.+?)\. /;
const CUT_LINE = /^\n\[rai: ([\d,]+) bytes of output were cut here\]\n/;

export async function job(view, idOrPrefix) {
  let latest = await insist(view, `v1/jobs/${idOrPrefix}`);
  if (view.signal.aborted) return;
  const { id } = latest;
  view.retitle(latest.name ?? `Job ${id}`);

  let overflow = null; // the `limit` that the output has reached, and then the bytes that were `cut`
  const terminal = new Terminal();
  terminal.box.classList.toggle("optional", Boolean(latest.shell));
  const [steps, cancel] = [new Steps(terminal), new Cancel(view, draw)];
  const [status, loss, about, files] = [el("div", { class: "status", role: "status" }), el("div"), el("div"), el("div")];
  const download = el("button", { hidden: Boolean(latest.shell), onclick: () => saveLog(view, id) }, "Download the log");
  const output = el("section", {}, el("div", { class: "heading" }, el("h2", {}, "Output"), download), loss, terminal.node);
  const body = el("div", { class: "job" }, output, el("div", {}, steps.node, about), files);
  view.mount({ content: [status, body, cancel.dialog], tools: [cancel.button] });

  function draw(job = latest) {
    if (view.signal.aborted) return;
    if (!latest.ended_at) latest = job; // a slow answer must not bring an ended job back
    terminal.box.dataset.empty = latest.ended_at ? "There is no output." : "Waiting for output…";
    const notice = latest.shell ? shellNotice(latest, view.user) : overflow && overflowNotice(overflow, latest);
    loss.hidden = !notice;
    update(loss, notice);
    update(status, statusOf(latest));
    update(about, section("Details", details(latest, view.user)));
    steps.draw(latest);
    cancel.draw(latest);
  }

  function write(stream, { base64 }) {
    const bytes = atob(base64);
    if (overflow && overflow.cut === undefined) {
      overflow.cut = Number(CUT_LINE.exec(bytes)?.[1].replaceAll(",", "") ?? 0);
      draw();
    }
    terminal.write(stream, bytesOf(bytes));
  }

  draw();
  eachSecond(view, () => latest.ended_at || draw());
  await follow(view, id, {
    job: draw,
    queued: ({ place, reason }) => draw({ ...latest, place, reason }),
    stdout: (data) => write("stdout", data),
    stderr: (data) => write("stderr", data),
    progress: ({ text }) => terminal.say("progress", text),
    step: (step) => steps.add(step) && draw(),
    note({ text }) {
      terminal.say("note", namingTheSpec(text, latest));
      const limit = LIMIT_NOTE.exec(text)?.[1];
      if (!limit) return;
      overflow = { limit };
      steps.noteCut();
      draw();
    },
    attempt({ attempt, reason }) {
      overflow = null;
      steps.clear();
      terminal.clear();
      terminal.say("note", `Starting again, as attempt ${attempt}: ${reason}`);
    },
    end(job) {
      terminal.draw();
      draw(job);
      steps.showFailure(job);
    },
  });
  await showFiles(view, id, files);
}

function bytesOf(text) {
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes;
}

const namingTheSpec = (text, job) =>
  text.replace(/(?<=command \d+ \(line \d+)(?=\))/, () => ` of ${job.spec_name ?? "its spec"}`);

function statusOf(job) {
  const place = job.place && `Number ${job.place} in line. `;
  const news = job.reason?.replace(/^it was cancelled ?/, ""); // the badge says that much
  const reason = news && `${sentence(namingTheSpec(news, job))}.`;
  const warnings = job.warnings.map((warning) => el("p", { class: "notice warn" }, message(warning)));
  return [el("p", {}, jobBadge(job), " ", quiet(place, reason)), warnings];
}

function shellNotice(job, user) {
  const way = !job.ended_at && job.owner === user.username && [" ", code(`rai attach ${job.id}`), " returns to it."];
  const text = `This ${job.ended_at ? "was" : "is"} an interactive shell, so its log has none of its output.`;
  return el("p", { class: "notice busy" }, text, way);
}

function overflowNotice({ limit, cut }, job) {
  if (cut === 0 || (!cut && job.ended_at && job.state !== "error")) return null; // its end had room after all
  const text = cut
    ? `The output passed its limit of ${limit}, so ${size(cut)} of its middle are gone for good, from the download too.`
    : `The output has reached its limit of ${limit}. Of what follows, only the end is kept, and shown when the job ends.`;
  return el("p", { class: "notice warn" }, text, " To keep it all, write it to a file in ", code("/build"), ".");
}

const details = (job, user) =>
  facts("card details", {
    Job: job.name && code(job.id),
    Project: job.project,
    Commit: commitOf(job),
    Command: !job.shell && code(job.command),
    Submitted: time(job.submitted_at),
    By: job.owner,
    For: job.assignment ?? groupOf(job, job.owner === user.username),
    Waited: waited(job),
    Ran: ran(job),
    "Exit status": job.exit_code,
    "Peak memory": job.peak_memory && size(job.peak_memory),
    Image: job.image,
    Machine: job.executor,
    GPUs: job.gpus.length || null,
    Attempt: job.attempt > 1 && job.attempt,
  });

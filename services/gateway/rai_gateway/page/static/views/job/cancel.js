// Cancelling a job: the button, its question, and a request that is repeated until the service has it.

import { setAlert } from "../../alerts.js";
import { call } from "../../api.js";
import { el } from "../../dom.js";
import { pause } from "../../polling.js";

const unsent = new Set(); // ids of jobs. Trying goes on in other views and in a hidden tab, since the job does too.

addEventListener("beforeunload", (event) => unsent.size && event.preventDefault());

export class Cancel {
  button = el("button", { class: "danger", onclick: () => this.dialog.showModal() }, "Cancel job");
  dialog = confirmation(() => this.#confirm());
  #view;
  #job;
  #onCancel;

  constructor(view, onCancel) {
    [this.#view, this.#onCancel] = [view, onCancel];
  }

  draw(job = this.#job) {
    this.#job = job;
    const { username, role } = this.#view.user;
    const isOver = job.cancel_requested || Boolean(job.ended_at);
    if (isOver) setAlert(`cancel ${job.id}`, "");
    const isPointless = isOver || unsent.has(job.id) || (job.owner !== username && role !== "staff");
    const hasFocus = this.dialog.open || document.activeElement === this.button;
    if (isPointless) this.dialog.close();
    this.button.hidden = isPointless;
    if (isPointless && hasFocus) this.#view.focusTitle();
  }

  async #confirm() {
    const sending = send(this.#job.id);
    this.draw();
    this.#onCancel(await sending);
  }
}

/** Returns the job, unless the service has refused. */
async function send(id) {
  const say = (text) => setAlert(`cancel ${id}`, text);
  unsent.add(id);
  for (; ; await pause(2)) {
    try {
      const job = await call(`v1/jobs/${id}`, { method: "DELETE" });
      unsent.delete(id);
      say("");
      return job;
    } catch (problem) {
      if (problem.mayPass) say(`Job ${id} is not cancelled yet. ${problem.message} Keep this page open: it goes on trying.`);
      else {
        unsent.delete(id);
        return say(`Job ${id} was not cancelled. ${problem.message}`);
      }
    }
  }
}

function confirmation(onConfirm) {
  const form = el(
    "form",
    { method: "dialog" },
    el("h2", { id: "question" }, "Cancel this job?"),
    el("p", { class: "quiet" }, "It stops now. Its output and files so far are kept."),
    el(
      "div",
      { class: "row" },
      el("button", {}, "Keep it"),
      el("button", { class: "danger", type: "button", onclick: onConfirm }, "Yes, cancel it"),
    ),
  );
  return el("dialog", { class: "card padded", "aria-labelledby": "question" }, form);
}

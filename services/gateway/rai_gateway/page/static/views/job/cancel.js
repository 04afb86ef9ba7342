// Cancelling a job: the button, its question, and a request that is repeated until the service has it.

import { setAlert } from "../../alerts.js";
import { call } from "../../api.js";
import { html, useLayoutEffect, useState } from "../../html.js";
import { DialogButton } from "../../parts/dialog.js";
import { pause } from "../../polling.js";

const unsent = new Set(); // ids of jobs. Trying goes on in other views and in a hidden tab, since the job does too.

addEventListener("beforeunload", (event) => unsent.size && event.preventDefault());

export function CancelButton({ job, onCancel }) {
  const [, setSending] = useState(false);
  const isOver = job.cancel_requested || Boolean(job.ended_at);
  useLayoutEffect(() => void (isOver && setAlert(`cancel ${job.id}`, "")), [isOver]);
  if (isOver || unsent.has(job.id)) return null;

  function confirm() {
    setSending(true);
    send(job.id).then((cancelled) => {
      setSending(false);
      if (cancelled) onCancel(cancelled);
    });
  }

  return html`
    <${DialogButton} label="Cancel job" class="danger" title="Cancel this job?" dismiss="Keep it" submit="Yes, cancel it"
      danger onSubmit=${confirm}>
      <p class="quiet">It stops now. Its output and files so far are kept.</p>
    <//>
  `;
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

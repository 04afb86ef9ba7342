// Handing in a folder or a zip: it is packed, shown, and sent once the student agrees.

import { notify } from "../../alerts.js";
import { call, coursePath, send } from "../../api.js";
import { counted, size, someOf } from "../../format.js";
import { html, useState } from "../../html.js";
import { fetchModule } from "../../lazy.js";
import { FormDialog } from "../../parts/dialog.js";
import { FileDrop } from "../../parts/file-drop.js";
import { Notice } from "../../parts/layout.js";
import { Quiet } from "../../parts/text.js";
import { NEVER_SENT } from "../../project/never-sent.js";
import { lateWarning } from "./rules.js";
import { isPastDue } from "./terms.js";

const MOST_LISTED = 200;

/** A `refusal` may be the doing of the student's own stamp, or be younger than it. So it ends no try that has begun. */
export function HandIn({ user, course, assignment, refusal, onSent }) {
  const stampNote = `rai-stamp ${user.username} ${course.name} ${assignment.name}`; // in the tab's storage, to outlast a reload
  const [project, setProject] = useState(null);
  const [isPacking, setPacking] = useState(false);

  async function take(files, folder) {
    setPacking(true);
    try {
      const [{ limits }, { pack }] = await Promise.all([call(coursePath(course)), fetchModule("./project/packing.js")]);
      // A second try after a lost answer has the same key, so it does not use up another submission.
      const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
      setProject({ ...(await pack(files, folder, assignment, limits)), key });
    } finally {
      setPacking(false);
    }
  }

  async function handIn() {
    const job = await sendStamped(project, course, assignment, stampNote);
    notify(`Handed in as job ${job.id}.`);
    onSent(job);
  }

  const needed = assignment.require.map((path, index) => html`${index > 0 && ", "}<code>${path}</code>`);
  const drop = html`
    <${FileDrop} folders label=${isPacking ? "Packing…" : "Drop your project's folder, or a zip of it"}
      choose="Choose a zip or files" skip=${NEVER_SENT} onFiles=${take}>
      <p class="quiet">
        ${needed.length > 0 && html`It must hold ${needed}.${" "}`}
        From a terminal: <code>rai --submit ${assignment.name}${user.courses.length > 1 && ` --course ${course.name}`}</code>
      </p>
    <//>
  `;
  const isUnfinished = Boolean(sessionStorage.getItem(stampNote));
  return html`
    ${refusal && html`<${Notice}>${refusal}${isUnfinished && " To finish what you began to hand in, send the same files again."}<//>`}
    ${(!refusal || isUnfinished) && drop}
    ${project &&
    html`
      <${FormDialog} title="Hand in for ${assignment.name}?" submit="Hand in" onSubmit=${handIn} onClose=${() => setProject(null)}>
        <${Contents} ...${project} />
        ${isPastDue(assignment) && !project.stamp &&
        html`<${Notice}>Your deadline has passed. ${lateWarning(assignment)}<//>`}
      <//>
    `}
  `;
}

/** The stamp fixes the time before the upload. It counts as a submission, so it is given up after a refusal. */
async function sendStamped(project, course, { name }, stampNote) {
  const { archive, digest, key } = project;
  const stampPath = `v1/assignments/${name}/stamps?course=${course.name}`;
  project.stamp ??= digest && (await send("POST", stampPath, { digest })).id; // a second try keeps the first one's
  const { stamp } = project;
  if (stamp) sessionStorage.setItem(stampNote, stamp);
  const query = new URLSearchParams({ course: course.name, assignment: name, ...(stamp && { stamp }) });
  try {
    const job = await call(`v1/jobs?${query}`, { method: "POST", body: archive, headers: { "Idempotency-Key": key }, signal: null });
    sessionStorage.removeItem(stampNote);
    return job;
  } catch (problem) {
    if (stamp && !problem.mayPass) {
      project.stamp = null;
      sessionStorage.removeItem(stampNote);
      await send("DELETE", `v1/stamps/${stamp}`).catch(() => {}); // the refusal is what the student must read
    }
    throw problem;
  }
}

function Contents({ name, files, ignored }) {
  const total = size(files.reduce((sum, { file }) => sum + file.size, 0));
  const secrets = files.find(({ path, file }) => file.size && /(^|\/)\.env(\.local)?$/.test(path));
  const line = ({ path, file }) => html`<li><code>${path}</code><${Quiet}>${size(file.size)}<//></li>`;
  return html`
    <p>
      ${name && html`<strong>${name}</strong>:${" "}`}${counted(files.length, "file")}, ${total}.
    </p>
    <ul class="card listing" tabindex="0" aria-label="Files">
      ${files.slice(0, MOST_LISTED).map(line)}
      ${files.length > MOST_LISTED && html`<li><${Quiet}>and ${counted(files.length - MOST_LISTED, "more file")}<//></li>`}
    </ul>
    ${ignored.length > 0 && html`<p class="quiet">Left out by its .raiignore: ${someOf(ignored.map(({ path }) => path))}.</p>`}
    ${secrets && html`<${Notice}><code>${secrets.path}</code> may hold passwords. A line in .raiignore leaves it out.<//>`}
  `;
}

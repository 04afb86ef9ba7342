// One job: its state, output, steps, details and files, all kept up to date by its events.

import { call } from "../../api.js";
import { sentence, size } from "../../format.js";
import { html } from "../../html.js";
import { useEachSecond, useLoaded } from "../../loading.js";
import { TerminalBox } from "../../output/terminal.js";
import { ActionButton } from "../../parts/form.js";
import { Facts, Loading, Notice, Section, Tools } from "../../parts/layout.js";
import { JobBadge, Message, Quiet, Time } from "../../parts/text.js";
import { download } from "../../saving.js";
import { useTitle } from "../../view.js";
import { commitOf, groupOf, ran, waited } from "../job-rows.js";
import { SubmissionLink } from "../staff/parts.js";
import { CancelButton } from "./cancel.js";
import { Files } from "./files.js";
import { namingTheSpec, useFollowedJob } from "./following.js";
import { StepList } from "./steps.js";

/** `id` may be the start of one. */
export function Job({ id, user }) {
  const [first] = useLoaded(() => call(`v1/jobs/${id}`));
  return first ? html`<${LiveJob} first=${first} user=${user} />` : html`<${Loading} />`;
}

function LiveJob({ first, user }) {
  const followed = useFollowedJob(first);
  const { job, terminal, steps, overflow } = followed;
  const isOwn = job.owner === user.username;
  const isStaff = user.courses.some(({ name, role }) => name === job.course && role !== "student");
  useTitle(job.name ?? `Job ${job.id}`);
  useEachSecond(!job.ended_at);
  return html`
    <${Tools}>${(isOwn || isStaff) && html`<${CancelButton} job=${job} onCancel=${(latest) => followed.update(latest)} />`}<//>
    <${Status} job=${job} />
    <div class="job">
      <${Section} title="Output" tools=${!job.shell && html`<${LogButton} id=${job.id} />`}>
        ${job.shell && html`<${ShellNotice} job=${job} isOwn=${isOwn} />`}
        ${overflow && html`<${OverflowNotice} job=${job} ...${overflow} />`}
        <${TerminalBox} terminal=${terminal} optional=${job.shell}
          placeholder=${job.ended_at ? "There is no output." : "Waiting for output…"} />
      <//>
      <div>
        <${StepList} steps=${steps} job=${job} />
        <${Section} title="Details"><${Facts} class="card details" values=${details(job, isOwn, isStaff)} /><//>
      </div>
      ${followed.isComplete && html`<${Files} id=${job.id} />`}
    </div>
  `;
}

const LogButton = ({ id }) => html`
  <${ActionButton} failure="The log was not downloaded." onClick=${() => download(`v1/jobs/${id}/log`, `${id}.log`)}>
    Download the log
  <//>
`;

function Status({ job }) {
  const place = job.place && `Number ${job.place} in line. `;
  const news = job.reason?.replace(/^it was cancelled ?/, ""); // the badge says that much
  return html`
    <div class="status" role="status">
      <p><${JobBadge} job=${job} /> <${Quiet}>${place}${news && `${sentence(namingTheSpec(news, job))}.`}<//></p>
      ${job.warnings.map((warning) => html`<${Notice}><${Message} text=${warning} /><//>`)}
    </div>
  `;
}

const ShellNotice = ({ job, isOwn }) => html`
  <${Notice} tone="busy">
    This ${job.ended_at ? "was" : "is"} an interactive shell, so its log has none of its output.
    ${!job.ended_at && isOwn && html`${" "}<code>rai attach ${job.id}</code> returns to it.`}
  <//>
`;

function OverflowNotice({ limit, cut, job }) {
  if (cut === 0 || (!cut && job.ended_at && job.state !== "error")) return null; // its end had room after all
  const text = cut
    ? `The output passed its limit of ${limit}, so ${size(cut)} of its middle are gone for good, from the download too.`
    : `The output has reached its limit of ${limit}. Of what follows, only the end is kept, and shown when the job ends.`;
  return html`<${Notice}>${text} To keep it all, write it to a file in <code>/build</code>.<//>`;
}

const details = (job, isOwn, isStaff) => ({
  Job: job.name && html`<code>${job.id}</code>`,
  Project: job.project,
  Commit: commitOf(job),
  Command: !job.shell && html`<code>${job.command}</code>`,
  Submitted: html`<${Time} at=${job.submitted_at} />`,
  By: job.owner,
  For: job.assignment ?? groupOf(job, isOwn),
  Submission: isStaff && job.assignment && html`<${SubmissionLink} id=${job.graded_job ?? job.id} course=${job.course} />`,
  Waited: waited(job),
  Ran: ran(job),
  "Exit status": job.exit_code,
  "Peak memory": job.peak_memory ? size(job.peak_memory) : null,
  Image: job.image,
  Machine: job.executor,
  GPUs: job.gpus.length || null,
  Attempt: job.attempt > 1 && job.attempt,
});

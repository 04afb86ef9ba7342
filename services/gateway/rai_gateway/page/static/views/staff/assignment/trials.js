// Grading that changes nothing: of a solution, and of the class before a regrade.

import { call, coursePath, send } from "../../../api.js";
import { number, sentence } from "../../../format.js";
import { html, useState } from "../../../html.js";
import { useLoaded } from "../../../loading.js";
import { Dialog } from "../../../parts/dialog.js";
import { FileDrop } from "../../../parts/file-drop.js";
import { Notice } from "../../../parts/layout.js";
import { Table } from "../../../parts/table.js";
import { JobLink } from "../../../parts/text.js";
import { NEVER_SENT } from "../../../project/never-sent.js";
import { pack } from "../../../project/packing.js";
import { ShownReport } from "../../report.js";
import { Refusal } from "../parts.js";
import { orRefusal } from "../requests.js";

const AGAIN = 0.1; // the service holds each answer for a while
const scoreText = (score) => (score === null ? "None" : number(score));
const COLUMNS = { Student: ({ user }) => user, Now: ({ before }) => scoreText(before), "Would be": ({ after }) => scoreText(after) };

/** With no time limit, since a large class takes a while. */
const ask = (path, body) =>
  orRefusal(call(path, { method: "POST", body: JSON.stringify(body), headers: { "Content-Type": "application/json" }, signal: null }));

/** Whose grades would change, as the route at `path` finds. */
export function Forecast({ path, body = {} }) {
  const [forecast] = useLoaded(() => ask(path, body), [], { every: ({ waiting }) => waiting && AGAIN });
  if (forecast?.refusal) return html`<${Refusal} text=${forecast.refusal} />`;
  if (!forecast || forecast.waiting) return html`<${Notice} tone="busy">Finding out whose grades would change. ${forecast?.summary}<//>`;
  const { summary, changes, failed } = forecast;
  return html`
    <${Notice} tone=${failed ? "bad" : changes.length ? "warn" : "good"}>${summary}<//>
    ${changes.length > 0 && html`<${Table} rows=${changes} columns=${COLUMNS} numeric=${["Now", "Would be"]} />`}
  `;
}

/** `sent` is the assignment, as a request to publish it has it. */
export function TrySolution({ course, sent }) {
  const [isOpen, setOpen] = useState(false);
  return html`
    <button type="button" onClick=${() => setOpen(true)}>Try a solution</button>
    ${isOpen && html`<${SolutionDialog} course=${course} sent=${sent} onClose=${() => setOpen(false)} />`}
  `;
}

function SolutionDialog({ course, sent, onClose }) {
  const [solution, setSolution] = useState(null);
  async function take(files, folder) {
    const { limits } = await call(coursePath(course));
    const { archive } = await pack(files, folder, { require: [] }, limits);
    setSolution((await send("POST", "v1/sources", archive)).id);
  }
  return html`<${Dialog} title="Try a solution" class="padded broad" tools=${html`<button type="button" onClick=${onClose}>Done</button>`} onClose=${onClose}>
    <${FileDrop} folders label="Drop a solution's folder, or a zip of it" choose="Choose a zip or files" skip=${NEVER_SENT} onFiles=${take}>
      <p class="quiet">It is graded as this file says. Nothing is published or handed in.</p>
    <//>
    <div aria-live="polite">${solution && html`<${Trial} key=${solution} course=${course} body=${{ ...sent, solution }} />`}</div>
  <//>`;
}

function Trial({ course, body }) {
  const every = ({ report, refusal }) => !report && !refusal && AGAIN;
  const [tried] = useLoaded(() => ask(coursePath(course, "trials/solution"), body), [], { every });
  if (tried?.refusal) return html`<${Refusal} text=${tried.refusal} />`;
  if (!tried?.report) return html`<${Notice} tone="busy">Building and grading it…<//>`;
  const { report, failure, grader, job } = tried;
  const cause = failure ?? report.note;
  return html`
    ${cause
      ? html`<${Notice} tone="bad">${sentence(cause)} <${JobLink} id=${grader ?? job} /><//>`
      : html`<${Notice} tone=${report.tests.every(({ passed }) => passed) ? "good" : "warn"}>Its score: ${scoreText(report.score)}<//>`}
    <${ShownReport} report=${report} isForStaff />
  `;
}

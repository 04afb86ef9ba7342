// Publishing or changing an assignment: its file as text, and what publishing it would do.

import { notify } from "../../../alerts.js";
import { call, coursePath, send } from "../../../api.js";
import { html, useState } from "../../../html.js";
import { useLoaded } from "../../../loading.js";
import { FileDrop } from "../../../parts/file-drop.js";
import { Field, Form } from "../../../parts/form.js";
import { Facts, Loading, Notice, Section } from "../../../parts/layout.js";
import { Message } from "../../../parts/text.js";
import { NEVER_SENT } from "../../../project/never-sent.js";
import { go } from "../../../view.js";
import { assignmentPath } from "../requests.js";
import { assignmentFilesIn, publication } from "./publication.js";
import { Forecast, TrySolution } from "./trials.js";

const STARTER = {
  name: "assignment.yml",
  text: `name: lab1
deadline: ${new Date().getFullYear() + 1}-02-01 23:59 ${Intl.DateTimeFormat().resolvedOptions().timeZone}
require: [report.txt]
`,
};

export const NewAssignment = ({ course }) => html`<${Editor} course=${course} stored=${STARTER} />`;

export function ChangeAssignment({ course, name }) {
  const [stored] = useLoaded(() => call(assignmentPath(course, name, "file")));
  return stored ? html`<${Editor} course=${course} stored=${stored} name=${name} />` : html`<${Loading} />`;
}

function Editor({ course, stored, name }) {
  const [draft, setDraft] = useState({ path: stored.name, text: stored.text, files: [], candidates: [] });
  const [preview, setPreview] = useState(null);
  const edit = (changes) => (setDraft((old) => ({ ...old, ...changes })), setPreview(null));
  const post = (body) => send("POST", coursePath(course, "assignments"), { ...body, based_on: stored.fingerprint });

  async function take(files, top) {
    const candidates = await assignmentFilesIn(files);
    edit({ files, top, candidates, ...(candidates.find((each) => each.name === name) ?? candidates[0]) });
  }

  async function check() {
    const { body, attached } = await publication(course, draft);
    setPreview({ draft, body, attached, ...(await post({ ...body, dry_run: true })) });
  }

  async function publish() {
    const { name, created, regrading } = await post(preview.body);
    go(`#/staff/assignments/${name}`);
    notify(`${name} is ${created ? "published" : "changed"}${regrading ? ", and is being graded again" : ""}.`);
  }

  const { candidates, files } = draft;
  const label = files.length ? "Drop another folder to replace this one" : "Drop the folder with the assignment's file and its tests or grader";
  return html`
    <${FileDrop} label=${label} folders skip=${NEVER_SENT} choose="Choose files" onFiles=${take} />
    <div class="pair">
      <${Form} submit="Preview" onSubmit=${check}>
        ${candidates.length > 1 &&
        html`<${Field} label="Which file" value=${draft.path} choices=${candidates.map(({ path }) => [path, path])}
          onChange=${({ target }) => edit(candidates.find(({ path }) => path === target.value))} />`}
        <${Field} label=${draft.path} class="file" rows="17" spellcheck=${false} autocapitalize="off" wrap="off" required
          value=${draft.text} onInput=${({ target }) => edit({ text: target.value })} />
      <//>
      <div aria-live="polite">${preview?.draft === draft && html`<${Preview} course=${course} ...${preview} onPublish=${publish} />`}</div>
    </div>
  `;
}

function Preview({ course, body, name, created, due, changed, regrading, warnings, attached, onPublish }) {
  const facts = { Name: name, Due: due ?? "No deadline", ...attached, Changes: !created && (changed.join(", ") || "None") };
  return html`<${Section} title=${created ? "A new assignment" : `A change to ${name}`}>
    <${Facts} class="card details" values=${facts} />
    ${warnings.map((warning) => html`<${Notice} tone="warn"><${Message} text=${warning} /><//>`)}
    ${created && html`<${Notice} tone="busy">Students see it as soon as it is published.<//>`}
    ${regrading &&
    html`<${Notice}>Every submission will be graded again. A score stays until a new one replaces it.<//>
      <${Forecast} key=${JSON.stringify(body)} path=${coursePath(course, "trials/change")} body=${body} />`}
    <${Form} submit="Publish" buttons=${html`<${TrySolution} course=${course} sent=${body} />`} onSubmit=${onPublish} />
  <//>`;
}

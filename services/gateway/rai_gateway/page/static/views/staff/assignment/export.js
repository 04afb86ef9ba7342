// The grades on their way out: as a spreadsheet, with the work, or in a column of Canvas's gradebook.

import { coursePath, send } from "../../../api.js";
import { counted, number } from "../../../format.js";
import { html, useState } from "../../../html.js";
import { useLoaded } from "../../../loading.js";
import { Dialog } from "../../../parts/dialog.js";
import { FileDrop } from "../../../parts/file-drop.js";
import { Field, Form } from "../../../parts/form.js";
import { Loading, Notice, Section } from "../../../parts/layout.js";
import { download, save } from "../../../saving.js";
import { Refusal } from "../parts.js";
import { assignmentPath, attached, orRefusal } from "../requests.js";

export function Export({ course, name }) {
  const [isOpen, setOpen] = useState(false);
  return html`
    <button onClick=${() => setOpen(true)}>Export</button>
    ${isOpen && html`<${ExportDialog} course=${course} name=${name} onClose=${() => setOpen(false)} />`}
  `;
}

function ExportDialog({ course, name, onClose }) {
  const [file, setFile] = useState(null);
  const saver = (path) => () => download(assignmentPath(course, name, path), `${name}-${path}`);
  return html`<${Dialog} title="Export ${name}" class="padded broad" tools=${html`<button onClick=${onClose}>Done</button>`} onClose=${onClose}>
    <div class="row">
      <${Form} submit="Save the grades" onSubmit=${saver("grades.csv")} />
      <${Form} submit="Save the grades and the work" onSubmit=${saver("export.zip")} />
    </div>
    <${Section} title="For Canvas">
      <${FileDrop} label=${file?.name ?? "Drop the export of Canvas's gradebook here"} accept=".csv" onFiles=${([first]) => setFile(first.file)} />
      ${file && html`<${Canvas} key=${file.name + file.lastModified} course=${course} name=${name} file=${file} />`}
    <//>
  <//>`;
}

function Canvas({ course, name, file }) {
  const post = async (path, fields) => send("POST", path, { file: await attached(file), ...fields });
  const [gradebook] = useLoaded(() => orRefusal(post(coursePath(course, "canvas/columns"))), [file]);
  const [filled, setFilled] = useState(null);
  if (!gradebook) return html`<${Loading} />`;
  if (gradebook.refusal) return html`<${Refusal} text=${gradebook.refusal} />`;

  async function fill({ column }) {
    const answer = await post(assignmentPath(course, name, "canvas"), { column: column || undefined });
    save(new Blob([answer.csv]), `${name}-canvas.csv`);
    setFilled(answer);
  }
  const choices = [["", `The one named like ${name}`], ...gradebook.columns.map((heading) => [heading, heading])];
  return html`
    <${Form} submit="Fill it in and save" onSubmit=${fill}><${Field} label="Column" name="column" choices=${choices} /><//>
    ${filled && html`<${Filled} ...${filled} />`}
  `;
}

function Filled({ column, filled, not_in_canvas, not_in_course, without_score, notes }) {
  const withScore = ({ user, name, score }) => `${name || user}${score === null ? "" : ` (${number(score)})`}`;
  const warning = (what, names) => names.length > 0 && html`<${Notice} tone="warn"><strong>${what}:</strong> ${names.join(", ")}<//>`;
  return html`<div class="outcome" role="status">
    <${Notice} tone="good">Filled in ${counted(filled, "score")} under ${column}. Import the saved file in Canvas's gradebook.<//>
    ${warning("Not in Canvas's file", not_in_canvas.map(withScore))}
    ${warning("In Canvas, but not in this course", not_in_course)}
    ${warning("No score yet", without_score)}
    ${notes.map((note) => html`<${Notice} tone="warn">${note}<//>`)}
  </div>`;
}

// A place to drop files on, with buttons that choose them for those who use a keyboard or a phone.

import { number } from "../format.js";
import { classes, html, useRef, useState } from "../html.js";
import { Notice } from "./layout.js";

const MOST_FILES = 20_000;

// Or a file that misses the place would be opened instead of the page.
for (const name of ["dragover", "drop"]) {
  addEventListener(name, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}

/** `onFiles` gets a `path` and a `file` for each, and the name of the folder if one alone was given, which the paths
 * then leave out. Without `folders` it takes one file. What `onFiles` throws is shown. Names in `skip` are not read. */
export function FileDrop({ label, accept, folders, skip = [], choose = "Choose a file", onFiles, children }) {
  const [isOver, setOver] = useState(false);
  const [refusal, setRefusal] = useState("");

  async function take(reading) {
    setRefusal("");
    try {
      const files = (await reading).filter(({ path }) => !path.split("/").some((name) => skip.includes(name)));
      if (!files.length) throw new Error("There is no file in that.");
      if (files.length > MOST_FILES) throw tooMany();
      if (!folders && (files.length > 1 || files[0].path.includes("/"))) throw new Error("Drop one file only.");
      await onFiles(...withoutTopFolder(files));
    } catch (error) {
      setRefusal(error.message);
    }
  }

  function drop(event) {
    setOver(false);
    take(filesIn(event.dataTransfer, skip));
  }

  return html`
    <div class=${classes("drop", isOver && "over")} onDragOver=${() => setOver(true)} onDragLeave=${() => setOver(false)}
      onDrop=${drop}>
      <strong>${label}</strong>
      ${children}
      <div class="row">
        ${folders && html`<${Chooser} onFiles=${take} webkitdirectory>Choose a folder<//>`}
        <${Chooser} onFiles=${take} accept=${accept} multiple=${Boolean(folders)}>${choose}<//>
      </div>
      ${refusal && html`<${Notice} tone="bad" role="alert">${refusal}<//>`}
    </div>
  `;
}

function Chooser({ onFiles, children, ...attributes }) {
  const input = useRef();
  function change({ target }) {
    onFiles([...target.files].map((file) => ({ path: file.webkitRelativePath || file.name, file })));
    target.value = ""; // so that the same file can be chosen again, once it is mended
  }
  return html`
    <button type="button" onClick=${() => input.current.click()}>${children}</button>
    <input ref=${input} type="file" hidden onChange=${change} ...${attributes} />
  `;
}

const tooMany = () => new Error(`That is more than ${number(MOST_FILES)} files. Leave out what is built or downloaded.`);

async function filesIn(transfer, skip) {
  const entries = [...transfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  if (!entries.length) return [...transfer.files].map((file) => ({ path: file.name, file }));
  const files = [];
  for (const entry of entries) {
    if (skip.includes(entry.name)) continue;
    if (entry.isDirectory) entries.push(...(await entriesOf(entry)));
    else files.push({ path: entry.fullPath.slice(1), file: await new Promise((...ends) => entry.file(...ends)) });
    if (files.length > MOST_FILES) throw tooMany();
  }
  return files;
}

async function entriesOf(folder) {
  const [reader, entries] = [folder.createReader(), []];
  for (;;) {
    const batch = await new Promise((...ends) => reader.readEntries(...ends));
    if (!batch.length) return entries;
    entries.push(...batch);
  }
}

/** The files as seen from the folder that holds them all, and its name. */
export function withoutTopFolder(files) {
  const [top] = files[0].path.split("/");
  if (!files.every(({ path }) => path.startsWith(`${top}/`))) return [files, ""];
  return [files.map((each) => ({ ...each, path: each.path.slice(top.length + 1) })), top];
}

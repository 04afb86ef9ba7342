// What was handed in: its files, or what has changed since the submission before.

import { call, coursePath, noAnswer, request } from "../../../api.js";
import { counted, size } from "../../../format.js";
import { html } from "../../../html.js";
import { useLoaded } from "../../../loading.js";
import { ActionButton } from "../../../parts/form.js";
import { Empty, Loading, Section } from "../../../parts/layout.js";
import { Tabs } from "../../../parts/links.js";
import { Quiet } from "../../../parts/text.js";
import { download } from "../../../saving.js";
import { address, useView } from "../../../view.js";
import { Refusal } from "../parts.js";
import { orRefusal } from "../requests.js";
import { Changes } from "./changes.js";
import { Listing } from "./listing.js";

const MOST_FILES = 500;
const LARGEST_SHOWN = 512 * 1024;

export function Source({ course, id }) {
  const { query } = useView();
  const path = coursePath(course, `submissions/${id}`);
  const [source] = useLoaded(() => orRefusal(call(`${path}/source`)), [path]);
  if (!source) return html`<${Loading} />`;
  if (source.refusal) return html`<${Section} title="Source"><${Refusal} text=${source.refusal} /><//>`;
  const show = source.previous && query.show === "changes" ? "changes" : "";
  const tools = html`<div class="row">
    ${source.previous && html`<${Tabs} label="Source" parameter="show" current=${show} choices=${[["", "Files"], ["changes", "Changes"]]} />`}
    <${ActionButton} onClick=${() => download(`${path}/source.zip`, `${source.assignment}-${id}.zip`)}>Download all<//>
  </div>`;
  return html`<${Section} title="Source" tools=${tools}>
    ${show ? html`<${Changes} path=${path} />` : html`<${Files} path=${path} ...${source} />`}
  <//>`;
}

function Files({ path, files, links }) {
  const view = useView();
  if (!files.length && !links.length) return html`<${Empty} title="No files">The project was empty.<//>`;
  const chosen = files.find((file) => file.path === view.query.file) ?? files[0];
  return html`
    <nav class="card source-files" aria-label="Files">
      ${files.slice(0, MOST_FILES).map(
        (file) => html`<a href=${address(view, { file: file.path })} aria-current=${file === chosen ? "true" : undefined}>
          <code>${file.path}</code> <${Quiet}>${size(file.size)}<//>
        </a>`,
      )}
      ${links.slice(0, MOST_FILES).map((link) => html`<span><code>${link.path} → ${link.target}</code> <${Quiet}>link<//></span>`)}
      ${files.length > MOST_FILES && html`<${Quiet}>The download has ${counted(files.length - MOST_FILES, "more file")}.<//>`}
    </nav>
    ${chosen && html`<${File} key="${path}/${chosen.index}" path="${path}/source/${chosen.index}" file=${chosen} />`}
  `;
}

function File({ path, file }) {
  const [content] = useLoaded(() => orRefusal(contentOf(path, file)), [path]);
  if (!content) return html`<${Loading} />`;
  const lines = content.text?.replace(/\r?\n$/, "").split(/\r?\n/).map((text, index) => ({ text, number: index + 1 }));
  const tools = html`<${ActionButton} onClick=${() => download(path, file.path.split("/").at(-1))}>Download<//>`;
  return html`<${Listing} path=${file.path} tools=${tools} lines=${lines} note=${content.note ?? content.refusal} />`;
}

async function contentOf(path, file) {
  if (!file.size) return { note: "It is empty." };
  if (file.size > LARGEST_SHOWN) return { note: `It is too large to show here, at ${size(file.size)}.` };
  const text = await (await request(path)).text().catch(noAnswer);
  return text.includes("\0") ? { note: "It is not text." } : { text };
}

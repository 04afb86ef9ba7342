// What an ended job left in /build. A file is only ever an image's source or a download, where no script runs.

import { call, Problem, relative } from "../../api.js";
import { now } from "../../clock.js";
import { counted, size } from "../../format.js";
import { classes, html, useState } from "../../html.js";
import { useAttempt, useLoaded } from "../../loading.js";
import { Dialog } from "../../parts/dialog.js";
import { Empty, Section } from "../../parts/layout.js";
import { Table } from "../../parts/table.js";
import { Quiet } from "../../parts/text.js";
import { saveLink } from "../../saving.js";

const [MOST_FILES, MOST_PICTURES, LARGEST_PICTURE] = [200, 12, 16 * 2 ** 20];

export function Files({ id }) {
  const [listing] = useLoaded(() => load(id), [], { every: secondsToRenewal });
  const attempt = useAttempt();
  if (!listing) return null;
  const { job, files = [], links = [], lack, isZipped = !lack } = listing;

  const saving = (name) => (event) => {
    event.preventDefault();
    attempt(async () => saveLink(await newLink(id, name)), "Nothing was downloaded.");
  };
  const zip = isZipped && html`<a class="button" href=${relative(job.build_url)} download="" onClick=${saving()}>Download all</a>`;
  return html`
    <${Section} class="files" title=${html`Files <${Quiet}>${!lack && summaryOf(files, links)}<//>`} tools=${zip}>
      ${lack
        ? html`<${Empty} title=${lack[0]}>${lack[1]}<//>`
        : html`<${Contents} id=${id} files=${[...files, ...links].sort(byDepthAndName)} saving=${saving} />`}
    <//>
  `;
}

/** The job with its `files` and `links`, or with the title and the reason of their `lack`. */
async function load(id) {
  const job = await call(`v1/jobs/${id}`);
  if (job.build_size && !job.build_url) return { job, lack: ["The files have expired", "Run the job again to make them anew."] };
  try {
    const { files, links } = await call(`v1/jobs/${id}/files`);
    return files.length + links.length ? { job, files, links } : { job, lack: ["No files", "The job left nothing in /build."] };
  } catch (problem) {
    if (problem.mayPass || problem.status === 401) throw problem;
    return { job, lack: ["The files cannot be listed", problem.message], isZipped: problem.status === 413 };
  }
}

/** For "Copy link address", the links are renewed at half their life. */
const secondsToRenewal = ({ job }) =>
  job.build_url && Math.min(3600, Math.max(10, (Date.parse(job.build_url_expires_at) - now()) / 2000));

/** To one file, or else to the zip. A browser says nothing of a link that has expired, so each use gets a new one. */
async function newLink(id, name) {
  const link = name
    ? (await call(`v1/jobs/${id}/files`)).files.find((file) => file.name === name)?.url
    : (await call(`v1/jobs/${id}`)).build_url;
  if (!link) throw new Problem(410, "The job's files have expired. Run it again to make them anew.");
  return relative(link);
}

function summaryOf(files, links) {
  const counts = [counted(files.length, "file"), links.length && counted(links.length, "link")].filter(Boolean);
  return `${counts.join(" and ")}, ${size(files.reduce((sum, file) => sum + file.size, 0))}`;
}

const byName = new Intl.Collator("en", { numeric: true });
const depth = ({ name }) => name.split("/").length;

/** A job's results come before its build system's clutter. */
const byDepthAndName = (one, other) => depth(one) - depth(other) || byName.compare(one.name, other.name);

function Contents({ id, files, saving }) {
  const allPictures = files.filter((file) => file.is_picture);
  const pictures = allPictures.filter((file) => file.size <= LARGEST_PICTURE).slice(0, MOST_PICTURES);
  const omitted = (count, noun) => count > 0 && html`<p class="quiet">“Download all” has ${counted(count, `more ${noun}`)}.</p>`;
  const columns = {
    Name: ({ name, url, target }) =>
      url
        ? html`<a href=${relative(url)} download="" onClick=${saving(name)}>${name}</a>`
        : html`${name}<${Quiet}>${target && ` → ${target}`}<//>`,
    Size: (file) => (file.url ? size(file.size) : html`<${Quiet}>link<//>`),
  };
  return html`
    ${pictures.length > 0 && html`<div class="pictures">${pictures.map((file) => html`<${Picture} id=${id} ...${file} />`)}</div>`}
    ${omitted(allPictures.length - pictures.length, "picture")}
    <${Table} rows=${files.slice(0, MOST_FILES)} columns=${columns} numeric=${["Size"]} narrow />
    ${omitted(files.length - MOST_FILES, "file")}
  `;
}

function Picture({ id, name, url }) {
  const [enlarged, setEnlarged] = useState(null);
  const attempt = useAttempt();
  const enlarge = () => attempt(async () => setEnlarged(await newLink(id, name)), "The picture cannot be enlarged.");
  return html`
    <figure class="card">
      <button title="Enlarge" onClick=${enlarge}><img src=${relative(url)} alt=${name} /></button>
      <figcaption>${name}</figcaption>
    </figure>
    ${enlarged && html`<${Enlarged} name=${name} src=${enlarged} onClose=${() => setEnlarged(null)} />`}
  `;
}

function Enlarged({ name, src, onClose }) {
  const [isActual, setActual] = useState(false);
  const buttons = html`
    <div class="row">
      <button onClick=${() => setActual(!isActual)}>${isActual ? "Fit" : "Actual size"}</button>
      <button autofocus onClick=${onClose}>Close</button>
    </div>
  `;
  return html`
    <${Dialog} class="enlarged" title=${name} tools=${buttons} onClose=${onClose}>
      <div class=${classes("frame", isActual && "actual")} tabindex="0"><img src=${src} alt=${name} /></div>
    <//>
  `;
}

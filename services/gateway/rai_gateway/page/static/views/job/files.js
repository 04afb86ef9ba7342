// What an ended job left in /build. A file is only ever an image's source or a download, where no script runs.

import { call, relative } from "../../api.js";
import { now } from "../../clock.js";
import { el, update } from "../../dom.js";
import { counted, size } from "../../format.js";
import { empty, quiet, table } from "../../parts.js";
import { repeat } from "../../polling.js";
import { newLink, reporting, saveFile } from "./downloads.js";

const [MOST_FILES, MOST_PICTURES, LARGEST_PICTURE] = [200, 12, 16 * 2 ** 20];
const COLUMNS = {
  Name: ({ name, url, target }) =>
    url ? el("a", { href: relative(url), download: true, "data-name": name }, name) : [name, quiet(target && ` → ${target}`)],
  Size: (file) => (file.url ? size(file.size) : quiet("link")),
};

export function showFiles(view, id, place) {
  place.onclick = (event) => {
    const target = event.target.closest("a, button");
    if (!target) return;
    event.preventDefault();
    (target.matches("a") ? saveFile : enlarge)(view, id, target.dataset.name);
  };
  return repeat(view, async () => {
    const job = await call(`v1/jobs/${id}`);
    update(place, el("section", { class: "files" }, await listing(job)));
    // For "Copy link address", the links are renewed at half their life.
    return job.build_url && Math.min(3600, Math.max(10, (Date.parse(job.build_url_expires_at) - now()) / 2000));
  });
}

function heading(job, count) {
  const zip = job && el("a", { class: "button", href: relative(job.build_url), download: true }, "Download all");
  return el("div", { class: "heading" }, el("h2", {}, "Files ", quiet(count)), zip);
}

async function listing(job) {
  if (job.build_size && !job.build_url) {
    return [heading(), empty("The files have expired", "Run the job again to make them anew.")];
  }
  try {
    const { files, links } = await call(`v1/jobs/${job.id}/files`);
    if (!files.length && !links.length) return [heading(), empty("No files", "The job left nothing in /build.")];
    const count = [counted(files.length, "file"), links.length && counted(links.length, "link")].filter(Boolean);
    const total = size(files.reduce((sum, file) => sum + file.size, 0));
    return [heading(job, `${count.join(" and ")}, ${total}`), contents([...files, ...links])];
  } catch (problem) {
    if (problem.mayPass || problem.status === 401) throw problem;
    return [heading(problem.status === 413 && job), empty("The files cannot be listed", problem.message)];
  }
}

function contents(files) {
  const depth = ({ name }) => name.split("/").length;
  // A job's results come before its build system's clutter.
  files.sort((one, other) => depth(one) - depth(other) || byName.compare(one.name, other.name));
  const allPictures = files.filter((file) => file.is_picture);
  const pictures = allPictures.filter((file) => file.size <= LARGEST_PICTURE).slice(0, MOST_PICTURES);
  const omitted = (count, noun) =>
    count > 0 && el("p", { class: "quiet" }, `“Download all” has ${counted(count, `more ${noun}`)}.`);
  return [
    pictures.length > 0 && el("div", { class: "pictures" }, pictures.map(figure)),
    omitted(allPictures.length - pictures.length, "picture"),
    table(files.slice(0, MOST_FILES), COLUMNS, { numeric: ["Size"], narrow: true }),
    omitted(files.length - MOST_FILES, "file"),
  ];
}

const byName = new Intl.Collator("en", { numeric: true });

const figure = ({ name, url }) =>
  el(
    "figure",
    { class: "card" },
    el("button", { "data-name": name, title: "Enlarge" }, el("img", { src: relative(url), alt: name })),
    el("figcaption", {}, name),
  );

const enlarge = (view, id, name) =>
  reporting(view, "The picture cannot be enlarged.", async () => {
    const frame = el("div", { class: "frame", tabindex: 0 }, el("img", { src: await newLink(id, name), alt: name }));
    if (view.signal.aborted || document.querySelector(".enlarged")) return;
    const resize = ({ target }) => (target.textContent = frame.classList.toggle("actual") ? "Fit" : "Actual size");
    const buttons = [
      el("button", { onclick: resize }, "Actual size"),
      el("button", { autofocus: true, onclick: () => dialog.close() }, "Close"),
    ];
    const dialog = el(
      "dialog",
      { class: "card enlarged", "aria-label": name, onclose: () => dialog.remove() },
      el("div", { class: "heading" }, el("h2", {}, name), el("div", { class: "row" }, buttons)),
      frame,
    );
    document.getElementById("view").appendChild(dialog).showModal();
  });

// What an ended job left in /build. A file is only ever an image's source or a download, where no script runs.

import { call, relative } from "../api.js";
import { el, update } from "../dom.js";
import { counted, size } from "../format.js";
import { empty, table } from "../parts.js";
import { repeat } from "../polling.js";

const [MOST_FILES, MOST_PICTURES, LARGEST_PICTURE] = [200, 12, 16 * 2 ** 20];

export const showFiles = (view, id, place) =>
  repeat(view, async () => {
    const job = await call(`v1/jobs/${id}`);
    const zip = job.build_url && el("a", { class: "button", href: relative(job.build_url), download: true }, "Download all");
    const heading = el("div", { class: "heading" }, el("h2", {}, "Files"), zip);
    update(place, el("section", { class: "files" }, heading, await listing(job)));
    // The links expire, so they are renewed at half their life.
    return job.build_url && Math.min(3600, Math.max(10, (Date.parse(job.build_url_expires_at) - Date.now()) / 2000));
  });

async function listing(job) {
  if (job.build_size && !job.build_url) return empty("The files have expired", "Run the job again to make them anew.");
  try {
    const { files } = await call(`v1/jobs/${job.id}/files`);
    return files.length ? contents(files) : empty("No files", "The job left nothing in /build.");
  } catch (problem) {
    if (problem.mayPass || problem.status === 401) throw problem;
    return empty("The files cannot be listed", problem.message);
  }
}

function contents(files) {
  const depth = ({ name }) => name.split("/").length;
  files.sort((one, other) => depth(one) - depth(other)); // a job's results before its build system's clutter
  const allPictures = files.filter((file) => file.is_picture);
  const pictures = allPictures.filter((file) => file.size <= LARGEST_PICTURE).slice(0, MOST_PICTURES);
  const columns = {
    Name: (file) => el("a", { href: relative(file.url), download: true }, file.name),
    Size: (file) => size(file.size),
  };
  const omitted = (count, noun) =>
    count > 0 && el("p", { class: "quiet" }, `“Download all” has ${counted(count, `more ${noun}`)}.`);
  return [
    pictures.length > 0 && el("div", { class: "pictures" }, pictures.map(figure)),
    omitted(allPictures.length - pictures.length, "picture"),
    table(files.slice(0, MOST_FILES), columns, { numeric: ["Size"], narrow: true }),
    omitted(files.length - MOST_FILES, "file"),
  ];
}

const figure = ({ name, url }) =>
  el("figure", { class: "card" }, el("img", { src: relative(url), alt: name }), el("figcaption", {}, name));

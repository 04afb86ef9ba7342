// From the files that were dropped to a request to publish. Only those that the assignment's file names are sent.

import { coursePath, send } from "../../../api.js";
import { counted } from "../../../format.js";
import { asLinuxNeedsIt } from "../../../project/packing.js";
import { textOf } from "../../../project/raiignore.js";
import { tarOf } from "../../../tar.js";
import { attached, base64Of } from "../requests.js";

const LARGEST_FILE = 1024 * 1024;
const TELLING_KEY = /^(deadline|require|counts|teams|spec|grade|score|tests) *:/im; // many kinds of YAML file have a `name`

/** The YAML files that describe an assignment, each with its `path`, its `text` and the assignment's `name`. */
export async function assignmentFilesIn(files) {
  const likely = files.filter(({ path, file }) => /(^|\/)[^./][^/]*\.ya?ml$/i.test(path) && file.size <= LARGEST_FILE);
  const read = await Promise.all(likely.map(async ({ path, file }) => ({ path, text: await textOf(file) })));
  const named = read.map((each) => ({ ...each, name: /^name: *["']?([\w.-]+)/im.exec(each.text)?.[1].toLowerCase() }));
  return named.filter(({ name, text }) => files.length === 1 || (name && TELLING_KEY.test(text))).sort((a, b) => a.path.localeCompare(b.path));
}

/** The request's `body`, and what is `attached` for each path that the file names. */
export async function publication(course, { path, text, files, top }) {
  const body = { file: await attached(new File([text], path.split("/").at(-1))), files: {}, folders: {} };
  const needed = await send("POST", coursePath(course, "attachments/needed"), { file: body.file });
  const facts = {};
  for (const written of needed.files) {
    const found = files.find((each) => each.path === resolved(path, written));
    if (!found) continue; // the service says what is missing
    body.files[written] = await base64Of(found.file);
    facts[written] = "From your folder";
  }
  for (const written of needed.folders) {
    const zip = /\.zip$/i.test(written) && files.find((each) => each.path === resolved(path, written) || (files.length === 1 && /\.zip$/i.test(each.path)));
    if (zip) {
      body.folders[written] = await attach(course, zip.file);
      facts[written] = "From your folder";
      continue;
    }
    const inside = filesIn(resolved(path, written), files);
    // A folder without the assignment's file is the grader itself.
    const grader = inside.length || files.some((each) => each.path === path) ? inside : files;
    if (grader.length) body.folders[written] = await upload(course, grader);
    facts[written] = grader.length ? `${counted(grader.length, "file")} from your folder` : "The stored files stay";
  }
  if (needed.test_files.length) {
    // A folder without the assignment's file may be one that lies beside it.
    const beside = files.some((each) => each.path === path) || !top ? [] : files.map((each) => ({ ...each, path: resolved(path, `${top}/${each.path}`) }));
    const found = gathered(needed.test_files, path, [...files, ...beside]);
    if (found.length) body.test_files = await upload(course, found);
    facts.Tests = found.length ? `${counted(found.length, "file")} from your folder` : "The stored files stay";
  }
  return { body, attached: facts };
}

/** Each file and folder that the tests name, at its place. */
function gathered(named, from, files) {
  const placed = named.flatMap(({ path: written, place }) => {
    const path = resolved(from, written);
    const itself = files.filter((each) => each.path === path).map(({ file }) => [place, file]);
    return [...itself, ...filesIn(path, files).map((each) => [`${place}/${each.path}`, each.file])];
  });
  return [...new Map(placed)].map(([path, file]) => ({ path, file }));
}

const attach = async (course, archive) => (await send("POST", coursePath(course, "attachments"), archive)).id;

const upload = async (course, files) => attach(course, tarOf(await Promise.all(files.map(asLinuxNeedsIt))));

function resolved(from, written) {
  const parts = from.split("/").slice(0, -1);
  for (const part of written.split(/[/\\]/)) {
    if (part === ".." && parts.length && parts.at(-1) !== "..") parts.pop();
    else if (part && part !== ".") parts.push(part);
  }
  return parts.join("/");
}

function filesIn(folder, files) {
  const prefix = folder && `${folder}/`;
  return files.filter(({ path }) => path.startsWith(prefix)).map(({ path, file }) => ({ path: path.slice(prefix.length), file }));
}

// From what was dropped to the archive that the client would have sent.

import { counted, number, size } from "../format.js";
import { withoutTopFolder } from "../parts/file-drop.js";
import { tarOf } from "../tar.js";
import { exactDigestOf } from "./digest.js";
import { NEVER_SENT } from "./never-sent.js";
import { ignoredAmong } from "./raiignore.js";
import { filesOfZip } from "./zip.js";

const LARGEST_REPAIR = 16 * 2 ** 20;
const LATEST_MTIME = 2 ** 32 - 1;

/** The project's `name`, its `files`, those that were `ignored`, the `archive` and its `digest`.
 * It throws what the user must mend. */
export async function pack(dropped, folder, { require }, limits) {
  const check = (count, bytes) => checkSize(count, bytes, limits);
  const isZip = !folder && dropped.length === 1 && /\.zip$/i.test(dropped[0].path) && !require.includes(dropped[0].path);
  const [found, top] = isZip ? await unzipped(dropped[0].file, check) : [dropped, folder];
  const all = isPartOfProject(top, found, require) ? found.map((each) => ({ ...each, path: `${top}/${each.path}` })) : found;

  const isIgnored = await ignoredAmong(all);
  const files = all.filter(({ path }) => !isIgnored(path)).sort((one, other) => one.path.localeCompare(other.path));
  if (!files.length) throw new Error("Its .raiignore leaves out every file.");
  check(files.length, files.reduce((sum, { file }) => sum + file.size, 0));

  const [members, mtime] = [await Promise.all(files.map(asLinuxNeedsIt)), newestTimeOf(isZip ? dropped : files)];
  const archive = await gzipped(tarOf(members, mtime));
  if (archive.size > limits.max_upload) throw tooMuch(`${size(archive.size)} when packed`, size(limits.max_upload));
  const digest = await exactDigestOf(members, mtime);
  return { name: isZip ? dropped[0].path : folder, files, ignored: all.filter(({ path }) => isIgnored(path)), archive, digest };
}

/** Not the present time, so that the same files have the same digest when they are dropped again. */
function newestTimeOf(files) {
  const newest = files.reduce((time, { file }) => Math.max(time, file.lastModified), 0);
  return Math.min(Math.floor(newest / 1000), LATEST_MTIME);
}

async function unzipped(zip, check) {
  const files = (await filesOfZip(zip, check)).filter(({ path }) => !path.split("/").some((name) => NEVER_SENT.includes(name)));
  if (!files.length) throw new Error(`${zip.name} holds no file.`);
  return withoutTopFolder(files);
}

/** The folder that holds everything is the project itself, unless the assignment asks for it, as in `src/main.c`. */
function isPartOfProject(top, files, required) {
  const isInTop = (path) => `${path}/`.startsWith(`${top}/`);
  return Boolean(top) && required.some(isInTop) && !files.some(({ path }) => isInTop(path));
}

function checkSize(count, bytes, { max_files, max_unpacked }) {
  if (count > max_files) throw tooMuch(counted(count, "file"), number(max_files));
  if (bytes > max_unpacked) throw tooMuch(size(bytes), size(max_unpacked));
}

const tooMuch = (amount, limit) => new Error(`That is ${amount}, and the limit is ${limit}. Leave out what is built or downloaded.`);

/** A browser does not tell which files are executable, and a shell takes a CR or a byte-order mark for part of a word. */
export async function asLinuxNeedsIt({ path, file, isExecutable, isLink }) {
  if (isLink) return { path, target: await file.text() };
  const isScript = /\.sh$/i.test(path) || /^#!(?!\[)/.test(await file.slice(0, 8).text()); // Rust may begin with `#![`
  if (!isScript) return { path, file, isExecutable };
  return { path, file: file.size > LARGEST_REPAIR ? file : await withUnixLines(file), isExecutable: true };
}

async function withUnixLines(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  if (bytes.includes(0)) return file; // as in an installer that carries its archive
  const text = bytes.subarray(bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf ? 3 : 0);
  return new Blob([text.filter((byte, index) => byte !== 0x0d || text[index + 1] !== 0x0a)]);
}

const gzipped = (blob) =>
  new Response(blob.stream().pipeThrough(new CompressionStream("gzip"))).blob().catch(() => {
    throw new Error("A file could not be read, or has changed meanwhile. Drop it again.");
  });

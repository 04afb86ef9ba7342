// Writes a tar archive, which is how the service takes a folder. The files are not read until it is sent.

const BLOCK = 512;
const [FILE, LINK, NAMES] = ["0", "2", "x"]; // kinds of member
const utf8 = (text) => new TextEncoder().encode(text);

/** `files` holds a `path` for each, with a `file` and perhaps `isExecutable`, or with a link's `target`. */
export function tarOf(files, mtime = Math.floor(Date.now() / 1000)) {
  const members = files.flatMap(({ path, file, isExecutable, target }) => [
    // The header's own fields hold only 100 bytes of a name.
    ...member(NAMES, 0o644, mtime, new Blob([paxRecord("path", path), target ? paxRecord("linkpath", target) : ""])),
    ...(target ? member(LINK, 0o777, mtime, new Blob()) : member(FILE, isExecutable ? 0o755 : 0o644, mtime, file)),
  ]);
  return new Blob([...members, new Uint8Array(2 * BLOCK)], { type: "application/x-tar" });
}

function member(type, mode, mtime, content) {
  const header = new Uint8Array(BLOCK);
  const put = (offset, text) => header.set(utf8(text), offset);
  const putNumber = (offset, digits, value) => put(offset, value.toString(8).padStart(digits, "0"));
  put(0, "file");
  putNumber(100, 7, mode);
  putNumber(124, 11, content.size);
  putNumber(136, 11, mtime);
  put(148, " ".repeat(8)); // the checksum counts itself as spaces
  put(156, type);
  put(257, "ustar\u000000");
  putNumber(148, 7, header.reduce((sum, byte) => sum + byte));
  return [header, content, new Uint8Array(-content.size & (BLOCK - 1))];
}

/** A record begins with its length, which counts its own digits. */
function paxRecord(key, value) {
  const rest = ` ${key}=${value}\n`;
  const size = utf8(rest).length;
  return `${size + String(size + String(size).length).length}${rest}`;
}

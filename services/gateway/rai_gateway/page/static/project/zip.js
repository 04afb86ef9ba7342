// Reads the files of a zip. The browser inflates them, and checks each against its checksum.

const [END_MARK, ENTRY_MARK] = [0x06054b50, 0x02014b50];
const [END_SIZE, ENTRY_SIZE, HEADER_SIZE, LONGEST_COMMENT] = [22, 46, 30, 65_535];
const [STORED, DEFLATED, ENCRYPTED, UNIX] = [0, 8, 1, 3];
const [FILE_KIND, LINK] = [0o170000, 0o120000];
const GZIP_HEADER = Uint8Array.of(0x1f, 0x8b, DEFLATED, 0, 0, 0, 0, 0, 0, 0);

/** A `path`, a `file`, `isExecutable` and `isLink` for each. `check(count, size)` may refuse before any is inflated. */
export async function filesOfZip(zip, check) {
  const unreadable = (why) => new Error(`${zip.name} ${why}. Drop the folder itself, or zip it again.`);
  const damaged = () => Promise.reject(unreadable("is not a whole zip"));
  const entries = (await entriesOf(zip).catch(damaged)).filter(({ path }) => !path.endsWith("/"));
  if (entries.some(({ flags }) => flags & ENCRYPTED)) throw unreadable("has a password");
  if (entries.some(({ method }) => method !== STORED && method !== DEFLATED)) throw unreadable("is packed in an unusual way");
  check(entries.length, entries.reduce((sum, { size }) => sum + size, 0));
  const files = [];
  for (const entry of entries) {
    const { path, mode } = entry;
    const file = await contentOf(zip, entry).catch(damaged);
    files.push({ path, file, isExecutable: Boolean(mode & 0o100), isLink: (mode & FILE_KIND) === LINK });
  }
  return files;
}

async function fieldsIn(blob) {
  const view = new DataView(await blob.arrayBuffer());
  return { bytes: new Uint8Array(view.buffer), short: (at) => view.getUint16(at, true), long: (at) => view.getUint32(at, true) };
}

async function entriesOf(zip) {
  const tail = await fieldsIn(zip.slice(-END_SIZE - LONGEST_COMMENT));
  let end = tail.bytes.length - END_SIZE;
  while (tail.long(end) !== END_MARK) end--; // which throws at the start of a file that has none
  const [count, listSize, listStart] = [tail.short(end + 10), tail.long(end + 12), tail.long(end + 16)];
  const { bytes, short, long } = await fieldsIn(zip.slice(listStart, listStart + listSize));
  const entries = [];
  for (let at = 0; entries.length < count; at += ENTRY_SIZE + short(at + 28) + short(at + 30) + short(at + 32)) {
    if (long(at) !== ENTRY_MARK) throw new RangeError("not an entry");
    const name = new TextDecoder().decode(bytes.subarray(at + ENTRY_SIZE, at + ENTRY_SIZE + short(at + 28)));
    const isFromUnix = bytes[at + 5] === UNIX;
    entries.push({
      path: (isFromUnix ? name : name.replaceAll("\\", "/")).replace(/^\.\//, ""),
      mode: isFromUnix ? short(at + 40) : 0,
      flags: short(at + 8),
      method: short(at + 10),
      packedSize: long(at + 20),
      size: long(at + 24),
      start: long(at + 42),
      gzipTrailer: [bytes.slice(at + 16, at + 20), bytes.slice(at + 24, at + 28)], // its checksum and its size
    });
  }
  return entries;
}

async function contentOf(zip, { start, packedSize, method, gzipTrailer }) {
  const header = await fieldsIn(zip.slice(start, start + HEADER_SIZE));
  const offset = start + HEADER_SIZE + header.short(26) + header.short(28);
  const packed = zip.slice(offset, offset + packedSize);
  if (method === STORED) return packed;
  const gzip = new Blob([GZIP_HEADER, packed, ...gzipTrailer]);
  return new Response(gzip.stream().pipeThrough(new DecompressionStream("gzip"))).blob();
}

// The exact digest of a tree, as the service works it out from the tar that `tarOf` writes.

/** Null on a page without https, where a browser has no SHA-256. */
export async function exactDigestOf(files, mtime) {
  if (!crypto.subtle) return null;
  const folders = new Set(files.flatMap(({ path }) => [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index))));
  const texts = [...folders].map((path) => `folder 755 ${mtime} \0${path}`);
  for (const { path, file, isExecutable, target } of files) {
    const described = target ? `link 777 ${mtime} ${target}` : `file ${isExecutable ? 755 : 644} ${mtime} ${await sha256(file)}`;
    texts.push(`${described}\0${path}`);
  }
  return sha256((await Promise.all(texts.map(sha256))).sort().join(""));
}

async function sha256(content) {
  const digest = await crypto.subtle.digest("SHA-256", await new Blob([content]).arrayBuffer());
  return [...new Uint8Array(digest)].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

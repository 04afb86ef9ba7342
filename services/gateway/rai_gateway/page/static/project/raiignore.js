// Which files of a project are left out, by the rules that the client follows.

import ignore from "../vendor/ignore.js";

const INCLUDE_GITIGNORE = /^\s*:include\s+\.gitignore\s*(#.*)?$/im;
const ALWAYS_SENT = /^((rai_|\.?rai-)build\.ya?ml(\.txt)?|rai_reuse\.sh)$/i;

/** Returns whether a path is ignored. The nearest .raiignore with a matching rule decides, and then git's files. */
export async function ignoredAmong(files) {
  const own = await rulesIn(files, /(^|\/)\.raiignore(\.txt)?$/i);
  const git = await rulesIn(files, /(^|\/)\.gitignore$/);
  return (path) => {
    const above = (all) => all.filter(({ folder }) => path.startsWith(folder));
    const applying = [...above(own), ...(above(own).some(({ includesGit }) => includesGit) ? above(git) : [])];
    const verdicts = applying.map(({ folder, rules }) => rules.test(path.slice(folder.length)));
    return !ALWAYS_SENT.test(path) && Boolean(verdicts.find(({ ignored, unignored }) => ignored || unignored)?.ignored);
  };
}

/** Those of the deepest folder first. */
async function rulesIn(files, name) {
  const read = async ({ path, file }) => {
    const text = await textOf(file);
    const rules = ignore({ ignorecase: false, allowRelativePaths: true }).add(text);
    return { folder: path.replace(/[^/]+$/, ""), rules, includesGit: INCLUDE_GITIGNORE.test(text) };
  };
  const found = await Promise.all(files.filter(({ path }) => name.test(path)).map(read));
  return found.sort((one, other) => other.folder.length - one.folder.length);
}

/** PowerShell's `>` writes UTF-16. */
export async function textOf(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  return new TextDecoder(bytes[0] === 0xff ? "utf-16le" : "utf-8").decode(bytes);
}

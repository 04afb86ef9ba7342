// Saving a file on the user's computer.

import { noAnswer, request } from "./api.js";

export const saveLink = (href, name = "") => Object.assign(document.createElement("a"), { href, download: name }).click();

/** Its type makes sure that it is saved and never shown. */
export function save(content, name) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  saveLink(href, name);
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}

/** For what needs the token, which a plain link cannot send. */
export async function download(path, name, options) {
  save(await (await request(path, options)).blob().catch(noAnswer), name);
}

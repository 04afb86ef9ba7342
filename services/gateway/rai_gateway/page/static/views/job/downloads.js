// Saving a job's log and files. A failure stays in the banner until the next try.

import { call, noAnswer, Problem, relative, request } from "../../api.js";
import { el } from "../../dom.js";

export async function reporting(view, failure, action) {
  view.alert("", "download");
  await action().catch((problem) => view.alert(`${failure} ${problem.message}`, "download"));
}

/** The log needs the token, so a plain link cannot fetch it. Its type makes sure that it is saved and never shown. */
export const saveLog = (view, id) =>
  reporting(view, "The log was not downloaded.", async () => {
    const log = await (await request(`v1/jobs/${id}/log`)).blob().catch(noAnswer);
    const href = URL.createObjectURL(new Blob([log], { type: "application/octet-stream" }));
    el("a", { href, download: `${id}.log` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 10_000);
  });

/** Saves one file, or else the zip. A browser says nothing of a link that has expired, so it gets a new one. */
export const saveFile = (view, id, name) =>
  reporting(view, "Nothing was downloaded.", async () => el("a", { href: await newLink(id, name), download: true }).click());

export async function newLink(id, name) {
  const link = name
    ? (await call(`v1/jobs/${id}/files`)).files.find((file) => file.name === name)?.url
    : (await call(`v1/jobs/${id}`)).build_url;
  if (!link) throw new Problem(410, "The job's files have expired. Run it again to make them anew.");
  return relative(link);
}

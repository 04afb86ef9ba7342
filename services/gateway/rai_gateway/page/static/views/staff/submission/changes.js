// What has changed since the submission before.

import { call } from "../../../api.js";
import { counted, sentence } from "../../../format.js";
import { html } from "../../../html.js";
import { useLoaded } from "../../../loading.js";
import { Empty, Loading } from "../../../parts/layout.js";
import { Badge } from "../../../parts/text.js";
import { Refusal, SubmissionLink } from "../parts.js";
import { orRefusal } from "../requests.js";
import { Listing } from "./listing.js";

export function Changes({ path }) {
  const [diff] = useLoaded(() => orRefusal(call(`${path}/diff`)), [path]);
  if (!diff) return html`<${Loading} />`;
  if (diff.refusal) return html`<${Refusal} text=${diff.refusal} />`;
  const before = html`<${SubmissionLink} id=${diff.against}>the submission before<//>`;
  if (!diff.files.length) return html`<${Empty} title="Nothing has changed">These are the same files as in ${before}.<//>`;
  return html`
    <p class="quiet">${counted(diff.files.length + diff.left_out, "file")} changed since ${before}.</p>
    ${diff.files.map(
      (file) => html`<${Listing} path=${file.path} tools=${html`<${Badge} state=${file.change} />`}
        lines=${[...linesOf(file.diff ?? "")]} note=${file.note && sentence(file.note)} />`,
    )}
    ${diff.left_out > 0 && html`<p class="quiet">That is too many to show all. Download both submissions to compare the rest.</p>`}
  `;
}

/** Of a unified diff, numbered as in the newer file. */
function* linesOf(diff) {
  let number = null;
  for (const line of diff.split(/\r?\n/)) {
    const start = /^@@ \S+ \+(\d+)/.exec(line)?.[1];
    if (start && number !== null) yield { kind: "gap", text: "⋯" };
    if (start) number = Number(start);
    else if (number === null) continue; // the heading
    else if (line[0] === "-") yield { kind: "removed", text: line.slice(1) };
    else if (line[0] === "+") yield { kind: "added", text: line.slice(1), number: number++ };
    else if (line[0] === " ") yield { text: line.slice(1), number: number++ };
  }
}

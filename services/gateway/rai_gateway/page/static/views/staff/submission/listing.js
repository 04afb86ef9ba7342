// A file's lines with their numbers. A line's `kind` is added, removed or gap, in a list of changes.

import { counted } from "../../../format.js";
import { html } from "../../../html.js";

const MOST_LINES = 5000;
const ELEMENTS = { added: "ins", removed: "del" };

export function Listing({ path, tools, lines = [], note }) {
  const line = ({ kind, number, text }) => html`<${ELEMENTS[kind] ?? "span"} class=${kind} data-line=${number}>${text}${"\n"}<//>`;
  return html`<figure class="card source-text">
    <figcaption class="heading"><code>${path}</code>${tools}</figcaption>
    ${lines.length > 0 && html`<pre tabindex="0" aria-label=${path}>${lines.slice(0, MOST_LINES).map(line)}</pre>`}
    ${lines.length > MOST_LINES && html`<p class="quiet">The download has ${counted(lines.length - MOST_LINES, "more line")}.</p>`}
    ${note && html`<p class="quiet">${note}</p>`}
  </figure>`;
}

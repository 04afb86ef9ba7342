// Which students the gradebook shows.

import { html } from "../../html.js";
import { PageLink, Tabs } from "../../parts/links.js";
import { address, go, useView } from "../../view.js";

const KINDS = [
  ["", "Everyone"],
  ["missing", "Missing"],
  ["late", "Late"],
  ["extended", "Extended"],
  ["pending", "Pending"],
  ["no_score", "No score"],
  ["overridden", "Overridden"],
];

export function Filters({ sections }) {
  const view = useView();
  const { search = "", section = "", show = "", team } = view.query;
  const setting = (name) => (event) => go(address(view, { [name]: event.target.value, from: "" }), { replace: true });
  const option = (name) => html`<option key=${name} value=${name}>${name}</option>`;
  return html`
    <div class="row filters" role="search">
      <input type="search" aria-label="Search" placeholder="Name, address or team" maxlength="200" value=${search} onInput=${setting("search")} />
      ${sections.length > 0 &&
      html`
        <select aria-label="Section" value=${section} onChange=${setting("section")}>
          <option value="">All sections</option>
          ${sections.map(option)}
        </select>
      `}
      <${Tabs} label="Show" parameter="show" current=${show} choices=${KINDS} />
      ${team && html`<${PageLink} to=${{ team: "", from: "" }}>Show all teams<//>`}
    </div>
  `;
}

// A group's table. On a phone it keeps all columns but the id, since rows are there to be compared, and scrolls by itself.

import { number, shortened } from "../../format.js";
import { classes, html } from "../../html.js";
import { Section } from "../../parts/layout.js";
import { PageLink } from "../../parts/links.js";
import { SortHeading } from "../../parts/table.js";
import { Badge, JobLink, Quiet } from "../../parts/text.js";
import { asText, sortedBy } from "./rows.js";

const PAGE = 100;

export function ResultsTable({ query, rows, columns }) {
  const sort = columns.includes(query.sort) ? query.sort : "index";
  const isReversed = query.order === "down";
  const start = Math.min(Math.max(0, parseInt(query.start) || 0), rows.length - 1);
  const shown = sortedBy(rows, (row) => row.get(sort), isReversed).slice(start, start + PAGE);
  const numeric = new Set(columns.filter((name) => shown.some((row) => typeof row.get(name) === "number")));
  const style = (name) => classes(numeric.has(name) && name !== "index" && "numeric");
  const heading = (name) =>
    html`<${SortHeading} name=${name} sort=${sort} isReversed=${isReversed} class=${style(name)}>${shortened(name)}<//>`;
  const line = (row) =>
    html`<tr key=${row.get("id")}>${columns.map((name) => html`<td class=${style(name)}>${cell(name, row)}</td>`)}</tr>`;
  return html`
    <${Section} title="Jobs" tools=${rows.length > PAGE && html`<${Pages} start=${start} count=${rows.length} />`}>
      <div class="card results" role="region" aria-label="Results" tabindex="0">
        <table>
          <thead><tr>${columns.map(heading)}</tr></thead>
          <tbody>${shown.map(line)}</tbody>
        </table>
      </div>
    <//>
  `;
}

function cell(column, row) {
  const value = row.get(column);
  if (column === "index") return html`<a href="#/jobs/${row.get("id")}">${value}</a>`;
  if (column === "id") return html`<${JobLink} id=${value} />`;
  if (column === "state") return html`<${Badge} state=${value} />`;
  if (typeof value === "number") return Number.isInteger(value) ? value : Number(value.toPrecision(6));
  const [whole, short] = [asText(value), shortened(asText(value))];
  return short === whole ? whole : html`<span title=${whole.slice(0, 1000)}>${short}</span>`;
}

function Pages({ start, count }) {
  const end = Math.min(start + PAGE, count);
  return html`
    <nav class="row" aria-label="Pages">
      <${Quiet}>${number(start + 1)} to ${number(end)} of ${number(count)}<//>
      ${start > 0 && html`<${PageLink} to=${{ start: Math.max(0, start - PAGE) }}>Previous<//>`}
      ${end < count && html`<${PageLink} to=${{ start: end }}>Next<//>`}
    </nav>
  `;
}

// Tables.

import { classes, html } from "../html.js";
import { address, useView } from "../view.js";

/** `columns` maps each heading to a function of a row. On a phone each row becomes a card, without its `minor`
 * columns and with a line for each `wide` one, unless the table is `narrow`. A row keeps its focus by `keyOf`. */
export function Table({ rows, columns, narrow, isMarked = () => false, keyOf = (row) => row.id, ...styles }) {
  const names = Object.keys(columns);
  const style = (name) => classes(...["numeric", "minor", "wide"].filter((each) => styles[each]?.includes(name)));
  const heading = (name) => html`<th scope="col" class=${style(name)}>${name}</th>`;
  const cell = (row, name) => html`<td class=${style(name)} data-label=${name}>${columns[name](row)}</td>`;
  const line = (row) =>
    html`<tr key=${keyOf(row)} class=${classes(isMarked(row) && "marked")}>${names.map((name) => cell(row, name))}</tr>`;
  return html`
    <div class="card">
      <table class=${classes(!narrow && "stacks")}>
        <thead><tr>${names.map(heading)}</tr></thead>
        <tbody>${rows.map(line)}</tbody>
      </table>
    </div>
  `;
}

/** A heading that sets `sort` to its name in the address, and the next time `order=down`. */
export function SortHeading({ name, sort, isReversed, children, ...attributes }) {
  const href = address(useView(), { sort: name, order: name === sort && !isReversed ? "down" : "", start: "", from: "" });
  const order = name !== sort ? undefined : isReversed ? "descending" : "ascending";
  return html`<th scope="col" aria-sort=${order} ...${attributes}><a href=${href}>${children ?? name}</a></th>`;
}

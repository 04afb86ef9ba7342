// A group's table. On a phone it keeps all columns but the id, since rows are there to be compared, and scrolls by itself.

import { el } from "../../dom.js";
import { number, shortened } from "../../format.js";
import { address, badge, jobLink, quiet } from "../../parts.js";
import { asText, sortedBy } from "./rows.js";

const PAGE = 100;

export function resultsTable(view, rows, columns) {
  const sort = columns.includes(view.query.sort) ? view.query.sort : "index";
  const isReversed = view.query.order === "down";
  const start = Math.min(Math.max(0, parseInt(view.query.start) || 0), rows.length - 1);
  const shown = sortedBy(rows, (row) => row.get(sort), isReversed).slice(start, start + PAGE);
  const numeric = new Set(columns.filter((name) => shown.some((row) => typeof row.get(name) === "number")));
  const style = (name) => numeric.has(name) && name !== "index" && "numeric";

  function heading(name) {
    const href = address(view, { sort: name, order: name === sort && !isReversed ? "down" : "", start: "" });
    const order = name === sort && (isReversed ? "descending" : "ascending");
    return el("th", { scope: "col", class: style(name), "aria-sort": order }, el("a", { href }, shortened(name)));
  }

  const line = (row) => el("tr", {}, columns.map((name) => el("td", { class: style(name) }, cell(name, row))));
  const table = el("table", {}, el("thead", {}, el("tr", {}, columns.map(heading))), el("tbody", {}, shown.map(line)));
  return el(
    "section",
    {},
    el("div", { class: "heading" }, el("h2", {}, "Jobs"), rows.length > PAGE && pager(view, start, rows.length)),
    el("div", { class: "card results", role: "region", "aria-label": "Results", tabindex: 0 }, table),
  );
}

function cell(column, row) {
  const value = row.get(column);
  if (column === "index") return el("a", { href: `#/jobs/${row.get("id")}` }, String(value));
  if (column === "id") return jobLink(value);
  if (column === "state") return badge(value);
  if (typeof value === "number") return String(Number.isInteger(value) ? value : Number(value.toPrecision(6)));
  const [whole, short] = [asText(value), shortened(asText(value))];
  return short === whole ? whole : el("span", { title: whole.slice(0, 1000) }, short);
}

function pager(view, start, count) {
  const link = (name, to) => el("a", { class: "button", href: address(view, { start: to }) }, name);
  const end = Math.min(start + PAGE, count);
  return el(
    "nav",
    { class: "row", "aria-label": "Pages" },
    quiet(`${number(start + 1)} to ${number(end)} of ${number(count)}`),
    start > 0 && link("Previous", Math.max(0, start - PAGE)),
    end < count && link("Next", end),
  );
}

// Links that change a parameter of the view's own address.

import { html } from "../html.js";
import { address, useView } from "../view.js";

/** `choices` holds pairs of a value and its name. Any choice starts from page one. */
export function Tabs({ label, parameter, current, choices }) {
  const view = useView();
  const href = (value) => address(view, { [parameter]: value, from: "", to: "" });
  const link = ([value, name]) =>
    html`<a key=${value} href=${href(value)} aria-current=${value === current || undefined}>${name}</a>`;
  return html`<nav class="tabs" aria-label=${label}>${choices.map(link)}</nav>`;
}

/** A link that looks like a button, and sets the parameters `to` those given. */
export const PageLink = ({ to, children }) => html`<a class="button" href=${address(useView(), to)}>${children}</a>`;

/** `next` is the `from` of the page of older rows. */
export function Pager({ next }) {
  const { from } = useView().query;
  if (!from && !next) return null;
  return html`
    <nav class="row" aria-label="Pages">
      ${from && html`<${PageLink} to=${{ from: "" }}>Newest<//>`}
      ${Boolean(next) && html`<${PageLink} to=${{ from: next }}>Older<//>`}
    </nav>
  `;
}

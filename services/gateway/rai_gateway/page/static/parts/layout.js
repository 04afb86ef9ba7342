// The blocks that views are made of.

import { createPortal, html, useLayoutEffect, useState } from "../html.js";

export const Loading = () => html`<p class="loading">Loading…</p>`;

export const Empty = ({ title, children }) => html`<div class="card empty"><strong>${title}</strong><p>${children}</p></div>`;

export const Notice = ({ tone = "warn", children, ...attributes }) =>
  html`<p class="notice ${tone}" ...${attributes}>${children}</p>`;

/** `tools` stand beside its title. */
export const Section = ({ title, tools, children, ...attributes }) =>
  html`<section ...${attributes}><div class="heading"><h2>${title}</h2>${tools}</div>${children}</section>`;

/** Named values; those that are missing are left out. */
export function Facts({ values, ...attributes }) {
  const known = Object.entries(values).filter(([, value]) => value || value === 0);
  const item = ([name, value]) => html`<div key=${name}><dt>${name}</dt><dd>${value}</dd></div>`;
  return html`<dl ...${attributes}>${known.map(item)}</dl>`;
}

/** Puts its children beside the page's title. */
export function Tools({ children }) {
  const [place, setPlace] = useState(null);
  useLayoutEffect(() => setPlace(document.getElementById("tools")), []);
  return place && createPortal(children, place);
}

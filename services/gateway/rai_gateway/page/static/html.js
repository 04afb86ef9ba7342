// What views are written with. In a template, a string becomes text or an attribute's value, and never markup.

import htm from "./vendor/htm.js";
import { h } from "./vendor/preact.js";

export * from "./vendor/hooks.js";
export { createContext, createPortal, render } from "./vendor/preact.js";

export const html = htm.bind(h);

/** The value of `class`, from names and the false values of conditions. */
export const classes = (...names) => names.filter(Boolean).join(" ") || undefined;

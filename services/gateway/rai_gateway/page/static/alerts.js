// The banner. Each cause of trouble has its own line, so that one that passes does not clear another that lasts.

import { el, update } from "./dom.js";
import { message } from "./parts.js";

const lines = new Map();

/** No text takes the cause's line away. */
export function setAlert(cause, text) {
  if (text) lines.set(cause, text);
  else lines.delete(cause);
  const texts = [...new Set(lines.values())];
  update(document.getElementById("alert"), texts.map((each) => el("p", {}, message(each))));
}

/** Alerts that go when the view closes. */
export function alertsUntil(closed) {
  const causes = new Set();
  closed.addEventListener("abort", () => causes.forEach((cause) => setAlert(cause, "")));
  return (text, cause = closed) => {
    if (closed.aborted) return;
    causes[text ? "add" : "delete"](cause);
    setAlert(cause, text);
  };
}

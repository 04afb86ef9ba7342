// The banners. Each cause of trouble has its own line, so that one that passes does not clear another that lasts.

import { html, useLayoutEffect, useState } from "./html.js";
import { Message } from "./parts/text.js";

const NEWS_LASTS = 8000;

const troubles = new Map();
let news = { text: "" };
let redraw = () => {};

/** No text takes the cause's line away. */
export function setAlert(cause, text) {
  if (text) troubles.set(cause, text);
  else if (!troubles.delete(cause)) return;
  redraw();
}

/** Alerts that go when the signal is given. */
export function alertsUntil(closed) {
  const causes = new Set();
  closed.addEventListener("abort", () => causes.forEach((cause) => setAlert(cause, "")));
  return (text, cause = closed) => {
    if (closed.aborted) return;
    causes[text ? "add" : "delete"](cause);
    setAlert(cause, text);
  };
}

/** Says for a while that something has been done. */
export function notify(text) {
  clearTimeout(news.timer);
  news = { text, timer: text && setTimeout(notify, NEWS_LASTS, "") };
  redraw();
}

export function Banners() {
  const [, setVersion] = useState();
  useLayoutEffect(() => {
    redraw = () => setVersion({});
    redraw();
  }, []);
  const line = (text) => html`<p key=${text}><${Message} text=${text} /></p>`;
  return html`
    <div id="alert" class="notice bad banner" role="alert">${[...new Set(troubles.values())].map(line)}</div>
    <div id="news" class="notice good banner" aria-live="polite">${news.text ? line(news.text) : null}</div>
  `;
}

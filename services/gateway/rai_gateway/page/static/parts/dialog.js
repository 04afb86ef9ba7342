// Dialogs. One is open for as long as it is drawn.

import { html, useId, useLayoutEffect, useRef, useState } from "../html.js";
import { focusTitle } from "../view.js";
import { Form } from "./form.js";

/** Escape calls `onClose`. `tools` stand beside its title. */
export function Dialog({ title, tools, onClose, class: style = "padded", children }) {
  const [dialog, id] = [useRef(), useId()];
  useLayoutEffect(() => {
    const [node, opener] = [dialog.current, document.activeElement];
    node.showModal();
    // By then the dialog has gone, and perhaps with it the button that opened it.
    return () => queueMicrotask(() => (opener.isConnected ? opener.focus({ preventScroll: true }) : focusTitle()));
  }, []);
  return html`
    <dialog ref=${dialog} class="card ${style}" aria-labelledby=${id} onClose=${onClose}>
      <div class="heading"><h2 id=${id}>${title}</h2>${tools}</div>
      ${children}
    </dialog>
  `;
}

/** It closes when `onSubmit` has succeeded, unless that returns false. */
export function FormDialog({ title, onSubmit, onClose, dismiss = "Cancel", wide, ...form }) {
  const finish = async (...values) => (await onSubmit(...values)) === false || onClose();
  const leave = html`<button type="button" onClick=${onClose}>${dismiss}</button>`;
  return html`
    <${Dialog} title=${title} onClose=${onClose} class=${wide ? "padded wide" : "padded"}>
      <${Form} onSubmit=${finish} buttons=${leave} ...${form} />
    <//>
  `;
}

/** A button that opens a FormDialog. */
export function DialogButton({ label, class: style, ...dialog }) {
  const [isOpen, setOpen] = useState(false);
  return html`
    <button type="button" class=${style} onClick=${() => setOpen(true)}>${label}</button>
    ${isOpen && html`<${FormDialog} title=${label} submit=${label} onClose=${() => setOpen(false)} ...${dialog} />`}
  `;
}

// Forms and buttons that ask the service for a change, once at a time, and say why if it refuses.

import { classes, html, useId, useState } from "../html.js";
import { useAttempt } from "../loading.js";
import { Notice } from "./layout.js";
import { Message } from "./text.js";

/** `onSubmit` gets the fields' values by name. If it throws a Problem, the form shows that and keeps what was typed.
 * `buttons` stand before the one that says `submit`. */
export function Form({ submit, onSubmit, danger, buttons, children, ...attributes }) {
  const [refusal, setRefusal] = useState("");
  const [isBusy, whileBusy] = useBusy();

  function send(event) {
    event.preventDefault();
    event.stopPropagation(); // a dialog's form may lie within another
    const form = event.currentTarget;
    return whileBusy(async () => {
      setRefusal("");
      try {
        await onSubmit(valuesOf(form), form);
      } catch (problem) {
        setRefusal(problem.message);
        if (problem.status === undefined) throw problem; // a fault of this page, which belongs in the console too
      }
    });
  }

  return html`
    <form onSubmit=${send} ...${attributes}>
      ${children}
      ${refusal && html`<${Notice} tone="bad" role="alert"><${Message} text=${refusal} /><//>`}
      <div class="buttons">
        ${buttons}
        ${submit && html`<button class=${danger ? "danger" : "primary"} aria-disabled=${isBusy}>${submit}</button>`}
      </div>
    </form>
  `;
}

function valuesOf(form) {
  const boxes = [...form.querySelectorAll("[type=checkbox][name]")].map((box) => [box.name, box.checked]);
  return Object.fromEntries([...new FormData(form), ...boxes]);
}

/** An input; with `choices`, pairs of a value and its name, a list to choose from; with `rows`, a text of several lines. */
export function Field({ label, hint, choices, ...attributes }) {
  const id = useId();
  const shared = { id, "aria-describedby": hint ? `${id}-hint` : undefined, ...attributes };
  const option = ([value, name]) =>
    html`<option key=${value} value=${value} defaultSelected=${value === attributes.defaultValue}>${name}</option>`;
  return html`
    <div class=${classes("field", attributes.type === "checkbox" && "checkbox")}>
      <label for=${id}>${label}</label>
      ${choices
        ? html`<select ...${shared}>${choices.map(option)}</select>`
        : html`<${attributes.rows ? "textarea" : "input"} ...${shared} />`}
      ${hint && html`<small id="${id}-hint">${hint}</small>`}
    </div>
  `;
}

/** If `onClick` throws a Problem, the banner shows it after `failure`. */
export function ActionButton({ onClick, failure, children, ...attributes }) {
  const attempt = useAttempt();
  const [isBusy, whileBusy] = useBusy();
  const act = () => whileBusy(() => attempt(onClick, failure));
  return html`<button type="button" aria-disabled=${isBusy} onClick=${act} ...${attributes}>${children}</button>`;
}

/** A busy button ignores presses. One that was `disabled` would lose the focus. */
function useBusy() {
  const [isBusy, setBusy] = useState(false);
  async function whileBusy(action) {
    if (isBusy) return;
    setBusy(true);
    await action().finally(() => setBusy(false));
  }
  return [isBusy, whileBusy];
}

// A student's submissions to one assignment, and what became of each.

import { call } from "../../api.js";
import { sentence, someOf } from "../../format.js";
import { html } from "../../html.js";
import { useLoaded } from "../../loading.js";
import { Table } from "../../parts/table.js";
import { Badge, JobLink, Quiet, Time } from "../../parts/text.js";
import { address, useView } from "../../view.js";
import { span } from "./terms.js";

const GRADER_FAILED = "the grader did not succeed";

const scrollToReport = () => document.querySelector(".report")?.scrollIntoView();

/** `format` writes a score. The tests of `explained` are in sight already. */
export function Receipts({ receipts, format, explained }) {
  const view = useView();
  const latestUngraded = receipts.find(({ note }) => note === GRADER_FAILED);
  const columns = {
    Job: ({ id, submitted_by }) => html`<${JobLink} id=${id} /><div class="aside quiet">by ${submitted_by}</div>`,
    Score: (receipt) => html`<${Score} ...${receipt} format=${format} />`,
    "Handed in": ({ submitted_at, late, late_by }) =>
      html`<${Time} at=${submitted_at} exact /> ${late && html`<${Badge} state="late">${span(late_by)} late<//>`}`,
    Why: (receipt) => html`
      ${receipt.note && html`<p>${sentence(receipt.note)}.</p>`}
      ${receipt === latestUngraded && html`<${GraderAdvice} key=${receipt.id} id=${receipt.id} />`}
      ${receipt.reruns > 0 && html`<p>${rerunsOf(receipt, format)}</p>`}
      <${Quiet}>${receipt.why}<//>${" "}
      ${receipt.has_report && receipt !== explained &&
      html`<a href=${address(view, { submission: receipt.id })} onClick=${scrollToReport}>See its tests</a>`}
    `,
  };
  return html`<${Table} rows=${receipts} columns=${columns} wide=${["Handed in", "Why"]} isMarked=${(each) => each.counts} />`;
}

function Score({ state, score, partial, note, counts, best, format }) {
  const outcome =
    score !== null
      ? html`<strong class="numeric">${format(score)}</strong><${Quiet}>${partial && " so far"}<//>`
      : state === "pending"
        ? html`<${Badge} tone="busy">Being graded<//>`
        : html`<${Badge} tone=${note ? "bad" : "good"}>${note ? "No score" : "Handed in"}<//>`;
  return html`${outcome} ${counts && html`<${Badge} state="counts" />`} ${best && !counts && html`<${Badge} state="best" />`}`;
}

function rerunsOf({ reruns, score, first_score }, format) {
  const own = first_score === null ? "had no score" : `scored ${format(first_score)}`;
  const outcome = score === first_score ? "That did not better its score." : `The best run stands; its own job ${own}.`;
  return `It was run again ${reruns === 1 ? "once" : `${reruns} times`}. ${outcome}`;
}

/** A grader's own words may hold the answers. What it was given to grade is the student's to see. */
function GraderAdvice({ id }) {
  const [listing] = useLoaded(() => call(`v1/jobs/${id}/files`).catch(() => null));
  const names = listing?.files.map(({ name }) => name);
  const left = names ? `, and this one left ${someOf(names) || "no file"}` : "";
  return html`
    <p>It grades what your job leaves in <code>/build</code>${left}.</p>
    <p>Check that each file that is asked for is there, by its exact name. If so, ask the staff, who see why it failed.</p>
  `;
}

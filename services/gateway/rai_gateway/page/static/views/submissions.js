import { call } from "../api.js";
import { number, sentence } from "../format.js";
import { html } from "../html.js";
import { useLoaded } from "../loading.js";
import { Loading } from "../parts/layout.js";
import { Table } from "../parts/table.js";
import { Badge, JobLink, Quiet, Time } from "../parts/text.js";

export const RECEIPT = {
  Job: (receipt) => html`<${JobLink} id=${receipt.id} />`,
  State: (receipt) => html`<${Badge} state=${receipt.state} />`,
  By: (receipt) => receipt.submitted_by,
  Submitted: (receipt) => html`<${Time} at=${receipt.submitted_at} exact /> ${receipt.late && html`<${Badge} state="late" />`}`,
  Score: ({ score, note, counts }) => [
    score === null ? html`<${Quiet}>${sentence(note ?? "")}<//>` : html`<strong>${number(score)}</strong>`,
    " ",
    counts && html`<${Badge} state="counts" />`,
  ],
};

export function Submissions({ course }) {
  const [listing] = useLoaded(() => call(`v1/submissions?course=${course.name}`), [], { every: 10 });
  return listing ? html`<${Table} rows=${listing.submissions} columns=${RECEIPT} />` : html`<${Loading} />`;
}

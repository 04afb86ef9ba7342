// Everyone's submissions to one assignment.

import { call } from "../../../api.js";
import { scoreFormat, sentence } from "../../../format.js";
import { html } from "../../../html.js";
import { useLoaded } from "../../../loading.js";
import { Empty, Loading, Section } from "../../../parts/layout.js";
import { Pager, Tabs } from "../../../parts/links.js";
import { Table } from "../../../parts/table.js";
import { Badge, Quiet, Time } from "../../../parts/text.js";
import { useView } from "../../../view.js";
import { SubmissionLink } from "../parts.js";

const PAGE = 50;
const FILTERS = [["", "All"], ["true", "Those that count"]];

/** They are read again whenever `version` changes. */
export function Submissions({ course, name, students, version }) {
  const { query } = useView();
  const [filter, offset] = [query.counted === "true" ? "true" : "", Math.max(0, parseInt(query.from) || 0)];
  const path = `v1/assignments/${name}/submissions?${new URLSearchParams({ course: course.name, counted: Boolean(filter), offset, limit: PAGE })}`;
  const [page] = useLoaded(() => call(path), [path, version]);
  if (!page) return html`<${Loading} />`;

  const names = new Map(students.map((student) => [student.user, student.name]));
  const members = (receipt) => receipt.members.map((user) => names.get(user) || user).join(", ");
  const format = scoreFormat(page.submissions.map(({ score }) => score));
  const columns = {
    Team: (receipt) => html`<strong>${receipt.team}</strong> ${receipt.by_staff && html`<${Badge} state="staff" />`}
      ${members(receipt) !== receipt.team && html`<div class="aside quiet">${members(receipt)}</div>`}`,
    Submission: ({ id }) => html`<${SubmissionLink} id=${id} />`,
    State: ({ state }) => html`<${Badge} state=${state} />`,
    Submitted: (receipt) => html`<${Time} at=${receipt.submitted_at} /> <${Lateness} receipt=${receipt} />`,
    Score: (receipt) => html`<${Score} receipt=${receipt} format=${format} />
      ${receipt.failure && html`<div class="aside quiet">${sentence(receipt.failure)}</div>`}`,
  };
  return html`<${Section} title="Submissions" tools=${html`<${Tabs} label="Filter" parameter="counted" current=${filter} choices=${FILTERS} />`}>
    ${page.submissions.length
      ? html`<${Table} rows=${page.submissions} columns=${columns} keyOf=${({ id }) => id} />`
      : html`<${Empty} title="No submissions here">Students hand in on this page, or with <code>rai --submit ${name}</code>.<//>`}
    <${Pager} next=${offset + PAGE < page.total && offset + PAGE} />
  <//>`;
}

const Lateness = ({ receipt }) =>
  html`${receipt.late && html`<${Badge} state="late" />`} ${receipt.extended_for && html`<${Badge} state="extended" />`}`;

export const Score = ({ receipt: { score, note, counts }, format }) =>
  html`${score === null ? html`<${Quiet}>${sentence(note ?? "")}<//>` : html`<strong>${format(score)}</strong>`}${" "}
  ${counts && html`<${Badge} state="counts" />`}`;

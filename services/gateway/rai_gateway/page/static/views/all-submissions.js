import { call } from "../api.js";
import { counted } from "../format.js";
import { html } from "../html.js";
import { useLoaded } from "../loading.js";
import { Empty, Loading } from "../parts/layout.js";
import { Pager, Tabs } from "../parts/links.js";
import { Table } from "../parts/table.js";
import { JobLink, Quiet } from "../parts/text.js";
import { AssignmentChoice } from "./assignment-choice.js";
import { RECEIPT } from "./submissions.js";

const PAGE = 50;
const FILTERS = [[false, "All"], [true, "Those that count"]];
const COLUMNS = {
  Team: (receipt) => html`<strong title=${receipt.members.join(", ")}>${receipt.team}</strong>`,
  ...RECEIPT,
  Grader: (receipt) => receipt.grader && html`<${JobLink} id=${receipt.grader} />`,
};

export const AllSubmissions = () =>
  html`<${AssignmentChoice} view=${Receipts} none=${html`<${Empty} title="No assignments yet" />`} />`;

function Receipts({ course, query, assignment }) {
  const [onlyCounted, offset] = [query.counted === "true", Math.max(0, parseInt(query.from) || 0)];
  const search = new URLSearchParams({ course: course.name, counted: onlyCounted, offset, limit: PAGE });
  const load = () => call(`v1/assignments/${assignment.name}/submissions?${search}`);
  const [page] = useLoaded(load, [onlyCounted], { every: 10 });
  if (!page) return html`<${Loading} />`;
  return html`
    <div class="heading">
      <${Quiet}>${counted(page.total, "submission")}<//>
      <${Tabs} label="Filter" parameter="counted" current=${onlyCounted} choices=${FILTERS} />
    </div>
    <${Table} rows=${page.submissions} columns=${COLUMNS} />
    <${Pager} next=${offset + PAGE < page.total && offset + PAGE} />
  `;
}

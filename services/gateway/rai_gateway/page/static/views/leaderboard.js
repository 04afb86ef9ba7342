// Each team's best score at an assignment.

import { call } from "../api.js";
import { counted, number } from "../format.js";
import { html } from "../html.js";
import { useLoaded } from "../loading.js";
import { Empty, Facts, Loading } from "../parts/layout.js";
import { Table } from "../parts/table.js";
import { Badge, Quiet } from "../parts/text.js";
import { BarPlot, valueAxis } from "../plot.js";
import { AssignmentChoice } from "./assignment-choice.js";

const COLUMNS = {
  Rank: (row) => row.rank,
  Team: (row) => html`${row.team} ${row.you && html`<${Badge} state="you" />`} ${row.late && html`<${Badge} state="late" />`}`,
  Score: (row) => number(row.score),
};

export function Leaderboard() {
  const none = html`<${Empty} title="No leaderboard yet">One appears when the staff add an assignment with a score.<//>`;
  return html`<${AssignmentChoice} view=${Ranking} only=${(assignment) => assignment.best} none=${none} />`;
}

function Ranking({ course, assignment }) {
  const [answer] = useLoaded(() => call(`v1/assignments/${assignment.name}/ranking?course=${course.name}`), [], { every: 10 });
  if (!answer) return html`<${Loading} />`;
  const { ranking } = answer;
  if (!ranking.length) return html`<${Empty} title="Nobody has a score yet" />`;
  const own = ranking.find((row) => row.you);
  const [best, last] = [ranking[0], ranking.at(-1)].map((row) => number(row.score));
  const totals = {
    "Your rank": own && html`${own.rank}<${Quiet}> of ${number(ranking.length)}<//>`,
    "Your score": own && number(own.score),
    "Best score": best,
  };
  return html`
    <${Facts} class="totals" values=${totals} />
    <div class="pair">
      <${BarPlot}
        bars=${ranking.map(({ team, score, rank, you }) => ({ name: team, value: score, tick: rank, style: you ? "busy" : "" }))}
        xLabel="Rank"
        y=${valueAxis(ranking.map((row) => row.score), "Score")}
        summary="${counted(ranking.length, "score")} by rank, from ${best} to ${last}."
      />
      <${Table} rows=${ranking} columns=${COLUMNS} numeric=${["Score"]} narrow isMarked=${(row) => row.you} />
    </div>
  `;
}

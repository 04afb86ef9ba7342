// Each team's best score at an assignment.

import { call } from "../api.js";
import { counted, number, scoreFormat } from "../format.js";
import { html } from "../html.js";
import { useLoaded } from "../loading.js";
import { Empty, Facts, Loading, Notice } from "../parts/layout.js";
import { Tabs } from "../parts/links.js";
import { Table } from "../parts/table.js";
import { Badge, Quiet } from "../parts/text.js";
import { DotPlot, scoreAxis } from "../plot.js";
import { AssignmentChoice } from "./assignment-choice.js";

const LEADERS = 10;
const SPANS = [["", `The first ${LEADERS}`], ["all", "All"]];

export function Leaderboard() {
  const none = html`<${Empty} title="No leaderboard yet">One appears when the staff add an assignment with a score.<//>`;
  return html`<${AssignmentChoice} view=${Ranking} only=${(assignment) => assignment.best} none=${none} />`;
}

function Ranking({ course, query, assignment: { name, best } }) {
  const [loaded] = useLoaded(() => load(course, name), [], { every: 10 });
  if (!loaded) return html`<${Loading} />`;
  const { ranking, standing } = loaded;
  const handIn = course.role === "student" && html`<a href="#/assignments/${name}">Hand in, or see your submissions</a>.`;
  if (!ranking.length) return html`<${Empty} title="Nobody has a score yet">${handIn}<//>`;

  const format = scoreFormat([...ranking.map(({ score }) => score), standing.score]);
  const own = ranking.find((row) => row.you);
  const totals = {
    "Your rank": own && html`${own.rank}<${Quiet}> of ${number(ranking.length)}<//>`,
    "Your best score": own && format(own.score),
    "Score that counts": own && standing.score !== null && standing.score !== own.score && format(standing.score),
    "Best of all": format(ranking[0].score),
    Ranked: !own && number(ranking.length),
  };
  const columns = {
    Rank: (row) => row.rank,
    Team: (row) => html`${row.team} ${row.you && html`<${Badge} state="you" />`} ${row.late && html`<${Badge} state="late" />`}`,
    Score: (row) => format(row.score),
  };
  const span = query.plot === "all" ? "all" : "";
  return html`
    ${!own && handIn && html`<${Notice} tone="busy">You have no score here yet. ${handIn}<//>`}
    <${Facts} class="totals scores" values=${totals} />
    <div class="pair">
      <section>
        <${DotPlot} ...${plotOf(span ? ranking : ranking.slice(0, LEADERS), best, format)} />
        ${ranking.length > LEADERS &&
        html`<div class="row"><${Tabs} label="Plot" parameter="plot" current=${span} choices=${SPANS} /></div>`}
      </section>
      <${Table} rows=${ranking} columns=${columns} numeric=${["Score"]} narrow isMarked=${(row) => row.you} />
    </div>
  `;
}

async function load(course, name) {
  const ask = (path) => call(`v1/assignments/${name}${path}?course=${course.name}`);
  const [{ ranking }, { standing }] = await Promise.all([ask("/ranking"), ask("")]);
  return { ranking, standing };
}

function plotOf(ranking, best, format) {
  const y = scoreAxis(ranking.map(({ score }) => score), `Score (${best === "lowest" ? "lower" : "higher"} is better)`);
  const dots = ranking.map(({ team, score, you }, place) => {
    const value = Math.min(y.high, Math.max(y.low, score));
    return { title: `${team}: ${format(score)}`, at: place, value, style: you ? "busy" : value === score ? "" : "warn" };
  });
  const stride = Math.ceil(ranking.length / 10);
  const ticks = ranking.map(({ rank }) => rank).filter((rank, place) => rank === place + 1 && place % stride === 0);
  const keys = [{ name: "You", style: "busy" }, { name: "Off the scale", style: "warn" }];
  return {
    dots,
    x: { label: "Rank", low: -0.5, high: ranking.length - 0.5, ticks: ticks.map((rank) => [rank - 1, rank]) },
    y,
    legend: keys.filter(({ style }) => dots.some((dot) => dot.style === style)),
    summary: `${counted(ranking.length, "score")} by rank, from ${format(ranking[0].score)} to ${format(ranking.at(-1).score)}.`,
  };
}

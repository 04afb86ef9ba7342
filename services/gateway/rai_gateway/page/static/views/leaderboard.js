// Each team's best score at an assignment, or its best time in a contest.

import { call } from "../api.js";
import { counted, number, scoreFormat } from "../format.js";
import { html } from "../html.js";
import { useCourse } from "../loading.js";
import { Empty, Facts, Loading, Notice, Section } from "../parts/layout.js";
import { Tabs } from "../parts/links.js";
import { Table } from "../parts/table.js";
import { Badge, Quiet, Time } from "../parts/text.js";
import { DotPlot, scoreAxis } from "../plot.js";
import { AssignmentChoice } from "./assignment-choice.js";

const LEADERS = 10;
const SPANS = [["", `The first ${LEADERS}`], ["all", "All"]];

export function Leaderboard() {
  const none = html`<${Empty} title="No leaderboard yet">One appears when the staff add an assignment with a score.<//>`;
  return html`<${AssignmentChoice} view=${Choice} only=${(assignment) => assignment.best} none=${none} />`;
}

function Choice(props) {
  const isHidden = props.assignment.leaderboard === "hidden" && props.course.role === "student";
  return isHidden ? html`<${Empty} title="The staff have hidden this leaderboard" />` : html`<${Rankings} ...${props} />`;
}

function Rankings({ course, query, assignment }) {
  const { name, contest, leaderboard } = assignment;
  const [loaded] = useCourse(course, () => load(course, name), { standings: true });
  if (!loaded) return html`<${Loading} />`;
  const { ranking, frozen_at, withheld, standing } = loaded;
  if (withheld) return html`<${Empty} title="Not ranked yet">That waits until the hidden tests are shown, or the grades published.<//>`;

  const isStudent = course.role === "student";
  const handIn = isStudent && html`<a href="#/assignments/${name}">Hand in, or see your submissions</a>.`;
  const lack = contest ? "You have no time here yet. It takes a submission that passes every test." : "You have no score here yet.";
  const onMachine = (machine) => {
    const rows = ranking.filter((row) => row.machine === machine);
    const view = html`<${Ranking} ranking=${rows} query=${query} assignment=${assignment} standing=${standing} />`;
    return machine ? html`<${Section} key=${machine} title="On ${machine}">${view}<//>` : view;
  };
  return html`
    ${frozen_at && html`<${Notice}>Frozen as at <${Time} at=${frozen_at} exact />, until the grades are published.<//>`}
    ${!isStudent && leaderboard !== "shown" && html`<${Notice} tone="busy">For students, this leaderboard is ${leaderboard}.<//>`}
    ${!ranking.length
      ? html`<${Empty} title="Nobody has a ${contest ? "time" : "score"} yet">${handIn}<//>`
      : handIn && !ranking.some((row) => row.you) && html`<${Notice} tone="busy">${lack} ${handIn}<//>`}
    ${[...new Set(ranking.map((row) => row.machine))].map(onMachine)}
  `;
}

function Ranking({ ranking, query, assignment, standing }) {
  const format = scoreFormat([...ranking.map(({ score }) => score), standing.score]);
  const { noun, axis, figures } = measureOf(ranking[0], assignment, format);
  const own = ranking.find((row) => row.you);
  const totals = {
    "Your rank": own && html`${own.rank}<${Quiet}> of ${number(ranking.length)}<//>`,
    [`Your best ${noun}`]: own && format(own.score),
    "Score that counts": own && standing.score !== null && standing.score !== own.score && format(standing.score),
    "Best of all": format(ranking[0].score),
    Ranked: !own && number(ranking.length),
  };
  const columns = {
    Rank: (row) => row.rank,
    Team: (row) => html`${row.team} ${row.you && html`<${Badge} state="you" />`} ${row.late && html`<${Badge} state="late" />`}`,
    ...figures,
  };
  const span = query.plot === "all" ? "all" : "";
  return html`
    <${Facts} class="totals scores" values=${totals} />
    <div class="pair">
      <section>
        <${DotPlot} ...${plotOf(span ? ranking : ranking.slice(0, LEADERS), axis, format)} />
        ${ranking.length > LEADERS &&
        html`<div class="row"><${Tabs} label="Plot" parameter="plot" current=${span} choices=${SPANS} /></div>`}
      </section>
      <${Table} rows=${ranking} columns=${columns} numeric=${Object.keys(figures)} narrow isMarked=${(row) => row.you} />
    </div>
  `;
}

/** What the rows are ranked by: its name, the plot's label, and the table's columns. */
function measureOf(leader, { best, contest }, format) {
  if (contest) {
    const points = leader.points !== null && { Points: (row) => row.points !== null && number(row.points) };
    return { noun: "time (s)", axis: "Seconds (lower is better)", figures: { Seconds: (row) => row.score.toFixed(3), ...points } };
  }
  if (leader.columns) {
    const names = Object.keys(leader.columns);
    const cell = (name) => ({ columns }) => (typeof columns[name] === "number" ? number(columns[name]) : columns[name]);
    // With a space after it, no name that a grader gives can replace Rank or Team.
    const figures = Object.fromEntries(names.map((name) => [`${name} `, cell(name)]));
    return { noun: "result", axis: names.find((name) => leader.columns[name] === leader.score), figures };
  }
  const axis = `Score (${best === "lowest" ? "lower" : "higher"} is better)`;
  return { noun: "score", axis, figures: { Score: (row) => format(row.score) } };
}

async function load(course, name) {
  const ask = (path) => call(`v1/assignments/${name}${path}?course=${course.name}`);
  const [board, { standing }] = await Promise.all([ask("/ranking"), ask("")]);
  return { ...board, standing };
}

function plotOf(ranking, axis, format) {
  const y = scoreAxis(ranking.map(({ score }) => score), axis);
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

import { call } from "../api.js";
import { el } from "../dom.js";
import { counted, number } from "../format.js";
import { assignmentTabs, badge, code, empty, facts, quiet, table, time } from "../parts.js";
import { barPlot, valueAxis } from "../plot.js";
import { poll } from "../polling.js";

const COLUMNS = {
  Rank: (row) => row.rank,
  Team: (row) => [row.team, " ", row.you && badge("you"), " ", row.late && badge("late")],
  Score: (row) => number(row.score),
};

export const leaderboard = (view) =>
  poll(view, 10, async () => {
    const ranked = (await call("v1/assignments")).assignments.filter((each) => each.best);
    if (!ranked.length) return empty("No leaderboard yet", "One appears when the staff add an assignment with a score.");
    const [assignment, choices] = assignmentTabs(view, ranked);
    const { ranking } = await call(`v1/assignments/${assignment.name}/ranking`);
    const due = assignment.deadline && quiet("Due ", time(assignment.deadline));
    const advice = ["Be the first, with ", code(`rai --submit ${assignment.name}`), "."];
    return [
      el("div", { class: "heading" }, choices, due),
      ranking.length ? standings(ranking, assignment) : empty("Nobody has a score yet", advice),
    ];
  });

function standings(ranking, assignment) {
  const own = ranking.find((row) => row.you);
  const [best, last] = [ranking[0], ranking.at(-1)].map((row) => number(row.score));
  const totals = facts("totals", {
    "Your rank": own && [own.rank, quiet(` of ${number(ranking.length)}`)],
    "Your score": own && number(own.score),
    "Best score": best,
    Ranked: !own && number(ranking.length),
  });
  const plot = barPlot({
    bars: ranking.map(({ team, score, rank, you }) => ({ name: team, value: score, tick: rank, style: you ? "busy" : "" })),
    xLabel: "Rank",
    y: valueAxis(ranking.map((row) => row.score), `Score (${assignment.best === "lowest" ? "lower" : "higher"} is better)`),
    legend: own ? [{ name: "You", style: "busy" }, { name: "Others", style: "" }] : [],
    summary: `${counted(ranking.length, "score")} by rank, from ${best} to ${last}.`,
  });
  const rows = table(ranking, COLUMNS, { numeric: ["Score"], narrow: true, isMarked: (row) => row.you });
  return [totals, el("div", { class: "pair" }, plot, rows)];
}

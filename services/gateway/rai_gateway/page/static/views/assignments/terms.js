// What both the list and an assignment's own view say of its deadline and of how the student stands.

import { now } from "../../clock.js";
import { counted, duration } from "../../format.js";
import { html } from "../../html.js";
import { Badge } from "../../parts/text.js";

const DAY = 86_400;
const STATUSES = {
  open: ["Not handed in", ""],
  missing: ["Missing", "bad"],
  pending: ["Being graded", "busy"],
  graded: ["Graded", "good"],
  no_score: ["No score", "bad"],
};

export const isPastDue = ({ deadline }) => Boolean(deadline) && Date.parse(deadline) < now();

export const span = (seconds) =>
  seconds < 2 * DAY ? duration(Math.ceil(seconds)).replace(".0 s", " s") : counted(Math.floor(seconds / DAY), "day");

export function timeLeft({ deadline }) {
  const seconds = (Date.parse(deadline) - now()) / 1000;
  return seconds > 0 ? `${span(seconds)} left` : null;
}

export function Status({ standing }) {
  const isUnscored = standing.status === "graded" && standing.score === null;
  const [text, tone] = isUnscored ? ["Handed in", "good"] : STATUSES[standing.status];
  return html`<${Badge} tone=${tone}>${text}<//> ${standing.late && html`<${Badge} state="late" />`}`;
}

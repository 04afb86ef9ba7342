// An assignment's rules for handing in, as they bear on this student now.

import { now } from "../../clock.js";
import { counted, moment, number } from "../../format.js";

/** Why nothing is taken at the moment, or null. */
export function refusalOf({ opens, closes, submissions_left, submissions_per_day }) {
  if (opens && Date.parse(opens) > now()) return `This opens ${moment(opens, true)}.`;
  if (closes && Date.parse(closes) < now()) return `This closed ${moment(closes, true)}. The staff can give you an extension.`;
  if (submissions_left === 0) return `This grades ${counted(submissions_per_day, "submission")} in 24 hours, and none is left.`;
  return null;
}

export function rulesOf({ closes, percent_off_a_day, free_days_left, submissions_left, submissions_per_day }) {
  const sentences = [
    percent_off_a_day > 0 && `Each late day takes ${number(percent_off_a_day)}% off the score.`,
    free_days_left !== null && `You have ${counted(free_days_left, "free late day")} left for the term.`,
    closes && `Nothing is taken after ${moment(closes, true)}.`,
    submissions_left !== null && `You have ${submissions_left} of ${counted(submissions_per_day, "submission")} a day left.`,
  ];
  return sentences.filter(Boolean).join(" ");
}

export const lateWarning = (assignment) =>
  assignment.percent_off_a_day === null
    ? "This will be late, and will not replace one that was on time."
    : `This will be late. ${rulesOf({ ...assignment, closes: null, submissions_left: null })}`;

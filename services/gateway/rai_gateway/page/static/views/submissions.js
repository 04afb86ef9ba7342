import { call } from "../api.js";
import { el } from "../dom.js";
import { number, sentence } from "../format.js";
import { badge, code, empty, jobLink, quiet, table, time } from "../parts.js";
import { poll } from "../polling.js";

export const RECEIPT = {
  Job: (receipt) => jobLink(receipt.id),
  State: (receipt) => badge(receipt.state),
  By: (receipt) => receipt.submitted_by,
  Submitted: (receipt) => [time(receipt.submitted_at), " ", receipt.late && badge("late")],
  Score: ({ score, note, counts }) => [
    score === null ? quiet(sentence(note ?? "")) : el("strong", {}, number(score)),
    " ",
    counts && badge("counts"),
  ],
};

export const terms = ({ deadline, counts }) =>
  quiet(deadline ? ["Due ", time(deadline)] : "No deadline", ` · the ${counts} submission counts`);

export const submissions = (view) =>
  poll(view, 10, async () => {
    const [{ assignments }, { submissions }] = await Promise.all([call("v1/assignments"), call("v1/submissions")]);
    if (!assignments.length) return empty("No assignments yet", "They appear here when the staff add them.");
    return assignments.map((assignment) => {
      const receipts = submissions.filter((receipt) => receipt.assignment === assignment.name);
      const advice = ["Run ", code(`rai --submit ${assignment.name}`), " in your project."];
      return el(
        "section",
        { class: "receipts" },
        el("div", { class: "heading" }, el("h2", {}, assignment.name), terms(assignment)),
        receipts.length ? table(receipts, RECEIPT) : empty("Nothing handed in yet", advice),
      );
    });
  });

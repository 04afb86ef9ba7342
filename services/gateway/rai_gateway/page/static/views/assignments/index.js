// One assignment as a student sees it: their deadline, their score and why, handing in, and their receipts.

import { call } from "../../api.js";
import { scoreFormat, sentence } from "../../format.js";
import { html, useState } from "../../html.js";
import { useCourse, useEachSecond } from "../../loading.js";
import { Facts, Loading, Notice, Section, Tools } from "../../parts/layout.js";
import { JobLink, Message, Time } from "../../parts/text.js";
import { rememberAssignment } from "../assignment-choice.js";
import { Report, useGrading } from "../report.js";
import { HandIn } from "./hand-in.js";
import { Receipts } from "./receipts.js";
import { refusalOf, rulesOf } from "./rules.js";
import { Status, timeLeft } from "./terms.js";

export function MyAssignment({ user, course, name, query }) {
  const [loaded, reload] = useCourse(course, () => load(course, name));
  useGrading(loaded?.receipts ?? [], reload);
  const [warnings, setWarnings] = useState([]);
  if (!loaded) return html`<${Loading} />`;
  const { assignment, receipts } = loaded;
  const format = scoreFormat(receipts.flatMap(({ score, first_score }) => [score, first_score]));
  const graded = receipts.filter(({ state }) => state !== "pending");
  const explained = graded.find(({ id }) => id === query.submission) ?? graded[0];

  const refusal = course.archived
    ? "This course is archived, so it takes no more submissions."
    : user.scope === "read"
      ? "This sign-in can only read. To hand in here, sign out and in again."
      : course.role === "student" && refusalOf(assignment);
  const hasLeaderboard = assignment.best && assignment.leaderboard !== "hidden";

  function noteSent(job) {
    setWarnings(job.warnings);
    reload();
  }

  return html`
    <${Tools}>${hasLeaderboard && html`<a class="button" href="#/leaderboard?assignment=${name}">See its leaderboard</a>`}<//>
    <${Deadline} assignment=${assignment} />
    <${Standing} assignment=${assignment} format=${format} />
    <${Section} title="Hand in">
      <${HandIn} ...${{ user, course, assignment, refusal }} onSent=${noteSent} />
      ${warnings.map((warning) => html`<${Notice}><${Message} text=${warning} /><//>`)}
    <//>
    ${explained && html`<${Report} receipt=${explained} title=${titleOf(explained, receipts)} />`}
    ${receipts.length > 0 &&
    html`<${Section} title="Submissions" class="receipts"><${Receipts} ...${{ receipts, format, explained }} /><//>`}
  `;
}

const titleOf = (receipt, [latest]) =>
  html`${receipt === latest ? "Your latest submission" : "Submission"} <${JobLink} id=${receipt.id} />`;

async function load(course, name) {
  const paths = [`v1/assignments/${name}?course=${course.name}`, `v1/submissions?course=${course.name}&assignment=${name}`];
  const [assignment, { submissions }] = await Promise.all(paths.map((path) => call(path)));
  rememberAssignment(course, name);
  return { assignment, receipts: submissions };
}

function Deadline({ assignment }) {
  const { deadline, class_deadline, extended_for, standing } = assignment;
  const left = timeLeft(assignment);
  useEachSecond(left);
  const whose = extended_for?.startsWith("team ") ? extended_for : "you";
  return html`
    <div class="status">
      <p>
        <${Status} standing=${standing} />${" "}
        ${deadline ? html`Due <strong><${Time} at=${deadline} exact /></strong>` : "No deadline"}
        <span class="quiet">${left && ` · ${left}`}</span>
      </p>
      ${rulesOf(assignment) && html`<p class="quiet">${rulesOf(assignment)}</p>`}
      ${extended_for &&
      html`
        <${Notice} tone="busy">
          The staff have extended this for ${whose}.
          ${class_deadline && html`${" "}For the class it is due <${Time} at=${class_deadline} exact />.`}
        <//>
      `}
    </div>
  `;
}

function Standing({ assignment, format }) {
  const { score, partial, submission, why, best, best_score, override } = assignment.standing;
  const scores = {
    [partial ? "Score on the tests shown" : "Score that counts"]: score !== null && format(score),
    "Your best score": best && best !== submission && format(best_score),
  };
  return html`
    ${Object.values(scores).some(Boolean) && html`<${Facts} class="totals" values=${scores} />`}
    ${override && html`<${Notice} tone="busy">The staff have set your score. ${sentence(override.reason)}<//>`}
    ${submission ? html`<p>Submission <${JobLink} id=${submission} /> counts${partial && " so far"}. ${why}</p>` : html`<p>${ruleOf(assignment)}</p>`}
  `;
}

function ruleOf({ counts, best, teams, percent_off_a_day }) {
  const which = counts === "best" && best ? `the one with the ${best} score` : "the last";
  return `Of ${teams ? "your team's" : "your"} submissions${percent_off_a_day === null ? " that are on time" : ""}, ${which} counts.`;
}

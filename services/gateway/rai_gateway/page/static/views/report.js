// How a submission came by its score: each test that the reader may see, what was expected and what came.

import { call } from "../api.js";
import { counted, duration, number, sentence } from "../format.js";
import { html } from "../html.js";
import { useLoaded, useTask } from "../loading.js";
import { Notice, Section } from "../parts/layout.js";
import { Badge, Quiet, Time } from "../parts/text.js";
import { repeat } from "../polling.js";

const OPEN_AT_FIRST = 3; // of the failed tests
const WHEN_SHOWN = { after_due_date: "After the due date", after_published: "After publishing", hidden: "Hidden" };

const stageOf = ({ state, being_timed }) => (state === "pending" ? "grading" : being_timed ? "timing" : null);

/** Calls `onGraded` when the first of `receipts` that waits gets its grade or its time. The service holds its answer. */
export function useGrading(receipts, onGraded) {
  const awaited = receipts.find(stageOf);
  const stage = awaited && stageOf(awaited);
  const path = awaited && `v1/submissions/${awaited.id}?wait=15&timed=${stage === "timing"}`;
  const step = async () => (stageOf(await call(path)) === stage ? 0.5 : void onGraded());
  useTask((task) => path && repeat(task, step), [path]);
}

export const VisibilityBadge = ({ visibility }) => visibility in WHEN_SHOWN && html`<${Badge}>${WHEN_SHOWN[visibility]}<//>`;

/** It is read again whenever the receipt changes. */
export function Report({ receipt, ...options }) {
  const [report] = useLoaded(() => call(`v1/submissions/${receipt.id}/report`), [JSON.stringify(receipt)]);
  return report ? html`<${ShownReport} report=${report} ...${options} />` : null;
}

/** A report of only a score is left out. */
export function ShownReport({ report, title = "Tests", isForStaff }) {
  const { tests, withheld, output, stdout, penalty } = report;
  if (!(tests.length || withheld.length || output || stdout || penalty)) return null;
  const opened = tests.filter(({ passed }) => !passed).slice(0, OPEN_AT_FIRST);
  return html`
    <${Section} title=${title} class="report">
      ${output && html`<div class="card excerpts"><${Excerpt} label="About the whole submission" text=${output} /></div>`}
      <div class="card tests" key=${report.submission}>
        ${tests.map((test) => html`<${Test} test=${test} isOpen=${opened.includes(test)} isForStaff=${isForStaff} />`)}
        ${withheld.map((each) => html`<${Withheld} ...${each} isCounted=${!report.partial} />`)}
        <${Totals} ...${report} />
      </div>
      ${report.partial &&
      html`<${Notice} tone="busy">Your score and which submission counts go by the tests that are shown. Both may change.<//>`}
      ${stdout && html`<div class="card excerpts"><${Excerpt} label="The grader's log" text=${stdout} /></div>`}
    <//>
  `;
}

function Test({ test, isOpen, isForStaff }) {
  const line = html`
    <${Badge} tone=${test.passed ? "good" : "bad"}>${test.passed ? "Passed" : "Failed"}<//>
    <span class="what">${test.number} ${test.name} ${isForStaff && html`<${VisibilityBadge} ...${test} />`}</span>
    <${Quiet}>${test.seconds !== null && duration(test.seconds)}<//>
    <${Points} ...${test} />
  `;
  if (!test.output) return html`<div class="line">${line}</div>`;
  return html`
    <details open=${isOpen}>
      <summary class="line">${line}</summary>
      <div class="excerpts">
        ${test.remarks && html`<pre class="remarks">${test.remarks}</pre>`}
        <${Excerpt} label="Expected" text=${test.expected} />
        <${Excerpt} label="Got" text=${test.actual} />
        <${Excerpt} label="On stderr" text=${test.stderr || null} isWide />
      </div>
    </details>
  `;
}

const Excerpt = ({ label, text, isWide }) =>
  text !== null &&
  html`<figure class=${isWide && "wide"}>
    <figcaption>${label}</figcaption>
    <pre tabindex="0">${text || html`<${Quiet}>(nothing)<//>`}</pre>
  </figure>`;

function Withheld({ visibility, tests, shown_at, isCounted }) {
  const when = shown_at ? html`after <${Time} at=${shown_at} exact />` : "when the grades are published";
  const fate =
    visibility === "hidden"
      ? `will not be shown, and will be in your score ${isCounted ? "all the same" : when}`
      : html`will be shown ${when}`;
  return html`<div class="line"><${Badge}>Hidden<//><span class="what">${counted(tests, "test")} ${fate}</span></div>`;
}

function Totals({ score, max_score, partial, earned, penalty, lateness, being_timed, contest, columns }) {
  const line = (what, figure) => html`<div class="line"><span class="what">${what}</span>${figure}</div>`;
  const plain = (text) => html`<span class="numeric">${text}</span>`;
  return [
    lateness &&
      earned !== null &&
      line(html`Late penalty <${Quiet}>${sentence(lateness)}<//>`, plain(penalty ? `−${number(penalty)}` : "0")),
    score !== null &&
      line(html`<strong>Score</strong> <${Quiet}>${partial && "on the tests shown"}<//>`,
        html`<strong><${Points} score=${score} max_score=${max_score} /></strong>`),
    being_timed && line("Contest", html`<${Badge} tone="busy">Being timed<//>`),
    contest &&
      line(html`Contest <${Quiet}>The median of ${counted(contest.runs.length, "run")} on ${contest.machine}<//>`,
        plain(`${contest.seconds.toFixed(3)} s`)),
    Object.entries(columns).map(([name, value]) => line(name, plain(typeof value === "number" ? number(value) : value))),
  ];
}

const Points = ({ score, max_score }) =>
  html`<span class="numeric points">
    ${score !== null && html`${number(score)}<${Quiet}>${max_score !== null && ` of ${number(max_score)}`}<//>`}
  </span>`;

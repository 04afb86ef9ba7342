// Which tests the class fails most.

import { call } from "../../../api.js";
import { number, sentence } from "../../../format.js";
import { html } from "../../../html.js";
import { useLoaded } from "../../../loading.js";
import { Section } from "../../../parts/layout.js";
import { Table } from "../../../parts/table.js";
import { Meter, Quiet } from "../../../parts/text.js";
import { VisibilityBadge } from "../../report.js";
import { SubmissionLink } from "../parts.js";
import { assignmentPath } from "../requests.js";

const COLUMNS = {
  Test: (test) => html`<strong>${test.name}</strong> <${VisibilityBadge} ...${test} />`,
  "Failed by": ({ failed, ran }) => html`${number(failed)} <${Quiet}>of ${number(ran)}<//><${Meter} share=${failed / ran} />`,
  "Most often": ({ reason }) => reason && sentence(reason),
  Example: ({ example }) => example && html`<${SubmissionLink} id=${example} />`,
};

/** This reads every report that counts, so it is done seldom, and when the last grade has come in. */
export function FailureRates({ course, summary }) {
  const path = assignmentPath(course, summary.name, "tests");
  const [rates] = useLoaded(() => call(path), [path, summary.pending === 0], { every: 120 });
  if (!rates?.tests.length) return null;
  return html`<${Section} title="Tests" tools=${html`<${Quiet}>Over the submissions that count<//>`}>
    <${Table} rows=${rates.tests} columns=${COLUMNS} keyOf=${({ name }) => name} wide=${["Most often"]} />
  <//>`;
}

// Importing a class list. Each choice of a file or an option shows anew what the import would do.

import { notify } from "../../../alerts.js";
import { coursePath, send } from "../../../api.js";
import { counted, number, someOf } from "../../../format.js";
import { html, useState } from "../../../html.js";
import { useLoaded } from "../../../loading.js";
import { FileDrop } from "../../../parts/file-drop.js";
import { Field, Form } from "../../../parts/form.js";
import { Facts, Loading, Notice, Section } from "../../../parts/layout.js";
import { Table } from "../../../parts/table.js";
import { Badge, Quiet } from "../../../parts/text.js";
import { go } from "../../../view.js";
import { Differences, Person, Refusal } from "../parts.js";
import { attached, orRefusal } from "../requests.js";
import { ROLES } from "./index.js";

const MOST_ROWS = 200;
const FIELDS = { username: "User name", team: "Team", role: "Role", section: "Section" };
const ENCODINGS = [["", "Unicode"], ["cp1252", "Western European (Windows)"], ["cp1250", "Central European (Windows)"], ["gb18030", "Chinese"]];

export function RosterImport({ course }) {
  const [file, setFile] = useState(null);
  const [options, setOptions] = useState({ columns: {}, drop_missing: false });
  const choose = (changes) => setOptions({ ...options, ...changes });
  const label = file ? `${file.name}. Drop another to replace it` : "Drop the class list here";
  return html`
    <${FileDrop} label=${label} accept=".csv,.tsv,.txt,.xls" onFiles=${([first]) => setFile(first.file)} />
    ${file
      ? html`<${Preview} course=${course} file=${file} options=${options} choose=${choose} />`
      : html`<${Quiet}>A CSV file of your own, or from Canvas, Moodle, Blackboard, Brightspace or GitHub Classroom. You see what would change before anything does.<//>`}
    ${file && html`<${Reading} options=${options} choose=${choose} />`}
  `;
}

function Preview({ course, file, options, choose }) {
  const request = async (dry_run) => send("POST", coursePath(course, "roster"), { file: await attached(file), ...options, dry_run });
  const [plan] = useLoaded(() => orRefusal(request(true)).then((answer) => ({ ...answer, file, options })), [file, options]);
  if (!plan) return html`<${Loading} />`;
  if (plan.refusal) return html`<${Refusal} text=${plan.refusal} />`;

  async function confirm() {
    const { added, changed, dropped } = await request(false);
    go("#/staff/roster");
    notify(`${added.length} added, ${changed.length} changed, ${dropped.length} dropped.`);
  }

  const { added, changed, dropped } = plan;
  const isCurrent = plan.file === file && plan.options === options; // the last preview stays until the next is in
  const absent = [...new Set([...plan.absent, ...dropped])];
  const changes = [...dropped.map((user) => ({ user })), ...changed, ...added];
  const totals = { "To add": added.length, "To change": changed.length, "To drop": dropped.length, Unchanged: plan.unchanged };
  return html`<${Section} title="What the import would do">
    <${Facts} class="totals" values=${totals} />
    <${Quiet}>Columns: ${Object.entries(plan.columns).map(([field, heading]) => `${field} from “${heading}”`).join(", ")}.<//>
    ${plan.notes.map((note) => html`<${Notice} tone="warn">${note}<//>`)}
    ${changes.length > 0 && html`<${Table} rows=${changes.slice(0, MOST_ROWS)} columns=${COLUMNS} wide=${["Details"]} />`}
    ${changes.length > MOST_ROWS && html`<${Quiet}>And ${number(changes.length - MOST_ROWS)} more.<//>`}
    ${absent.length > 0 &&
    html`<${Field} type="checkbox" checked=${options.drop_missing} onChange=${({ target }) => choose({ drop_missing: target.checked })}
      label="Drop the ${counted(absent.length, "student")} not in the file" hint=${someOf(absent, 30)} />`}
    ${isCurrent && changes.length > 0 && html`<${Form} submit="Make ${counted(changes.length, "change")}" onSubmit=${confirm} />`}
    ${isCurrent && !changes.length && html`<${Notice} tone="good">There is nothing to change.<//>`}
  <//>`;
}

const COLUMNS = {
  Name: ({ user, facts }) => html`<${Person} user=${user} name=${facts?.name} />`,
  Change: ({ facts, after }) => html`<${Badge} ...${facts ? { state: "add", tone: "good" } : after ? { state: "change" } : { state: "drop", tone: "bad" }} />`,
  Details: ({ facts, before, after }) =>
    facts
      ? [ROLES[facts.role], facts.team && `team ${facts.team}`, facts.section].filter(Boolean).join(" · ")
      : after && html`<${Differences} before=${before} after=${after} />`,
};

function Reading({ options, choose }) {
  function chooseColumn(field, heading) {
    const columns = Object.entries({ ...options.columns, [field]: heading.trim() }).filter(([, each]) => each);
    choose({ columns: Object.fromEntries(columns) });
  }
  return html`<details class="options">
    <summary>Choose the columns or the encoding</summary>
    <div class="fields">
      ${Object.entries(FIELDS).map(
        ([field, label]) => html`<${Field} label=${label} name=${field} placeholder="Its heading"
          onChange=${({ target }) => chooseColumn(field, target.value)} />`,
      )}
      <${Field} label="Encoding" name="encoding" choices=${ENCODINGS} onChange=${({ target }) => choose({ encoding: target.value || undefined })} />
    </div>
  </details>`;
}

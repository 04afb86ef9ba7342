// The course itself: the limits of its jobs, its free late days, and the end of its term.

import { notify } from "../../alerts.js";
import { call, coursePath, send } from "../../api.js";
import { html } from "../../html.js";
import { useLoaded } from "../../loading.js";
import { DialogButton } from "../../parts/dialog.js";
import { Field, Form } from "../../parts/form.js";
import { Loading, Notice, Section } from "../../parts/layout.js";
import { refreshUser } from "../../view.js";

const LIMITS = {
  max_time: "Time for a job",
  max_memory: "Memory",
  max_disk: "Disk",
  max_cores: "Cores",
  max_nodes: "Nodes",
  max_running: "Jobs running at once",
  max_waiting: "Jobs waiting",
  max_rate: "Jobs a minute",
  max_storage: "Storage",
  max_gpu_hours: "GPU-hours",
};
const PERMISSIONS = { network: "Network", build: "Building images", profiling: "Profiling" };
const ANSWERS = [["", "As the service has it"], ["yes", "Allowed"], ["no", "Not allowed"]];

const hintOf = (ceiling = "any") => ({ yes: "The service allows it", no: "The service forbids it" })[ceiling] ?? `The service allows ${ceiling}`;

export function CourseSettings({ course }) {
  const [details, reload] = useLoaded(() => call(coursePath(course)));
  if (!details) return html`<${Loading} />`;
  return html`
    ${course.archived
      ? html`<${Notice} tone="busy">This course is archived. All of it can be read and exported, and nothing changed.<//>`
      : [Limits, FreeDays].map((part) => html`<${part} course=${course} ...${details} onDone=${reload} />`)}
    <${Section} title="The end of the term" tools=${!course.archived && html`<${Archive} course=${course} />`}>
      <p class="quiet">
        For a new term, whoever runs the service copies the assignments and moves their dates:${" "}
        <code>raid course copy ${course.name} NEW --weeks 26</code>
      </p>
    <//>
  `;
}

function Limits({ course, chosen, ceilings, onDone }) {
  async function submit(values) {
    const edited = Object.entries(values).filter(([name, value]) => value !== (chosen[name] ?? ""));
    await send("POST", coursePath(course, "limits"), { limits: Object.fromEntries(edited.map(([name, value]) => [name, value || null])) });
    notify("The limits are saved. They hold for jobs that are submitted from now on.");
    onDone();
  }
  const field = ([name, label], choices) =>
    html`<${Field} label=${label} name=${name} choices=${choices} defaultValue=${chosen[name] ?? ""} hint=${hintOf(ceilings[name])} />`;
  return html`<${Section} title="Limits for each person">
    <${Form} class="card padded" submit="Save" onSubmit=${submit}>
      <div class="fields">
        ${Object.entries(LIMITS).map((limit) => field(limit))}
        ${Object.entries(PERMISSIONS).map((each) => field(each, ANSWERS))}
      </div>
    <//>
  <//>`;
}

function FreeDays({ course, free_days, onDone }) {
  async function submit({ days }) {
    await send("POST", coursePath(course, "free-days"), { days: Number(days) });
    notify("The free days are set. They hold for what is handed in from now on.");
    onDone();
  }
  return html`<${Section} title="Late work">
    <${Form} class="card padded" submit="Set" onSubmit=${submit}>
      <${Field} label="Free late days" name="days" type="number" min="0" max="365" required defaultValue=${String(free_days)}
        hint="For each student over the whole term, in assignments that have a late penalty" />
    <//>
  <//>`;
}

function Archive({ course }) {
  async function archive() {
    await send("POST", coursePath(course, "archive"));
    refreshUser();
  }
  return html`<${DialogButton} label="Archive" title="Archive ${course.name}?" danger onSubmit=${archive}>
    <p>Nobody can then run a job in it or change a grade. Everything stays readable. Only whoever runs the service can undo this.</p>
  <//>`;
}

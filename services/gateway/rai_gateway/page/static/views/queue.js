import { call } from "../api.js";
import { eachSecond } from "../clock.js";
import { el } from "../dom.js";
import { watch } from "../events.js";
import { counted, number, sentence } from "../format.js";
import { empty, facts, jobBadge, meter, quiet, section, table } from "../parts.js";
import { identity, placed, waited } from "./job-rows.js";

const MOST_OWN = 25;
const LINE = {
  Waiting: (row) => el("strong", {}, counted(row.jobs, "job")),
  Needs: (row) => row.needs,
  Why: (row) => sentence(row.reason ?? ""),
};
const OWN = {
  Job: identity,
  Place: (job) => (job.place ? el("strong", {}, `Number ${number(job.place)}`) : jobBadge(job)),
  Why: (job) => sentence(job.reason ?? ""),
  Waited: waited,
};

export function totals({ waiting, pending, machines, slots, running, gpus, busy_gpus }) {
  const usage = (used, all) => [number(used), quiet(` of ${number(all)}`), meter(used / all)];
  return facts("totals", {
    "Jobs waiting": number(waiting),
    "Jobs pending": pending > 0 && number(pending),
    "Slots in use": usage(running, slots),
    "GPUs in use": gpus > 0 && usage(busy_gpus, gpus),
    Machines: number(machines),
  });
}

export function queue(view) {
  let [board, own, places] = [null, null, {}];

  async function loadOwn() {
    const ask = (state) => call(`v1/jobs?state=${state}&order=oldest&limit=${MOST_OWN}`);
    const [queued, running] = await Promise.all([ask("queued"), board.totals.pending > 0 && ask("running")]);
    own = { pending: running.jobs?.filter((job) => job.phase === "pending") ?? [], ...queued };
  }

  async function load() {
    board = await call("v1/queue");
    await loadOwn();
  }

  function draw() {
    const line = board.waiting.length
      ? table(board.waiting, LINE, { narrow: true })
      : empty("Nothing is waiting", "A job that finds no free machine is listed here, with the reason.");
    view.show([totals(board.totals), el("div", { hidden: !isWaiting() }, yours(own, places)), section("The line", line)]);
  }

  const isWaiting = () => own && own.pending.length + own.jobs.length > 0;
  eachSecond(view, () => isWaiting() && draw());
  const handlers = { jobs: loadOwn, queue: (news) => (board = news), places: (news) => (places = news) };
  return watch(view, { queue: true }, { load, draw, handlers });
}

function yours({ pending, jobs, next }, places) {
  const inLine = placed(jobs, places).sort((one, other) => (one.place ?? Infinity) - (other.place ?? Infinity));
  const more = next && el("p", {}, el("a", { href: "#/jobs?state=queued" }, "All your queued jobs"));
  const rows = [...pending, ...inLine];
  return rows.length > 0 && section("Your waiting jobs", table(rows, OWN, { numeric: ["Waited"], wide: ["Why"] }), more);
}

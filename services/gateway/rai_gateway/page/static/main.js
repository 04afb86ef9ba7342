// Which view the address names, who may see it, and the frame around it.

import { alertsUntil } from "./alerts.js";
import { isSignedIn, signIn, signOut } from "./api.js";
import { el, update } from "./dom.js";
import { empty, message, quiet } from "./parts.js";
import { changePlace } from "./places.js";
import { insist } from "./polling.js";
import { allSubmissions } from "./views/all-submissions.js";
import { client } from "./views/client.js";
import { fleet } from "./views/fleet.js";
import { group } from "./views/group/index.js";
import { job } from "./views/job/index.js";
import { jobs } from "./views/jobs.js";
import { leaderboard } from "./views/leaderboard.js";
import { queue } from "./views/queue.js";
import { signInForm } from "./views/sign-in.js";
import { submissions } from "./views/submissions.js";

const SIGN_IN = { path: "jobs", tab: "Sign in", title: "Sign in", open: signInForm };
const CLIENT = { path: "client", tab: "Client", title: "Get the client", open: client };
const ROUTES = [
  { path: "jobs", tab: "Jobs", title: "My jobs", open: jobs },
  { path: "queue", tab: "Queue", title: "Queue", open: queue },
  { path: "leaderboard", tab: "Leaderboard", title: "Leaderboard", open: leaderboard },
  { path: "submissions", tab: "Submissions", title: "My submissions", open: submissions, role: "student" },
  { path: "staff/submissions", tab: "Submissions", title: "All submissions", open: allSubmissions, role: "staff" },
  { path: "staff/fleet", tab: "Fleet", title: "Fleet", open: fleet, role: "staff" },
  CLIENT,
];
const NOWHERE = {
  title: "Not found",
  open: (view) => view.show(empty("There is no such page for you", el("a", { href: "#/jobs" }, "Go to your jobs"))),
};

const byId = (id) => document.getElementById(id);
let user = null;
let shown = null; // which view is on the screen, and which of its pages
let closing = new AbortController();

async function navigate(notice = "") {
  closing.abort();
  const { signal } = (closing = new AbortController());
  const whileOpen = (act) => (content) => signal.aborted || act(content);
  let returnToPlace = changePlace();
  const filling = (act) =>
    whileOpen((content) => {
      act(content);
      returnToPlace?.();
      returnToPlace = null;
    });
  const view = {
    signal,
    alert: alertsUntil(signal),
    show: filling((content) => update(byId("view"), content)),
    // For parts that have handlers, or that the view goes on changing itself.
    mount: filling(mount),
    retitle: whileOpen(setTitle),
    focusTitle: whileOpen(focusTitle),
    restart,
  };
  view.alert(notice);
  try {
    await redeemTicket().catch((problem) => view.alert(problem.message));
    const asker = isSignedIn() ? (user ?? (await insist(view, "v1/whoami"))) : null;
    if (signal.aborted) return;
    user = asker;
    const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
    Object.assign(view, { user, path: path || "jobs", query: Object.fromEntries(new URLSearchParams(query)) });
    const route = routeTo(view.path);
    drawFrame(route, view);
    await route.open(view);
  } catch (problem) {
    if (signal.aborted) return;
    if (problem.status === 401) return leave(problem.message);
    view.mount({ content: [empty("This cannot be shown", message(problem.message))] });
    closing.abort();
    if (!problem.status) throw problem; // a fault of this page, which belongs in the console too
  }
}

function mount({ content, tools = [] }) {
  byId("view").replaceChildren(...content);
  byId("tools").replaceChildren(...tools);
}

function setTitle(title) {
  document.title = `${title} · RAI`;
  byId("title").textContent = title;
}

const focusTitle = () => byId("title").focus({ preventScroll: true });

async function redeemTicket() {
  const ticket = /^#ticket=([\w.]*)/.exec(location.hash)?.[1];
  if (ticket === undefined) return;
  history.replaceState(history.state, "", "#/jobs");
  await signIn(`Bearer ${ticket}`);
  user = null;
}

const routesOf = () => (user ? ROUTES.filter(({ role }) => !role || role === user.role) : [SIGN_IN, CLIENT]);

function routeTo(path) {
  const id = user && /^jobs\/([a-z0-9]{1,64})$/.exec(path)?.[1];
  if (id) return { path: "jobs", title: `Job ${id}`, open: (view) => job(view, id) };
  const number = user && /^groups\/([0-9]{1,9})$/.exec(path)?.[1];
  if (number) return { path: "jobs", title: `Group ${number}`, open: (view) => group(view, number) };
  return routesOf().find((route) => route.path === path) ?? (user ? NOWHERE : SIGN_IN);
}

function drawFrame(route, view) {
  const tab = ({ path, tab }) => el("a", { href: `#/${path}`, "aria-current": path === route.path && "page" }, tab);
  update(byId("nav"), routesOf().map(tab));
  const team = user?.role === "staff" ? "staff" : user?.team;
  update(byId("who"), user?.username, team && quiet(` · ${team}`));
  byId("account").hidden = !user;
  const wanted = [route.title, view.query.from, view.query.to].join();
  if (wanted === shown) return; // a tab within the view, which keeps its focus
  setTitle(route.title);
  byId("main").className = route === SIGN_IN ? "slim" : "";
  mount({ content: [el("p", { class: "loading" }, "Loading…")] });
  if (shown) focusTitle();
  scrollTo(0, 0);
  shown = wanted;
}

function restart(notice) {
  user = null;
  return navigate(notice);
}

function leave(notice) {
  signOut();
  return restart(notice);
}

byId("sign-out").onclick = () => {
  history.pushState(null, "", "#/jobs");
  leave();
};
byId("skip").onclick = (event) => {
  event.preventDefault(); // the address's fragment is the route
  byId("title").focus();
};
addEventListener("hashchange", () => navigate());
addEventListener("storage", () => restart()); // another tab has signed in or out
navigate();

// Draws the page for its address and for whoever is signed in, and again when either changes.

import { alertsUntil } from "./alerts.js";
import { changesSession, forgetToken, isSignedIn } from "./api.js";
import { chosenCourse } from "./course-choice.js";
import { Frame } from "./frame.js";
import { html, render } from "./html.js";
import { changePlace } from "./places.js";
import { insist } from "./polling.js";
import { signInByAddress, signOut } from "./session.js";

let user; // undefined until it is known, and null when nobody is signed in
let visit = new AbortController();

async function navigate(notice = "") {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const task = { signal, alert: alertsUntil(signal) };
  changePlace();
  task.alert(notice);
  if (await signInByAddress().catch((problem) => task.alert(problem.message))) user = undefined;
  if (!isSignedIn()) user = null;
  draw();
  if (user === null) return;
  // Asked at each step, since staff may have changed the user's team, role or courses.
  const asker = await insist(task, "v1/whoami").catch((problem) => task.alert(problem.message));
  if (!asker || signal.aborted) return;
  user = asker;
  draw();
}

function draw() {
  const [path, search] = location.hash.replace(/^#\/?/, "").split("?");
  const place = { path: path || "jobs", query: Object.fromEntries(new URLSearchParams(search)) };
  const course = user ? chosenCourse(user, place) : null;
  const frame = html`<${Frame} user=${user} course=${course} ...${place} onSignOut=${leave} />`;
  render(frame, document.getElementById("page"));
}

function leave() {
  history.pushState(null, "", "#/jobs");
  signOut().catch((problem) => navigate(problem.message));
  navigate();
}

addEventListener("hashchange", () => navigate());
addEventListener("user-changed", () => {
  user ??= undefined;
  navigate();
});
addEventListener("session-ended", ({ detail }) => {
  if (!isSignedIn()) return;
  forgetToken();
  navigate(detail);
});
addEventListener("storage", (event) => {
  if (!changesSession(event)) return;
  user = undefined;
  navigate();
});
navigate();

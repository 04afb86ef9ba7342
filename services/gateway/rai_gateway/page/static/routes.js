// Which view an address names, and whom it is offered to. What anyone may do is for the service to decide.

import { html } from "./html.js";
import { lazy } from "./lazy.js";
import { Empty, Loading } from "./parts/layout.js";
import { MyAssignment } from "./views/assignments/index.js";
import { MyAssignments } from "./views/assignments/list.js";
import { Client } from "./views/client.js";
import { Job } from "./views/job/index.js";
import { Jobs } from "./views/jobs.js";
import { Leaderboard } from "./views/leaderboard.js";
import { Queue } from "./views/queue.js";
import { SignIn } from "./views/sign-in.js";

// Most visits need none of these.
const Device = lazy("./views/account/device.js", "Device");
const Account = lazy("./views/account/index.js", "Account");
const Invitation = lazy("./views/account/invitation.js", "Invitation");
const Fleet = lazy("./views/fleet.js", "Fleet");
const Gradebook = lazy("./views/gradebook/index.js", "Gradebook");
const Group = lazy("./views/group/index.js", "Group");
const ChangeAssignment = lazy("./views/staff/assignment/editor.js", "ChangeAssignment");
const NewAssignment = lazy("./views/staff/assignment/editor.js", "NewAssignment");
const StaffAssignment = lazy("./views/staff/assignment/index.js", "StaffAssignment");
const StaffAssignments = lazy("./views/staff/assignments.js", "StaffAssignments");
const AuditLog = lazy("./views/staff/log.js", "AuditLog");
const RosterImport = lazy("./views/staff/roster/import.js", "RosterImport");
const Roster = lazy("./views/staff/roster/index.js", "Roster");
const CourseSettings = lazy("./views/staff/settings.js", "CourseSettings");
const StaffSubmission = lazy("./views/staff/submission/index.js", "StaffSubmission");

const anyone = () => true;
const signedIn = ({ user }) => Boolean(user);
const students = ({ course }) => course?.role === "student";
const staff = ({ course }) => ["instructor", "ta"].includes(course?.role);
const instructors = ({ course }) => course?.role === "instructor";

const FOR_STUDENTS = { inCourse: true, shownTo: students };
const FOR_STAFF = { inCourse: true, shownTo: staff };
const FOR_INSTRUCTORS = { inCourse: true, shownTo: instructors };

const SIGN_IN = { path: "jobs", view: SignIn, title: "Sign in", tab: "Sign in", slim: true, shownTo: ({ user }) => !user };

/** A `:name` in a path is given to the view. A route has a `tab`, or lies `under` the path of one that has. */
const ROUTES = [
  SIGN_IN,
  { path: "jobs", view: Jobs, title: "My jobs", tab: "Jobs" },
  { path: "jobs/:id", view: Job, title: ({ id }) => `Job ${id}`, under: "jobs" },
  { path: "groups/:number", view: Group, title: ({ number }) => `Group ${number}`, under: "jobs" },
  { path: "queue", view: Queue, title: "Queue", tab: "Queue" },
  { path: "staff/fleet", view: Fleet, title: "Fleet", tab: "Fleet", shownTo: ({ user }) => user?.sees_fleet },
  { path: "client", view: Client, title: "Get the client", tab: "Client", shownTo: anyone },
  { path: "account", view: Account, title: "Account" },
  { path: "device", view: Device, title: "Sign in a device", slim: true },
  { path: "invitation", view: Invitation, title: "Invitation", slim: true, shownTo: anyone },

  { path: "assignments", view: MyAssignments, title: "My assignments", tab: "Assignments", ...FOR_STUDENTS },
  { path: "assignments/:name", view: MyAssignment, title: ({ name }) => name, under: "assignments", ...FOR_STUDENTS },
  { path: "submissions", view: MyAssignments, title: "My assignments", under: "assignments", ...FOR_STUDENTS },

  { path: "staff/gradebook", view: Gradebook, title: "Gradebook", tab: "Gradebook", ...FOR_STAFF },
  { path: "staff/assignments", view: StaffAssignments, title: "Assignments", tab: "Assignments", ...FOR_STAFF },
  { path: "staff/publish", view: NewAssignment, title: "New assignment", under: "staff/assignments", ...FOR_INSTRUCTORS },
  { path: "staff/assignments/:name", view: StaffAssignment, title: ({ name }) => name, under: "staff/assignments", ...FOR_STAFF },
  { path: "staff/assignments/:name/file", view: ChangeAssignment, title: ({ name }) => `Change ${name}`, under: "staff/assignments", ...FOR_INSTRUCTORS },
  { path: "staff/submissions", view: StaffAssignments, title: "Assignments", under: "staff/assignments", ...FOR_STAFF },
  { path: "staff/submissions/:id", view: StaffSubmission, title: "Submission", under: "staff/assignments", ...FOR_STAFF },
  { path: "staff/roster", view: Roster, title: "Roster", tab: "Roster", ...FOR_STAFF },
  { path: "staff/roster/import", view: RosterImport, title: "Import a roster", under: "staff/roster", ...FOR_INSTRUCTORS },

  { path: "leaderboard", view: Leaderboard, title: "Leaderboard", tab: "Leaderboard", inCourse: true },
  { path: "staff/log", view: AuditLog, title: "Changes by staff", tab: "Log", ...FOR_STAFF },
  { path: "staff/course", view: CourseSettings, title: "Settings", tab: "Settings", ...FOR_INSTRUCTORS },
];

const UNDECIDED = { view: Loading, title: "RAI" };
const NOWHERE = {
  view: () => html`<${Empty} title="There is no such page for you"><a href="#/jobs">Go to your jobs</a><//>`,
  title: "Not found",
};

export function routesFor(visitor) {
  if (visitor.user === undefined) return [];
  return ROUTES.filter(({ inCourse, shownTo = signedIn }) => (visitor.course || !inCourse) && shownTo(visitor));
}

/** The route, with the `names` that the path holds and the title for them. */
export function routeTo(path, visitor) {
  for (const route of routesFor(visitor)) {
    const found = new RegExp(`^${route.path.replace(/:(\w+)/g, "(?<$1>\\w[\\w.@+-]{0,127})")}$`).exec(path);
    if (!found) continue;
    const names = { ...found.groups };
    return { ...route, names, title: typeof route.title === "function" ? route.title(names) : route.title };
  }
  return visitor.user === undefined ? UNDECIDED : visitor.user ? NOWHERE : SIGN_IN;
}

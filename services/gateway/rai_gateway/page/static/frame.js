// What stands around every view: the tabs, the account, the course, the title and the banners.

import { Banners } from "./alerts.js";
import { CourseChoice } from "./course-choice.js";
import { classes, html, useErrorBoundary, useLayoutEffect, useRef, useState } from "./html.js";
import { Empty } from "./parts/layout.js";
import { Message, Quiet } from "./parts/text.js";
import { routesFor, routeTo } from "./routes.js";
import { focusTitle, View } from "./view.js";

const ROLES = { instructor: "instructor", ta: "TA" };

export function Frame({ user, course, path, query, onSignOut }) {
  const route = routeTo(path, { user, course });
  const tabs = routesFor({ user, course }).filter(({ tab }) => tab);
  const current = route.under ?? route.path;
  const [ownTitle, retitle] = useState(null);
  const title = ownTitle ?? route.title;
  // A view begins anew when one of these changes. At any other choice within it, it keeps its state and its focus.
  const screen = [user?.username, route.inCourse && course.name, route.title, path, query.from, query.to].join();

  /** Another course opens at the same tab, or at its first if the user's role there has no such tab. */
  function pathIn(other) {
    if (course && !route.inCourse) return path;
    const offered = routesFor({ user, course: other }).filter(({ tab, inCourse }) => tab && inCourse);
    return (offered.find((each) => each.path === current) ?? offered[0]).path;
  }

  useLayoutEffect(() => void (document.title = `${title} · RAI`), [title]);
  useFreshStart(user === undefined ? null : screen);
  return html`
    <a id="skip" class="button" href="#main" onClick=${skip}>Skip to the content</a>
    <header>
      <div class="bar">
        <a class="brand" href="#/jobs"><img src="static/icon.svg" alt="" width="26" height="26" />RAI</a>
        <${TabBar} id="nav" aria-label="Main" tabs=${tabs.filter((tab) => !tab.inCourse)} current=${current} />
        ${user && html`<${Account} user=${user} course=${course} onSignOut=${onSignOut} />`}
      </div>
      ${user?.courses?.length > 0 &&
      html`
        <div id="course" class="bar">
          <${CourseChoice} courses=${user.courses} course=${course} pathIn=${pathIn} />
          <${TabBar} aria-label="In this course" tabs=${tabs.filter((tab) => tab.inCourse)} current=${current} />
        </div>
      `}
    </header>
    <main id="main" class=${classes(route.slim && "slim")}>
      <div class="heading"><h1 id="title" tabindex="-1">${title}</h1><div id="tools" /></div>
      <${Banners} />
      <div id="view">
        <${View.Provider} value=${{ user, course, path, query, retitle }}>
          <${Failsafe} key=${screen} query=${query}>
            <${route.view} user=${user} course=${course} query=${query} ...${route.names} />
          <//>
        <//>
      </div>
    </main>
  `;
}

function skip(event) {
  event.preventDefault(); // the address's fragment is the route
  document.getElementById("title").focus();
}

/** Each screen but the first is read from its title on, as a page that has just loaded would be. */
function useFreshStart(screen) {
  const hasShownOne = useRef(false);
  useLayoutEffect(() => {
    if (hasShownOne.current) focusTitle();
    scrollTo(0, 0);
    hasShownOne.current ||= screen !== null;
  }, [screen]);
}

function TabBar({ tabs, current, ...attributes }) {
  const link = ({ path, tab }) =>
    html`<a key=${path} href="#/${path}" aria-current=${path === current ? "page" : undefined}>${tab}</a>`;
  const bar = useRef(null);
  // On a phone the tabs scroll sideways, and the current one may lie past the edge.
  useLayoutEffect(() => {
    bar.current.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
  }, [current, tabs.length]);
  return html`<nav ref=${bar} ...${attributes}>${tabs.map(link)}</nav>`;
}

function Account({ user, course, onSignOut }) {
  const standing = ROLES[course?.role] ?? course?.team;
  return html`
    <div id="account">
      <span id="who">${user.username}${standing && html`<${Quiet}> · ${standing}<//>`}</span>
      <a href="#/account">Account</a>
      <button type="button" onClick=${onSignOut}>Sign out</button>
    </div>
  `;
}

/** Shows why a view has failed, and tries it again when the address changes. */
function Failsafe({ query, children }) {
  const [failure, retry] = useErrorBoundary((error) => error.status || reportError(error));
  useLayoutEffect(() => void (failure && retry()), [JSON.stringify(query)]);
  return failure ? html`<${Empty} title="This cannot be shown"><${Message} text=${failure.message} /><//>` : children;
}

// What a view knows of its surroundings, and how it leads elsewhere.

import { createContext, useContext, useLayoutEffect } from "./html.js";

export const View = createContext();

/** The `user`, the chosen `course`, and the address's `path` and `query`. */
export const useView = () => useContext(View);

/** Replaces the route's title, once there is a better one. */
export function useTitle(title) {
  const { retitle } = useView();
  useLayoutEffect(() => {
    retitle(title);
    return () => retitle(null);
  }, [title]);
}

export const focusTitle = () => document.getElementById("title").focus({ preventScroll: true });

/** The view's own address, with some parameters changed. An empty one is left out. */
export function address({ path, query }, changes) {
  const given = Object.entries({ ...query, ...changes }).filter(([, value]) => (value ?? "") !== "");
  return `#/${path}${given.length ? "?" : ""}${new URLSearchParams(given)}`;
}

/** With `replace`, the way back skips the present address, which suits each letter of a search. */
export function go(href, { replace = false } = {}) {
  if (replace) history.replaceState(history.state, "", href);
  else history.pushState(null, "", href);
  dispatchEvent(new Event("hashchange"));
}

/** Asks again who is signed in, and in which courses. */
export const refreshUser = () => dispatchEvent(new Event("user-changed"));

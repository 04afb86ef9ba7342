// Where the user was in each entry of the history. The browser would go back there before the view is filled.

const places = new Map();
let entry = null;
let awaited = null;

history.scrollRestoration = "manual";

const content = () => document.getElementById("view");

/** Notes the place that is being left, and the one to return to if the present entry was seen before. */
export function changePlace() {
  if (content() && !content().querySelector(".loading")) {
    const link = content().contains(document.activeElement) && document.activeElement.getAttribute("href");
    places.set(entry, { top: scrollY, link });
  }
  if (!history.state) history.replaceState(Math.random(), "");
  awaited = history.state !== entry && places.get((entry = history.state));
}

/** To be called when a view has been filled. */
export function returnToPlace() {
  if (!awaited) return;
  if (awaited.link) content().querySelector(`[href="${CSS.escape(awaited.link)}"]`)?.focus({ preventScroll: true });
  scrollTo(0, awaited.top);
  awaited = null;
}

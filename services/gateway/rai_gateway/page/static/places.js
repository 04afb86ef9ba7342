// Where the user was in each entry of the history. The browser would go back there before the view is filled.

const places = new Map();
let entry = null;

history.scrollRestoration = "manual";

/** Notes the place that is being left. Returns what goes back to the present entry's, if it was seen before. */
export function changePlace() {
  const content = document.getElementById("view");
  const link = content.contains(document.activeElement) && document.activeElement.getAttribute("href");
  if (!content.querySelector(".loading")) places.set(entry, { top: scrollY, link });
  if (!history.state) history.replaceState(Math.random(), "");
  const place = history.state !== entry && places.get((entry = history.state));
  if (!place) return null;
  return () => {
    if (place.link) content.querySelector(`[href="${CSS.escape(place.link)}"]`)?.focus({ preventScroll: true });
    scrollTo(0, place.top);
  };
}

// Repeating a request while its view is open and its tab is in sight.

import { call } from "./api.js";

export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));

async function whenVisible() {
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

/** Runs `step` until it returns no number of seconds to wait, or the view closes. An outage is shown until a step
 * succeeds, or until a long one calls its argument. */
export async function repeat(view, step) {
  let hasFailed = false;
  const recover = () => {
    if (hasFailed) view.alert("", step);
    hasFailed = false;
  };
  while (!view.signal.aborted) {
    try {
      const wait = await step(recover);
      recover();
      if (!wait) return;
      await pause(wait);
    } catch (problem) {
      if (!problem.mayPass) throw problem;
      view.alert(!document.hidden && `${problem.message} Trying again…`, step); // hiding breaks a stream off
      hasFailed = true;
      await pause(problem.retryAfter ?? 2);
    }
    await whenVisible();
  }
}

/** One answer, however long an outage lasts; none if the view closes first. */
export async function insist(view, path) {
  let answer;
  await repeat(view, async () => {
    answer = await call(path);
  });
  return answer;
}

/** Keeps the view filled with what `draw` returns. */
export const poll = (view, seconds, draw) =>
  repeat(view, async () => {
    view.show(await draw());
    return seconds;
  });

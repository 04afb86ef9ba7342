// Repeating a request while its task lasts and the tab is in sight. A task has a `signal` and an `alert`.

import { call } from "./api.js";

export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));

async function whenVisible() {
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

/** Runs `step` until it returns no number of seconds to wait, or the task ends. An outage is shown until a step
 * succeeds, or until a long one calls its argument. */
export async function repeat(task, step) {
  let hasFailed = false;
  const recover = () => {
    if (hasFailed) task.alert("", step);
    hasFailed = false;
  };
  while (!task.signal.aborted) {
    try {
      const wait = await step(recover);
      recover();
      if (!wait) return;
      await pause(wait);
    } catch (problem) {
      if (!problem.mayPass) throw problem;
      task.alert(!document.hidden && `${problem.message} Trying again…`, step); // hiding breaks a stream off
      hasFailed = true;
      await pause(problem.retryAfter ?? 2);
    }
    await whenVisible();
  }
}

/** One answer, however long an outage lasts; none if the task ends first. */
export async function insist(task, path) {
  let answer;
  await repeat(task, async () => {
    answer = await call(path);
  });
  return answer;
}

// How a view gets what it shows, and keeps it up to date.

import { alertsUntil } from "./alerts.js";
import { watch } from "./events.js";
import { useLayoutEffect, useRef, useState } from "./html.js";
import { returnToPlace } from "./places.js";
import { repeat } from "./polling.js";

/** Runs `work(task)` until the component goes or one of `inputs` changes. If it fails, the frame shows why. */
export function useTask(work, inputs) {
  const [failure, setFailure] = useState(null);
  useLayoutEffect(() => {
    const ending = new AbortController();
    const { signal } = ending;
    Promise.resolve(work({ signal, alert: alertsUntil(signal) })).catch((error) => signal.aborted || setFailure(error));
    return () => ending.abort();
  }, inputs);
  if (failure) throw failure;
}

/** What `load` gives, and a function that loads it again. It is undefined at first; after that the old value stays
 * until the new one is in. `every` is the seconds between loads, or a function of the value that gives them. */
export function useLoaded(load, inputs = [], { every = 0 } = {}) {
  const [value, setValue] = useContent();
  const [round, setRound] = useState(0);
  const step = async ({ signal }) => {
    const loaded = await load();
    if (!signal.aborted) setValue(loaded);
    return typeof every === "function" ? every(loaded) : every;
  };
  useTask((task) => repeat(task, () => step(task)), [round, ...inputs]);
  return [value, () => setRound((last) => last + 1)];
}

/** The object that `load` gives, kept up by the service's events. `handlers[name](data, value)` give what has changed. */
export function useWatched(topics, load, handlers, inputs = []) {
  const [value, setValue] = useContent();
  useTask((task) => {
    let latest = {};
    const merging = (read) => async (data) => {
      latest = { ...latest, ...(await read(data, latest)) };
      if (!task.signal.aborted) setValue(latest);
    };
    const mergers = Object.entries(handlers).map(([name, handler]) => [name, merging(handler)]);
    return watch(task, topics, merging(load), Object.fromEntries(mergers));
  }, inputs);
  return value;
}

/** As `useLoaded`, and loaded again when the service says that the course has changed: its assignments, the user's
 * standing, or with `standings` anyone's. */
export function useCourse(course, load, { standings = false, inputs = [] } = {}) {
  const [value, setValue] = useContent();
  const [round, setRound] = useState(0);
  const loads = useRef({ begun: 0, shown: 0 }).current;
  async function refresh({ signal }) {
    const number = ++loads.begun;
    const loaded = await load();
    if (signal.aborted || number < loads.shown) return; // a later one has overtaken it
    loads.shown = number;
    setValue(loaded);
  }
  useTask((task) => {
    const step = () => refresh(task);
    return watch(task, { course: course.name, standings }, step, { course: step });
  }, inputs);
  useTask((task) => round && repeat(task, () => refresh(task)), [round]);
  return [value, () => setRound((last) => last + 1)];
}

/** State that fills a view. When it comes, someone who has gone back to the view is put where they were. */
export function useContent() {
  const [value, setValue] = useState();
  useLayoutEffect(() => {
    if (value !== undefined) returnToPlace();
  }, [value]);
  return [value, setValue];
}

/** Draws the component again each second, for times that run on between events. */
export function useEachSecond(isRunning) {
  const [, setTick] = useState();
  useLayoutEffect(() => {
    const timer = isRunning && setInterval(() => document.hidden || setTick({}), 1000);
    return () => clearInterval(timer);
  }, [Boolean(isRunning)]);
}

/** Returns `attempt(action, lead)`. If the action is refused, the banner says so after `lead`, until the next try. */
export function useAttempt() {
  const alert = useRef();
  useTask((task) => void (alert.current = task.alert), []);
  return async (action, lead = "") => {
    alert.current("");
    try {
      await action();
    } catch (problem) {
      if (problem.status === undefined) throw problem; // a fault of this page
      alert.current(`${lead} ${problem.message}`.trim());
    }
  };
}

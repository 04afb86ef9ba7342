// Server-sent events, read by fetch because EventSource cannot send the token.

import { request } from "./api.js";
import { repeat } from "./polling.js";

const SILENCE = 20_000; // the service says that it is alive at least every ten seconds

/** Calls `handlers[name](data)` for each of a job's events up to `end`, and resumes after a drop. */
export function follow(task, jobId, handlers) {
  let lastId = "";
  return repeat(task, async (recover) => {
    const events = eventsOf(`v1/jobs/${jobId}/events?detail=true`, { "Last-Event-ID": lastId }, task.signal);
    for await (const { id, event, data } of events) {
      recover();
      lastId = id ?? lastId;
      if (event) handlers[event]?.(JSON.parse(data));
      if (event === "end") return 0;
    }
    return 0.5;
  });
}

/** Calls `load`, and then `handlers[name](data)` for each change, one at a time. */
export function watch(task, topics, load, handlers) {
  let isCurrent = false; // else the view must not wait for a stream, which may be refused, or held back by a proxy
  return repeat(task, async (recover) => {
    if (!isCurrent) await load();
    isCurrent = false;
    for await (const { event, data } of eventsOf(`v1/changes?${new URLSearchParams(topics)}`, {}, task.signal)) {
      isCurrent = false;
      await handlers[event]?.(JSON.parse(data));
      isCurrent = true;
      recover();
    }
    return 0.2 + Math.random(); // after a restart, a class must not come back all at once
  });
}

async function* eventsOf(path, headers, closed) {
  if (closed.aborted || document.hidden) return;
  const connection = new AbortController();
  const { signal } = connection;
  const drop = () => connection.abort();
  closed.addEventListener("abort", drop, { signal });
  // A browser opens only six connections to a host, so hidden tabs must not hold them.
  document.addEventListener("visibilitychange", drop, { signal });
  addEventListener("offline", drop, { signal });
  let watchdog = setTimeout(drop, SILENCE);
  try {
    const response = await request(path, { headers, signal });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = ""; ; ) {
      const { value, done } = await reader.read().catch(() => ({ done: true }));
      if (done) return;
      clearTimeout(watchdog);
      watchdog = setTimeout(drop, SILENCE);
      const blocks = (rest + value).split("\n\n");
      rest = blocks.pop();
      yield* blocks.map(fieldsOf);
    }
  } finally {
    clearTimeout(watchdog);
    drop();
  }
}

const fieldsOf = (block) => Object.fromEntries([...block.matchAll(/^(\w+): (.*)$/gm)].map((found) => found.slice(1)));

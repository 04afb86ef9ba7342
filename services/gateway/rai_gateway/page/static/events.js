// A job's server-sent events, read by fetch because EventSource cannot send the token.

import { request } from "./api.js";
import { repeat } from "./polling.js";

const SILENCE = 20_000; // the service says that it is alive every five seconds

/** Calls `handlers[name](data)` for each event up to `end`, and resumes after a drop. */
export function follow(view, jobId, handlers) {
  let lastId = "";
  return repeat(view, async (recover) => {
    for await (const { id, event, data } of eventsOf(jobId, lastId, view.signal)) {
      recover();
      lastId = id ?? lastId;
      if (event) handlers[event]?.(JSON.parse(data));
      if (event === "end") return 0;
    }
    return 0.5;
  });
}

async function* eventsOf(jobId, lastId, closed) {
  const connection = new AbortController();
  const { signal } = connection;
  const drop = () => connection.abort();
  closed.addEventListener("abort", drop, { signal });
  // A browser opens only six connections to a host, so hidden tabs must not hold them.
  document.addEventListener("visibilitychange", drop, { signal });
  let watchdog = setTimeout(drop, SILENCE);
  try {
    const response = await request(`v1/jobs/${jobId}/events`, { headers: { "Last-Event-ID": lastId }, signal });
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

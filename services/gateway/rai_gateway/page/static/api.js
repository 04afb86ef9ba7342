// The HTTP API, and the session's token. Every address is relative, so that a proxy may add a path prefix.

import { setClockBy } from "./clock.js";

const TOKEN = `rai-token ${location.pathname}`; // two services may share an origin

export class Problem extends Error {
  constructor(status, detail, retryAfter) {
    super(detail);
    Object.assign(this, { status, retryAfter });
  }

  get mayPass() {
    return !this.status || this.status === 429 || this.status >= 500;
  }
}

export const noAnswer = () => Promise.reject(new Problem(0, "The service is not answering."));

/** Whether another tab's change of the storage has signed in or out. */
export const changesSession = ({ key }) => key === TOKEN || key === null;

export const isSignedIn = () => Boolean(localStorage.getItem(TOKEN));

export const keepToken = (session) => localStorage.setItem(TOKEN, session.token);

export const forgetToken = () => localStorage.removeItem(TOKEN);

export const authorization = () => ({ Authorization: `Bearer ${localStorage.getItem(TOKEN)}` });

export async function request(path, { headers, ...options } = {}) {
  const response = await fetch(path, {
    headers: { ...authorization(), ...headers },
    credentials: "omit", // or a 401 would open the browser's own password prompt
    cache: "no-store",
    ...options,
  }).catch(noAnswer);
  setClockBy(response);
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({})); // a proxy's error page is not JSON
  const detail = problem.detail ?? `The service answered with status ${response.status}.`;
  if (response.status === 401 && !headers?.Authorization) dispatchEvent(new CustomEvent("session-ended", { detail }));
  throw new Problem(response.status, detail, Math.max(2, Number(response.headers.get("Retry-After")) || 0));
}

export async function call(path, options) {
  const response = await request(path, { signal: AbortSignal.timeout(30_000), ...options });
  return response.status === 204 ? null : response.json().catch(noAnswer);
}

/** Text and a Blob go as they are, and may take long. Any other body goes as JSON. */
export function send(method, path, body) {
  if (typeof body === "string" || body instanceof Blob) return call(path, { method, body, signal: null });
  return call(path, { method, body: JSON.stringify(body), headers: body && { "Content-Type": "application/json" } });
}

export const coursePath = (course, path = "") => `v1/courses/${course.name}${path && "/"}${path}`;

/** Signed links name the service's public address, which may not be the one that this browser used. */
export const relative = (link) => link.slice(link.indexOf("v1/builds/"));

// The time by the service's clock, which dated every job and link. The browser's own may be minutes off.

const TOLERANCE = 1500; // a Date header has whole seconds, and takes a while to arrive
let offset = 0;

export const now = () => Date.now() + offset;

export function setClockBy(response) {
  const seen = Date.parse(response.headers.get("Date")) + 500 - Date.now();
  if (Math.abs(seen) <= TOLERANCE) offset = 0;
  else if (Math.abs(seen - offset) > TOLERANCE) offset = seen;
}

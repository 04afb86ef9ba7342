// Numbers and times as text.

import { now } from "./clock.js";

const [USUAL_DIGITS, ALL_DIGITS] = [10, 17];

function withDigits(value, digits) {
  const isExtreme = Math.abs(value) >= 1e15 || (value !== 0 && Math.abs(value) < 1e-6);
  return value.toLocaleString("en", { maximumSignificantDigits: digits, notation: isExtreme ? "scientific" : "standard" });
}

export const number = (value) => withDigits(value, USUAL_DIGITS);

/** Writes a score with as many digits as it takes for those of `scores` that differ to look different. */
export function scoreFormat(scores) {
  const different = [...new Set(scores)].filter((score) => score !== null);
  const areToldApart = (digits) => new Set(different.map((score) => score.toPrecision(digits))).size === different.length;
  let digits = USUAL_DIGITS;
  while (digits < ALL_DIGITS && !areToldApart(digits)) digits++;
  return (score) => withDigits(score, digits);
}

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const someOf = (names, most = 8) =>
  names.slice(0, most).join(", ") + (names.length > most ? ` and ${number(names.length - most)} more` : "");

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const shortened = (text, most = 40) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

export const secondsBetween = (start, end) =>
  Math.max(0, ((end ? Date.parse(end) : now()) - Date.parse(start)) / 1000);

export function duration(seconds) {
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 9.95) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
}

/** Of a span that is still growing, or known only to the second. */
export const roughDuration = (seconds) =>
  seconds < 1 ? "< 1 s" : seconds < 60 ? `${Math.floor(seconds)} s` : duration(seconds);

export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(bytes || 1) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** With `isExact`, to the second and with the time zone, as a deadline needs. */
export function moment(instant, isExact = false) {
  const date = new Date(instant);
  const year = date.getFullYear() === new Date(now()).getFullYear() ? undefined : "numeric";
  const detail = isExact && { second: "2-digit", timeZoneName: "short" };
  return date.toLocaleString([], { year, month: "short", day: "numeric", hour: "numeric", minute: "2-digit", ...detail });
}

// A group's results as rows, with the columns and the order that `rai results` has.

const NUMBER = /^\s*[-+]?(Infinity|(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)\s*$/;

export const OWN_COLUMNS = ["index", "id", "state"];

/** A Map, since a job chooses its metrics' names. One whose name is taken gets "metrics." before it. */
export function rowOf({ index, id, state, phase, variables, metrics }) {
  const row = new Map([["index", index], ["id", id], ["state", phase ?? state], ...Object.entries(variables)]);
  const pairs = flattened(metrics, "");
  const names = new Set(pairs.map(([name]) => name));
  for (const [name, value] of pairs) {
    let column = name;
    while (row.has(column) || (column !== name && names.has(column))) column = `metrics.${column}`;
    row.set(column, value);
  }
  return row;
}

const flattened = (metrics, prefix) =>
  Object.entries(metrics).flatMap(([name, value]) =>
    value && typeof value === "object" && !Array.isArray(value)
      ? flattened(value, `${prefix}${name}.`)
      : [[prefix + name, value]],
  );

export function columnsOf(rows) {
  const columns = new Set();
  for (const row of rows) for (const column of row.keys()) columns.add(column);
  return [...columns];
}

export const asNumber = (value) =>
  typeof value === "number" ? value : typeof value === "string" && NUMBER.test(value) ? Number(value) : NaN;

export const asText = (value) => (typeof value === "string" ? value : (value ?? null) === null ? "" : JSON.stringify(value));

/** Numbers, also those in text, come before other text. What is missing or NaN is last, either way. */
export function sortedBy(items, valueOf, isReversed = false) {
  const keyed = items.map((item) => [...keyOf(valueOf(item)), item]);
  const order = (one, other) => (one < other ? -1 : Number(one > other)) * (isReversed ? -1 : 1);
  return keyed.sort((one, other) => one[0] - other[0] || order(one[1], other[1])).map((each) => each[2]);
}

function keyOf(value) {
  if ((value ?? "NaN") === "NaN") return [2, 0];
  return Number.isNaN(asNumber(value)) ? [1, asText(value)] : [0, asNumber(value)];
}

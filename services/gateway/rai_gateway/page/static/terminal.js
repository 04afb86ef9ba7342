// A job's output on the page. Of a long one it holds the start and the end, and says how much lies between.

import { AnsiReader, cssOf } from "./ansi.js";
import { el } from "./dom.js";
import { counted } from "./format.js";

// A line weighs its characters plus a share for each of its nodes. Short lines give about 1,000 and 4,000.
const [HEAD_WEIGHT, TAIL_WEIGHT, NODE_WEIGHT] = [100_000, 400_000, 40];
const LINE_WEIGHT = 20_000; // past this a line is broken, so that output without newlines is bounded too

export class Terminal {
  node = el("div", { class: "terminal", tabindex: 0, role: "region", "aria-label": "The job's output" });
  #gap = el("div", { class: "gap" });
  #readers;
  #head;
  #tail;
  #omitted;
  #last; // the latest line
  #isReturned; // by a carriage return, so that the next text replaces the line
  #frame = 0;

  constructor() {
    this.clear();
  }

  clear() {
    this.#readers = { stdout: new AnsiReader(), stderr: new AnsiReader() };
    [this.#head, this.#tail] = [0, 1].map(() => ({ lines: [], weight: 0 }));
    [this.#omitted, this.#last] = [0, null];
    this.node.replaceChildren();
  }

  write(stream, bytes) {
    for (const [text, style] of this.#readers[stream].read(bytes)) {
      if (text === "\r") this.#isReturned = true;
      else if (text === "\n") this.#openLine().isOpen = false;
      else for (const piece of text.length > 4000 ? text.match(/.{1,4000}/gsu) : [text]) this.#add(piece, style);
    }
    this.#changed();
  }

  /** The service's own words, as a `step`, a `note`, or a `progress` that the next one replaces. */
  say(kind, text) {
    const line = kind === "progress" && this.#last?.kind === kind ? this.#last : this.#newLine(kind);
    Object.assign(line, { runs: [[text.slice(0, LINE_WEIGHT), {}]], isOpen: false, isDrawn: false });
    line.weight = 2 * NODE_WEIGHT + line.runs[0][0].length;
    this.#changed();
  }

  #add(text, style) {
    const line = this.#openLine();
    if (this.#isReturned) Object.assign(line, { runs: [], weight: NODE_WEIGHT });
    this.#isReturned = false;
    line.runs.push([text, style]);
    line.weight += NODE_WEIGHT + text.length;
    Object.assign(line, { isDrawn: false, isOpen: line.weight < LINE_WEIGHT });
  }

  #openLine() {
    return this.#last?.isOpen ? this.#last : this.#newLine("output");
  }

  #newLine(kind) {
    const part = () => (this.#head.weight < HEAD_WEIGHT ? this.#head : this.#tail);
    part().weight += this.#last?.weight ?? 0;
    this.#last = { kind, runs: [], weight: NODE_WEIGHT, isOpen: true };
    part().lines.push(this.#last);
    return this.#last;
  }

  #changed() {
    const tail = this.#tail;
    let count = 0;
    for (; tail.weight > TAIL_WEIGHT; count++) tail.weight -= tail.lines[count].weight;
    for (const line of tail.lines.splice(0, count)) line.node?.remove();
    this.#omitted += count;
    this.#frame ||= requestAnimationFrame(() => this.#draw());
  }

  #draw() {
    this.#frame = 0;
    const { node } = this;
    const isAtEnd = node.scrollHeight - node.scrollTop - node.clientHeight < 24;
    for (const line of [...this.#head.lines, ...this.#tail.lines]) {
      if (line.isDrawn) continue;
      line.node ??= node.appendChild(el("div", { class: line.kind }));
      line.node.replaceChildren(...line.runs.map(spanOf));
      line.isDrawn = true;
    }
    if (this.#omitted) {
      this.#gap.textContent = `${counted(this.#omitted, "line")} left out here. “Download the log” has the whole.`;
      this.#head.lines.at(-1).node.after(this.#gap);
    }
    if (isAtEnd) node.scrollTop = node.scrollHeight;
  }
}

function spanOf([text, style]) {
  const css = cssOf(style);
  return Object.keys(css).length ? el("span", { style: css }, text) : text;
}

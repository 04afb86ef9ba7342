// A job's output on the page. Of a long one it holds an excerpt, and says how much lies between.
// It changes its lines' nodes by itself: comparing thousands of them at each write would not keep up with a flood.

import { counted } from "../format.js";
import { classes, html, useLayoutEffect, useRef, useState } from "../html.js";
import { AnsiReader, cssOf } from "./ansi.js";
import { Excerpt } from "./excerpt.js";
import { Follower } from "./follower.js";
import { runsOf, Screen } from "./screen.js";

const LONGEST_SAYING = 4000;
const [FRAME, LONGEST_REST] = [16, 2000];
// As gcc, clang, nvcc, javac, rustc, ld and CMake write one. A program's own "error: 0.01" is none.
const BUILD_ERROR = /[:(]\d+\)?: (?:fatal |catastrophic )?error\b|^error\[E\d+\]|: undefined reference to |^CMake Error/;
const LINES_OF_AN_ERROR = 40;

/** The place that a Terminal draws in. While it is empty, it shows `placeholder`, or with `optional` nothing. */
export function TerminalBox({ terminal, placeholder, optional }) {
  const box = useRef();
  const [isBehind, setBehind] = useState(false);
  useLayoutEffect(() => terminal.attach(box.current, setBehind), [terminal]);
  return html`
    <div class="screen">
      <div ref=${box} class=${classes("terminal", optional && "optional")} data-empty=${placeholder}
        tabindex="0" role="region" aria-label="The job's output" />
      <button hidden=${!isBehind} onClick=${() => terminal.followAgain()}>Jump to the end</button>
    </div>
  `;
}

export class Terminal {
  box;
  #follower;
  #changed = new Set();
  #screen = new Screen((line) => this.#changed.add(line));
  #readers;
  #excerpt;
  #outdated = []; // nodes of lines that it has dropped
  #step; // the latest one's line, which also knows its first `error`
  #progress; // the latest line, if it is one that the next replaces
  #linesToPin = 0;
  #marked;
  #timer = 0;
  #restUntil = 0;

  /** `onBehind` is told whether there is more below that the box does not follow. */
  attach(box, onBehind) {
    this.box = box;
    this.#follower = new Follower(box, onBehind);
    this.clear();
  }

  get isFollowing() {
    return this.#follower.isFollowing;
  }

  clear() {
    this.#readers = { stdout: new AnsiReader(), stderr: new AnsiReader() };
    this.#excerpt = new Excerpt((line) => line.node && this.#outdated.push(line.node));
    this.#screen.startAnew();
    this.#step = this.#progress = null;
    this.box.replaceChildren();
    this.#follower.resume();
  }

  write(stream, bytes) {
    this.#readers[stream].read(bytes, this.#screen);
    for (const line of this.#changed) {
      line.runs = runsOf(line);
      this.#lookForAnError(line);
      this.#excerpt.note(line);
      this.#progress = null;
    }
    this.#changed.clear();
    this.#drawSoon();
  }

  /** The service's own words, as a `step`, a `note`, or a `progress` that the next one replaces. Returns the line. */
  say(kind, text) {
    const line = (kind === "progress" && this.#progress) || { kind, isPinned: kind !== "progress" };
    line.runs = [[text.slice(0, LONGEST_SAYING), {}]];
    this.#progress = kind === "progress" ? line : null;
    if (kind === "step") this.#step = line;
    this.#screen.startAnew();
    this.#excerpt.note(line);
    this.#drawSoon();
    return line;
  }

  /** Scrolls to a line, with a little of what leads up to it, and marks it. */
  reveal(line) {
    this.draw();
    if (!line.node?.isConnected) return;
    this.#marked?.classList.remove("found");
    (this.#marked = line.node).classList.add("found");
    this.#follower.stopAt(line.node.offsetTop - (line.kind === "step" ? 8 : 64));
  }

  #lookForAnError(line) {
    if (!line.part && this.#linesToPin-- > 0) line.isPinned = true;
    if (!this.#step || this.#step.error || !BUILD_ERROR.test(line.runs.map(([text]) => text).join(""))) return;
    [this.#step.error, line.isPinned, this.#linesToPin] = [line, true, LINES_OF_AN_ERROR];
  }

  followAgain() {
    this.box.focus({ preventScroll: true }); // the button is about to go
    this.#follower.resume();
  }

  #drawSoon() {
    this.#excerpt.trim();
    this.#timer ||= setTimeout(() => this.draw(), Math.max(FRAME, this.#restUntil - performance.now()));
  }

  draw() {
    clearTimeout(this.#timer);
    this.#timer = 0;
    const began = performance.now();
    this.#follower.around(() => this.#drawLines());
    // In a flood each drawing replaces thousands of lines, and would leave no time to read the rest.
    this.#restUntil = performance.now() + Math.min(LONGEST_REST, 10 * (performance.now() - began));
  }

  #drawLines() {
    for (const node of this.#outdated.splice(0)) node.remove();
    let previous = null;
    for (const line of this.#excerpt.lines) {
      if (!line.node) {
        line.node = Object.assign(document.createElement("div"), { className: line.kind ?? "output" });
        this.box.insertBefore(line.node, previous ? previous.nextSibling : this.box.firstChild);
      }
      if (!line.isDrawn) line.node.replaceChildren(...contentOf(line));
      [line.isDrawn, previous] = [true, line.node];
    }
  }
}

const contentOf = ({ kind, count, runs }) =>
  kind === "gap" ? [`${counted(count, "line")} left out here, but not from “Download the log”.`] : runs.map(spanOf);

function spanOf([text, style]) {
  const css = Object.entries(cssOf(style));
  if (!css.length) return text;
  const span = Object.assign(document.createElement("span"), { textContent: text });
  for (const [name, value] of css) span.style.setProperty(name, value);
  return span;
}

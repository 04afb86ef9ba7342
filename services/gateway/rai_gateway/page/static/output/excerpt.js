// Which lines of a long output the page holds: its start, its end, and between them those that were asked for.

// A line weighs its characters plus a share for each of its nodes. Short lines give about 1,000 and 4,000.
const [HEAD_WEIGHT, TAIL_WEIGHT, PINNED_WEIGHT, NODE_WEIGHT] = [100_000, 400_000, 300_000, 40];

export class Excerpt {
  #onDrop;
  #settled = []; // the start, and then pinned lines with gaps between them
  #tail = [];
  #weights = { head: 0, tail: 0, pinned: 0 };

  constructor(onDrop) {
    this.#onDrop = onDrop;
  }

  /** A gap is among them as a line of that kind, with the `count` of those that it stands for. */
  get lines() {
    return [...this.#settled, ...this.#tail];
  }

  /** Takes a line that is new, or whose `runs` have changed. */
  note(line) {
    if (!line.part) {
      line.part = this.#weights.head < HEAD_WEIGHT && !this.#tail.length ? "head" : "tail";
      (line.part === "head" ? this.#settled : this.#tail).push(line);
    }
    const weight = line.runs.reduce((sum, [text]) => sum + NODE_WEIGHT + text.length, NODE_WEIGHT);
    if (line.part !== "dropped") this.#weights[line.part] += weight - (line.weight ?? 0);
    Object.assign(line, { weight, isDrawn: false });
  }

  trim() {
    let count = 0;
    while (this.#weights.tail > TAIL_WEIGHT && count < this.#tail.length - 1) {
      const line = this.#tail[count++];
      this.#weights.tail -= line.weight;
      if (line.isPinned && this.#weights.pinned < PINNED_WEIGHT) this.#pin(line);
      else this.#drop(line);
    }
    this.#tail.splice(0, count);
  }

  #pin(line) {
    line.part = "pinned";
    this.#weights.pinned += line.weight;
    this.#settled.push(line);
  }

  #drop(line) {
    line.part = "dropped";
    if (this.#settled.at(-1).kind !== "gap") this.#settled.push({ kind: "gap", count: 0 });
    const gap = this.#settled.at(-1);
    gap.count++;
    gap.isDrawn = false;
    this.#onDrop(line);
  }
}

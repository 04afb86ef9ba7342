// The lines that a program can still change, and its cursor among them.

const WIDTH = 4000; // past this a line is broken, so that output without newlines is bounded too
const HEIGHT = 100; // how far up the cursor can go
const FARTHEST_MOVE = 300; // past a line's end, so that a few bytes cannot make thousands of spaces
const PLAIN = {};

export class Screen {
  #onChange;
  #lines = []; // each has a style for each of its characters
  #row = 0; // one past the last line, until something is written there
  #column = 0;
  #isReturned = false; // by a carriage return, so that the next text replaces the line

  /** `onChange` is given each line that is new or has changed. */
  constructor(onChange) {
    this.#onChange = onChange;
  }

  /** What follows starts on a new line, and cannot go back above it. */
  startAnew() {
    [this.#lines, this.#row, this.#column, this.#isReturned] = [[], 0, 0, false];
  }

  print(text, style) {
    if (this.#isReturned) this.#erase(2);
    this.#isReturned = false;
    let line = this.#line();
    for (const character of text) {
      if (this.#column >= WIDTH) {
        this.#lineFeed();
        line = this.#line();
      }
      while (line.characters.length < this.#column) {
        line.characters.push(" ");
        line.styles.push(PLAIN);
      }
      line.characters[this.#column] = character;
      line.styles[this.#column++] = style;
    }
  }

  /** A control character, or the last letter of an escape with its number. */
  obey(command, number) {
    const count = number || 1;
    if (command === "\n") this.#lineFeed();
    else if (command === "\r") this.#column = 0;
    else if (command === "\b" || command === "D") this.#moveTo(this.#row, this.#column - count);
    else if (command === "C") this.#moveTo(this.#row, this.#column + count);
    else if (command === "G") this.#moveTo(this.#row, count - 1);
    else if (command === "A" || command === "F") this.#moveTo(this.#row - count, command === "A" ? this.#column : 0);
    else if (command === "B" || command === "E") this.#moveTo(this.#row + count, command === "B" ? this.#column : 0);
    else if (command === "K") this.#erase(number);
    else if (command === "J" && !number) this.#eraseBelow();
    else return;
    this.#isReturned = command === "\r";
  }

  #line() {
    const line = (this.#lines[this.#row] ??= { characters: [], styles: [] });
    this.#onChange(line);
    return line;
  }

  #lineFeed() {
    if (this.#row === this.#lines.length) this.#line();
    if (this.#row < HEIGHT) this.#row++;
    else this.#lines.shift();
    this.#column = 0;
  }

  #moveTo(row, column) {
    this.#row = Math.max(0, Math.min(row, this.#lines.length, HEIGHT));
    this.#column = Math.max(0, Math.min(column, Math.max(FARTHEST_MOVE, this.#lines[this.#row]?.styles.length ?? 0)));
  }

  /** 0 is from the cursor on, 1 up to the cursor, and 2 the whole line. */
  #erase(part, line = this.#lines[this.#row]) {
    if (!line?.styles.length) return;
    if (part === 1) {
      line.characters.fill(" ", 0, this.#column + 1);
      line.styles.fill(PLAIN, 0, this.#column + 1);
    } else line.characters.length = line.styles.length = part ? 0 : Math.min(this.#column, line.styles.length);
    this.#onChange(line);
  }

  #eraseBelow() {
    this.#erase(0);
    for (const line of this.#lines.slice(this.#row + 1)) this.#erase(2, line);
  }
}

/** A line as pairs of a text and its style. */
export function runsOf({ characters, styles }) {
  const runs = [];
  for (let start = 0, end = 1; start < styles.length; end++) {
    if (styles[end] === styles[start]) continue;
    runs.push([characters.slice(start, end).join(""), styles[start]]);
    start = end;
  }
  return runs;
}

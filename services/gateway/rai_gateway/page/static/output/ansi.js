// One stream of a job's output, read as a terminal would: text with its style, and moves of the cursor.

const CONTROL = /\x1b\[([0-?]*)[ -/]*([@-~])|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]|[\0-\x08\n-\x1f\x7f]/g;
const UNFINISHED = /\x1b(?:\[[0-?]*[ -/]*|[\]PX^_][^\x07\x1b\n]*\x1b?|[ -/]*)$/;
const LONGEST_ESCAPE = 4096;

const rgb = (hex) => [hex >> 16, (hex >> 8) & 255, hex & 255];
const [INK, PAPER] = [0xdde1ea, 0x12151c].map(rgb); // of .terminal, which is dark in both themes
const BASIC = [
  0x2a2f3a, 0xf2777a, 0x6fcf8b, 0xe8c468, 0x7aa7ff, 0xd196f0, 0x5fd0dc, 0xc9ced9,
  0x8a92a3, 0xff9a9c, 0x96e6ab, 0xf7dc8f, 0xa3c2ff, 0xe4b8fa, 0x92e5ee, 0xffffff,
].map(rgb);
const SWITCHES = {
  1: { bold: true }, 2: { faint: true }, 3: { italic: true }, 4: { underline: true }, 7: { inverse: true },
  22: { bold: false, faint: false }, 23: { italic: false }, 24: { underline: false }, 27: { inverse: false },
  39: { ink: null }, 49: { paper: null },
};

export class AnsiReader {
  #decoder = new TextDecoder();
  #unfinished = "";
  #style = {};

  read(bytes, screen) {
    let text = this.#unfinished + this.#decoder.decode(bytes, { stream: true });
    const tail = UNFINISHED.exec(text)?.[0] ?? "";
    this.#unfinished = tail.length <= LONGEST_ESCAPE ? tail : "";
    text = text.slice(0, text.length - tail.length);
    let position = 0;
    for (const { 0: control, 1: codes, 2: command, index } of text.matchAll(CONTROL)) {
      if (index > position) screen.print(text.slice(position, index), this.#style);
      position = index + control.length;
      if (!command) screen.obey(control);
      else if (command === "m" && /^[\d;:]*$/.test(codes)) this.#style = restyled(this.#style, codes);
      else if (/^\d*$/.test(codes)) screen.obey(command, Number(codes));
    }
    if (position < text.length) screen.print(text.slice(position), this.#style);
  }
}

function restyled(old, codes) {
  let style = { ...old };
  const queue = codes.split(";");
  while (queue.length) {
    const [code, ...details] = queue.shift().split(":").map(Number);
    const [kind, unit] = [Math.floor(code / 10), code % 10];
    const layer = { 3: "ink", 4: "paper", 9: "ink", 10: "paper" }[kind];
    if (code === 0) style = {};
    else if (code in SWITCHES) Object.assign(style, SWITCHES[code]);
    else if (layer && unit < 8) style[layer] = BASIC[unit + (kind > 4 ? 8 : 0)];
    else if (code === 38 || code === 48 || code === 58) {
      const [mode, ...values] = details.length ? details : queue.splice(0, queue[0] === "5" ? 2 : 4).map(Number);
      if (layer) style[layer] = extendedColour(mode, values);
    }
  }
  return style;
}

function extendedColour(mode, values) {
  if (values.some((value) => value > 255)) return null;
  if (mode === 2 && values.length >= 3) return values.slice(-3);
  if (mode !== 5 || !values.length) return null;
  const [index] = values;
  if (index < 16) return BASIC[index];
  if (index >= 232) return Array(3).fill(8 + 10 * (index - 232));
  return [36, 6, 1].map((place) => [0, 95, 135, 175, 215, 255][Math.floor((index - 16) / place) % 6]);
}

/** The CSS properties of a style, of which plain text has none. */
export function cssOf({ ink, paper, bold, faint, italic, underline, inverse }) {
  if (inverse) [ink, paper] = [paper ?? PAPER, ink ?? INK];
  if (faint) ink = mixed(ink ?? INK, paper ?? PAPER, 0.35);
  return {
    ...((ink || paper) && { color: `rgb(${legible(ink ?? INK, paper ?? PAPER)})` }),
    ...(paper && { background: `rgb(${paper})` }),
    ...(bold && { "font-weight": "bold" }),
    ...(italic && { "font-style": "italic" }),
    ...(underline && { "text-decoration": "underline" }),
  };
}

const mixed = (colour, other, share) => colour.map((value, index) => Math.round(value + (other[index] - value) * share));

function brightness(colour) {
  const [red, green, blue] = colour.map((value) => (value / 255) ** 2.2);
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
}

/** A program cannot know our background, so its colour moves towards white or black until the contrast is 4.5. */
function legible(ink, paper) {
  const ground = brightness(paper);
  const pole = Array(3).fill(ground < 0.23 ? 255 : 0);
  for (let share = 0; share < 1; share += 0.1) {
    const colour = mixed(ink, pole, share);
    if (Math.abs(Math.log(brightness(colour) / ground)) >= Math.log(4.5)) return colour;
  }
  return pole;
}

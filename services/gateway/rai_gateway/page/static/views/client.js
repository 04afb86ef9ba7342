import { el } from "../dom.js";
import { code } from "../parts.js";

export function client(view) {
  const step = (title, text, ...commands) =>
    el("li", {}, el("h2", {}, title), el("p", { class: "quiet" }, text), el("pre", {}, commands.join("\n")));
  const steps = el(
    "ol",
    { class: "card guide" },
    step(
      "Download it",
      "It is one file that needs Python 3.9 or newer and nothing else, and it knows this service's address.",
      `curl -O ${new URL("rai.pyz", location.href)}`,
    ),
    step(
      "Give it your keys",
      ["Save the profile that you were given as ", code("~/.rai_profile"), ", or type the keys in."],
      "python3 rai.pyz login",
    ),
    step(
      "Run your project",
      [code("rai_build.yml"), " lists the commands to run. ", code("init"), " writes one if the folder has none."],
      "python3 rai.pyz init",
      "python3 rai.pyz -p .",
    ),
    step("Come back here", "This opens the page, signed in, with your jobs and their files.", "python3 rai.pyz web"),
  );
  const notes = el(
    "p",
    { class: "quiet" },
    ["On Windows, write ", code("py"), " for ", code("python3"), ". On Linux and macOS, make the file executable "],
    ["and move it onto your PATH as ", code("rai"), "."],
  );
  const download = el("a", { class: "button primary", href: "rai.pyz", download: true }, "Download rai.pyz");
  view.mount({ content: [steps, notes], tools: [download] });
}

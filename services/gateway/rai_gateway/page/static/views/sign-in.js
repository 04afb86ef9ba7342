import { signIn } from "../api.js";
import { el } from "../dom.js";
import { code } from "../parts.js";

export function signInForm(view) {
  const field = (attributes) => el("input", { required: true, spellcheck: "false", autocapitalize: "off", ...attributes });
  const access = field({ autocomplete: "username" });
  const secret = field({ autocomplete: "current-password", type: "password" });

  function takeProfile(event) {
    const text = event.clipboardData.getData("text");
    const keys = ["access", "secret"].map((name) => new RegExp(`${name}[-_ ]key\\s*[:=]\\s*["']?(\\w+)`, "i").exec(text));
    if (!keys.every(Boolean)) return;
    event.preventDefault();
    [access.value, secret.value] = keys.map((found) => found[1]);
  }

  async function submit(event) {
    event.preventDefault();
    view.alert("");
    const keys = `${access.value.trim()}:${secret.value.trim()}`;
    if (!/^\w+:\w+$/.test(keys)) return view.alert("A key holds only letters and digits. Copy it from your profile.");
    await signIn(`Basic ${btoa(keys)}`).then(
      () => view.restart(),
      (problem) => view.alert(problem.message),
    );
  }

  const form = el(
    "form",
    { class: "card padded", onsubmit: submit, onpaste: takeProfile },
    !isSecureContext && el("p", { class: "notice warn" }, "This address is plain HTTP: others may see your keys."),
    el("p", { class: "quiet" }, "Your keys are in ", code(".rai_profile"), ". Paste the whole file to fill in both."),
    el("label", {}, "Access key", access),
    el("label", {}, "Secret key", secret),
    el("button", { class: "primary" }, "Sign in"),
  );
  const others = el(
    "p",
    { class: "quiet centred" },
    ["Or run ", code("rai web"), " to be signed in without typing.", el("br")],
    ["New here? ", el("a", { href: "#/client" }, "Get the client"), "."],
  );
  view.mount({ content: [form, others] });
}

// Any form that the server describes. It knows no option and no kind of job, and checks nothing.
import { $, element, pause, write } from "./dom.js";
import { call, SLOW } from "./server.js";

const TYPING_MS = 200;

const INPUTS = {
  line: ({ value, usual }) => element("input", { value, placeholder: usual, autocomplete: "off", dir: "auto" }),
  lines: ({ value }) => element("textarea", { value, rows: Math.min(Math.max(value.split("\n").length + 1, 3), 12), dir: "auto" }),
  switch: ({ value }) => element("input", { type: "checkbox", checked: value }),
  choice({ choices, value, usual }) {
    const option = (choice) => element("option", { value: choice, selected: choice === value }, choice || usual);
    return element("select", {}, ...choices.filter((choice) => !usual || choice !== usual).map(option));
  },
};

function field(described) {
  const { name, label, about, kind } = described;
  const input = Object.assign(INPUTS[kind](described), { name, id: `field-${name}` });
  const help = element("p", { className: "small", id: `about-${name}` }, about);
  input.setAttribute("aria-describedby", help.id);
  return element("div", { className: kind }, element("label", { htmlFor: input.id }, label), input, help);
}

function typed() {
  const inputs = [...$("form").querySelectorAll("[name]")];
  return Object.fromEntries(inputs.map((input) => [input.name, input.type === "checkbox" ? input.checked : input.value]));
}

/** Opens a dialog, and gives what it was closed with, if anything. */
export function conversation(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}

/** Closes a dialog with the words that `work` gives. If it fails, the dialog stays and says why. */
export async function conclude(dialog, work) {
  const refusal = dialog.querySelector("[role=alert]");
  if (dialog.ariaBusy) return;
  [dialog.ariaBusy, refusal.textContent] = ["true", ""];
  try {
    dialog.close(await work());
  } catch (failure) {
    refusal.textContent = failure.message;
    refusal.scrollIntoView({ block: "nearest" });
  }
  dialog.ariaBusy = null;
}

/** Shows what the form would cost as it stands. One question is out at a time. */
async function keepCosted(about, isOpen) {
  for (let costed; isOpen(); await pause(TYPING_MS)) {
    const now = JSON.stringify(typed());
    if (now === costed) continue;
    const cost = await call("lead/cost", { ...about, typed: typed() }, SLOW).catch(() => "");
    if (isOpen()) write("cost", cost);
    costed = now;
  }
}

/** Has the lead fill in a form, and gives what came of it. */
export async function fillIn(form, given) {
  const { title, about, verb, main, more } = await call("lead/form", { form, given }, SLOW);
  const dialog = $("asking");
  if (dialog.open) return;
  for (const [id, text] of Object.entries({ "form-title": title, "form-about": about, confirm: verb, cost: "", refusal: "" })) write(id, text);
  $("main-fields").replaceChildren(...main.map(field));
  $("more-fields").replaceChildren(...more.map(field));
  Object.assign($("more"), { hidden: !more.length, open: false });
  const untouched = JSON.stringify(typed());
  $("form").onsubmit = (event) => {
    event.preventDefault();
    conclude(dialog, () => call("lead/submit", { form, given, typed: typed() }, SLOW));
  };
  $("cancel").onclick = () => dialog.ariaBusy || dialog.close();
  dialog.oncancel = () => !dialog.ariaBusy && JSON.stringify(typed()) === untouched; // Escape drops no typing.
  let isOpen = true;
  const outcome = conversation(dialog).finally(() => (isOpen = false));
  keepCosted({ form, given }, () => isOpen);
  return outcome;
}

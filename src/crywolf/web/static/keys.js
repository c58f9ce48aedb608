// Which command a key press means. A held key counts once, and typing is only ever typing.
import { $ } from "./dom.js";

const OFF = "crywolf keys off";
const DOUBLE_CLICK_MS = 300;
const STEPS = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 };

/** On a layout without Latin letters or plain digits, a key counts by its place. */
function nameOf({ key, code, shiftKey }) {
  if (/^([a-z\d/?]|\w\w+)$/i.test(key)) return key.toLowerCase();
  return shiftKey ? null : code.match(/^(?:Key|Digit)(.)$/)?.[1].toLowerCase();
}

/** The name under which a press may be a command, or nothing if it is the browser's. */
function commandName(event) {
  const { key, target, shiftKey, altKey } = event;
  if (key === "Escape") return "escape";
  if (target.matches("input, textarea")) return key === "Enter" && !shiftKey && "enter";
  if (!$("shortcuts").checked || altKey) return null;
  if (event.ctrlKey || event.metaKey) return !shiftKey && nameOf(event) === "z" && "u";
  // Enter presses a button, but on a rule it submits, as on a form's checkbox.
  return !(key === "Enter" && target.matches("button:not([role=checkbox])")) && nameOf(event);
}

/** `commandFor(name)` gives the function for a key, or nothing to leave it to the browser. */
export function listen(commandFor) {
  $("shortcuts").checked = !localStorage.getItem(OFF);
  $("shortcuts").onchange = () => ($("shortcuts").checked ? localStorage.removeItem(OFF) : localStorage.setItem(OFF, "yes"));

  addEventListener("keydown", (event) => {
    if (event.isComposing || event.defaultPrevented || $("inside").hidden) return;
    if (event.key in STEPS && event.target.closest("#classes, #recent")) return move(event);
    const name = commandName(event);
    const command = name && commandFor(name);
    if (command || (event.repeat && event.key === "Enter")) event.preventDefault();
    if (command && !event.repeat) command();
  });

  // A button does not take the focus from the mouse, so the selection stays and Space scrolls.
  addEventListener("mousedown", (event) => event.target.closest("button") && event.preventDefault());

  // The second half of a double click would answer a card that nobody has read.
  let clickedAt = 0;
  const once = (event) => {
    const doubled = event.detail > 1 && event.timeStamp - clickedAt < DOUBLE_CLICK_MS;
    if (doubled && event.target.closest(".answers, #skip")) event.stopPropagation();
    clickedAt = event.timeStamp;
  };
  addEventListener("click", once, { capture: true });
}

function move(event) {
  const buttons = [...event.target.closest("#classes, #recent").querySelectorAll("button:not([hidden])")];
  buttons[buttons.indexOf(event.target) + STEPS[event.key]]?.focus();
  event.preventDefault();
}

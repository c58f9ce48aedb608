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

/** `commandFor(name)` gives the function for a key, or nothing to leave it to the browser. */
export function listen(commandFor) {
  $("shortcuts").checked = !localStorage.getItem(OFF);
  $("shortcuts").onchange = () => ($("shortcuts").checked ? localStorage.removeItem(OFF) : localStorage.setItem(OFF, "yes"));

  addEventListener("keydown", (event) => {
    const { target } = event;
    if (event.isComposing || event.defaultPrevented || $("help").open || $("inside").hidden) return;
    if (event.key === "Escape") return commandFor("escape")();
    if (target.matches("input, textarea")) return;
    if (event.key === "Enter" && target.matches("button")) return event.repeat && event.preventDefault();
    if (event.key in STEPS && target.closest("#classes, #recent")) return move(event);
    const undoing = (event.ctrlKey || event.metaKey) && !event.shiftKey && event.key === "z";
    if (!undoing && (event.ctrlKey || event.metaKey || event.altKey)) return;
    const command = $("shortcuts").checked && commandFor(undoing ? "u" : nameOf(event));
    if (!command) return;
    event.preventDefault();
    if (!event.repeat) command();
  });

  // The second half of a double click would answer a card that nobody has read.
  let clickedAt = 0;
  const once = (event) => {
    if (!event.target.closest("#classes, #submit, #skip")) return;
    if (event.detail > 1 && event.timeStamp - clickedAt < DOUBLE_CLICK_MS) event.stopPropagation();
    clickedAt = event.timeStamp;
  };
  addEventListener("click", once, { capture: true });
}

function move(event) {
  const buttons = [...event.target.closest("#classes, #recent").querySelectorAll("button:not([hidden])")];
  buttons[buttons.indexOf(event.target) + STEPS[event.key]]?.focus();
  event.preventDefault();
}

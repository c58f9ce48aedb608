// The buttons of the classes or rules, their keys, and the search among many.
import { $, announce, button, counted, element } from "./dom.js";

const KEYS = "1234567890abcdehijklmnopqtwxy"; // The other letters are commands.
const FEW = 8;

const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

export class Choices {
  many = false;
  #choose;
  #buttons = new Map();
  #byKey = new Map();
  #best;

  constructor(choose) {
    this.#choose = choose;
    $("search").oninput = () => announce(`${counted(this.#filter().length, "result")}. ${this.#best ?? ""}`);
    $("search").onkeydown = (event) => {
      if (event.key !== "ArrowDown" || event.isComposing) return;
      event.preventDefault();
      this.#buttons.get(this.#best)?.focus();
    };
  }

  /** A name of one digit or letter has that key, so that pressing 1 never answers "0". */
  draw({ classes, rules }) {
    const ticks = rules.length > 0;
    const [names, keys] = ticks ? [rules, KEYS.replace("0", "")] : [classes, KEYS]; // 0 is "None of these".
    const own = (name) => (name.length === 1 && keys.includes(name.toLowerCase()) ? name.toLowerCase() : null);
    const free = [...keys].filter((key) => !names.some((name) => own(name) === key));
    this.#byKey.clear();
    this.#buttons.clear();
    for (const name of names) {
      const key = own(name) && !this.#byKey.has(own(name)) ? own(name) : free.shift();
      if (key) this.#byKey.set(key, name);
      const hint = key && element("kbd", { ariaHidden: "true" }, key.toUpperCase());
      const properties = { onclick: () => this.#choose(name), ariaKeyShortcuts: key ?? null, role: ticks ? "checkbox" : null };
      this.#buttons.set(name, button(properties, hint, element("bdi", {}, name)));
    }
    this.many = names.length > FEW;
    $("classes").replaceChildren(...this.#buttons.values());
    $("classes").classList.toggle("many", this.many);
    const find = `Find a ${ticks ? "rule" : "class"}`;
    Object.assign($("search"), { hidden: !this.many, ariaLabel: find, placeholder: `${find} ( / ), then Enter` });
    this.clear();
  }

  named(key) {
    return this.#byKey.get(key);
  }

  /** Marks the class that the card has, or the rules that are ticked. */
  show(names) {
    for (const [name, each] of this.#buttons) {
      each.classList.toggle("given", names.includes(name));
      if (each.role) each.ariaChecked = String(names.includes(name));
    }
  }

  /** Shows which was taken, since the next card comes too soon to tell. */
  flash(name) {
    const taken = this.#buttons.get(name);
    if (taken.role) taken.scrollIntoView({ block: "nearest" });
    else taken.animate({ opacity: [0.35, 1] }, 200);
  }

  clear() {
    if (!$("search").value) return;
    $("search").value = "";
    this.#filter();
  }

  takeBest() {
    const best = this.#best;
    if (best === undefined) return;
    this.clear();
    this.#choose(best);
  }

  /** The best is the very name that was typed, or else the first that starts with it or holds it. */
  #filter() {
    const typed = folded($("search").value.trim());
    const found = [...this.#buttons.keys()].filter((name) => folded(name).includes(typed));
    const best = found.find((name) => folded(name) === typed) ?? found.find((name) => folded(name).startsWith(typed));
    this.#best = typed ? (best ?? found[0]) : undefined;
    const visible = new Set(found);
    for (const [name, each] of this.#buttons) {
      each.hidden = !visible.has(name);
      each.classList.toggle("first", name === this.#best);
    }
    this.#buttons.get(this.#best)?.scrollIntoView({ block: "nearest" });
    return found;
  }
}

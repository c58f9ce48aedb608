// The answer buttons, their keys, and the search among many classes.
import { $, announce, button, counted, element } from "./dom.js";

const KEYS = "1234567890abcdehijklmnopqtwxyz"; // The other letters are commands.
const FEW = 8;

const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

export class Classes {
  #buttons = new Map();
  #byKey = new Map();
  #best;

  constructor(choose) {
    this.choose = choose;
    $("search").oninput = () => announce(`${counted(this.#filter().length, "result")}. ${this.#best ?? ""}`);
    $("search").onkeydown = (event) => {
      if (event.isComposing || this.#best === undefined) return;
      if (event.key === "Enter" && !event.repeat) choose(this.#best);
      if (event.key === "ArrowDown") this.#buttons.get(this.#best).focus();
    };
  }

  /** A class named by one digit or letter has that key, so that pressing 1 never answers "0". */
  draw(names) {
    const own = (name) => (name.length === 1 && KEYS.includes(name.toLowerCase()) ? name.toLowerCase() : null);
    const free = [...KEYS].filter((key) => !names.some((name) => own(name) === key));
    this.#byKey.clear();
    this.#buttons.clear();
    for (const name of names) {
      const key = own(name) && !this.#byKey.has(own(name)) ? own(name) : free.shift();
      if (key) this.#byKey.set(key, name);
      const hint = key && element("kbd", { ariaHidden: "true" }, key.toUpperCase());
      this.#buttons.set(name, button({ onclick: () => this.choose(name), ariaKeyShortcuts: key ?? null }, hint, element("bdi", {}, name)));
    }
    $("classes").replaceChildren(...this.#buttons.values());
    $("classes").classList.toggle("many", names.length > FEW);
    $("search").hidden = names.length <= FEW;
  }

  named(key) {
    return this.#byKey.get(key);
  }

  /** Readies the buttons for a card, which may already have been `given` an answer. */
  reset(given) {
    if ($("search").value) {
      $("search").value = "";
      this.#filter();
    }
    $("classes").querySelector(".given")?.classList.remove("given");
    this.#buttons.get(given)?.classList.add("given");
  }

  /** Shows which answer was taken, since the next card comes too soon to tell. */
  flash(name) {
    this.#buttons.get(name)?.animate({ opacity: [0.35, 1] }, 200);
  }

  /** Enter takes the very name that was typed, or else the first that starts with it or holds it. */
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

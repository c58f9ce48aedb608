// The page's one state and its one history of edits. Nothing here draws.
//
// No action takes a card to answer or edit: each acts on the card in view. An action that did
// something says what, for a screen reader. One that could not leaves a `hint`.
import { draftOf } from "./desk.js";
import { counted } from "./dom.js";
import { Shelf } from "./unsent.js";

const MOST_STEPS = 200;
const MOST_CHARACTERS = 500_000;
/** Nobody reads a card in less, so a key that would accept it as it stands was pressed twice. */
const GLANCE_MS = 400;

const same = (first, second) => JSON.stringify(first) === JSON.stringify(second);

export function wording({ skip, label, rules, spans }) {
  if (skip) return "Skipped";
  return rules ? rules.join(", ") || "None of these" : (label ?? counted(spans.length, "span"));
}

export class State {
  /** Whose the keys are: card, note, link, find, zoom, recent, guidelines or help. */
  mode = "card";
  /** Why the last key or click did nothing. */
  hint = null;
  #desk;
  #obstacle;
  #tab;
  /** `{kind, card, draft, earlier}`: what was done to which card, and how that card stood before. */
  #history;
  /** The box whose typing the last step holds. */
  #typing = null;
  #visit = { card: null };

  /** `obstacle(card)` says why a card cannot have been seen whole, if that is so. */
  constructor(desk, owner, obstacle) {
    [this.#desk, this.#obstacle] = [desk, obstacle];
    this.#tab = new Shelf(sessionStorage, `state ${owner}`);
    this.#history = this.#tab.get("history") ?? [];
  }

  get card() {
    return this.#desk.hand[0];
  }

  get kind() {
    return this.card && (this.card.spans ? "spans" : this.#desk.settings.rules.length ? "rules" : "class");
  }

  /** The answer that the card in view already has, or null. */
  get earlier() {
    return this.card ? this.#desk.answerTo(this.card.id) : null;
  }

  get draft() {
    return this.#desk.drafts.get(this.card.id) ?? draftOf(this.card, this.earlier);
  }

  get changed() {
    return Boolean(this.card) && this.#isChanged(this.card);
  }

  /** Whether any card has work on it that is not yet an answer. */
  get unfinished() {
    return this.#desk.hand.some((card) => this.#isChanged(card));
  }

  get blurred() {
    return Boolean(this.card && this.#desk.settings.blur && !this.#visit.revealed);
  }

  get canUndo() {
    return Boolean(this.#desk.card(this.#history.at(-1)?.card));
  }

  /** Catches up with the desk, and says whether another card has come into view. */
  settle() {
    const fresh = this.card !== this.#visit.card;
    if (fresh) [this.#visit, this.hint] = [{ card: this.card, since: performance.now() }, null];
    if (this.blurred && ["link", "zoom"].includes(this.mode)) this.enter("card");
    return fresh;
  }

  enter(mode) {
    if (mode !== this.mode) [this.mode, this.#typing] = [mode, null];
  }

  reveal() {
    this.#visit.revealed = this.blurred;
  }

  /** Changes the draft. All that is typed into one `box` at a stretch is one step. */
  edit(changes, box = null) {
    const draft = { ...this.draft, ...changes };
    if (same(draft, this.draft)) return;
    if (!box || box !== this.#typing) this.#record("edit");
    this.#desk.drafts.set(this.card.id, draft);
    this.#typing = box;
    if (box && same(draft, this.#history.at(-1).draft ?? draftOf(this.card, this.earlier))) this.#stepBack();
  }

  /** Answers with a class, or ticks or unticks a rule. */
  choose(name) {
    if (this.kind === "class") return this.give({ label: name });
    if (this.#unseen()) return;
    const ticked = this.draft.rules.includes(name);
    this.edit({ rules: this.#desk.settings.rules.filter((rule) => (rule === name ? !ticked : this.draft.rules.includes(rule))) });
    return `${ticked ? "Unticked" : "Ticked"} ${name}.`;
  }

  /** Answers with the draft's rules or spans. "None of these" is never reached this way. */
  submit() {
    if (this.#unseen()) return;
    const rules = this.draft.rules.filter((rule) => this.#desk.settings.rules.includes(rule));
    if (this.kind === "rules" && !rules.length) return this.tell("Tick a rule first, or answer “None of these”.");
    if (!this.#visit.edited && performance.now() - this.#visit.since < GLANCE_MS) return this.tell("This is another card. Read it, then submit.");
    return this.give(this.kind === "rules" ? { rules } : { spans: this.draft.spans });
  }

  give(answer) {
    if (!answer.skip && this.#unseen()) return;
    const { flag, note } = this.draft;
    const seconds = Math.round(performance.now() - this.#visit.since) / 1000;
    const asked = answer.rules && { asked: this.#desk.settings.rules };
    this.#record("answer");
    this.#desk.answer(this.card, { ...answer, ...asked, flag, note: (flag && note.trim()) || null, seconds });
    this.#desk.putAway();
    this.enter("card");
    return `${wording(answer)}.`;
  }

  /** Brings a recent answer into view, to be changed. */
  open(card) {
    this.enter("card");
    if (card === this.card || (this.earlier && !this.close())) return;
    this.#desk.show(card);
    if (this.earlier) this.#record("open");
    return this.earlier ? `Changing your answer: ${wording(this.earlier)}.` : "";
  }

  /** Leaves an answered card as it is. Changes to it are never dropped unasked. */
  close() {
    this.enter("card");
    if (this.changed) return this.tell(`${this.kind === "class" ? "Answer again" : "Submit"} to save your changes, or discard them.`);
    const isOwn = (step) => step?.card === this.card.id && step.kind !== "answer";
    while (isOwn(this.#history.at(-1))) this.#history.pop();
    this.#keepHistory();
    this.#desk.putAway();
    return "Kept your answer.";
  }

  discard() {
    this.enter("card");
    this.edit(draftOf(this.card, this.earlier));
    return "Discarded your changes.";
  }

  /** Puts the page, and the stored answer, back as they were before the last step. */
  undo() {
    if (!this.canUndo) return this.tell("There is nothing to undo. You can open a recent answer to change it.");
    this.enter("card");
    return this.#stepBack();
  }

  tell(hint) {
    this.hint = hint;
  }

  #stepBack() {
    const { kind, card: id, draft, earlier } = this.#history.pop();
    const [card, undone] = [this.#desk.card(id), this.#desk.answerTo(id)];
    this.#typing = null;
    this.#keepHistory();
    // A withdrawn answer always leaves a draft, so that its card is there to answer after a reload.
    this.#desk.drafts.set(id, draft ?? (kind === "answer" && !earlier ? draftOf(card) : null));
    if (kind === "answer") this.#desk.answer(card, earlier);
    this.#desk.show(card);
    if (kind === "edit") return "Took back the last change.";
    if (kind === "open") return this.earlier ? this.close() : "";
    return `Undid${undone ? `: ${wording(undone)}` : ""}.${earlier ? ` Your answer is again: ${wording(earlier)}.` : ""}`;
  }

  #record(kind) {
    const step = { kind, card: this.card.id, draft: this.#desk.drafts.get(this.card.id) };
    this.#history.push(kind === "answer" ? { ...step, earlier: this.earlier } : step);
    this.#visit.edited ||= kind === "edit";
    this.#typing = null;
    this.#keepHistory();
  }

  /** A card with thousands of spans has large steps, of which fewer outlast a reload. */
  #keepHistory() {
    this.#history = this.#history.slice(-MOST_STEPS);
    let room = MOST_CHARACTERS;
    const cut = this.#history.findLastIndex((step) => (room -= JSON.stringify(step).length) < 0);
    this.#tab.set("history", this.#history.slice(cut + 1));
  }

  #isChanged(card) {
    const draft = this.#desk.drafts.get(card.id);
    return Boolean(draft) && !same(draft, draftOf(card, this.#desk.answerTo(card.id)));
  }

  #unseen() {
    return (this.hint = this.blurred ? "Show the card before you answer, or skip it." : this.#obstacle(this.card));
  }
}

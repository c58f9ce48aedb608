// Correcting spans. The text is editable only so that the browser gives it a caret, which works
// with a keyboard, a screen reader and right-to-left scripts. Every edit to it is refused.
import { $, announce, button, element } from "./dom.js";
import { select, selected, trimmed, wordAt } from "./offsets.js";

const overlaps = (first, second) => first.start < second.end && second.start < first.end;
const same = (first, second) => first.start === second.start && first.end === second.end;

export class Spans {
  #text = $("marked");
  #characters = [];
  #spans = [];
  #history = [];
  #chosen = null;
  #links = new Set();

  constructor() {
    for (const name of ["beforeinput", "dragstart", "drop"]) this.#text.addEventListener(name, (event) => event.preventDefault());
    this.#text.addEventListener("input", () => this.#draw()); // An input method cannot be refused.
    this.#text.addEventListener("mousedown", () => addEventListener("mouseup", (event) => this.#release(event), { once: true }));
    this.#text.addEventListener("click", (event) => event.pointerType === "touch" && this.#tap());
    this.#text.addEventListener("keyup", (event) => /^(Arrow|Home|End)/.test(event.key) && this.#chooseAtCaret());
    for (const id of ["mark", "nest", "submit"]) $(id).onmousedown = (event) => event.preventDefault(); // Keeps the selection.
  }

  open(text, spans) {
    [this.#characters, this.#history, this.#chosen] = [[...text], [], null];
    this.#spans = spans.map((span) => ({ ...span }));
    this.#draw();
  }

  get value() {
    return this.#spans.map(({ start, end, link }) => ({ start, end, link: link?.trim() || null }));
  }

  /** The selection, if it is not yet a span. */
  get pending() {
    const range = selected(this.#text);
    const tidy = range && trimmed(this.#characters, range);
    return tidy && tidy.start < tidy.end && !this.#spans.some((span) => same(span, tidy) || same(span, range)) ? tidy : null;
  }

  /** A selection that touches one span moves its ends and keeps its link, unless it is `nested`. */
  mark(nested = false, range = this.pending) {
    if (!range) return announce("Select some text first.");
    const touched = nested ? [] : this.#spans.filter((span) => overlaps(span, range));
    const moved = touched.length === 1 ? touched[0] : touched.find((span) => span === this.#chosen);
    const span = { ...range, link: moved?.link ?? null };
    this.#change([...this.#spans.filter((each) => each !== moved), span], span, range.end);
    announce(`Marked ${this.#quote(span)}`);
  }

  remove(span = this.#chosen) {
    if (!span) return announce("Choose a span first, with N.");
    this.#change(this.#spans.filter((each) => each !== span), null, span.start);
    announce(`Removed ${this.#quote(span)}`);
  }

  /** Takes back the last correction on this card, and says whether there was one. */
  undo() {
    if (!this.#history.length) return false;
    [this.#spans, this.#chosen] = [this.#history.pop(), null];
    this.#draw();
    announce("Took back the last correction.");
    return true;
  }

  /** Selects the next span, or with -1 the one before. */
  step(by) {
    const count = this.#spans.length;
    const caret = selected(this.#text)?.start ?? 0;
    const behind = this.#spans.filter((span) => span.start < caret).length;
    const place = this.#chosen ? this.#spans.indexOf(this.#chosen) + by : behind + Math.min(by, 0);
    if (count) this.#visit(this.#spans[(place + count) % count]);
  }

  editLink() {
    if (this.#chosen) $("spans").querySelector(".chosen input").select();
    else announce("Choose a span first, with N.");
  }

  #visit(span) {
    this.#choose(span);
    this.#text.focus({ preventScroll: true });
    select(this.#text, span);
    this.#text.querySelector(".chosen")?.scrollIntoView({ block: "nearest" });
    announce(`Span ${this.#spans.indexOf(span) + 1} of ${this.#spans.length}: ${this.#quote(span)}. ${span.link ? `Link: ${span.link}` : "No link"}`);
  }

  #release(event) {
    if (this.pending) this.mark(event.altKey);
    else this.#chooseAtCaret();
  }

  #tap() {
    const caret = selected(this.#text);
    const word = caret && !this.#chosen && wordAt(this.#characters, caret.start);
    if (word) this.mark(false, word);
  }

  #chooseAtCaret() {
    const range = selected(this.#text);
    const here = this.#spans.filter((span) => range && span.start <= range.end && range.start <= span.end);
    if (!here.includes(this.#chosen)) this.#choose(here.at(-1) ?? null);
  }

  #change(spans, chosen, caret) {
    this.#history.push(this.#spans);
    this.#spans = spans.sort((first, second) => first.start - second.start || first.end - second.end);
    this.#chosen = chosen;
    this.#draw();
    this.#text.focus({ preventScroll: true });
    select(this.#text, { start: caret, end: caret });
  }

  #quote({ start, end }) {
    return this.#characters.slice(start, end).join("");
  }

  #choose(span) {
    this.#chosen = span;
    for (const each of $("content").querySelectorAll("mark, #spans li")) each.classList.toggle("chosen", each.spans.includes(span));
  }

  #draw() {
    const edges = this.#spans.flatMap(({ start, end }) => [start, end]);
    const cuts = [...new Set([0, this.#characters.length, ...edges])].sort((first, second) => first - second);
    this.#text.replaceChildren(...cuts.slice(1).map((end, place) => this.#piece({ start: cuts[place], end })));
    $("spans").replaceChildren(...this.#spans.map((span) => this.#row(span)));
    for (const { link } of this.#spans) if (link && !this.#links.has(link)) this.#offer(link);
    this.#choose(this.#chosen);
    this.#showLinks();
  }

  /** The style sheet draws them, so that they are no part of the text. */
  #showLinks() {
    for (const piece of this.#text.querySelectorAll("mark")) {
      const links = piece.ending.map(({ link }) => (link?.length > 24 ? `…${link.slice(-23)}` : link));
      if (links.length) piece.dataset.links = links.filter(Boolean).join(", ");
    }
  }

  #offer(link) {
    this.#links.add(link);
    $("links").append(element("option", { value: link }));
  }

  #piece(range) {
    const spans = this.#spans.filter((span) => overlaps(span, range));
    if (!spans.length) return this.#quote(range);
    const ending = spans.filter((span) => span.end === range.end);
    const piece = element("mark", { spans, ending }, this.#quote(range));
    piece.classList.toggle("deep", spans.length > 1);
    return piece;
  }

  #row(span) {
    const quote = this.#quote(span);
    const link = element("input", { value: span.link ?? "", placeholder: "No link", ariaLabel: `Link of ${quote}`, maxLength: 1000, dir: "auto" });
    link.setAttribute("list", "links");
    link.oninput = () => {
      span.link = link.value;
      this.#showLinks();
    };
    link.onfocus = () => this.#choose(span);
    link.onkeydown = (event) => {
      if (event.key !== "Enter" || event.isComposing) return;
      event.preventDefault();
      this.#visit(span);
    };
    const visit = button({ className: "quote", dir: "auto", onclick: () => this.#visit(span) }, quote);
    const remove = button({ ariaLabel: `Remove ${quote}`, onclick: () => this.remove(span) }, "Remove");
    return element("li", { spans: [span] }, visit, link, remove);
  }
}

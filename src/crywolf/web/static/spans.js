// Correcting spans. The text is editable only so that the browser gives it a caret, which works
// with a keyboard, a screen reader and right-to-left scripts. Every edit to it is refused.
import { $, announce, button, element } from "./dom.js";
import { runsLeft, select, selected, trimmed, wordAt } from "./offsets.js";

const overlaps = (first, second) => first.start < second.end && second.start < first.end;
const same = (first, second) => first.start === second.start && first.end === second.end;

/** Shows the spans that it is given, and asks for changes to them. Spans go by their place. */
export class Spans {
  #text = $("marked");
  #edit;
  #card = null;
  #characters = [];
  #spans = [];
  #chosen = -1;
  #noLink = [];
  #links = new Set();

  /** `edit(spans, box)` leads to `show`. `box` names the link's box, if that was typed in. */
  constructor(edit) {
    this.#edit = edit;
    for (const name of ["beforeinput", "dragstart", "drop"]) this.#text.addEventListener(name, (event) => event.preventDefault());
    this.#text.addEventListener("input", () => this.#draw()); // An input method cannot be refused.
    this.#text.addEventListener("mousedown", () => this.#press());
    this.#text.addEventListener("click", (event) => event.pointerType === "touch" && this.#tap());
    this.#text.addEventListener("keydown", (event) => this.#steer(event));
    this.#text.addEventListener("keyup", (event) => /^(Arrow|Home|End)/.test(event.key) && this.#chooseAtCaret());
  }

  /** `noLink` has the words, such as "nil", that stand for no link. */
  show(card, spans, noLink) {
    const [fresh, before] = [card !== this.#card, this.#spans];
    if (fresh) this.#characters = [...(card.text ?? "")];
    [this.#card, this.#spans, this.#noLink] = [card, spans, noLink];
    if (fresh || spans.length !== before.length || spans.some((span, place) => !same(span, before[place]))) this.#draw();
    else if (spans !== before) this.#showLinks();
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
    const moved = touched.length === 1 ? touched[0] : touched.find((span) => span === this.#spans[this.#chosen]);
    const span = { ...range, link: moved?.link ?? null };
    this.#change([...this.#spans.filter((each) => each !== moved), span], span, range.end);
    announce(`Marked ${this.#quote(span)}`);
  }

  remove(place = this.#chosen) {
    const span = this.#spans[place];
    if (!span) return announce("Choose a span first, with N.");
    this.#change(this.#spans.toSpliced(place, 1), null, span.start);
    announce(`Removed ${this.#quote(span)}`);
  }

  /** Selects the next span, or with -1 the one before. */
  step(by) {
    const count = this.#spans.length;
    const caret = selected(this.#text)?.start ?? 0;
    const behind = this.#spans.filter((span) => span.start < caret).length;
    const place = this.#chosen >= 0 ? this.#chosen + by : behind + Math.min(by, 0);
    if (count) this.revisit((place + count) % count);
  }

  editLink() {
    const box = $("spans").querySelector(".chosen input");
    if (!box) return announce("Choose a span first, with N.");
    box.focus({ preventScroll: true });
    box.select();
  }

  /** Goes to a span in the text. */
  revisit(place = this.#chosen) {
    const span = this.#spans[place];
    this.#choose(place);
    this.#text.focus({ preventScroll: true });
    select(this.#text, span);
    this.#text.querySelector(".chosen")?.scrollIntoView({ block: "nearest" });
    const link = this.#linkOf(span);
    announce(`Span ${place + 1} of ${this.#spans.length}: ${this.#quote(span)}. ${link ? `Link: ${link}` : "No link"}`);
  }

  /** Space scrolls, as on any card, and Shift with an arrow follows the direction of the text. */
  #steer(event) {
    const { key, shiftKey, ctrlKey, altKey, metaKey } = event;
    if (key === " ") {
      $("card").scrollBy(0, (shiftKey ? -0.8 : 0.8) * $("card").clientHeight);
    } else if (shiftKey && !metaKey && ["ArrowLeft", "ArrowRight"].includes(key)) {
      const onward = (key === "ArrowLeft") === runsLeft(this.#text, this.#characters);
      getSelection().modify("extend", onward ? "forward" : "backward", ctrlKey || altKey ? "word" : "character");
    } else {
      return;
    }
    event.preventDefault();
  }

  /** A drag that outlasts its card marks nothing on the next. */
  #press() {
    const card = this.#card;
    const release = (event) => {
      if (card !== this.#card || !this.#text.checkVisibility()) return;
      if (this.pending) this.mark(event.altKey);
      else this.#chooseAtCaret();
    };
    addEventListener("mouseup", release, { once: true });
  }

  #tap() {
    const caret = selected(this.#text);
    const word = caret && this.#chosen < 0 && wordAt(this.#characters, caret.start);
    if (word) this.mark(false, word);
  }

  #chooseAtCaret() {
    const range = selected(this.#text);
    const isHere = (span) => span && range && span.start <= range.end && range.start <= span.end;
    if (!isHere(this.#spans[this.#chosen])) this.#choose(this.#spans.findLastIndex(isHere));
  }

  #change(spans, chosen, caret) {
    this.#edit(spans.sort((first, second) => first.start - second.start || first.end - second.end));
    this.#choose(spans.indexOf(chosen));
    this.#text.focus({ preventScroll: true });
    select(this.#text, { start: caret, end: caret });
  }

  #quote({ start, end }) {
    return this.#characters.slice(start, end).join("");
  }

  #linkOf({ link }) {
    return link && !this.#noLink.includes(link.trim().toLowerCase()) ? link.trim() : null;
  }

  #choose(place) {
    this.#chosen = place;
    for (const each of $("content").querySelectorAll("mark, #spans li")) each.classList.toggle("chosen", each.places.includes(place));
  }

  #draw() {
    const edges = this.#spans.flatMap(({ start, end }) => [start, end]);
    const cuts = [...new Set([0, this.#characters.length, ...edges])].sort((first, second) => first - second);
    this.#text.replaceChildren(...cuts.slice(1).map((end, place) => this.#piece({ start: cuts[place], end })));
    $("spans").replaceChildren(...this.#spans.map((span, place) => this.#row(span, place)));
    for (const span of this.#spans) this.#offer(this.#linkOf(span));
    this.#chosen = -1;
    this.#showLinks();
  }

  /** In the text the style sheet draws them, so that they are no part of it. */
  #showLinks() {
    for (const [place, box] of $("spans").querySelectorAll("input").entries()) {
      if (box.value !== (this.#spans[place].link ?? "")) box.value = this.#spans[place].link ?? "";
    }
    for (const piece of this.#text.querySelectorAll("mark")) {
      const links = piece.ending.map((place) => this.#linkOf(this.#spans[place])).filter(Boolean);
      if (piece.ending.length) piece.dataset.links = links.map((link) => (link.length > 24 ? `…${link.slice(-23)}` : link)).join(", ");
    }
  }

  #offer(link) {
    if (!link || this.#links.has(link)) return;
    this.#links.add(link);
    $("links").append(element("option", { value: link }));
  }

  #piece(range) {
    const places = [...this.#spans.keys()].filter((place) => overlaps(this.#spans[place], range));
    if (!places.length) return this.#quote(range);
    const ending = places.filter((place) => this.#spans[place].end === range.end);
    return element("mark", { places, ending, className: places.length > 1 ? "deep" : "" }, this.#quote(range));
  }

  #row(span, place) {
    const quote = this.#quote(span);
    const link = element("input", { placeholder: "No link", ariaLabel: `Link of ${quote}`, maxLength: 1000, dir: "auto" });
    link.setAttribute("list", "links");
    link.dataset.mode = "link";
    link.oninput = () => this.#edit(this.#spans.with(place, { ...span, link: link.value || null }), `link ${place}`);
    link.onchange = () => this.#offer(this.#linkOf({ link: link.value }));
    link.onfocus = () => this.#choose(place);
    const visit = button({ className: "quote", dir: "auto", onclick: () => this.revisit(place) }, quote);
    const remove = button({ ariaLabel: `Remove ${quote}`, onclick: () => this.remove(place) }, "Remove");
    return element("li", { places: [place] }, visit, link, remove);
  }
}

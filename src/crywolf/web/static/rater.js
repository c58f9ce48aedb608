// The labelling page. Every key and click becomes an action on the state, which is then drawn.
import { blur, gist, missing, picture, showCard, showWhole, tag } from "./card.js";
import { Choices } from "./choices.js";
import { Desk } from "./desk.js";
import { $, announce, counted, entitle, write } from "./dom.js";
import { listen } from "./keys.js";
import { enter, turnAway } from "./server.js";
import { Spans } from "./spans.js";
import { emptiness, showRecent, showStanding } from "./standing.js";
import { State, wording } from "./state.js";

const QUESTIONS = { class: "Which class is this?", rules: "Which rules does this break?", spans: "Correct the marked spans" };

const choices = new Choices((name) => act(() => choose(name)));
const spans = new Spans((marked, box) => act(() => state.edit({ spans: marked }, box)));
let desk, state, settings;
let drawing = false;

// Drawing

/** `done` is what the rater has just done, for a screen reader. */
function draw(done = "") {
  if (desk.failure?.status === 401) {
    return turnAway(desk.outbox.size ? `This browser keeps your ${counted(desk.outbox.size, "unsaved answer")} until you open it.` : "");
  }
  drawing = true;
  const [fresh, wasBlurred] = [state.settle(), $("content").inert];
  if (JSON.stringify(desk.settings) !== JSON.stringify(settings)) drawSettings();
  $("task").hidden = !state.card;
  $("empty").hidden = Boolean(state.card);
  if (state.card) drawCard(fresh);
  else drawEmptiness(done);
  for (const id of ["skip", "flag"]) $(id).ariaDisabled = String(!state.card);
  $("flag").ariaPressed = String(Boolean(state.card && state.draft.flag));
  $("undo").ariaDisabled = String(!state.canUndo);
  showStanding(desk, state.unfinished);
  showRecent(desk, state.card, (card) => act(() => state.open(card)));
  const turned = fresh || (state.card && wasBlurred !== state.blurred);
  drawFocus(turned);
  if (state.card && turned) announce(`${done} ${state.blurred ? "The card is blurred. Press V to show it." : gist(state.card, 600)}`);
  else if (state.card && done) announce(done);
  desk.hand.forEach(picture);
  drawing = false;
}

function drawSettings() {
  if (settings) state.tell("The lead has changed the settings. Check the question, the keys and the guidelines.");
  if (settings) announce(state.hint);
  settings = desk.settings;
  entitle(settings.title);
  write("guidelines", settings.guidelines);
  $("guide").hidden = $("to-guidelines").hidden = !settings.guidelines;
  choices.draw(settings);
}

function drawCard(fresh) {
  const { card, kind, draft, earlier, hint, mode } = state;
  if (fresh) {
    showCard(card, () => act(zoom));
    choices.clear();
    write("empty-title", "");
  }
  $("task").dataset.kind = kind;
  write("question", settings.question || QUESTIONS[kind]);
  write("tag", settings.blur ? tag(card) : "");
  blur(state.blurred);
  $("editing").hidden = !earlier;
  if (earlier) write("earlier", `Changing your earlier answer: ${wording(earlier)}.`);
  $("keep").hidden = state.changed;
  $("discard").hidden = !state.changed;
  if (kind === "spans") spans.show(card, draft.spans, settings.no_link);
  else choices.show(kind === "rules" ? draft.rules : [earlier?.label]);
  $("submit").ariaDisabled = String(kind === "rules" && !draft.rules.length);
  $("none").classList.toggle("given", earlier?.rules?.length === 0 && !draft.rules.length);
  $("noting").hidden = mode !== "note";
  if ($("note").value !== draft.note) $("note").value = draft.note;
  $("flagged").hidden = !hint && (!draft.flag || mode === "note");
  write("flagged", hint ?? `Flagged.${earlier && !state.changed ? "" : " Now answer or skip."} ${draft.note}`);
}

function drawEmptiness(done) {
  const [title, text] = emptiness(desk);
  if (title !== $("empty-title").textContent) announce(`${done} ${title}. ${text}`);
  write("empty-title", title);
  write("empty-text", text);
}

// The focus and the mode always agree: each follows the other.

const modeOf = (target) => target.closest("[data-mode]")?.dataset.mode ?? "card";

const HOMES = {
  card: () => $(!state.card ? "empty" : state.kind === "spans" && !state.blurred ? "marked" : "card"),
  note: () => $("note"),
  link: () => $("spans").querySelector(".chosen input") ?? $("marked"),
  find: () => $("search"),
  zoom: () => $("whole"),
  recent: () => $("recent").querySelector("button") ?? $("recent-title"),
  guidelines: () => $("guidelines"),
  help: () => $("close-help"),
};

/** A card that has `turned` up takes the focus, so that Space and Enter press no button on it. */
function drawFocus(turned) {
  for (const dialog of [$("help"), $("zoom")]) {
    if (dialog.open && dialog.id !== state.mode) dialog.close();
    if (dialog.open || dialog.id !== state.mode) continue;
    dialog.showModal();
    document.activeElement.scrollTo(0, 0);
  }
  const astray = modeOf(document.activeElement) !== state.mode || !document.activeElement.checkVisibility();
  if (astray || (turned && state.mode === "card")) focus();
}

function focus() {
  const beside = ["recent", "guidelines"].includes(state.mode);
  HOMES[state.mode]().focus({ preventScroll: !beside });
  if (!beside) scrollTo(0, 0);
  state.enter(modeOf(document.activeElement));
}

// Actions

function act(action) {
  state.tell(null);
  const done = action();
  draw(done || state.hint || "");
}

const toggle = (mode) => () => state.enter(state.mode === mode ? "card" : mode);

function choose(name) {
  const done = state.choose(name);
  if (done) choices.flash(name);
  state.enter("card");
  return done;
}

function submit() {
  if (state.kind === "spans" && !state.blurred && spans.pending) return spans.mark();
  return state.submit();
}

function openNote() {
  state.enter("note");
  state.edit({ flag: true }, "note");
}

function closeNote(flag) {
  state.edit(flag ? {} : { flag, note: "" }, "note");
  state.enter("card");
  return flag ? "Flagged." : "Not flagged.";
}

function zoom() {
  if (!state.blurred && showWhole(state.card)) state.enter("zoom");
}

function back() {
  if (state.mode === "note") return closeNote(Boolean(state.draft.note.trim()));
  if (state.mode === "find") choices.clear();
  if (state.mode !== "card") return state.enter("card");
  focus();
  return state.earlier ? state.close() : "";
}

const onCard = (action) => () => (state.card ? action() : "");
const onSpans = (action) => () => (state.blurred ? state.tell("Show the card first.") : action());

const BUTTONS = {
  skip: onCard(() => state.give({ skip: true })),
  flag: onCard(openNote),
  undo: () => state.undo(),
  reveal: () => state.reveal(),
  keep: () => state.close(),
  discard: () => state.discard(),
  none: () => state.give({ rules: [] }),
  submit,
  mark: onSpans(() => spans.mark()),
  nest: onSpans(() => spans.mark(true)),
  unflag: () => closeNote(false),
  "note-done": () => closeNote(true),
  "to-guidelines": () => (settings.guidelines ? toggle("guidelines")() : ""),
  "to-recent": toggle("recent"),
  "to-help": toggle("help"),
  "close-help": back,
  "close-zoom": back,
};

// Keys

const PAGE_KEYS = { escape: back, u: BUTTONS.undo, g: BUTTONS["to-guidelines"], r: BUTTONS["to-recent"], "?": BUTTONS["to-help"] };
const CARD_KEYS = { s: BUTTONS.skip, f: openNote, v: BUTTONS.reveal, z: zoom };
const KIND_KEYS = {
  class: { "/": () => choices.many && state.enter("find") },
  rules: { "/": () => choices.many && state.enter("find"), enter: submit, 0: BUTTONS.none },
  spans: {
    enter: submit,
    m: BUTTONS.mark,
    a: BUTTONS.nest,
    n: onSpans(() => spans.step(1)),
    p: onSpans(() => spans.step(-1)),
    l: onSpans(() => spans.editLink()),
    delete: onSpans(() => spans.remove()),
    backspace: onSpans(() => spans.remove()),
  },
};
/** In these modes no other key is a command. */
const OWN_KEYS = {
  note: { escape: back, enter: () => closeNote(true) },
  link: { escape: () => spans.revisit(), enter: () => spans.revisit() },
  find: { escape: back, enter: () => choices.takeBest() },
  help: { escape: back },
};

function cardAction(key) {
  if (!state.card) return undefined;
  const name = state.kind === "spans" ? undefined : choices.named(key);
  return name === undefined ? (CARD_KEYS[key] ?? KIND_KEYS[state.kind][key]) : () => choose(name);
}

function actionFor(key) {
  const { mode } = state;
  if (mode in OWN_KEYS) return OWN_KEYS[mode][key];
  if (mode === "zoom" && key === "z") return back;
  const action = cardAction(key);
  if (!action) return PAGE_KEYS[key];
  if (mode === "recent") return () => state.tell("Press Enter to open that answer, or Esc to go back to this card.");
  return () => {
    const inView = $("card").getBoundingClientRect().bottom > $("card").clientHeight / 2;
    state.enter("card");
    if (inView) return action();
    focus();
    return state.tell("The card was out of view. Press the key again if you meant this one.");
  };
}

function wire() {
  for (const [id, action] of Object.entries(BUTTONS)) $(id).onclick = () => act(action);
  $("note").oninput = () => act(() => state.edit({ note: $("note").value }, "note"));
  $("whole").onclick = () => act(back);
  for (const id of ["help", "zoom"]) $(id).oncancel = () => act(back);
  listen((key) => {
    const action = actionFor(key);
    return action && (() => act(action));
  });
  addEventListener("focusin", ({ target }) => {
    if (!drawing && modeOf(target) !== state.mode) act(() => state.enter(modeOf(target)));
  });
  // After a click on a button or on nothing, the keys are the card's again.
  addEventListener("click", ({ detail }) => {
    const idle = document.activeElement.matches("body, button");
    if (detail && idle && (state.mode === "card" || document.activeElement === document.body)) HOMES.card().focus({ preventScroll: true });
  });
  for (const name of ["pointermove", "keydown"]) addEventListener(name, () => desk.touch());
  for (const name of ["focus", "visibilitychange"]) addEventListener(name, () => desk.sync({ dealing: false }));
  addEventListener("online", () => desk.sync());
  addEventListener("pagehide", () => desk.leave());
  addEventListener("beforeunload", (event) => {
    if (!desk.drafts.durable || (desk.outbox.size && (desk.failure || !desk.outbox.durable))) event.preventDefault();
  });
}

const session = await enter("rater", "session");
if (session) {
  desk = new Desk(session, draw);
  state = new State(desk, session.owner, missing);
  write("rater", session.rater);
  $("inside").hidden = false;
  wire();
  desk.sync();
  draw();
}

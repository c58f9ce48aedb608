// A flagged item on the card that its rater saw, and what the lead can do about it.
import { blur, missing, showCard } from "./card.js";
import { $, element, write } from "./dom.js";
import { conclude, conversation } from "./form.js";
import { call } from "./server.js";
import { Spans } from "./spans.js";

const option = (value) => element("option", { value }, value);
/** The card in view and its spans, which start as the rater left them. */
let draft;

const editor = new Spans((spans) => showSpans({ ...draft, spans }));

function showSpans(next) {
  draft = next;
  editor.show(draft.card, draft.spans, draft.noLink);
}

/** Each kind of card draws the means to rule on it, and gives a function that reads the ruling. */
const RULINGS = {
  class({ settings }) {
    const choice = element("select", { id: "label", required: true }, ...["", ...settings.classes].map(option));
    $("verdict").replaceChildren(element("label", { htmlFor: choice.id }, "Your label"), choice);
    return () => ({ label: choice.value });
  },
  rules({ settings, said }) {
    const boxes = settings.rules.map((value) => element("input", { type: "checkbox", value, checked: Boolean(said.rules?.includes(value)) }));
    $("verdict").replaceChildren("It breaks", ...boxes.map((box) => element("label", {}, box, " ", element("bdi", {}, box.value))));
    return () => ({ rules: boxes.filter((box) => box.checked).map((box) => box.value) });
  },
  spans({ settings, said, card }) {
    $("verdict").replaceChildren();
    showSpans({ card, spans: said.spans ?? card.spans, noLink: settings.no_link });
    return () => ({ spans: draft.spans });
  },
};

function describe({ item, job, rater, answer, note, handled }) {
  const rows = Object.entries({ Job: job, Rater: rater, Answer: answer, Note: note, Outcome: handled }).filter(([, text]) => text);
  $("flag-title").replaceChildren("Item ", element("bdi", {}, item));
  $("about-flag").replaceChildren(...rows.flatMap(([name, text]) => [element("dt", {}, name), element("dd", { className: "text" }, text)]));
  $("dismiss").hidden = Boolean(handled);
}

/** Shows a flag, and gives what the lead did about it. */
export async function readFlag(id) {
  const [path, dialog] = [`lead/flags/${id}`, $("reading")];
  const found = await call(path);
  if (dialog.open) return;
  const { card, flag, settings, others } = found;
  if (card.image) card.image.path = `${path}/image`;
  dialog.dataset.kind = card.spans ? "spans" : settings.rules.length ? "rules" : "class";
  showCard(card, () => $("card").classList.toggle("whole"));
  blur(settings.blur);
  describe(flag);
  write("question", settings.question);
  write("flag-refusal", "");
  $("other").replaceChildren(...others.map(option));
  $("sending").hidden = !others.length;

  const ruling = RULINGS[dialog.dataset.kind](found);
  const doing = (action, body, done) => (event) => {
    event.preventDefault();
    conclude(dialog, async () => {
      await call(`${path}/${action}`, body());
      return done();
    });
  };
  function seenRuling() {
    const obstacle = $("content").inert ? "Show the card before you rule on it." : missing(card) && "The card's image is not shown.";
    if (obstacle) throw new Error(obstacle);
    return ruling();
  }
  $("ruling").onsubmit = doing("rule", seenRuling, () => `Your ruling is the label of ${flag.item}.`);
  $("sending").onsubmit = doing("send", () => ({ name: $("other").value }), () => `${flag.item} is in the queue of ${$("other").value}.`);
  $("dismiss").onclick = doing("dismiss", () => ({}), () => `The flag on ${flag.item} is dismissed.`);
  return conversation(dialog);
}

$("reveal").onclick = () => blur(false);
$("mark").onclick = () => editor.mark();
$("mark").onmousedown = (event) => event.preventDefault(); // The selection stays.
$("close-flag").onclick = () => $("reading").close();

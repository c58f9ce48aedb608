// All that surrounds the card: progress, what is saved, recent answers, and why there is no card.
import { gist } from "./card.js";
import { $, button, counted, element, keyed, number, redraw, write } from "./dom.js";

export function wording(said) {
  return said.skip ? "Skipped" : (said.label ?? counted(said.spans.length, "span"));
}

export function showStanding({ progress: { done, waiting, more }, outbox, failure, refusal }) {
  write("count", more || !(done + waiting) ? `${number(done)} done` : `${number(done)} of ${number(done + waiting)} done`);
  Object.assign($("progress"), { hidden: more, max: done + waiting || 1, value: done });
  write("saving", outbox.size ? (failure ? `${number(outbox.size)} unsaved` : "Saving…") : done && !refusal ? "All saved" : "");
  $("saving").classList.toggle("unsaved", Boolean(outbox.size && failure));
  const kept = outbox.durable ? "Your unsaved answers are kept in this browser." : "Keep this tab open, or unsaved answers will be lost.";
  if (failure) write("trouble", `${failure.message} ${outbox.size ? kept : ""} Trying again…`);
  else write("trouble", refusal ? `An answer was not saved. ${refusal}` : "");
}

export function showRecent({ recent, outbox, settings }, editing, edit) {
  const status = (answer) => (answer.refused ? "refused" : outbox.latest(answer.card.id) ? "unsaved" : "saved");
  const row = (answer) =>
    keyed(
      answer.card.id,
      button(
        { className: status(answer), ariaCurrent: String(answer === editing), onclick: () => edit(answer.card.id) },
        element("b", {}, element("bdi", {}, wording(answer.said)), answer.said.flag && ", flagged"),
        element("span", { className: "status" }, answer.refused ? "not saved" : status(answer)),
        element("span", { className: "quote", dir: "auto" }, settings.blur ? "Hidden" : gist(answer.card, 80)),
      ),
    );
  const state = recent.map((answer) => [answer.card.id, wording(answer.said), answer.said.flag, status(answer), answer === editing]);
  redraw($("recent"), [state, settings.blur], () => recent.map((answer) => element("li", {}, row(answer))));
  $("no-recent").hidden = recent.length > 0;
}

/** A heading and a sentence, for when there is no card. */
export function emptiness({ progress: { done, waiting, more }, outbox, failure, dealt }) {
  if (failure) return ["Waiting for the server", "You can carry on as soon as it answers."];
  if (outbox.size || !dealt) return ["One moment", "The next card is on its way."];
  if (more) return ["Waiting for cards", "The next ones depend on answers that are still coming in. They will appear here."];
  if (waiting) return ["Waiting for others", "Other raters hold the last cards. Any that they leave will appear here."];
  if (!done) return ["Nothing to rate yet", "Cards will appear here when there is work for you."];
  return ["All done", `You answered ${counted(done, "card")}, and all is saved. Thank you. If more work comes, it will appear here.`];
}

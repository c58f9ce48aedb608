// All that surrounds the card: progress, what is saved, recent answers, and why there is no card.
import { gist, tag } from "./card.js";
import { $, button, counted, element, keyed, number, redraw, write } from "./dom.js";
import { wording } from "./state.js";

/** `unfinished` says that some card has changes which are not yet an answer. */
export function showStanding({ progress: { done, waiting, more }, outbox, failure, refusal }, unfinished) {
  write("count", more || !(done + waiting) ? `${number(done)} done` : `${number(done)} of ${number(done + waiting)} done`);
  Object.assign($("progress"), { hidden: more, max: done + waiting || 1, value: done });
  if (outbox.size) write("saving", failure ? `${number(outbox.size)} unsaved` : "Saving…");
  else write("saving", unfinished ? "Not submitted" : done && !refusal ? "All saved" : "");
  $("saving").classList.toggle("unsaved", Boolean(outbox.size && failure));
  const kept = outbox.durable ? "Your unsaved answers are kept in this browser." : "Keep this tab open, or unsaved answers will be lost.";
  if (failure) write("trouble", `${failure.message} ${outbox.size ? kept : ""} Trying again…`);
  else write("trouble", refusal ? `An answer was not saved. ${refusal}` : "");
}

export function showRecent({ recent, settings }, inView, open) {
  const row = ({ card, said, status }) =>
    keyed(
      card.id,
      button(
        { className: status, ariaCurrent: String(card === inView), onclick: () => open(card) },
        element("b", {}, element("bdi", {}, wording(said)), said.flag && ", flagged"),
        element("span", { className: "status" }, status === "refused" ? "not saved" : status),
        element("span", { className: "quote", dir: "auto" }, settings.blur ? tag(card) : gist(card, 80)),
      ),
    );
  const shown = recent.map(({ card, said, status }) => [card.id, wording(said), said.flag, status, card === inView]);
  redraw($("recent"), [shown, settings.blur], () => recent.map((answer) => element("li", {}, row(answer))));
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

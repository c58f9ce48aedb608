// What a card shows: its text, fields and image, blurred if the lead asked for that.
import { $, button, element } from "./dom.js";
import { call } from "./server.js";

// A long text is cut into blocks at line ends, and only those in view are laid out.
const BLOCKS = /[^]{1,3000}[^\n]{0,3000}\S{0,100}\n?/gu;
const pictures = new WeakMap();
let shown = null;

/** Starts loading a card's image. Gives `{image}` or `{problem}`. */
export function picture(card) {
  if (!card.image) return null;
  if (!pictures.has(card)) pictures.set(card, load(card).then((found) => (pictures.get(card).found = found)));
  return pictures.get(card);
}

async function load({ id, image: { url, problem } }) {
  if (problem) return { problem };
  try {
    const image = element("img", { alt: "The image to rate", referrerPolicy: "no-referrer" });
    image.onclick = () => image.classList.toggle("whole");
    image.src = url ?? (await dataUrl(await call(`cards/${id}/image`, null, { as: "blob", seconds: 60 })));
    await image.decode();
    return { image };
  } catch (failure) {
    return { problem: "status" in failure ? failure.message : "It could not be read as a picture." };
  }
}

/** Unlike a blob's URL, this has no origin, so an SVG stays harmless even in a tab of its own. */
function dataUrl(blob) {
  return new Promise((resolve) => {
    const reader = new FileReader();
    reader.onloadend = () => resolve(reader.result);
    reader.readAsDataURL(blob);
  });
}

export function showCard(card, blurred) {
  shown = card;
  const blocks = card.spans ? [] : (card.text?.match(BLOCKS) ?? []);
  $("text").replaceChildren(...blocks.map((block) => element("div", {}, block)));
  const field = ([name, value]) => [element("dt", { dir: "auto" }, name), element("dd", { className: "text" }, String(value))];
  $("fields").replaceChildren(...card.fields.flatMap(field));
  showPicture(card);
  blur(blurred);
  $("card").scrollTop = 0;
}

async function showPicture(card) {
  const loading = picture(card);
  $("picture").replaceChildren(loading ? element("p", { className: "small" }, "Loading the image…") : "");
  if (!loading) return;
  const { image, problem } = loading.found ?? (await loading);
  const again = button({ onclick: () => pictures.delete(card) && showPicture(card) }, "Try again");
  const notice = element("p", { className: "notice" }, `The image cannot be shown. ${problem} `, again);
  if (shown === card) $("picture").replaceChildren(image ?? notice);
}

export const isBlurred = () => $("content").inert;

export function blur(blurred) {
  $("content").inert = blurred;
  $("veil").hidden = !blurred;
}

/** Why the rater cannot have seen this card, if that is so. */
export function unseen(card) {
  if (isBlurred()) return "Show the card before you answer, or skip it.";
  const loading = picture(card);
  if (loading && !loading.found) return "The image is still loading.";
  return loading?.found.problem && !card.text && !card.fields.length ? "There is nothing to rate here. Flag the card and skip it." : null;
}

/** The card in so many characters, for a list or a screen reader. */
export function gist(card, length) {
  const parts = [card.image && "An image.", card.text?.slice(0, 2 * length + 2), ...card.fields.map((field) => field.join(": "))];
  const characters = [...parts.filter(Boolean).join(" ").slice(0, 2 * length + 2)];
  return characters.slice(0, length).join("") + (characters.length > length ? "…" : "");
}

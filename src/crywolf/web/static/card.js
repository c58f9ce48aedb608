// What a card shows: its text, fields and image, blurred if the lead asked for that.
import { $, button, counted, element } from "./dom.js";
import { partsOf } from "./parts.js";
import { call } from "./server.js";

// A long text is cut into blocks at line ends, and only those in view are laid out.
const BLOCKS = /[^]{1,3000}[^\n]{0,3000}\S{0,100}\n?/gu;
const PEOPLE = /^(user|human|customer)$/i;
const ASSISTANTS = /^(assistant|gpt|model|ai|bot|agent)$/i;
const pictures = new WeakMap();
let shown = null;

/** Starts loading a card's image. Gives `{image}` or `{problem}`. */
export function picture(card) {
  if (!card.image) return null;
  if (!pictures.has(card)) pictures.set(card, load(card).then((found) => (pictures.get(card).found = found)));
  return pictures.get(card);
}

async function load({ id, image: { url, problem, path = `cards/${id}/image` } }) {
  if (problem) return { problem };
  try {
    const image = element("img", { alt: "The image to rate", referrerPolicy: "no-referrer" });
    image.src = url ?? (await dataUrl(await call(path, null, { as: "blob", seconds: 60 })));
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

/** `zoom` is called when the rater asks for the image at its full size. */
export function showCard(card, zoom) {
  shown = card;
  const { before, text, after, fields } = partsOf(card);
  $("before").replaceChildren(...before.map(section));
  $("text").replaceChildren(...(card.spans ? [] : body(text)));
  $("after").replaceChildren(...after.map(section));
  const field = ({ name, text }) => [element("dt", { dir: "auto" }, name), element("dd", { className: "text" }, text)];
  $("fields").replaceChildren(...fields.flatMap(field));
  showPicture(card, zoom);
  $("card").scrollTop = 0;
}

const blocks = (text) => (text.match(BLOCKS) ?? []).map((block) => element("div", { className: "block" }, block));
const body = ({ text, chat }) => (chat ? [element("ol", { className: "chat" }, ...chat.map(message))] : blocks(text));
const heading = (name) => element("h3", { dir: "auto" }, name);

function section(part) {
  return element("section", { className: `part ${part.role ?? ""}` }, heading(part.name), element("div", { className: "text" }, ...body(part)));
}

function message({ role, text, extra }) {
  const className = PEOPLE.test(role) ? "person" : ASSISTANTS.test(role) ? "assistant" : "aside";
  return element("li", { className }, heading(role), ...blocks(text), extra && element("code", {}, extra));
}

async function showPicture(card, zoom) {
  const loading = picture(card);
  $("picture").replaceChildren(loading ? element("p", { className: "small" }, "Loading the image…") : "");
  if (!loading) return;
  const { image, problem } = loading.found ?? (await loading);
  if (shown !== card) return;
  if (image) {
    const hint = element("span", { className: "small" }, element("kbd", { ariaHidden: "true" }, "Z"), "Full size");
    $("picture").replaceChildren(button({ id: "to-zoom", ariaKeyShortcuts: "Z", onclick: zoom }, image, hint));
  } else {
    const again = button({ onclick: () => pictures.delete(card) && showPicture(card, zoom) }, "Try again");
    $("picture").replaceChildren(element("p", { className: "notice" }, `The image cannot be shown. ${problem} `, again));
  }
}

/** Readies the view of a card's image at its full size, and says whether it has one. */
export function showWhole(card) {
  const image = picture(card)?.found?.image;
  if (image) $("whole").replaceChildren(image.cloneNode());
  return Boolean(image);
}

export function blur(blurred) {
  $("content").inert = blurred;
  $("veil").hidden = !blurred;
}

/** Why a card cannot be answered for want of its image, or null. */
export function missing(card) {
  const loading = picture(card);
  if (loading && !loading.found) return "The image is still loading.";
  return loading?.found.problem ? "Without its image, this card can only be flagged and skipped." : null;
}

/** The card in so many characters, for a list or a screen reader. */
export function gist(card, length) {
  const { before, text, after, fields } = partsOf(card);
  const said = (name, words) => (name ? `${name}: ` : "") + words.slice(0, 2 * length + 2);
  const told = (part) => (part.chat ? part.chat.slice(0, length).map(({ role, text }) => said(role, text)) : said(part.name, part.text));
  // The start of a context or a system prompt is often the same on every card.
  const telling = [...before, text, ...after, ...fields].filter((part) => part.role !== "context").flatMap(told);
  const words = [card.image && "An image.", ...telling.filter((each) => !each.startsWith("system: "))];
  const characters = [...words.filter(Boolean).join(" ").slice(0, 2 * length + 2)];
  return characters.slice(0, length).join("") + (characters.length > length ? "…" : "");
}

/** Tells a blurred card from others, and gives nothing of it away. */
export function tag(card) {
  const size = card.fields.reduce((total, [, value]) => total + String(value).length, card.text?.length ?? 0);
  return [`Card ${card.id.slice(0, 5).toUpperCase()}`, card.image && "an image", size && counted(size, "character")].filter(Boolean).join(", ");
}

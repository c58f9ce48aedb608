// Building the page. Strings only ever become text nodes, so no item can be markup.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export const button = (properties, ...children) => element("button", { type: "button", ...properties }, ...children);

export const number = (count) => count.toLocaleString("en");

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Leaves equal text alone, which a screen reader would otherwise read out again. */
export function write(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

/** Says something to a screen reader, even if it is what was said last. */
export function announce(text) {
  $("spoken").replaceChildren(element("span", {}, text));
}

/** Replaces a list's rows if `data` has changed, and keeps the focus on the same `data-key`. */
const drawn = new WeakMap();
export function redraw(parent, data, rows) {
  const state = JSON.stringify(data);
  if (drawn.get(parent) === state) return;
  drawn.set(parent, state);
  const key = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren(...rows());
  if (key) [...parent.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key)?.focus();
}

export function keyed(key, made) {
  made.dataset.key = key;
  return made;
}

export function entitle(title) {
  if (title) write("title", title);
  document.title = `${$("title").textContent} · crywolf`;
}

/** Shows a message in place of the whole page. */
export function shutOut(title, text) {
  write("door-title", title);
  write("door-text", text);
  write("trouble", "");
  $("inside").hidden = true;
  $("door").hidden = false;
  $("door").focus();
}

export const clock = (time = Date.now()) => new Date(time).toLocaleTimeString();

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// The raters on the lead's page: their work, their flags and their links.
import { $, announce, button, clock, element, keyed, number, redraw, write } from "./dom.js";

const cell = (text, className = "") => element("td", { className, dir: "auto" }, text);
const heading = (text) => element("th", { scope: "row" }, element("bdi", {}, text));

function table(id, { rows, more }, row) {
  redraw($(id), rows, () => rows.map((each) => element("tr", {}, ...row(each))));
  write(`${id}-rest`, more ? `And ${number(more)} more.` : "");
}

/** `invite(name)`, `revoke(name)` and `read(flag)` are called by the buttons. */
export function showTeam({ members, flags }, { invite, revoke, read }) {
  const action = (words, name, act) => keyed(`${act.name} ${name}`, button({ ariaLabel: `${words} for ${name}`, onclick: () => act(name) }, words));
  table("members", members, ({ name, answers, skips, flags, seconds, linked }) => [
    heading(name),
    ...[answers, skips, flags].map((count) => cell(number(count))),
    cell(seconds?.toFixed(1)),
    element("td", {}, action(linked ? "Another link" : "Make link", name, invite), linked && action("Revoke", name, revoke)),
  ]);
  const names = members.rows.map((member) => member.name);
  redraw($("names"), names, () => names.map((value) => element("option", { value })));
  $("flagged").hidden = !flags.rows.length;
  table("flags", flags, ({ id, item, job, rater, answer, note, handled }) => [
    element("th", { scope: "row" }, keyed(id.toString(), button({ ariaLabel: `Read ${item}`, onclick: () => read(id) }, element("bdi", {}, item)))),
    ...[job, rater, answer].map((text) => cell(text)),
    cell(note, "text"),
    cell(handled ?? "Open", handled ? "" : "open"),
  ]);
  write("team-time", members.rows.length ? `As of ${clock()}` : "");
}

export function showLink(name, link) {
  const field = element("input", { value: link, readOnly: true, ariaLabel: `Link for ${name}`, onfocus: () => field.select() });
  const copy = button({ hidden: !navigator.clipboard }, "Copy");
  copy.onclick = () => navigator.clipboard.writeText(link).then(() => announce((copy.textContent = "Copied")), () => field.select());
  const open = element("a", { href: link, target: "_blank", rel: "noopener noreferrer" }, "Open");
  const words = element("span", {}, "For ", element("bdi", {}, name), " alone. It is shown only now.");
  $("made").append(element("li", { className: "notice row", rater: name }, words, field, copy, open));
  field.focus();
}

export function hideLinks(name) {
  for (const row of [...$("made").children]) if (row.rater === name) row.remove();
}

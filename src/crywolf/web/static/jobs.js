// A job on the lead's page: its progress, its answer so far, and the advice.
import { button, element, keyed, number } from "./dom.js";

const MEASURES = { precision: "Precision", recall: "Recall", f1: "F1", accuracy: "Accuracy", share: "Share of items", prevalence: "Prevalence" };

/** Only exactly none and exactly all are written as 0% and 100%. */
const percent = (share) => `${share % 1 ? Math.min(Math.max(100 * share, 0.1), 99.9).toFixed(1) : 100 * share}%`;
const paragraphs = (sentences, className = "") => sentences.map((sentence) => element("p", { className }, sentence));

function estimate(name, { value, low, high }) {
  if (low === null) return element("p", {}, `${name} `, element("b", {}, percent(value)));
  const [band, point] = [element("i"), element("b")];
  Object.assign(band.style, { left: percent(low), width: percent(high - low) });
  point.style.left = percent(value);
  const words = [`${name} `, element("b", {}, percent(value)), ` (${percent(low)} to ${percent(high)})`];
  return element("div", { className: "estimate" }, ...words, element("div", { className: "range" }, band, point));
}

function column(title, parts) {
  return parts.length > 0 && element("div", {}, element("h3", {}, title), ...parts);
}

/** What is not known yet is left out, since the sentences say why. */
function findings({ answer, advice, saving, answered, state }) {
  if (!answer || (!answered && state !== "finished")) return paragraphs(["The estimate appears with the first answers."]);
  const [first, ...rest] = answer.summary;
  const [title, measured] = answer.human ? ["The raters", answer.human] : answer.span_exact ? ["Exact spans", answer.span_exact] : ["Estimates", answer];
  const keys = Object.keys(MEASURES).filter((key) => typeof measured[key]?.value === "number");
  const bars = keys.map((key) => [MEASURES[key], measured[key]]);
  const modelled = measured.modelled?.recall;
  if (typeof modelled?.value === "number") bars.splice(keys.indexOf("recall") + 1, 0, ["Recall, modelled", modelled]);
  const estimates = column(title, bars.map((bar) => estimate(...bar)));
  const stopping = column("When to stop", paragraphs(state === "running" ? (advice?.summary ?? []) : []));
  return [
    state === "running" && element("p", { className: "small" }, "So far"),
    element("p", { className: "lead" }, first),
    element("div", { className: "rest" }, ...paragraphs([...rest, ...(saving ? [saving] : [])])),
    ...paragraphs(answer.notes ?? [], "notice"),
    element("div", { className: "columns" }, estimates, stopping),
  ];
}

/** `change("stop" or "resume", name)` is called by its button. */
export function jobView(job, change) {
  const finished = job.state === "finished";
  const planned = finished ? "" : ` of ${job.kind === "study" ? "" : "at most "}${number(job.planned)}`;
  const away = job.away ? `, ${number(job.away)} in another tool` : "";
  const [action, words] = job.state === "stopped" ? ["resume", "Resume"] : ["stop", "Stop"];
  const head = element(
    "div",
    { className: "row" },
    element("h2", { dir: "auto" }, job.name),
    element("span", { className: "tally" }, `${job.state}: ${number(job.answered)}${planned} answers${away}`),
    !finished && keyed(job.name, button({ ariaLabel: `${words} ${job.name}`, onclick: () => change(action, job.name) }, words)),
  );
  const bar = element("progress", { max: job.planned || 1, value: finished ? job.planned || 1 : job.answered, ariaLabel: `Progress of ${job.name}` });
  return element("section", { className: "job" }, head, bar, ...findings(job));
}

// The jobs on the lead's page: each one's progress, its answer so far, and its next step.
import { $, button, clock, counted, element, keyed, number, redraw, write } from "./dom.js";

const paragraphs = (sentences, className = "") => sentences.map((sentence) => element("p", { className }, sentence));

function estimate({ name, text, bar }) {
  const [band, point] = [element("i"), element("b")];
  if (bar) {
    Object.assign(band.style, { left: `${100 * bar.low}%`, width: `${100 * (bar.high - bar.low)}%` });
    point.style.left = `${100 * bar.value}%`;
  }
  return element("div", { className: "estimate" }, `${name} `, element("b", {}, text), bar && element("div", { className: "range" }, band, point));
}

function column(title, parts) {
  return parts.length > 0 && element("div", {}, element("h3", {}, title), ...parts);
}

/** What is not known yet is left out, since the sentences say why. */
function findings({ estimates, summary, notes, advice, answered, state }) {
  if (!summary.length || (!answered && state !== "finished")) return [...paragraphs(["The estimate appears with the first answers."]), ...paragraphs(notes, "notice")];
  const [first, ...rest] = summary;
  return [
    element("p", { className: "small" }, state === "running" ? "So far, as of " : "As of ", element("time")),
    element("p", { className: "lead" }, first),
    element("div", { className: "rest" }, ...paragraphs(rest)),
    ...paragraphs(notes, "notice"),
    element("div", { className: "columns" }, column(estimates.title, estimates.rows.map(estimate)), column("More labels", paragraphs(advice))),
  ];
}

/** A control's button. Its `job` tells it from the same one of another job. */
function control(each, run, { job = null, className = "" } = {}) {
  const ariaLabel = job && `${each.words}: ${job}`;
  return keyed(`${job} ${each.words}`, button({ className, ariaLabel, onclick: () => run(each) }, each.words));
}

function nextStep({ text, control: each }, run, job = null) {
  const words = element("span", {}, element("b", {}, "Next: "), text);
  return element("p", { className: "next row" }, words, each && control(each, run, { job, className: "main" }));
}

function jobView(job, run) {
  const finished = job.state === "finished";
  const planned = finished ? "" : ` of ${job.exactly ? "" : "at most "}${number(job.planned)}`;
  const away = job.away ? `, ${number(job.away)} in another tool` : "";
  const head = element(
    "div",
    { className: "row" },
    element("h2", {}, element("bdi", {}, job.name), job.about && element("span", { className: "about" }, " on ", element("bdi", {}, job.about))),
    element("span", { className: "tally" }, `${job.state}: ${number(job.answered)}${planned} answers${away}`),
  );
  const bar = element("progress", { max: job.planned || 1, value: finished ? job.planned || 1 : job.answered, ariaLabel: `Progress of ${job.name}` });
  return [
    [head, bar, ...findings(job)],
    [nextStep(job.next, run, job.name), element("div", { className: "row" }, ...job.controls.map((each) => control(each, run, { job: job.name })))],
  ];
}

/** The controls are drawn apart from the figures, so that a new answer never takes away a click. */
function showJobs(jobs, run) {
  const frame = () => element("section", { className: "job" }, element("div"), element("div"));
  redraw($("jobs"), jobs.map((job) => job.name), () => jobs.map(frame));
  for (const [place, job] of jobs.entries()) {
    const [figures, controls] = $("jobs").children[place].children;
    const views = jobView(job, run);
    redraw(figures, job, () => views[0]);
    redraw(controls, [job.next, job.controls], () => views[1]);
  }
}

/** `run(control)` is called by each button. */
export function showStatus({ items, ratings, raters, age, trouble, jobs, next, starts, controls }, run) {
  const time = clock(Date.now() - 1000 * age);
  const start = (each) => element("div", {}, control(each, run), element("p", { className: "small" }, each.about));
  write("size", `${counted(items, "item")} · ${counted(ratings, "rating")} · ${counted(raters, "rater")} · as of ${time}`);
  redraw($("project"), controls, () => controls.map((each) => control(each, run)));
  redraw($("notes"), trouble, () => paragraphs(trouble ? [trouble] : [], "notice"));
  redraw($("first"), next, () => (next ? [nextStep(next, run)] : []));
  redraw($("starts"), starts, () => starts.map(start));
  $("starting").hidden = !starts.length;
  showJobs(jobs.toReversed(), run);
  for (const each of $("jobs").querySelectorAll("time")) each.textContent = time;
}

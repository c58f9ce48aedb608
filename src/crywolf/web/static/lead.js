// The lead's page. It asks for fresh figures every few seconds while it is in view.
import { $, announce, counted, element, entitle, pause, redraw, write } from "./dom.js";
import { jobView } from "./jobs.js";
import { call, enter, turnAway } from "./server.js";
import { hideLinks, showLink, showTeam } from "./team.js";

const REFRESH_MS = 2000;
const SLOW = { seconds: 300 };
let reported = null; // The work that the report on the screen covers.
let making = false;
let complaint = ""; // Why the lead's last action failed.

/** Gives the reply, or else shows what went wrong and gives nothing. */
async function act(action, name) {
  complaint = "";
  const reply = await call(`lead/${action}`, { name }, SLOW).catch((failure) => void (complaint = failure.message));
  write("trouble", complaint);
  return reply;
}

async function invite(name) {
  const reply = await act("invite", name);
  if (!reply) return;
  $("name").value = "";
  showLink(name, reply.link);
  await refresh(team);
}

async function revoke(name) {
  if (!(await act("revoke", name))) return;
  hideLinks(name);
  announce(`The links of ${name} no longer work. Their answers stay.`);
  await refresh(team);
}

async function change(action, name) {
  const reply = await act(action, name);
  if (reply) showStatus(reply);
}

function showStatus(status) {
  const jobs = status.jobs.toReversed();
  const notes = [status.trouble, ...status.notes].filter(Boolean);
  write("size", [counted(status.items, "item"), counted(status.ratings, "rating"), counted(status.raters, "rater")].join(" · "));
  redraw($("notes"), notes, () => notes.map((note) => element("p", { className: "notice" }, note)));
  redraw($("jobs"), jobs, () => jobs.map((job) => jobView(job, change)));
  const running = jobs.some((job) => job.state === "running");
  write("next", running || status.next_step.includes("crywolf report") ? "" : `Next: ${status.next_step}`);
  const work = JSON.stringify(jobs);
  if (jobs.length && !running && work !== reported && !making) {
    reported = work;
    makeReport();
  }
}

async function makeReport() {
  if (making) return;
  making = true;
  write("report-state", "Making the report…");
  try {
    const { url, page } = await call("lead/report", {}, SLOW);
    $("report").replaceChildren(element("iframe", { src: url, title: "The report" }));
    URL.revokeObjectURL($("download").href);
    Object.assign($("download"), { hidden: false, href: URL.createObjectURL(new Blob([page], { type: "application/octet-stream" })) });
    write("make-report", "Update the report");
    write("report-state", `The report is ready, as of ${new Date().toLocaleTimeString()}.`);
  } catch (failure) {
    write("report-state", failure.message);
  }
  making = false;
}

const team = async () => showTeam(await call("lead/team"), { invite, revoke });
const status = async () => showStatus(await call("lead/status", null, SLOW));

async function refresh(part) {
  try {
    await part();
    write("trouble", complaint);
  } catch (failure) {
    if (failure.status === 401) turnAway();
    else write("trouble", `${failure.message} The figures may be out of date. Trying again…`);
  }
}

async function keepFresh(part) {
  while (!$("inside").hidden) {
    if (!document.hidden) await refresh(part);
    await pause(REFRESH_MS);
  }
}

const first = await enter("lead", "lead/team");
if (first) {
  entitle(first.title);
  $("inside").hidden = false;
  $("make-report").onclick = makeReport;
  $("invite").onsubmit = (event) => {
    event.preventDefault();
    invite($("name").value.trim());
  };
  [team, status].forEach(keepFresh);
}

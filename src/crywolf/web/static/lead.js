// The lead's page. The server says what can be done, as controls; this runs them, and asks for fresh
// figures every few seconds while the page is in view.
import { $, button, clock, element, entitle, pause, write } from "./dom.js";
import { readFlag } from "./flag.js";
import { fillIn } from "./form.js";
import { showStatus } from "./jobs.js";
import { call, enter, SLOW, turnAway } from "./server.js";
import { hideLinks, showLink, showTeam } from "./team.js";

const REFRESH_MS = 2000;
/** Why each part of the page could not be refreshed, for as long as that lasts. */
const troubles = new Map();
let reported = null; // The work that the report on the screen covers.
let making = false;

// Acting

/** Says what came of the last action, until the next one. `again` offers to repeat it. */
function tell(words, again = null) {
  const retry = again && button({ onclick: again }, "Try again");
  const close = button({ onclick: () => tell("") }, "Dismiss");
  $("outcome").replaceChildren(words && element("p", { className: again ? "notice row" : "done row" }, element("span", {}, words), retry, close));
}

/** Does some `work`, which gives what to tell. Where it fails, the lead is told `what` was not done. */
async function act(what, work) {
  tell("");
  try {
    tell((await work()) ?? "");
  } catch (failure) {
    return tell(`Could not ${what}. ${failure.status ? failure.message : "The server did not answer."}`, () => act(what, work));
  }
  await Promise.all([team, status].map(refresh));
}

function invite(name) {
  act(`make a link for ${name}`, async () => {
    showLink(name, (await call("lead/invite", { name })).link);
    $("name").value = "";
  });
}

function revoke(name) {
  act(`revoke the links of ${name}`, async () => {
    await call("lead/revoke", { name });
    hideLinks(name);
    return `The links of ${name} no longer work. Their answers stay.`;
  });
}

const read = (flag) => act("show that item", () => readFlag(flag));

async function savePolicy(name) {
  const policy = await call("lead/policy", { name }, SLOW);
  const href = fileOf(`${JSON.stringify(policy, null, 2)}\n`);
  element("a", { href, download: "policy.json" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

const OWN = {
  policy: ({ job = "" }) => act("download the policy", () => savePolicy(job)),
  invite({ name = "" }) {
    $("name").value = name;
    $("name").focus();
  },
  async report() {
    $("report-title").scrollIntoView();
    await makeReport();
    $("report-title").scrollIntoView();
  },
};

/** Runs a control, as `overview.py` describes them. */
function run(control) {
  const { words, form, given, call: path, job, own } = control;
  if (own) OWN[own](control);
  else if (form) act(`open “${words}”`, () => fillIn(form, given));
  else act(`${path.replace("-", " ")} ${job}`, async () => void (await call(`lead/${path}`, { name: job }, SLOW)));
}

// The report

const fileOf = (text) => URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));

async function makeReport() {
  if (making) return;
  making = true;
  write("report-state", "Making the report…");
  try {
    const { url, page } = await call("lead/report", {}, SLOW);
    $("report").replaceChildren(element("iframe", { src: url, title: "The report" }));
    URL.revokeObjectURL($("download").href);
    Object.assign($("download"), { hidden: false, href: fileOf(page) });
    write("make-report", "Update the report");
    write("report-state", `The report is ready, as of ${clock()}.`);
  } catch (failure) {
    write("report-state", `Could not make the report. ${failure.status ? failure.message : "The server did not answer."}`);
  }
  making = false;
}

// Keeping fresh

async function team() {
  const found = await call("lead/team");
  entitle(found.title);
  showTeam(found, { invite, revoke, read });
}

async function status() {
  const found = await call("lead/status", null, SLOW);
  showStatus(found, run);
  const work = JSON.stringify(found.jobs);
  if (found.jobs.length && found.jobs.every((job) => job.state !== "running") && work !== reported && !making) {
    reported = work;
    makeReport();
  }
}

async function refresh(part) {
  try {
    await part();
    troubles.delete(part);
  } catch (failure) {
    if (failure.status === 401) return turnAway();
    troubles.set(part, `${failure.message} The figures may be out of date. Trying again…`);
  }
  write("trouble", [...troubles.values()][0] ?? "");
}

async function keepFresh(part) {
  while (!$("inside").hidden) {
    if (!document.hidden) await refresh(part);
    await pause(REFRESH_MS);
  }
}

if (await enter("lead", "lead/team")) {
  $("inside").hidden = false;
  $("make-report").onclick = makeReport;
  $("invite").onsubmit = (event) => {
    event.preventDefault();
    invite($("name").value.trim());
  };
  [team, status].forEach(keepFresh);
}

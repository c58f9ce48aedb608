// Calls to the server, as whoever's link opened this tab.
import { pause, shutOut, write } from "./dom.js";

const TOKEN = `crywolf token ${new URL(".", location).pathname}`;

// The token leaves the address bar at once. Session storage belongs to one tab and one port.
if (location.hash.length > 1) {
  sessionStorage.setItem(TOKEN, location.hash.slice(1).match(/^[\w-]*/)[0]);
  history.replaceState(null, "", location.pathname);
}
const token = sessionStorage.getItem(TOKEN);
addEventListener("hashchange", () => location.reload());
addEventListener("pageshow", (event) => event.persisted && location.reload());

/** `status` is 0 where no reply came. */
export class Failure extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** For a call that waits on statistics. */
export const SLOW = { seconds: 3600 };

/** Gives the reply's JSON, or with `as: "blob"` its bytes. A `body` makes it a POST. */
export async function call(path, body, { seconds = 15, keepalive = false, as = "json" } = {}) {
  try {
    const response = await fetch(`api/${path}`, {
      method: body ? "POST" : "GET",
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(seconds * 1000),
      keepalive,
    });
    if (response.ok) return await response[as]();
    const ours = response.headers.get("Content-Type")?.startsWith("text/plain");
    throw new Failure(response.status, ours ? await response.text() : "The server did not answer.");
  } catch (error) {
    throw error instanceof Failure ? error : new Failure(0, "There is no connection to the server.");
  }
}

export function turnAway(more = "") {
  if (token) shutOut("This link does not work", `It was revoked, or is for another project. Ask the project's lead for a new one. ${more}`);
  else shutOut("Open your own link", "Each person has a secret link from the project's lead. Open yours in this tab.");
}

/** The first call of the page for a `role`. Gives nothing if the visitor does not belong there. */
export async function enter(role, path) {
  while (token) {
    try {
      if ((await call("visitor")).role !== role) return location.replace(role === "lead" ? "./" : "lead");
      const reply = await call(path);
      write("trouble", "");
      return reply;
    } catch (failure) {
      if (failure.status === 401) break;
      write("trouble", `${failure.message} Trying again…`);
      await pause(1000);
    }
  }
  turnAway();
}

// Says what is amiss: with the page's own link to control, and with the cluster.

import { byId, counted, say } from "./dom.js";

/**
 * @import {Cluster} from "./cluster.js"
 * @import {Feed, State} from "./feed.js"
 */

/** @type {Record<State, {status: string, explain?: (detail: string) => string}>} */
const STATES = {
  live: { status: "Live" },
  late: { status: "Waiting for control" },
  key: { status: "Key needed" },
  host: {
    status: "Host name refused",
    explain: () =>
      `This control has no API key, so it refuses the host name ${location.hostname}. ` +
      "Open the map by its IP address or as localhost, or start control with TICKMESH_API_KEY.",
  },
  database: {
    status: "Database is away",
    explain: () => "Control cannot reach its database; its log says why. Play goes on, and logins are refused.",
  },
  starting: {
    status: "Control is starting",
    explain: () => "Control is starting. If that lasts, it is waiting for its database; its log says why.",
  },
  failure: { status: "Control failed", explain: (detail) => `Control failed: ${detail}. Trying again.` },
  offline: { status: "Offline", explain: () => "This device has no network. Trying again." },
  away: { status: "Control is away", explain: (detail) => `No news from control (${detail}). Trying again.` },
};

/** @param {Feed} feed */
export function showState({ state, detail, heardAt }) {
  const { status, explain } = STATES[state];
  const age = heardAt ? ` This is the world at ${new Date(heardAt).toLocaleTimeString()}.` : "";
  if (document.body.dataset.state !== state) document.body.dataset.state = state;
  say(byId("status"), status);
  say(byId("notice"), explain ? explain(detail) + age : "");
}

/** @param {Cluster} cluster */
export function showWarnings({ maintenance, unreachable, unlisted }) {
  const reason = maintenance ? ` Reason: ${maintenance}` : "";
  say(byId("maintenance"), maintenance === undefined ? "" : `Maintenance is on, so logins are refused.${reason}`);
  const silent = unreachable.length > 1
    ? `${unreachable.length} zone servers do not answer, so their players are not shown.`
    : `Zone server ${unreachable[0]} does not answer, so its players are not shown.`;
  const cut = `${counted(unlisted)} more players are online than the map can list.`;
  say(byId("missing"), [unreachable.length && silent, unlisted && cut].filter(Boolean).join(" "));
}

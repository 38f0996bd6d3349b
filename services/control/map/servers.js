// The totals, and the lists of zone servers and gateways.

import { GATEWAY, ZONE_SERVER } from "./cluster.js";
import { byId, counted, fillList, say } from "./dom.js";

/**
 * @import {Cluster} from "./cluster.js"
 * @import {Row} from "./dom.js"
 * @import {Server} from "./feed.js"
 */

/** @param {Server} server @param {Cluster} cluster @returns {Row} */
function rowOf(server, cluster) {
  const runsZones = server.kind === ZONE_SERVER;
  const silence = cluster.unreachable.includes(server.id) ? "does not answer" : "";
  const state = server.draining ? "draining" : server.cordoned ? "cordoned" : "";
  const busy = runsZones ? `${counted(server.busy_percent)}% busy` : "";
  const names = server.zones.length > 4 ? `${server.zones.length} zones` : server.zones.join(", ");
  return {
    label: server.address.replace(/^https?:\/\//, ""),
    value: counted(server.load),
    note: [silence, state, busy, names].filter(Boolean).join(" · "),
    code: server.id,
    swatch: runsZones ? cluster.colourOf(server.id) : undefined,
    tone: silence ? "poor" : state && "fair",
  };
}

/** @param {Cluster} cluster @param {number} listedPlayers */
export function showServers(cluster, listedPlayers) {
  for (const [id, kind] of /** @type {const} */ ([["zone-servers", ZONE_SERVER], ["gateways", GATEWAY]])) {
    fillList(byId(id), cluster.servers.filter((server) => server.kind === kind).map((it) => rowOf(it, cluster)));
  }
  const zones = new Set([...cluster.zones.values()].map((zone) => zone.part_of || zone.name));
  say(byId("player-count"), counted(listedPlayers + cluster.unlisted));
  say(byId("zone-count"), counted(zones.size));
  say(byId("server-count"), counted(cluster.servers.length));
}

// The chosen player's card, which never lets old figures pass for live ones.

import { PALETTE, UNOWNED } from "./cluster.js";
import { FONT, byId, counted, duration, fillList, penOf, say } from "./dom.js";
import { isSilent, percent, toneOf } from "./links.js";

/**
 * @import {Cluster} from "./cluster.js"
 * @import {Row} from "./dom.js"
 * @import {Dot, Dots} from "./dots.js"
 * @import {Feed, Health, Player} from "./feed.js"
 */

const HISTORY_SAMPLES = 60;
const VERDICTS = { good: "Good link", fair: "Fair link", poor: "Poor link" };

/** One player, as it was last reported. */
export class Choice {
  /** @type {number[]} */ roundTrips = [];
  /** Whether control has stopped listing it. */
  isGone = false;
  /** The zone server that last had it. */
  serverId = "";
  #sampledAt = 0;

  /** @param {Dot} dot */
  constructor(dot) {
    this.dot = dot;
  }

  /** @param {Dots} dots @param {Cluster} cluster */
  update(dots, cluster) {
    const dot = dots.get(this.dot.player.character_id);
    this.isGone = !dot;
    if (!dot || dot.heardAt === this.#sampledAt) return;
    this.dot = dot;
    this.#sampledAt = dot.heardAt;
    this.serverId = cluster.zones.get(dot.player.zone)?.server_id ?? "";
    if (isSilent(dot.player.netcode)) return;
    this.roundTrips = [...this.roundTrips, dot.player.netcode.round_trip_ms].slice(-HISTORY_SAMPLES);
  }
}

/**
 * Why there is no fresh report of the player, if there is none.
 * @param {Choice} choice @param {Cluster} cluster @param {Feed} feed
 */
function whyUnreported({ dot, isGone, serverId }, cluster, feed) {
  if (feed.state !== "live") return "No news of this player";
  const isMissed = dot.heardAt !== feed.heardAt;
  if (isMissed && cluster.unreachable.includes(serverId)) return "Its zone server does not answer";
  if (!isGone) return feed.isLate(dot.heardAt) ? "No news of this player" : "";
  if (cluster.zones.get(dot.player.zone)?.running === false) return "Its zone is not running";
  return cluster.unlisted ? "Not among the players that the map lists" : "No longer in the world";
}

/** @param {Health} link @param {number} silenceMs @returns {Row[]} */
function healthRows(link, silenceMs) {
  const silence = silenceMs < 2000 ? `${counted(silenceMs)} ms` : duration(silenceMs);
  return [
    { label: "Round trip", value: `${counted(link.round_trip_ms)} ms`, tone: toneOf(link, "round_trip_ms") },
    { label: "Last heard", value: `${silence} ago`, tone: toneOf(link, "silence_ms") },
    { label: "Loss down", value: percent(link.loss_down), tone: toneOf(link, "loss_down") },
    { label: "Loss up", value: percent(link.loss_up), tone: toneOf(link, "loss_up") },
    { label: "Starved ticks in 5 s", value: counted(link.recent_starved_ticks) },
    { label: "Corrections in 5 s", value: counted(link.recent_corrections) },
    { label: "Buffered inputs", value: counted(link.buffer_ticks) },
    { label: "Entities in view", value: counted(link.visible) },
    { label: "Sending", value: `${counted(link.down_kbit_s)} of ${counted(link.budget_kbit_s)} kbit/s` },
  ];
}

/** @param {Player} player @param {string} serverId @param {Cluster} cluster @returns {Row[]} */
function identityRows(player, serverId, cluster) {
  const { x, y, z } = player.position;
  return [
    { label: "Character", value: `${player.character_id}` },
    { label: "Account", value: player.account_id },
    { label: "Zone", value: player.zone },
    { label: "Position", value: [x, y, z].map((metres) => metres.toFixed(1)).join(", ") },
    { label: "Server id", value: serverId || "–" },
    { label: "Gateway", value: cluster.server(player.gateway_id)?.address ?? "–" },
    { label: "Gateway id", value: player.gateway_id },
  ];
}

/** @param {number[]} roundTrips */
function drawHistory(roundTrips) {
  const pen = penOf(byId("history"));
  const [{ width, height }, top] = [pen.canvas, Math.max(...roundTrips, 10)];
  pen.clearRect(0, 0, width, height);
  Object.assign(pen, { strokeStyle: PALETTE[0], fillStyle: UNOWNED, lineWidth: 3, font: `20px ${FONT}` });
  pen.fillText(`Round trip, 0 to ${counted(top)} ms`, 14, 26);
  pen.beginPath();
  [...roundTrips].reverse().forEach((ms, age) =>
    pen.lineTo(width * (1 - age / (HISTORY_SAMPLES - 1)), (height - 4) * (1 - (0.55 * ms) / top)));
  pen.stroke();
}

/** @param {Choice | undefined} choice @param {Cluster} cluster @param {Feed} feed */
export function showCard(choice, cluster, feed) {
  byId("card").hidden = !choice;
  if (!choice) return;
  const { player, heardAt } = choice.dot;
  const link = player.netcode;
  const unreported = whyUnreported(choice, cluster, feed);
  const isOld = Boolean(unreported) || isSilent(link);
  const ageMs = link.silence_ms + (unreported ? Math.max(Date.now() - heardAt, 0) : 0);
  byId("card").classList.toggle("old", isOld);
  say(byId("card-name"), player.name);
  byId("verdict").dataset.tone = unreported ? "" : toneOf(link);
  say(byId("verdict"), unreported || (isOld ? "Poor link: silent" : VERDICTS[toneOf(link)]));
  say(byId("age"), isOld ? `Old figures, from ${duration(ageMs)} ago` : "");
  fillList(byId("health"), healthRows(link, ageMs).map((row) => (isOld ? { ...row, tone: "" } : row)));
  fillList(byId("identity"), identityRows(player, choice.serverId, cluster));
  drawHistory(choice.roundTrips);
}

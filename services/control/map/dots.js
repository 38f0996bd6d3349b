// Where each player is drawn: it glides from one answer to the next.

import { POLL_MS, TIMEOUT_MS } from "./feed.js";
import { between, clamp, distance } from "./geometry.js";

/**
 * @import {Level, Player} from "./feed.js"
 * @import {Point} from "./geometry.js"
 * @typedef {object} Dot
 * @property {Player} player
 * @property {number} heardAt When `player` came, by the wall clock.
 * @property {string} place Its map, or its instance.
 * @property {Point} at
 * @property {Point} from
 * @property {Point[]} trail
 * @property {number} crossedAt
 */

/** Anything faster was a teleport, which is drawn as a jump. */
const MAX_SPEED_M_S = 150;
const TRAIL_SAMPLES = 10;
/** For how long a crossing is marked. */
export const CROSSING_MS = 1500;

/** @type {(player: Player) => Point} */
const pointOf = ({ position }) => [position.x, position.z];

export class Dots {
  /** @type {Map<number, Dot>} */ #dots = new Map();
  #glide = { since: 0, ms: POLL_MS };
  #heardAt = 0;

  /** @param {number} id */
  get(id) {
    return this.#dots.get(id);
  }

  all() {
    return [...this.#dots.values()];
  }

  /** @param {Player[]} players @param {Level[]} levels @param {number} heardAt */
  update(players, levels, heardAt) {
    const now = performance.now();
    const elapsed = now - this.#glide.since;
    // A glide outlasts the usual wait, so that a late answer does not show as a stop.
    this.#glide = { since: now, ms: clamp(0.7 * this.#glide.ms + 0.3 * 1.3 * elapsed, POLL_MS, TIMEOUT_MS) };
    const reachM = (MAX_SPEED_M_S * this.#glide.ms) / 1000;
    const instanced = new Set(levels.filter((level) => level.instanced).map((level) => level.name));
    const before = heardAt - this.#heardAt > TIMEOUT_MS ? /** @type {Map<number, Dot>} */ (new Map()) : this.#dots;
    // A player in the middle of a handoff can be missing from one answer.
    this.#dots = new Map([...before].filter(([, dot]) => dot.heardAt === this.#heardAt));
    this.#heardAt = heardAt;
    for (const dot of before.values()) dot.from = dot.at;
    for (const player of players) {
      const [id, at] = [player.character_id, pointOf(player)];
      const place = instanced.has(player.map) ? player.zone : player.map;
      const dot = before.get(id);
      if (dot?.place !== place || distance(dot.at, at) > reachM) {
        this.#dots.set(id, { player, heardAt, place, at, from: at, trail: [], crossedAt: -Infinity });
        continue;
      }
      if (dot.player.zone !== player.zone) dot.crossedAt = now;
      const trail = [...dot.trail.slice(1 - TRAIL_SAMPLES), dot.at];
      this.#dots.set(id, Object.assign(dot, { player, heardAt, trail }));
    }
  }

  /** Moves each dot along. Returns whether any still moves or fades. @param {number} now */
  advance(now) {
    const { since, ms } = this.#glide;
    if (now > since + Math.max(ms, CROSSING_MS)) return false;
    const share = clamp((now - since) / ms);
    for (const dot of this.#dots.values()) dot.at = between(dot.from, pointOf(dot.player), share);
    return true;
  }

  /** @param {string} place @param {Point} point @param {number} reachM */
  nearest(place, point, reachM) {
    const near = this.all().filter((dot) => dot.place === place && distance(dot.at, point) < reachM);
    return near.sort((a, b) => distance(a.at, point) - distance(b.at, point)).at(0);
  }
}

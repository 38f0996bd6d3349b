// Asks control for the world, again and again, and finds out why when there is no answer.

import { byId, say } from "./dom.js";

/**
 * @import {Rect} from "./geometry.js"
 * @typedef {Rect & {name: string}} Area
 * @typedef {Area & {instanced: boolean, zones: Area[], size: number, heights: (number | null)[]}} Level
 * @typedef {{pack: string | null, maps: Level[]}} World
 * @typedef {{id: string, kind: number, address: string, load: number, zones: string[], cordoned: boolean,
 *   draining: boolean, busy_percent: number}} Server
 * @typedef {Record<"min_x" | "min_z" | "max_x" | "max_z", number>} Ground
 * @typedef {{name: string, map: string, instance: boolean, server_id: string, target_server_id: string,
 *   running: boolean, players: number, tick_percent: number, part_of: string, ground: Ground | null}} Zone
 * @typedef {Record<"round_trip_ms" | "loss_down" | "loss_up" | "buffer_ticks" | "recent_starved_ticks" |
 *   "recent_corrections" | "down_kbit_s" | "budget_kbit_s" | "silence_ms" | "visible", number>} Health
 * @typedef {{character_id: number, account_id: string, name: string, zone: string, map: string, gateway_id: string,
 *   position: {x: number, y: number, z: number}, netcode: Health}} Player
 * @typedef {{pack: string | null, servers: Server[], zones: Zone[], players: Player[], unlisted_players?: number,
 *   unreachable_server_ids?: string[], maintenance?: string | null}} Live A replica of release 1 lacks the last three.
 * @typedef {"live" | "late" | "key" | "host" | "database" | "starting" | "failure" | "offline" | "away"} State
 */

/** A little longer than control's cache, so that each answer is new. */
export const POLL_MS = 250;
export const TIMEOUT_MS = 5000;
const RETRY_MS = 1000;
/** The heights are megabytes, and a phone's link may be slow. */
const WORLD_TIMEOUT_MS = 60_000;
/** Longer than the 2 s that control waits for a zone server. */
const LATE_MS = 3000;
/** What control's `tickmesh-cause` header can say. @type {State[]} */
const CAUSES = ["key", "host", "database", "starting", "failure"];

class Refusal extends Error {
  /** @param {State} state @param {string} detail */
  constructor(state, detail) {
    super(detail);
    this.state = state;
  }
}

/** @param {unknown} error */
function toRefusal(error) {
  if (error instanceof Refusal) return error;
  if (!navigator.onLine) return new Refusal("offline", "");
  const { name, message } = /** @type {Error} */ (error);
  return new Refusal("away", name === "TimeoutError" ? "it takes too long to answer" : message);
}

/** @param {string} path @param {number} timeoutMs @returns {Promise<unknown>} */
async function get(path, timeoutMs) {
  const key = sessionStorage.getItem("key");
  const headers = new Headers(key ? { Authorization: `Bearer ${key}` } : {});
  const response = await fetch(path, { headers, cache: "no-store", signal: AbortSignal.timeout(timeoutMs) });
  if (response.ok) return response.json();
  const cause = CAUSES.find((known) => known === response.headers.get("tickmesh-cause"));
  if (cause) throw new Refusal(cause, await response.text());
  if (response.status === 401) throw new Refusal("key", "HTTP 401");
  throw new Refusal("away", `HTTP ${response.status}, perhaps from a proxy`);
}

/** @param {string} refusal What control said of the last key. */
async function askForKey(refusal) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("prompt"));
  const input = /** @type {HTMLInputElement} */ (byId("key"));
  // What follows the semicolon is advice for programs.
  say(byId("refusal"), sessionStorage.getItem("key") ? `Refused: ${refusal.split("; ")[0]}.` : "");
  dialog.showModal();
  await new Promise((closed) => (dialog.onclose = closed));
  sessionStorage.setItem("key", input.validity.valid ? input.value.trim() : "");
  input.value = "";
}

/** Keeps the page supplied. */
export class Feed {
  /** @type {State} */ #state = "late";
  /** @type {World | undefined} */ #world;
  #pauseMs = POLL_MS;
  /** The words of the last refusal. */
  detail = "";
  /** When the last answer came. By the wall clock, which runs on while a phone sleeps. */
  heardAt = 0;

  /** @returns {State} */
  get state() {
    return this.#state === "live" && this.isLate(this.heardAt) ? "late" : this.#state;
  }

  /** Whether what came at this time should have been replaced by now. @param {number} heardAt */
  isLate(heardAt) {
    return Date.now() - heardAt > this.#pauseMs + LATE_MS;
  }

  /** @param {(live: Live, levels: Level[]) => void} onLive @param {() => void} onChange */
  async run(onLive, onChange) {
    for (;;) {
      const answer = await this.#ask();
      if (answer) onLive(answer.live, answer.world.maps);
      onChange();
      if (this.#state === "key") {
        await askForKey(this.detail);
        continue;
      }
      // A hidden tab gets no frames, and so asks nothing.
      await new Promise((done) => setTimeout(() => requestAnimationFrame(done), answer ? this.#pauseMs : RETRY_MS));
    }
  }

  async #ask() {
    try {
      let live = /** @type {Live} */ (await get("map/live", TIMEOUT_MS));
      if (live.pack !== this.#world?.pack) {
        this.#world = /** @type {World} */ (await get("map/world", WORLD_TIMEOUT_MS));
        // That may have taken long.
        live = /** @type {Live} */ (await get("map/live", TIMEOUT_MS));
      }
      this.#state = "live";
      this.heardAt = Date.now();
      // A large world is asked less often.
      this.#pauseMs = Math.max(POLL_MS, live.players.length / 10);
      return { live, world: this.#world };
    } catch (error) {
      const refusal = toRefusal(error);
      this.#state = refusal.state;
      this.detail = refusal.message;
      // Control may come back with another world, and only a pack's id would show that.
      if (!this.#world?.pack) this.#world = undefined;
      return undefined;
    }
  }
}

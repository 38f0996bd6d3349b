// The list of the players on the worst links.

import { byId, counted, duration, fillList, focusByArrows } from "./dom.js";
import { badness, isSilent, percent, toneOf } from "./links.js";

/**
 * @import {Row} from "./dom.js"
 * @import {Dots} from "./dots.js"
 * @import {Player} from "./feed.js"
 */

const COUNT = 5;
/** The order stands still this long, and again after each touch, so that a tap gets the row that it was meant for. */
const HOLD_MS = 2000;

const list = byId("worst");

/** @param {Player} player @returns {Row} */
function rowOf({ name, character_id: id, netcode: link }) {
  const value = isSilent(link) ? `silent ${duration(link.silence_ms)}` : `${counted(link.round_trip_ms)} ms`;
  const note = `#${id} · loss ${percent(link.loss_down)} down, ${percent(link.loss_up)} up`;
  return { label: name, value, note, tone: toneOf(link) };
}

export class WorstLinks {
  /** @type {number[]} */ #ids = [];
  #heldUntil = 0;
  #onPick;

  /** @param {(id: number) => void} onPick */
  constructor(onPick) {
    this.#onPick = onPick;
    for (const type of ["pointerdown", "pointermove", "keydown"]) list.addEventListener(type, () => this.#hold());
    focusByArrows(list);
  }

  /** @param {Dots} dots */
  update(dots) {
    if (performance.now() >= this.#heldUntil || !this.#ids.length) {
      const rated = dots.all().map(({ player }) => ({ id: player.character_id, badness: badness(player.netcode) }));
      this.#ids = rated.sort((a, b) => b.badness - a.badness || a.id - b.id).slice(0, COUNT).map(({ id }) => id);
      this.#hold();
    }
    const players = this.#ids.flatMap((id) => dots.get(id)?.player ?? []);
    fillList(list, players.map(rowOf), (index) => this.#onPick(players[index].character_id));
    byId("worst-title").hidden = !players.length;
  }

  #hold() {
    this.#heldUntil = performance.now() + HOLD_MS;
  }
}

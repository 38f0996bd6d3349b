// What part of a level is on the screen.

import { between, clamp, minus } from "./geometry.js";

/** @import {Point, Rect} from "./geometry.js" */

/** In pixels a metre. */
const [MIN_SCALE, MAX_SCALE] = [0.001, 100];
/** Around a fitted level, on both sides together. @type {Point} */
const PADDING = [48, 72];
/** A fitted level leaves this much for the card if it can, so that it need not move when the card opens. */
const CARD_PX = 286;
/** The ring of a followed player stays this far inside the clear part. */
const MARGIN_PX = 16;
/** The time in which a followed player gets two thirds of the way to the middle. */
const EASE_MS = 150;

export class Camera {
  /** The place at the top left corner. @type {Point} */ #origin = [0, 0];
  /** @type {Rect | undefined} */ #level;
  /** The scale that the operator zoomed to, or none while the level is fitted. @type {number | undefined} */ #wanted;
  /** Where on the screen the followed player is. @type {Point | undefined} */ #held;
  /** @type {Point} */ size = [0, 0];
  /** The size of the part that nothing covers, which starts at the top left corner. @type {Point} */ clear = [0, 0];
  scale = 1;
  /** Whether the level must be drawn again. */
  isStale = true;

  /** @param {Point} point @returns {Point} */
  toScreen([x, z]) {
    return [(x - this.#origin[0]) * this.scale, (z - this.#origin[1]) * this.scale];
  }

  /** @param {Point} point @returns {Point} */
  toWorld([x, y]) {
    return [x / this.scale + this.#origin[0], y / this.scale + this.#origin[1]];
  }

  /** @param {Point} size @param {Point} clear */
  resize(size, clear) {
    const shift = minus(this.size, size);
    this.size = size;
    this.clear = clear;
    if (this.#wanted === undefined) this.fit();
    else this.pan([shift[0] / 2, shift[1] / 2]);
  }

  /** Shows another level, or a new version of one. The zoom is kept if the level fills it. @param {Rect} level */
  enter(level) {
    this.#level = level;
    this.isStale = true;
    if (this.#wanted === undefined) this.fit();
    else this.#scaleAbout(Math.max(this.#wanted, this.#fittingScale(level)), this.#middle());
  }

  /** Shows the whole level. */
  fit() {
    this.#wanted = undefined;
    this.#held = undefined;
    if (!this.#level) return;
    const { min, max } = this.#level;
    this.scale = this.#fittingScale(this.#level);
    const spare = this.size[0] - PADDING[0] - (max[0] - min[0]) * this.scale;
    const isNarrow = this.size[0] < 2 * CARD_PX;
    const width = Math.min(this.clear[0], this.size[0] - (isNarrow ? 0 : clamp(spare, 0, CARD_PX)));
    this.#put(between(min, max, 0.5), [width / 2, this.clear[1] / 2]);
  }

  /** Moves the view right and down. @param {Point} by */
  pan(by) {
    this.#wanted ??= this.scale;
    this.#put(this.toWorld(by), [0, 0]);
  }

  /** Zooms about the followed player, or else about a point of the screen. @param {number} factor */
  zoom(factor, about = this.#middle()) {
    this.#wanted = clamp(this.scale * factor, MIN_SCALE, MAX_SCALE);
    this.#scaleAbout(this.#wanted, this.#held ?? about);
  }

  /**
   * Keeps a place in the clear part: in its middle, unless the level is fitted.
   * @param {Point} at @param {number} ms The time since the last frame.
   */
  follow(at, ms) {
    const held = (this.#wanted === undefined ? undefined : this.#held) ?? this.toScreen(at);
    const inside = (/** @type {number} */ axis) => clamp(held[axis], MARGIN_PX, this.clear[axis] - MARGIN_PX);
    this.#held = [inside(0), inside(1)];
    if (this.#wanted !== undefined) this.#held = between(this.#held, this.#middle(), 1 - Math.exp(-ms / EASE_MS));
    if (Math.hypot(...minus(this.toScreen(at), this.#held)) > 0.05) this.#put(at, this.#held);
  }

  /** Forgets the place that was followed. */
  release() {
    this.#held = undefined;
  }

  /** @returns {Point} */
  #middle() {
    return between([0, 0], this.clear, 0.5);
  }

  /** @param {Rect} level */
  #fittingScale({ min, max }) {
    const scales = [0, 1].map((axis) => {
      const room = this.clear[axis];
      return (room - Math.min(PADDING[axis], room / 8)) / (max[axis] - min[axis]);
    });
    return clamp(Math.min(...scales), MIN_SCALE, MAX_SCALE);
  }

  /** @param {number} scale @param {Point} about */
  #scaleAbout(scale, about) {
    const fixed = this.toWorld(about);
    this.scale = scale;
    this.#put(fixed, about);
  }

  /** @param {Point} place @param {Point} onScreen */
  #put(place, [x, y]) {
    this.#origin = minus(place, [x / this.scale, y / this.scale]);
    this.isStale = true;
  }
}

// The map chooser: which map or instance is shown, as instances open and close.

import { byId } from "./dom.js";

/**
 * @import {Level, Zone} from "./feed.js"
 * @typedef {{name: string, level: Level}} Place A map, or an instance of one.
 */

/** For how long a closing is told after the view has moved on by itself. */
const NEWS_MS = 8000;

const chooser = /** @type {HTMLSelectElement} */ (byId("chooser"));
const isInstance = (/** @type {Place} */ place) => place.name !== place.level.name;

export class Places {
  /** An instanced map is listed by its own name only while it has no instance. @type {Place[]} */ #open = [];
  #news = { text: "", until: 0 };
  /** @type {Place | undefined} */ shown;

  /** @param {() => void} onPick Called when the operator has picked a place. */
  constructor(onPick) {
    chooser.onchange = () => {
      this.#news.until = 0;
      this.show(chooser.value);
      onPick();
    };
  }

  /** What has become of the place that was shown, if anything has. */
  get notice() {
    return this.#isClosed() || Date.now() < this.#news.until ? this.#news.text : "";
  }

  /** Does nothing unless the place is open. @param {string} name */
  show(name) {
    this.shown = this.#find(name) ?? this.shown;
    this.#fillChooser();
  }

  /** @param {Level[]} levels @param {Zone[]} zones */
  update(levels, zones) {
    const [before, wasClosed, known] = [this.shown, this.#isClosed(), new Set(this.#open.map(({ name }) => name))];
    this.#open = levels.flatMap((level) => {
      const instances = zones.filter((zone) => zone.instance && zone.map === level.name).map((zone) => zone.name);
      return (instances.length ? instances : [level.name]).map((name) => ({ name, level }));
    });
    const siblings = this.#open.filter((place) => place.level.name === before?.level.name);
    const same = before && this.#find(before.name);
    if (!before || same) {
      this.shown = same ?? this.#open[0];
      if (wasClosed) this.#news.until = 0;
    } else if (!siblings.length) {
      this.shown = this.#open[0];
      this.#tell(`The map ${before.level.name} is no longer in the world.`);
    } else if (!isInstance(before)) {
      this.shown = siblings[0];
    } else {
      if (!wasClosed) this.#tell(`The instance ${before.name} has closed.`);
      // Where instances open all the time, a new one is no more likely than the rest to be the one that is wanted.
      const isSuccessor = siblings.length === 1 && isInstance(siblings[0]) && !known.has(siblings[0].name);
      this.shown = isSuccessor ? siblings[0] : { name: before.name, level: siblings[0].level };
    }
    this.#fillChooser();
  }

  /** @param {string} name */
  #find(name) {
    return this.#open.find((place) => place.name === name);
  }

  #isClosed() {
    return this.shown !== undefined && !this.#find(this.shown.name);
  }

  /** @param {string} text */
  #tell(text) {
    this.#news = { text, until: Date.now() + NEWS_MS };
  }

  /** Touches only the options that change, so that a list that is open stays usable. */
  #fillChooser() {
    if (!this.shown) return;
    const labels = new Map(this.#open.map(({ name }) => [name, name]));
    if (this.#isClosed()) labels.set(this.shown.name, `${this.shown.name} (closed)`);
    for (const option of [...chooser.options]) {
      if (labels.get(option.value) !== option.textContent) option.remove();
    }
    [...labels].forEach(([name, label], index) => {
      if (chooser.options[index]?.value !== name) chooser.add(new Option(label, name), index);
    });
    chooser.length = labels.size;
    if (chooser.value !== this.shown.name) chooser.value = this.shown.name;
  }
}

// Finds players by name, account or id.

import { byId, counted, fillList, focusByArrows, isStacked, say } from "./dom.js";

/** @import {Player} from "./feed.js" */

const MAX_SHOWN = 20;

const input = /** @type {HTMLInputElement} */ (byId("search"));
const list = byId("matches");

/** Drops case and accents, which a phone's keyboard adds or makes hard to type. @param {string} text */
const fold = (text) => text.toLowerCase().normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toUpperCase();

/** The players that match, best first. @param {Player[]} players @param {string} typed */
function match(players, typed) {
  const [wanted, id] = [fold(typed), Number(fold(typed).match(/^#?\s*(\d+)$/)?.[1])];
  const ranked = players.map((player) => {
    const [name, account] = [fold(player.name), fold(player.account_id)];
    const ways = [
      // Nobody can hide another's id by taking it as a name.
      player.character_id === id && wanted.startsWith("#"),
      player.name === typed,
      name === wanted,
      player.character_id === id,
      account === wanted,
      name.startsWith(wanted),
      name.includes(wanted),
      account.includes(wanted),
    ];
    return { player, rank: ways.indexOf(true), name };
  });
  return ranked
    .filter(({ rank }) => rank >= 0)
    .sort((a, b) =>
      a.rank - b.rank ||
      a.name.length - b.name.length ||
      Number(a.name > b.name) - Number(a.name < b.name) ||
      a.player.character_id - b.player.character_id)
    .map(({ player }) => player);
}

export class Search {
  /** None until control has answered. @type {Player[] | undefined} */ #players;
  /** @type {Player[]} */ #shown = [];
  /** The id that the arrows have moved to, which stays marked as others come and go. @type {number | undefined} */
  #marked;
  #onPick;

  /** @param {(id: number) => void} onPick */
  constructor(onPick) {
    this.#onPick = onPick;
    input.oninput = () => {
      this.#marked = undefined;
      list.scrollTop = 0;
      this.#show();
      // Otherwise the matches are below the screen, or behind its keyboard.
      if (isStacked()) input.scrollIntoView({ block: "start" });
    };
    input.onkeydown = (event) => this.#handleKey(event);
    focusByArrows(list);
  }

  /** @param {Player[]} players */
  update(players) {
    this.#players = players;
    this.#show();
  }

  #markedIndex() {
    return Math.max(this.#shown.findIndex((player) => player.character_id === this.#marked), 0);
  }

  /** @param {number} index */
  #mark(index) {
    this.#marked = this.#shown.at(index % this.#shown.length)?.character_id;
    this.#show();
  }

  /** @param {number} index */
  #pick(index) {
    const id = this.#shown[index].character_id;
    this.#mark(index);
    this.#onPick(id);
  }

  /** @param {KeyboardEvent} event */
  #handleKey(event) {
    if (event.isComposing || !this.#shown.length) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      this.#mark(this.#markedIndex() + step);
      list.children[this.#markedIndex()].scrollIntoView({ block: "nearest" });
    } else if (event.key === "Enter") {
      this.#pick(this.#markedIndex());
    }
  }

  #show() {
    if (!this.#players) return;
    const typed = input.value.trim();
    const found = typed ? match(this.#players, typed) : [];
    this.#shown = found.slice(0, MAX_SHOWN);
    const rows = this.#shown.map((player) => ({ label: player.name, value: `#${player.character_id}` }));
    const marked = this.#markedIndex();
    fillList(list, rows, (index) => this.#pick(index)).forEach((button, index) => {
      Object.assign(button, { id: `match-${index}`, role: "option", ariaSelected: `${index === marked}` });
      button.parentElement?.setAttribute("role", "none");
    });
    input.ariaExpanded = `${rows.length > 0}`;
    input.setAttribute("aria-activedescendant", rows.length ? `match-${marked}` : "");
    const more = found.length > MAX_SHOWN ? `And ${counted(found.length - MAX_SHOWN)} more` : "";
    say(byId("search-note"), typed && !found.length ? "No match among the players on the map" : more);
  }
}

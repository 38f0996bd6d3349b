// Puts text on the page. Every name gets there through textContent or fillText, so that none can be markup.

/** @import {Point} from "./geometry.js" */
/** @typedef {{label: string, value: string, note?: string, code?: string, tone?: string, swatch?: string}} Row */

export const INK = "#0a0e14";
export const FONT = "Inter, system-ui, sans-serif";
const CELLS = /** @type {const} */ (["label", "value", "note", "code"]);

export const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
export const penOf = (/** @type {HTMLElement} */ canvas) =>
  /** @type {CanvasRenderingContext2D} */ (/** @type {HTMLCanvasElement} */ (canvas).getContext("2d"));
/** Whether the window is so small that the lists are below the map. */
export const isStacked = () => document.documentElement.scrollHeight > innerHeight + 1;
export const counted = (/** @type {number} */ value) => Math.round(value).toLocaleString("en");

/** @param {number} ms */
export function duration(ms) {
  const seconds = Math.floor(ms / 1000);
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)} min` : `${Math.floor(seconds / 3600)} h`;
}

/**
 * Hides an element that has nothing to say. The same text is not written again, which would drop a selection.
 * @param {HTMLElement} element @param {string} text
 */
export function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
  element.hidden = !text;
}

/** @param {"div" | "button"} tag */
function makeItem(tag) {
  const item = document.createElement("li");
  const box = item.appendChild(Object.assign(document.createElement(tag), { className: "row" }));
  box.append(...CELLS.map((className) => Object.assign(document.createElement("bdi"), { className })));
  return item;
}

/**
 * Updates a list in place, so that focus, clicks and selected text survive. Returns each row's element.
 * @param {HTMLElement} list @param {Row[]} rows @param {(index: number) => void} [onPick] Makes the rows buttons.
 */
export function fillList(list, rows, onPick) {
  while (list.children.length > rows.length) list.lastElementChild?.remove();
  return rows.map((row, index) => {
    const item = list.children[index] ?? list.appendChild(makeItem(onPick ? "button" : "div"));
    const box = /** @type {HTMLElement} */ (item.firstChild);
    if (onPick) box.onclick = () => onPick(index);
    box.dataset.tone = row.tone ?? "";
    box.style.setProperty("--swatch", row.swatch ?? null);
    CELLS.forEach((name, column) => say(/** @type {HTMLElement} */ (box.children[column]), row[name] ?? ""));
    box.title = row.label;
    return box;
  });
}

/** Lets the up and down arrows move the focus among a list's buttons. @param {HTMLElement} list */
export function focusByArrows(list) {
  list.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const buttons = [...list.querySelectorAll("button")];
    buttons.at((buttons.findIndex((button) => button === event.target) + step) % buttons.length)?.focus();
  });
}

/** @param {CanvasRenderingContext2D} pen @param {string} text */
export function labelWidth(pen, text) {
  pen.font = `600 12px ${FONT}`;
  return pen.measureText(text).width + 16;
}

/** @param {CanvasRenderingContext2D} pen @param {string} text @param {Point} at @param {string} colour */
export function drawLabel(pen, text, [x, y], colour) {
  pen.fillStyle = `${INK}d9`;
  pen.beginPath();
  pen.roundRect(x, y, labelWidth(pen, text), 22, 6);
  pen.fill();
  pen.fillStyle = colour;
  pen.fillText(text, x + 8, y + 15);
}

// Turns the mouse, fingers and keys on the map into what they mean.

import { between, distance, minus } from "./geometry.js";

/**
 * @import {Point} from "./geometry.js"
 * @typedef {object} Actions
 * @property {(by: Point) => void} pan
 * @property {(factor: number, about?: Point) => void} zoom
 * @property {() => void} press The first finger or the button has gone down.
 * @property {(factor: number, about: Point, by: Point) => void} pinch
 * @property {(at: Point, reachPx: number) => void} tap
 * @property {(at: Point | undefined, reachPx: number) => void} hover
 * @property {() => void} fit
 * @property {() => void} close
 */

/** How far a tap may slip, and how far from a dot it may land. A finger is less exact. */
const [MOUSE, FINGER] = [{ slipPx: 4, reachPx: 16 }, { slipPx: 10, reachPx: 24 }];
const KEY_PAN_PX = 60;
export const ZOOM_STEP = 1.5;

/** @param {HTMLElement} surface @param {Actions} actions */
function watchPointers(surface, actions) {
  /** Where each pointer that is down was last acted on. @type {Map<number, Point>} */ const down = new Map();
  /** @type {"tap" | "drag" | "pinch"} */ let gesture = "tap";
  /** @type {(event: PointerEvent) => Point} */ const pointOf = (event) => [event.offsetX, event.offsetY];
  const toleranceOf = (/** @type {PointerEvent} */ event) => (event.pointerType === "mouse" ? MOUSE : FINGER);

  surface.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || down.size === 2) return;
    gesture = down.size ? "pinch" : "tap";
    if (!down.size) actions.press();
    down.set(event.pointerId, pointOf(event));
    surface.setPointerCapture(event.pointerId);
  });
  surface.addEventListener("pointermove", (event) => {
    const [last, point] = [down.get(event.pointerId), pointOf(event)];
    if (last && gesture === "tap" && distance(last, point) > toleranceOf(event).slipPx) gesture = "drag";
    if (last && gesture !== "tap") {
      const other = [...down].find(([id]) => id !== event.pointerId)?.[1];
      down.set(event.pointerId, point);
      if (other) {
        const [from, to] = [between(last, other, 0.5), between(point, other, 0.5)];
        actions.pinch(Math.max(distance(point, other), 1) / Math.max(distance(last, other), 1), from, minus(from, to));
      } else if (gesture === "drag") {
        // Not after a pinch, whose fingers never lift together.
        actions.pan(minus(last, point));
      }
    }
    if (event.pointerType !== "touch") actions.hover(point, down.size ? 0 : toleranceOf(event).reachPx);
  });
  surface.addEventListener("pointerup", (event) => {
    if (down.delete(event.pointerId) && gesture === "tap") actions.tap(pointOf(event), toleranceOf(event).reachPx);
  });
  surface.addEventListener("pointercancel", (event) => down.delete(event.pointerId));
  surface.addEventListener("lostpointercapture", (event) => down.delete(event.pointerId));
  surface.addEventListener("pointerleave", () => actions.hover(undefined, 0));
  // A tap opens the card, and the click that follows it must not land on a button that has just come under the finger.
  surface.addEventListener("touchend", (event) => event.cancelable && event.preventDefault());
}

/** @param {HTMLElement} surface @param {Actions} actions */
function watchKeys(surface, actions) {
  /** @type {Record<string, () => void>} */
  const keys = {
    ArrowLeft: () => actions.pan([-KEY_PAN_PX, 0]),
    ArrowRight: () => actions.pan([KEY_PAN_PX, 0]),
    ArrowUp: () => actions.pan([0, -KEY_PAN_PX]),
    ArrowDown: () => actions.pan([0, KEY_PAN_PX]),
    "+": () => actions.zoom(ZOOM_STEP),
    "=": () => actions.zoom(ZOOM_STEP),
    "-": () => actions.zoom(1 / ZOOM_STEP),
    0: actions.fit,
    Escape: actions.close,
  };
  surface.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !keys[event.key]) return;
    event.preventDefault();
    keys[event.key]();
  });
}

/** @param {HTMLElement} surface @param {Actions} actions */
export function watchGestures(surface, actions) {
  watchPointers(surface, actions);
  watchKeys(surface, actions);
  surface.addEventListener("wheel", (event) => {
    event.preventDefault();
    actions.zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), [event.offsetX, event.offsetY]);
  }, { passive: false });
}

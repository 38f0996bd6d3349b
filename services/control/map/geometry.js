// Points, rectangles and round numbers.

/**
 * @typedef {[number, number]} Point x and z in metres, or x and y in CSS pixels.
 * @typedef {{min: Point, max: Point}} Rect
 */

export const clamp = (/** @type {number} */ value, low = 0, high = 1) => Math.min(Math.max(value, low), high);
/** @type {(a: Point, b: Point) => number} */
export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
/** @type {(a: Point, b: Point) => Point} */
export const minus = (a, b) => [a[0] - b[0], a[1] - b[1]];
/** @type {(a: Point, b: Point, share: number) => Point} */
export const between = (a, b, share) => [a[0] + (b[0] - a[0]) * share, a[1] + (b[1] - a[1]) * share];

/** The largest of 1, 2, 5, 10, 20 and so on that is at most `limit`. @param {number} limit */
export function roundStep(limit) {
  const decade = 10 ** Math.floor(Math.log10(limit));
  return decade * ([5, 2].find((step) => step * decade <= limit) ?? 1);
}

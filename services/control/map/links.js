// Rates a player's link.

/** @import {Health} from "./feed.js" */

/** Where each measure turns fair, and poor. @type {{measure: keyof Health, fair: number, poor: number}[]} */
const LIMITS = [
  { measure: "round_trip_ms", fair: 150, poor: 300 },
  { measure: "loss_down", fair: 0.02, poor: 0.1 },
  { measure: "loss_up", fair: 0.02, poor: 0.1 },
  { measure: "silence_ms", fair: 300, poor: 1000 },
];
const TONES = /** @type {const} */ (["good", "fair", "poor"]);
/** A link's other measures stand still while nothing arrives. Past this, they no longer describe it. */
const SILENT_MS = 2000;

export const percent = (/** @type {number} */ share) => `${(share * 100).toFixed(1)}%`;
export const isSilent = (/** @type {Health} */ link) => link.silence_ms >= SILENT_MS;

/** Rates one measure of a link, or the worst of all. @param {Health} link @param {keyof Health} [only] */
export function toneOf(link, only) {
  const reaches = (/** @type {"fair" | "poor"} */ grade) =>
    LIMITS.some((limit) => (!only || limit.measure === only) && link[limit.measure] >= limit[grade]);
  return reaches("poor") ? "poor" : reaches("fair") ? "fair" : "good";
}

/** Orders links by their tone, and then by how near their measures come to poor. @param {Health} link */
export function badness(link) {
  // A short silence is only the gap between two packets.
  const telling = LIMITS.filter(({ measure, fair }) => measure !== "silence_ms" || link.silence_ms >= fair);
  const sum = telling.reduce((total, { measure, poor }) => total + link[measure] / poor, 0);
  return TONES.indexOf(toneOf(link)) + sum / (1 + sum);
}

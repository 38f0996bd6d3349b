// Makes a picture of a level's heights.

import { penOf } from "./dom.js";
import { clamp, roundStep } from "./geometry.js";

/** @import {Level} from "./feed.js" */

/** Tints by height, lights from the north-west, and traces contours in units of one sample. @param {Level} level */
export function reliefOf(level) {
  const { size, heights, min, max } = level;
  const sorted = Float32Array.from(heights.filter((height) => height !== null)).sort();
  // Percentiles, so that one tower or pit does not flatten the rest.
  const [low, high] = [0.01, 0.99].map((share) => sorted[Math.floor(sorted.length * share)] ?? 0);
  const span = Math.max(high - low, 4);
  const [cellX, cellZ] = [0, 1].map((axis) => (max[axis] - min[axis]) / size);
  const interval = roundStep(span / 8);
  const pixels = new ImageData(size, size);
  const contours = new Path2D();
  heights.forEach((height, index) => {
    if (height === null) return;
    const [column, row] = [index % size, Math.floor(index / size)];
    const near = (/** @type {number} */ right, /** @type {number} */ down) =>
      heights[clamp(row + down, 0, size - 1) * size + clamp(column + right, 0, size - 1)] ?? height;
    // Slopes count fourfold, or gentle hills would not show.
    const [east, south] = [(near(1, 0) - near(-1, 0)) * (2 / cellX), (near(0, 1) - near(0, -1)) * (2 / cellZ)];
    const light = clamp((0.5 * east + 0.5 * south + 0.71) / Math.hypot(east, south, 1));
    const isShaded = [1, 2, 3, 4].some((step) => near(-step, -step) - height > step * Math.hypot(cellX, cellZ) * 0.7);
    const gain = (0.3 + light) * (isShaded ? 0.6 : 1);
    const rise = clamp((height - low + (span - (high - low)) / 2) / span);
    pixels.data.set([(22 + 62 * rise) * gain, (34 + 62 * rise) * gain, (44 + 54 * rise) * gain, 255], index * 4);

    const corners = [[0, 0], [1, 0], [1, 1], [0, 1]].map(([x, z]) => [column + x, row + z, near(x, z) / interval]);
    const bands = corners.map((corner) => clamp(corner[2], low / interval - 1, high / interval + 1));
    // Contours lie between round heights, where floors tend to be.
    for (let line = Math.round(Math.min(...bands)) + 0.5; line <= Math.max(...bands); line++) {
      let cuts = 0;
      corners.forEach(([x, z, from], side) => {
        const [nextX, nextZ, to] = corners[(side + 1) % 4];
        if (from < line === to < line) return;
        const share = (line - from) / (to - from);
        contours[cuts++ % 2 ? "lineTo" : "moveTo"](x + 0.5 + (nextX - x) * share, z + 0.5 + (nextZ - z) * share);
      });
    }
  });
  const image = Object.assign(document.createElement("canvas"), { width: size, height: size });
  penOf(image).putImageData(pixels, 0, 0);
  return { image, contours };
}

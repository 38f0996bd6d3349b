// Draws the ground: a level's relief, its zones and the scale.

import { byId, counted, drawLabel, penOf } from "./dom.js";
import { roundStep } from "./geometry.js";
import { reliefOf } from "./relief.js";

/**
 * @import {Camera} from "./camera.js"
 * @import {Cluster} from "./cluster.js"
 * @import {Area, Level, Zone} from "./feed.js"
 * @import {Point} from "./geometry.js"
 * @import {Place} from "./places.js"
 */

const CUT = "#ffffffcc";
const pen = penOf(byId("level"));
/** @type {WeakMap<Level, ReturnType<typeof reliefOf>>} */ const reliefs = new WeakMap();

/** @type {(camera: Camera, area: Area) => [left: number, top: number, width: number, height: number]} */
const rectOf = (camera, { min, max }) =>
  [...camera.toScreen(min), (max[0] - min[0]) * camera.scale, (max[1] - min[1]) * camera.scale];

/** @param {Zone | undefined} zone */
function stateOf(zone) {
  if (!zone) return "not open";
  if (zone.target_server_id) return "moving";
  return zone.running ? counted(zone.players) : "waiting to run";
}

/**
 * Tints and labels what one server runs of a zone, and outlines its share of the zone's border.
 * @param {Camera} camera @param {Cluster} cluster @param {Area} area
 * @param {Area} part All of `area`, unless that is split.
 */
function drawZone(camera, cluster, area, part) {
  const zone = cluster.zones.get(part.name);
  const colour = cluster.colourOf(zone?.running ? zone.server_id : undefined);
  const [x, y, width, height] = rectOf(camera, part);
  pen.save();
  pen.beginPath();
  pen.rect(x, y, width, height);
  pen.clip();
  Object.assign(pen, { fillStyle: colour, strokeStyle: colour, globalAlpha: 0.13, lineWidth: 12 });
  pen.fill();
  pen.strokeRect(...rectOf(camera, area));
  Object.assign(pen, { globalAlpha: 0.9, lineWidth: 3 });
  if (!zone?.running || zone.target_server_id) pen.setLineDash([8, 6]);
  pen.strokeRect(...rectOf(camera, area));
  pen.globalAlpha = 1;
  drawLabel(pen, `${part.name}  ·  ${stateOf(zone)}`, [Math.max(x, 0) + 12, Math.max(y, 0) + 12], colour);
  pen.restore();
}

/**
 * Draws only each part's lower edges, since dashes from both sides of a cut would fill each other's gaps.
 * @param {Camera} camera @param {Area} area @param {Area[]} parts
 */
function drawCuts(camera, area, parts) {
  pen.save();
  Object.assign(pen, { strokeStyle: CUT, lineWidth: 1.5 });
  pen.setLineDash([4, 5]);
  pen.beginPath();
  for (const { min, max } of parts) {
    /** @type {Point[]} */ const ends = [[min[0], max[1]], [max[0], min[1]]];
    for (const axis of [0, 1].filter((axis) => min[axis] > area.min[axis])) {
      pen.moveTo(...camera.toScreen(min));
      pen.lineTo(...camera.toScreen(ends[axis]));
    }
  }
  pen.stroke();
  pen.restore();
}

/** @param {Camera} camera @param {Level} level */
function drawRelief(camera, level) {
  const relief = reliefs.get(level) ?? reliefOf(level);
  reliefs.set(level, relief);
  const [left, top, width, height] = rectOf(camera, level);
  pen.save();
  pen.transform(width / level.size, 0, 0, height / level.size, left, top);
  pen.drawImage(relief.image, 0, 0);
  // No wider than a pixel of the screen, which is many times cheaper: following a player draws this in every frame.
  const lineWidth = (0.9 * level.size) / Math.max(width, height) / devicePixelRatio;
  Object.assign(pen, { strokeStyle: `rgb(255 255 255 / ${0.14 * devicePixelRatio})`, lineWidth });
  pen.stroke(relief.contours);
  pen.restore();
}

/** @param {Camera} camera @param {Cluster} cluster @param {Place} place */
export function drawLevel(camera, cluster, { name, level }) {
  pen.clearRect(0, 0, ...camera.size);
  drawRelief(camera, level);
  for (const area of level.zones) {
    const parts = cluster.partsOf(area);
    if (!parts.length) drawZone(camera, cluster, area, level.instanced ? { ...area, name } : area);
    for (const part of parts) drawZone(camera, cluster, area, part);
    drawCuts(camera, area, parts);
  }
  const metres = roundStep(140 / camera.scale);
  byId("scale").textContent = `${metres} m`;
  byId("scale").style.width = `${metres * camera.scale}px`;
}

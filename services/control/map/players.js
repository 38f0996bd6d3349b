// Draws the players.

import { UNOWNED } from "./cluster.js";
import { INK, byId, drawLabel, labelWidth, penOf } from "./dom.js";
import { CROSSING_MS } from "./dots.js";
import { clamp } from "./geometry.js";
import { toneOf } from "./links.js";

/**
 * @import {Camera} from "./camera.js"
 * @import {Cluster} from "./cluster.js"
 * @import {Dot} from "./dots.js"
 * @import {Point} from "./geometry.js"
 */

/** Past this many players in view, they are small squares with no trails, which are cheaper to draw. */
const CROWD = 1500;
const POOR = "#ff6470";
const pen = penOf(byId("players"));

/** @param {Point} at @param {number} radius @param {string} colour @param {number} width */
function drawRing([x, y], radius, colour, width) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width });
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.stroke();
}

/** @param {Camera} camera @param {Cluster} cluster @param {Dot[]} dots @param {number} now */
export function drawPlayers(camera, cluster, dots, now) {
  const [width, height] = camera.size;
  pen.clearRect(0, 0, width, height);
  const shown = dots.filter((dot) => {
    const [x, y] = camera.toScreen(dot.at);
    return x > -40 && y > -40 && x < width + 40 && y < height + 40;
  });
  for (const { player, at, trail, crossedAt } of shown) {
    const [centre, colour] = [camera.toScreen(at), cluster.colourOf(cluster.zones.get(player.zone)?.server_id)];
    const isPoor = toneOf(player.netcode) === "poor";
    if (shown.length > CROWD) {
      pen.fillStyle = isPoor ? POOR : colour;
      pen.fillRect(centre[0] - 1.5, centre[1] - 1.5, 3, 3);
      continue;
    }
    Object.assign(pen, { fillStyle: colour, strokeStyle: colour, lineWidth: 2, lineJoin: "round", globalAlpha: 0.35 });
    pen.beginPath();
    [...trail, at].forEach((point) => pen.lineTo(...camera.toScreen(point)));
    pen.stroke();
    pen.globalAlpha = 1;
    drawRing(centre, 4.5, INK, 2.5);
    pen.fill();
    if (isPoor) drawRing(centre, 7.5, POOR, 2);
    const age = clamp((now - crossedAt) / CROSSING_MS);
    if (age < 1) drawRing(centre, 7 + 12 * age, `rgb(255 255 255 / ${1 - age})`, 1.5);
  }
}

/** Rings and names a player, or in grey the place where it was last seen. @param {Camera} camera @param {Dot} dot */
export function drawMark(camera, { player, at }, isGone = false) {
  const [x, y] = camera.toScreen(at);
  const [name, colour] = [[...player.name].slice(0, 40).join(""), isGone ? UNOWNED : "#fff"];
  drawRing([x, y], 10.5, colour, 2);
  const [width, right] = [labelWidth(pen, name), camera.clear[0]];
  const isOnLeft = x + 16 + width > right && x > right / 2;
  drawLabel(pen, name, [isOnLeft ? x - 16 - width : x + 16, y - 11], colour);
}

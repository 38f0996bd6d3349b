// The live map, which only reads. This module joins the others, and decides what the view follows.

import { Camera } from "./camera.js";
import { Choice, showCard } from "./card.js";
import { Cluster } from "./cluster.js";
import { byId, isStacked, penOf, say } from "./dom.js";
import { Dots } from "./dots.js";
import { Feed } from "./feed.js";
import { ZOOM_STEP, watchGestures } from "./gestures.js";
import { drawLevel } from "./level.js";
import { showState, showWarnings } from "./notices.js";
import { Places } from "./places.js";
import { drawMark, drawPlayers } from "./players.js";
import { Search } from "./search.js";
import { showServers } from "./servers.js";
import { WorstLinks } from "./worst.js";

/**
 * @import {Dot} from "./dots.js"
 * @import {Level, Live} from "./feed.js"
 * @import {Point} from "./geometry.js"
 */

/** Figures grow old when nothing happens, so they are also looked at this often. */
const AGEING_MS = 500;

const feed = new Feed();
const cluster = new Cluster();
const dots = new Dots();
const camera = new Camera();
const places = new Places(handlePickedPlace);
const search = new Search(find);
const worstLinks = new WorstLinks(find);

/** @type {Choice | undefined} */ let choice;
/** @type {Dot | undefined} */ let hovered;
/** The level that the camera is set for. @type {Level | undefined} */ let entered;
let isFollowing = false;
let wasFollowingAtPress = false;
let lastFrameAt = 0;

function showText() {
  showState(feed);
  say(byId("closed"), places.notice);
  showCard(choice, cluster, feed);
}

/** Goes where the followed player is, and sets the camera for the place that is shown. */
function settlePlace() {
  if (choice && isFollowing && !choice.isGone) places.show(choice.dot.place);
  const level = places.shown?.level;
  if (level && level !== entered) {
    const isUnrelated = level.name !== entered?.name && choice?.dot.place !== places.shown?.name;
    camera.enter(level);
    if (isUnrelated) camera.fit();
  }
  entered = level;
  camera.isStale = true;
}

/** @param {boolean} isOn */
function setFollowing(isOn) {
  isFollowing = isOn && choice !== undefined;
  byId("follow").ariaPressed = `${isFollowing}`;
  byId("follow").textContent = isFollowing ? "Following" : "Follow";
  camera.release();
  settlePlace();
}

function handlePickedPlace() {
  setFollowing(choice?.dot.place === places.shown?.name);
  camera.fit();
  showText();
}

/** @param {Dot | undefined} dot */
function choose(dot) {
  if (dot?.player.character_id !== choice?.dot.player.character_id) choice = dot && new Choice(dot);
  choice?.update(dots, cluster);
  setFollowing(true);
  showText();
  if (!choice) return;
  byId("card").scrollTop = 0;
  // Moving the focus closes a phone's keyboard, which would cover the card.
  if (isStacked()) {
    byId("players").focus({ preventScroll: true });
    scrollTo(0, 0);
  }
}

/** @param {number} id */
function find(id) {
  choose(dots.get(id));
}

/** @param {Point} point @param {number} reachPx */
function dotUnder(point, reachPx) {
  return dots.nearest(places.shown?.name ?? "", camera.toWorld(point), reachPx / camera.scale);
}

/** @param {Live} live @param {Level[]} levels */
function handleLive(live, levels) {
  cluster.update(live);
  dots.update(live.players, levels, feed.heardAt);
  places.update(levels, live.zones);
  choice?.update(dots, cluster);
  settlePlace();
  const players = dots.all().map((dot) => dot.player);
  search.update(players);
  worstLinks.update(dots);
  showServers(cluster, players.length);
  showWarnings(cluster);
}

/** @param {number} now */
function draw(now) {
  const place = places.shown;
  if (!place) return;
  const isMoving = dots.advance(now);
  const chosen = choice?.dot.place === place.name ? choice : undefined;
  if (chosen && isFollowing) camera.follow(chosen.dot.at, Math.max(now - lastFrameAt, 0));
  lastFrameAt = now;
  if (camera.isStale) drawLevel(camera, cluster, place);
  if (camera.isStale || isMoving) {
    const here = dots.all().filter((dot) => dot.place === place.name);
    drawPlayers(camera, cluster, here, now);
    if (hovered && hovered !== chosen?.dot && here.includes(hovered)) drawMark(camera, hovered);
    if (chosen) drawMark(camera, chosen.dot, chosen.isGone);
  }
  camera.isStale = false;
}

/** Sizes the canvases, and finds the part of them that the card and the buttons leave clear. */
function handleResize() {
  const [stage, card, buttons] = ["stage", "card", "zoom"].map((id) => byId(id).getBoundingClientRect());
  const right = choice && card.top < stage.bottom - 1 ? card.left : stage.right;
  const bottom = choice && buttons.left < right ? buttons.top : stage.bottom;
  for (const pen of ["level", "players"].map((id) => penOf(byId(id)))) {
    Object.assign(pen.canvas, { width: stage.width * devicePixelRatio, height: stage.height * devicePixelRatio });
    pen.scale(devicePixelRatio, devicePixelRatio);
  }
  camera.resize([stage.width, stage.height], [right - stage.left, bottom - stage.top]);
  // Sizing has wiped them, and the next frame would be one too late.
  draw(performance.now());
}

watchGestures(byId("players"), {
  press: () => (wasFollowingAtPress = isFollowing),
  pan(by) {
    if (isFollowing) setFollowing(false);
    camera.pan(by);
  },
  zoom: (factor, about) => camera.zoom(factor, about),
  pinch(factor, about, by) {
    // The first finger may have dragged a little before the second came down.
    if (wasFollowingAtPress && !isFollowing) setFollowing(true);
    camera.zoom(factor, about);
    if (!isFollowing) camera.pan(by);
  },
  tap: (at, reachPx) => choose(dotUnder(at, reachPx)),
  hover(at, reachPx) {
    hovered = at && dotUnder(at, reachPx);
    byId("players").classList.toggle("over-player", Boolean(hovered));
    if (!at) return;
    const [x, z] = camera.toWorld(at);
    byId("pointer").textContent = `x ${x.toFixed(1)}, z ${z.toFixed(1)}`;
  },
  fit: () => camera.fit(),
  close: () => choose(undefined),
});
byId("zoom-in").onclick = () => camera.zoom(ZOOM_STEP);
byId("zoom-out").onclick = () => camera.zoom(1 / ZOOM_STEP);
byId("fit").onclick = () => camera.fit();
byId("close").onclick = () => choose(undefined);
byId("follow").onclick = () => setFollowing(!isFollowing);

const sizes = new ResizeObserver(handleResize);
sizes.observe(byId("stage"));
sizes.observe(byId("card"));
document.addEventListener("visibilitychange", showText);
setInterval(showText, AGEING_MS);
requestAnimationFrame(function drawFrame(now) {
  requestAnimationFrame(drawFrame);
  draw(now);
});
await feed.run(handleLive, showText);

// The live map. It only reads, and every name reaches the page through textContent or fillText.

/**
 * @typedef {[number, number]} Point x and z in metres, or x and y in CSS pixels.
 * @typedef {{name: string, min: Point, max: Point}} Area
 * @typedef {Area & {instanced: boolean, zones: Area[], size: number, heights: (number | null)[]}} Level
 * @typedef {{id: string, kind: number, address: string, load: number, zones: string[], cordoned: boolean,
 *   draining: boolean, busy_percent: number}} Server
 * @typedef {Record<"min_x" | "min_z" | "max_x" | "max_z", number>} Ground
 * @typedef {{name: string, map: string, instance: boolean, server_id: string, target_server_id: string,
 *   running: boolean, players: number, tick_percent: number, part_of: string, ground: Ground | null}} Zone
 * @typedef {Record<"round_trip_ms" | "loss_down" | "loss_up" | "buffer_ticks" | "recent_starved_ticks" |
 *   "recent_corrections" |
 *   "down_kbit_s" | "budget_kbit_s" | "silence_ms" | "visible", number>} Health
 * @typedef {{character_id: number, account_id: string, name: string, zone: string, map: string, gateway_id: string,
 *   position: {x: number, y: number, z: number}, netcode: Health}} Player
 * @typedef {{servers: Server[], zones: Zone[], players: Player[]}} Live
 * @typedef {{player: Player, place: string, at: Point, from: Point, trail: Point[], crossedAt: number}} Dot
 * @typedef {{label: string, value: string, note?: string, tone?: string, swatch?: string, id?: number}} Row
 */

/** A little longer than control's cache, so that each answer is new. */
const POLL_MS = 250;
const [RETRY_MS, TIMEOUT_MS] = [1000, 5000];
/** Anything faster was a teleport, which is drawn as a jump. */
const MAX_SPEED_M_S = 150;
const CROSSING_MS = 1500;
const [TRAIL_SAMPLES, HISTORY_SAMPLES] = [10, 60];
/** Past this many players in view, they are small squares with no trails, which are cheaper to draw. */
const CROWD = 1500;
const MAX_LISTED = 20_000; // Control lists no more players than this.
const [GATEWAY, ZONE_SERVER] = [1, 2];
/** None is red, which marks a poor link. */
const PALETTE = ["#5cc8ff", "#ffb454", "#c79bff", "#6ee7a8", "#ff9ad5", "#e8e66a", "#8fa2ff", "#5eead4"];
const [INK, UNOWNED, POOR, CUT] = ["#0a0e14", "#8e9bb0", "#ff6470", "#ffffffcc"];
const FONT = "Inter, system-ui, sans-serif";
/** Where a link turns fair, and poor. @type {[keyof Health, number, number][]} */
const LIMITS =
  [["round_trip_ms", 150, 300], ["loss_down", 0.02, 0.1], ["loss_up", 0.02, 0.1], ["silence_ms", 300, 1000]];

const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const penOf = (/** @type {HTMLElement} */ canvas) =>
  /** @type {CanvasRenderingContext2D} */ (/** @type {HTMLCanvasElement} */ (canvas).getContext("2d"));
const [ground, air, chart] = ["level", "players", "history"].map((id) => penOf(byId(id)));
const [search, keyInput] = /** @type {HTMLInputElement[]} */ ([byId("search"), byId("key")]);
const surface = byId("players");
const chooser = /** @type {HTMLSelectElement} */ (byId("chooser"));
const dialog = /** @type {HTMLDialogElement} */ (byId("prompt"));

/** @type {Level[]} */ let levels = [];
/** What the chooser offers: maps and open instances. @type {Map<string, Level>} */ let places = new Map();
/** @type {{level: Level, image: HTMLCanvasElement, contours: Path2D} | undefined} */ let relief;
/** @type {Server[]} */ let servers = [];
/** @type {Player[]} */ let lastListed = [];
/** @type {Map<string, Zone>} */ let zones = new Map();
/** @type {Map<number, Dot>} */ let dots = new Map();
/** Each zone server's place in the palette, kept while it lives. @type {Map<string, number>} */ let slots = new Map();
/** @type {{id: number, roundTrips: number[]} | undefined} */ let chosen;
/** @type {Dot | undefined} */ let hovered;
const view = { x: 0, z: 0, scale: 1, width: 0, height: 0, isFitted: true, isStale: true };
const glide = { since: 0, ms: POLL_MS };

const clamp = (/** @type {number} */ value, low = 0, high = 1) => Math.min(Math.max(value, low), high);
const counted = (/** @type {number} */ value) => Math.round(value).toLocaleString("en");
/** @type {(point: Point) => Point} */
const toScreen = ([x, z]) => [(x - view.x) * view.scale + view.width / 2, (z - view.z) * view.scale + view.height / 2];
/** @type {(point: Point) => Point} */
const toWorld = ([x, y]) => [(x - view.width / 2) / view.scale + view.x, (y - view.height / 2) / view.scale + view.z];
/** @type {(a: Point, b: Point) => number} */
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

/** The largest of 1, 2, 5, 10, 20 and so on that is at most `limit`. @param {number} limit */
function roundStep(limit) {
  const decade = 10 ** Math.floor(Math.log10(limit));
  return decade * ([5, 2].find((step) => step * decade <= limit) ?? 1);
}

/** @param {string | undefined} serverId */
function colourOf(serverId) {
  const slot = slots.get(serverId ?? "");
  return slot === undefined ? UNOWNED : (PALETTE[slot] ?? `hsl(${30 + ((slot * 115) % 301)} 75% 70%)`);
}

/** Rates one measure of a link, or the worst of all. @param {Health} health @param {keyof Health} [only] */
function toneOf(health, only) {
  const reaches = (/** @type {1 | 2} */ grade) =>
    LIMITS.some((limit) => (!only || limit[0] === only) && health[limit[0]] >= limit[grade]);
  return reaches(2) ? "poor" : reaches(1) ? "fair" : "good";
}

/** Tints by height, lights from the north-west, and traces contours in units of one sample. @param {Level} level */
function reliefOf(level) {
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
  return { level, image, contours };
}

/** @type {(area: Area) => [left: number, top: number, width: number, height: number]} */
const rectOf = ({ min, max }) => [...toScreen(min), (max[0] - min[0]) * view.scale, (max[1] - min[1]) * view.scale];

/** @param {CanvasRenderingContext2D} pen @param {string} text @param {Point} at @param {string} colour */
function drawLabel(pen, text, [x, y], colour) {
  Object.assign(pen, { font: `600 12px ${FONT}`, fillStyle: `${INK}d9` });
  pen.beginPath();
  pen.roundRect(x, y, pen.measureText(text).width + 16, 22, 6);
  pen.fill();
  pen.fillStyle = colour;
  pen.fillText(text, x + 8, y + 15);
}

/** The parts of a split zone, without those that have no ground yet, or none left. @type {(area: Area) => Area[]} */
const partsOf = (area) =>
  [...zones.values()].flatMap(({ name, part_of: home, ground: own }) =>
    home === area.name && own ? [{ name, min: [own.min_x, own.min_z], max: [own.max_x, own.max_z] }] : []);

/**
 * Tints and labels what one server runs of a zone, and outlines its share of the zone's border.
 * @param {Area} area @param {Area} part All of `area`, unless that is split. @param {Zone | undefined} zone
 */
function drawZone(area, part, zone) {
  const colour = colourOf(zone?.running ? zone.server_id : undefined);
  const [x, y, width, height] = rectOf(part);
  ground.save();
  ground.beginPath();
  ground.rect(x, y, width, height);
  ground.clip();
  Object.assign(ground, { fillStyle: colour, strokeStyle: colour, globalAlpha: 0.13, lineWidth: 12 });
  ground.fill();
  ground.strokeRect(...rectOf(area));
  Object.assign(ground, { globalAlpha: 0.9, lineWidth: 3 });
  if (!zone?.running || zone.target_server_id) ground.setLineDash([8, 6]);
  ground.strokeRect(...rectOf(area));
  ground.globalAlpha = 1;
  const state = !zone ? "not open" : zone.target_server_id ? "moving" : zone.running ? "" : "waiting to run";
  const text = `${zone?.name ?? area.name}  ·  ${state || counted(zone?.players ?? 0)}`;
  drawLabel(ground, text, [Math.max(x, 0) + 12, Math.max(y, 0) + 12], colour);
  ground.restore();
}

/**
 * Draws only each part's lower edges, since dashes from both sides of a cut would fill each other's gaps.
 * @param {Area} area @param {Area[]} parts
 */
function drawCuts(area, parts) {
  ground.save();
  Object.assign(ground, { strokeStyle: CUT, lineWidth: 1.5 });
  ground.setLineDash([4, 5]);
  ground.beginPath();
  for (const { min, max } of parts) {
    /** @type {Point[]} */ const ends = [[min[0], max[1]], [max[0], min[1]]];
    for (const axis of [0, 1].filter((axis) => min[axis] > area.min[axis])) {
      ground.moveTo(...toScreen(min));
      ground.lineTo(...toScreen(ends[axis]));
    }
  }
  ground.stroke();
  ground.restore();
}

function drawLevel() {
  ground.clearRect(0, 0, view.width, view.height);
  if (!relief) return;
  const { level, image, contours } = relief;
  const [left, top, width, height] = rectOf(level);
  ground.save();
  ground.transform(width / level.size, 0, 0, height / level.size, left, top);
  ground.drawImage(image, 0, 0);
  Object.assign(ground, { strokeStyle: "#ffffff24", lineWidth: (0.9 * level.size) / Math.max(width, height) });
  ground.stroke(contours);
  ground.restore();

  for (const area of level.zones) {
    const parts = partsOf(area);
    if (!parts.length) drawZone(area, area, zones.get(level.instanced ? chooser.value : area.name));
    for (const part of parts) drawZone(area, part, zones.get(part.name));
    drawCuts(area, parts);
  }
  const metres = roundStep(140 / view.scale);
  byId("scale").textContent = `${metres} m`;
  byId("scale").style.width = `${metres * view.scale}px`;
}

/** @param {Point} at @param {number} radius @param {string} colour @param {number} width */
function drawRing([x, y], radius, colour, width) {
  Object.assign(air, { strokeStyle: colour, lineWidth: width });
  air.beginPath();
  air.arc(x, y, radius, 0, 2 * Math.PI);
  air.stroke();
}

/** @param {number} now */
function drawPlayers(now) {
  air.clearRect(0, 0, view.width, view.height);
  const share = clamp((now - glide.since) / glide.ms);
  const shown = [...dots.values()].filter((dot) => {
    const { from, player: { position } } = dot;
    dot.at = [from[0] + (position.x - from[0]) * share, from[1] + (position.z - from[1]) * share];
    const [x, y] = toScreen(dot.at);
    return dot.place === chooser.value && x > -40 && y > -40 && x < view.width + 40 && y < view.height + 40;
  });
  for (const { player, at, trail, crossedAt } of shown) {
    const [centre, colour] = [toScreen(at), colourOf(zones.get(player.zone)?.server_id)];
    const isPoor = toneOf(player.netcode) === "poor";
    if (shown.length > CROWD) {
      air.fillStyle = isPoor ? POOR : colour;
      air.fillRect(centre[0] - 1.5, centre[1] - 1.5, 3, 3);
      continue;
    }
    Object.assign(air, { fillStyle: colour, strokeStyle: colour, lineWidth: 2, lineJoin: "round", globalAlpha: 0.35 });
    air.beginPath();
    [...trail, at].forEach((point) => air.lineTo(...toScreen(point)));
    air.stroke();
    air.globalAlpha = 1;
    drawRing(centre, 4.5, INK, 2.5);
    air.fill();
    if (isPoor) drawRing(centre, 7.5, POOR, 2);
    const age = clamp((now - crossedAt) / CROSSING_MS);
    if (age < 1) drawRing(centre, 7 + 12 * age, `rgb(255 255 255 / ${1 - age})`, 1.5);
  }
  for (const { player, at } of shown.filter((dot) => dot === hovered || dot.player.character_id === chosen?.id)) {
    const [x, y] = toScreen(at);
    drawRing([x, y], 10.5, "#fff", 2);
    drawLabel(air, [...player.name].slice(0, 40).join(""), [x + 16, y - 11], "#fff");
  }
}

/** @param {number} now */
function drawFrame(now) {
  requestAnimationFrame(drawFrame);
  if (view.isStale) drawLevel();
  if (view.isStale || now < glide.since + Math.max(glide.ms, CROSSING_MS)) drawPlayers(now);
  view.isStale = false;
}

/** Updates a list in place, so that focus, clicks and selected text survive. @param {string} id @param {Row[]} rows */
function fillList(id, rows) {
  const list = byId(id);
  while (list.children.length > rows.length) list.lastElementChild?.remove();
  rows.forEach((row, index) => {
    const item = list.children[index] ?? list.appendChild(document.createElement("li"));
    const tag = row.id === undefined ? "div" : "button";
    const box = /** @type {HTMLElement} */ (item.firstChild ?? item.appendChild(document.createElement(tag)));
    Object.assign(box, { className: "row", onclick: row.id === undefined ? null : () => find(row.id) });
    box.dataset.tone = row.tone ?? "";
    box.style.setProperty("--swatch", row.swatch ?? null);
    /** @type {const} */ (["label", "value", "note"]).forEach((className, column) => {
      const [cell, text] = [box.children[column] ?? box.appendChild(document.createElement("bdi")), row[className]];
      if (cell.textContent !== text) Object.assign(cell, { className, textContent: text, title: text ?? "" });
    });
  });
}

function showServers() {
  for (const [id, kind] of /** @type {const} */ ([["zone-servers", ZONE_SERVER], ["gateways", GATEWAY]])) {
    fillList(id, servers.filter((server) => server.kind === kind).map((server) => {
      const state = server.draining ? "draining" : server.cordoned ? "cordoned" : "";
      const names = server.zones.length > 4 ? `${server.zones.length} zones` : server.zones.join(", ");
      const busy = kind === ZONE_SERVER ? `${counted(server.busy_percent)}% busy` : "";
      const label = server.address.replace(/^https?:\/\//, "");
      const note = [state, busy, names].filter(Boolean).join(" · ");
      const swatch = kind === ZONE_SERVER ? colourOf(server.id) : undefined;
      return { label, note, swatch, value: counted(server.load), tone: state && "fair" };
    }));
  }
  // Zones' counts are not all from one moment, so they stand in only when the list is cut short.
  const total = [...zones.values()].reduce((sum, zone) => sum + zone.players, 0);
  byId("player-count").textContent = counted(dots.size < MAX_LISTED ? dots.size : total);
  byId("zone-count").textContent = counted(new Set([...zones.values()].map((zone) => zone.part_of || zone.name)).size);
  byId("server-count").textContent = counted(servers.length);
}

function showMatches() {
  const wanted = search.value.trim().toLowerCase();
  const matches = (wanted ? [...dots.values()] : []).map((dot) => dot.player).filter((player) =>
    `${player.character_id}` === wanted || `${player.name}\n${player.account_id}`.toLowerCase().includes(wanted));
  const first = matches.sort((a, b) => a.character_id - b.character_id).slice(0, 6);
  fillList("matches", first.map(({ name, character_id: id }) => ({ label: name, value: `#${id}`, id })));
}

function showCard() {
  byId("card").hidden = !chosen;
  if (!chosen) return;
  const player = dots.get(chosen.id)?.player;
  const tone = player ? toneOf(player.netcode) : "";
  byId("verdict").dataset.tone = tone;
  byId("verdict").textContent = tone ? `${tone[0].toUpperCase()}${tone.slice(1)} link` : "No longer in the world";
  if (!player) return;
  const { netcode: link, position } = player;
  byId("card-name").textContent = player.name;
  fillList("health", [
    { label: "Round trip", value: `${counted(link.round_trip_ms)} ms`, tone: toneOf(link, "round_trip_ms") },
    { label: "Loss down", value: `${(link.loss_down * 100).toFixed(1)}%`, tone: toneOf(link, "loss_down") },
    { label: "Loss up", value: `${(link.loss_up * 100).toFixed(1)}%`, tone: toneOf(link, "loss_up") },
    { label: "Last heard", value: `${counted(link.silence_ms)} ms ago`, tone: toneOf(link, "silence_ms") },
    { label: "Buffered inputs", value: counted(link.buffer_ticks) },
    { label: "Starved ticks in 5 s", value: counted(link.recent_starved_ticks) },
    { label: "Corrections in 5 s", value: counted(link.recent_corrections) },
    { label: "Sending", value: `${counted(link.down_kbit_s)} of ${counted(link.budget_kbit_s)} kbit/s` },
    { label: "Entities in view", value: counted(link.visible) },
  ]);
  fillList("identity", [
    { label: "Character", value: `${player.character_id}` },
    { label: "Account", value: player.account_id },
    { label: "Zone", value: player.zone },
    { label: "Gateway", value: servers.find(({ id }) => id === player.gateway_id)?.address ?? player.gateway_id },
    { label: "Position", value: [position.x, position.y, position.z].map((metres) => metres.toFixed(1)).join(", ") },
  ]);
  const [{ width, height }, top] = [chart.canvas, Math.max(...chosen.roundTrips, 10)];
  chart.clearRect(0, 0, width, height);
  Object.assign(chart, { strokeStyle: PALETTE[0], fillStyle: UNOWNED, lineWidth: 3, font: `20px ${FONT}` });
  chart.fillText(`Round trip, 0 to ${counted(top)} ms`, 14, 26);
  chart.beginPath();
  [...chosen.roundTrips].reverse().forEach((ms, age) =>
    chart.lineTo(width * (1 - age / (HISTORY_SAMPLES - 1)), (height - 4) * (1 - (0.55 * ms) / top)));
  chart.stroke();
}

/** Shows the whole level, beside the card if both have room. */
function fit() {
  if (!relief) return;
  const { min, max } = relief.level;
  const scale = Math.max(Math.min((view.width - 48) / (max[0] - min[0]), (view.height - 72) / (max[1] - min[1])), 1e-3);
  const spare = view.width - 48 - (max[0] - min[0]) * scale;
  const x = (min[0] + max[0]) / 2 + clamp(spare / 2, 0, 143) / scale;
  Object.assign(view, { x, z: (min[1] + max[1]) / 2, scale, isFitted: true, isStale: true });
}

/** @param {number} right @param {number} down */
function pan(right, down) {
  const [x, z] = toWorld([view.width / 2 + right, view.height / 2 + down]);
  Object.assign(view, { x, z, isFitted: false, isStale: true });
}

/** @param {number} factor @param {Point} about */
function zoom(factor, about = [view.width / 2, view.height / 2]) {
  const fixed = toWorld(about);
  view.scale = clamp(view.scale * factor, 0.01, 100);
  pan(toScreen(fixed)[0] - about[0], toScreen(fixed)[1] - about[1]);
}

function showPlace() {
  const [level, before] = [places.get(chooser.value), relief?.level];
  if (level === before) return;
  relief = level && reliefOf(level);
  if (level?.name !== before?.name || view.isFitted) fit();
}

/** @param {Dot | undefined} dot */
function choose(dot) {
  chosen = dot && { id: dot.player.character_id, roundTrips: [dot.player.netcode.round_trip_ms] };
  view.isStale = true;
  showCard();
}

/** Chooses a player, and brings it into view. @param {number | undefined} id */
function find(id) {
  const dot = dots.get(id ?? NaN);
  if (dot && places.has(dot.place)) {
    chooser.value = dot.place;
    showPlace();
    if (!view.isFitted) [view.x, view.z] = dot.at;
  }
  choose(dot);
}

/** @param {MouseEvent} event */
function dotUnder(event) {
  const point = toWorld([event.offsetX, event.offsetY]);
  return [...dots.values()]
    .filter((dot) => dot.place === chooser.value && distance(dot.at, point) * view.scale < 16)
    .sort((a, b) => distance(a.at, point) - distance(b.at, point)).at(0);
}

/** @type {{last: Point, travel: number} | undefined} */ let drag;
surface.onpointerdown = (/** @type {PointerEvent} */ event) => {
  if (event.button !== 0 || !event.isPrimary) return;
  drag = { last: [event.offsetX, event.offsetY], travel: 0 };
  surface.setPointerCapture(event.pointerId);
};
surface.onpointermove = (/** @type {PointerEvent} */ event) => {
  /** @type {Point} */ const point = [event.offsetX, event.offsetY];
  if (drag && event.isPrimary) {
    drag.travel += distance(drag.last, point);
    if (drag.travel > 4) pan(drag.last[0] - point[0], drag.last[1] - point[1]);
    drag.last = point;
  }
  hovered = drag ? undefined : dotUnder(event);
  surface.classList.toggle("over-player", Boolean(hovered));
  byId("pointer").textContent = toWorld(point).map((metres, axis) => `${"xz"[axis]} ${metres.toFixed(1)}`).join(", ");
};
surface.onpointerup = (/** @type {PointerEvent} */ event) => drag && drag.travel <= 4 && choose(dotUnder(event));
surface.onpointerleave = () => (hovered = undefined);
surface.addEventListener("lostpointercapture", () => (drag = undefined));
surface.addEventListener("wheel", (event) => {
  event.preventDefault();
  zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), [event.offsetX, event.offsetY]);
}, { passive: false });
/** @type {Record<string, () => void>} */
const KEYS = {
  ArrowLeft: () => pan(-60, 0), ArrowRight: () => pan(60, 0), ArrowUp: () => pan(0, -60), ArrowDown: () => pan(0, 60),
  "+": () => zoom(1.5), "=": () => zoom(1.5), "-": () => zoom(1 / 1.5), 0: fit, Escape: () => choose(undefined),
};
surface.onkeydown = (/** @type {KeyboardEvent} */ event) => event.ctrlKey || event.metaKey || KEYS[event.key]?.();
for (const [id, key] of [["zoom-in", "+"], ["zoom-out", "-"], ["fit", "0"], ["close", "Escape"]]) {
  byId(id).onclick = KEYS[key];
}
search.oninput = showMatches;
chooser.onchange = () => (showPlace(), fit());
new ResizeObserver(([{ contentRect: { width, height } }]) => {
  for (const pen of [ground, air]) {
    Object.assign(pen.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    pen.scale(devicePixelRatio, devicePixelRatio);
  }
  Object.assign(view, { width, height, isStale: true });
  if (view.isFitted) fit();
}).observe(byId("stage"));

/** Starts each player gliding from where it is drawn to where it now is. @param {Player[]} players */
function trackPlayers(players) {
  const now = performance.now();
  const elapsed = now - glide.since;
  // A glide outlasts the usual wait, so that a late answer does not show as a stop.
  Object.assign(glide, { since: now, ms: clamp(0.7 * glide.ms + 0.3 * 1.3 * elapsed, POLL_MS, TIMEOUT_MS) });
  // A player in the middle of a handoff can be missing from one answer.
  const recent = new Map([...lastListed, ...players].map((player) => [player.character_id, player]));
  lastListed = players;
  dots = new Map([...recent.values()].map((player) => {
    /** @type {Point} */ const at = [player.position.x, player.position.z];
    const [dot, place] = [dots.get(player.character_id), zones.get(player.zone)?.instance ? player.zone : player.map];
    if (dot?.place !== place || elapsed > TIMEOUT_MS || distance(dot.at, at) > (MAX_SPEED_M_S * glide.ms) / 1000) {
      return [player.character_id, { player, place, at, from: at, trail: [], crossedAt: -Infinity }];
    }
    if (dot.player.zone !== player.zone) dot.crossedAt = now;
    const trail = [...dot.trail.slice(1 - TRAIL_SAMPLES), dot.at];
    return [player.character_id, Object.assign(dot, { player, from: dot.at, trail })];
  }));
  const roundTrip = chosen && dots.get(chosen.id)?.player.netcode.round_trip_ms;
  if (chosen && roundTrip !== undefined) chosen.roundTrips = [...chosen.roundTrips, roundTrip].slice(-HISTORY_SAMPLES);
}

/** @param {Live} live */
function handleLive(live) {
  servers = live.servers.sort((a, b) => a.address.localeCompare(b.address, "en", { numeric: true }));
  zones = new Map(live.zones.map((zone) => [zone.name, zone]));
  slots = new Map([...slots].filter(([id]) => servers.some((server) => server.id === id)));
  for (const { id } of servers.filter((server) => server.kind === ZONE_SERVER && !slots.has(server.id))) {
    const taken = new Set(slots.values());
    slots.set(id, servers.findIndex((_, slot) => !taken.has(slot)));
  }
  places = new Map(levels.flatMap((level) => {
    const open = live.zones.filter((zone) => zone.instance && zone.map === level.name).map((zone) => zone.name);
    return (open.length ? open : [level.name]).map((name) => /** @type {const} */ ([name, level]));
  }));
  const [names, current] = [[...places.keys()], chooser.value];
  if (names.join("\n") !== [...chooser.options].map((option) => option.value).join("\n")) {
    chooser.replaceChildren(...names.map((name) => new Option(name, name, false, name === current)));
  }
  trackPlayers(live.players);
  [showPlace, showServers, showMatches, showCard].forEach((show) => show());
  view.isStale = true;
}

/** @param {"live" | "locked" | "away"} state @param {string} [notice] */
function showState(state, notice) {
  Object.assign(byId("notice"), { hidden: !notice, textContent: notice });
  if (document.body.dataset.state === state) return;
  document.body.dataset.state = state;
  byId("status").textContent = { live: "Live", locked: "Key needed", away: "Control is away" }[state];
}

/** Gets JSON, asking for a key until one is accepted. @param {string} path @returns {Promise<unknown>} */
async function get(path) {
  for (;;) {
    const key = sessionStorage.getItem("key");
    const headers = new Headers(key ? { Authorization: `Bearer ${key}` } : {});
    const response = await fetch(path, { headers, cache: "no-store", signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (response.ok) return response.json();
    if (response.status !== 401 && response.status !== 403) throw new Error(`HTTP ${response.status}`);
    showState("locked");
    byId("refusal").hidden = !key;
    dialog.showModal();
    await new Promise((closed) => (dialog.onclose = closed));
    sessionStorage.setItem("key", keyInput.validity.valid ? keyInput.value.trim() : "");
    keyInput.value = "";
  }
}

// This makes it a module, which may await.
export {};

requestAnimationFrame(drawFrame);
for (let lastHeard = "", levelsPack = /** @type {string | null} */ (null); ; ) {
  try {
    const live = /** @type {Live & {pack: string | null}} */ (await get("map/live"));
    // Control may come back with another level, or one may be published.
    if (document.body.dataset.state !== "live" || live.pack !== levelsPack) {
      ({ maps: levels, pack: levelsPack } = /** @type {{maps: Level[], pack: string | null}} */ (await get("map/world")));
    }
    handleLive(live);
    showState("live");
    lastHeard = ` This is the world at ${new Date().toLocaleTimeString()}.`;
  } catch (error) {
    showState("away", `No news from control (${/** @type {Error} */ (error).message}). Trying again.${lastHeard}`);
  }
  // A large world is asked less often, and a hidden tab, which gets no frames, not at all.
  const wait = document.body.dataset.state === "live" ? Math.max(POLL_MS, dots.size / 10) : RETRY_MS;
  await new Promise((done) => setTimeout(() => requestAnimationFrame(done), wait));
}

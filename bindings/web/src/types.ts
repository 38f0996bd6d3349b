import type { DisconnectError } from "./errors.js";

/** Metres, with +Y up and -Z forward, as in three.js. */
export interface Vector {
  x: number;
  y: number;
  z: number;
}

export interface Quaternion extends Vector {
  w: number;
}

export interface Box {
  min: Vector;
  max: Vector;
}

/** It is a `bigint` only past 2⁵³, so `===` compares any two. */
export type EntityId = number | bigint;
export type Transport = "webtransport" | "websocket";
export type Stance = "standing" | "crouching" | "swimming" | "climbing";
/** A list is the text of its JSON, and an entity its id. */
export type FieldValue = boolean | number | bigint | string | null;

/** Where something is drawn. */
export interface Pose {
  /** For a character, its feet. */
  position: Vector;
  /** For a character, where it looks. */
  rotation: Quaternion;
  /** In metres a second. A rider's leaves out its platform's. */
  velocity: Vector;
}

export interface Entity {
  id: EntityId;
  /** The name of its kind. */
  kind: string;
  pose: Pose;
  /** The newest values of its kind's fields. */
  fields: Record<string, FieldValue>;
  stance: Stance;
  /** The platform that it rides, by its place among the map's. */
  platform: number | null;
  /** The world tick of its newest update. */
  newestTick: number;
  /** Its position in that update, with no interpolation. */
  newestPosition: Vector;
  /** In a crowd, one of the middle tier is updated five times a second. */
  tier: "near" | "middle";
}

/** All that is in view in this frame, for instanced drawing. Each array has the figures in the same order. */
export interface Figures {
  count: number;
  ids: BigUint64Array;
  /** The x, y and z of each. */
  positions: Float32Array;
  /** The x, y, z and w of each. One that is far is turned only by its yaw. */
  rotations: Float32Array;
  /** Places in `client.kinds`. */
  kinds: Uint16Array;
  /** The values of the fields that the game has made their kinds' badges. */
  badges: Uint16Array;
  /** 0 is near, 1 middle and 2 far. Those that are not far are among `client.entities` too. */
  tiers: Uint8Array;
  /** 0 is standing, 1 crouching, 2 swimming and 3 climbing. */
  stances: Uint8Array;
}

/** The player's exact state after one input. */
export interface Motion {
  position: Vector;
  velocity: Vector;
  yaw: number;
  pitch: number;
  grounded: boolean;
  stance: Stance;
  platform: number | null;
  dodgeTicks: number;
  cooldownTicks: number;
  /** For a game's own movement function. */
  custom: number;
}

export type Mode =
  | { type: "walking" }
  | { type: "seated"; ship: EntityId }
  | { type: "flying"; ship: EntityId; speedMS: number; accelerationMS2: number; radiusM: number };

/** How the session stands. What is not known before the player has joined is null. */
export interface Status {
  /** The player's own entity. */
  id: EntityId | null;
  mode: Mode | null;
  /** Whether the server has accepted a move since the last snap. */
  isInControl: boolean;
  /** Whether the player stands still until a download has ended. */
  isWaitingForWorld: boolean;
  /** How far the download of a world has come, while there is one. */
  download: { receivedBytes: number; totalBytes: number; problem: string | null } | null;
  /** The low bits of the next input's number, which the rules see too. */
  nextInput: number | null;
  /** The world tick, with its fraction, at which others are drawn. */
  drawnTick: number | null;
  zone: number | null;
  /** The name of the player's map. */
  map: string | null;
  transport: Transport | null;
}

export interface AbilityState {
  name: string;
  /** Whether it could be started now, with its cost, its cooldown and all that forbids it. */
  isReady: boolean;
  charges: number;
  maxCharges: number;
  cooldownS: number;
  /** Until the next charge comes back. */
  cooldownLeftS: number;
  castTimeS: number;
  /** Until it happens, while it is being cast. */
  castLeftS: number | null;
  /** How it moves its user. A sprint and an air jump follow their buttons. */
  movement: "dash" | "charge" | "blink" | "leap" | "airJump" | "sprint" | null;
  /** Whether walking or jumping ends its cast. */
  needsStanding: boolean;
  /** What it gives its user. */
  modifier: { name: string; lastsS: number | null } | null;
  projectile: { kind: string; speedMS: number } | null;
  /** By resource. */
  costs: Record<string, number>;
}

export interface ResourceState {
  name: string;
  amount: number;
  maxAmount: number;
  regenerationPerS: number;
}

/** One stack of a modifier. */
export interface ModifierState {
  name: string;
  /** It is null for one that lasts until the rules remove it. */
  leftS: number | null;
  /** These three are factors. */
  speed: number;
  gravity: number;
  jump: number;
  maxStacks: number;
  roots: boolean;
  stuns: boolean;
  mounts: boolean;
}

export interface Projectile {
  /** The same in every frame of its flight, also when the server confirms it. */
  key: number | bigint;
  /** One that the player has just launched has none yet. */
  entity: EntityId | null;
  kind: string;
  shooter: EntityId | null;
  pose: Pose;
}

/** Where to draw a platform in this frame. */
export interface Platform {
  name: string;
  position: Vector;
  rotation: Quaternion;
}

/** A character with no size of its own has the world's. */
export type Shape =
  | { type: "none" }
  | { type: "character"; size: { radiusM: number; heightM: number } | null }
  | { type: "ball"; radiusM: number }
  | { type: "box"; halfSize: Vector };

export interface Kind {
  name: string;
  shape: Shape;
  isSolid: boolean;
  /** How a projectile flies. */
  ballistics: { gravityMS2: number; lifetimeS: number } | null;
  fields: { name: string; initial: FieldValue; ownerOnly: boolean }[];
}

export interface WorldMap {
  name: string;
  instanced: boolean;
  bounds: Box;
  zones: { id: number; name: string; min: { x: number; z: number }; max: { x: number; z: number } }[];
  doors: (Box & { name: string })[];
  markers: { id: string; name: string; position: Vector; yaw: number; properties: Record<string, unknown> }[];
  areas: (Box & { id: string; name: string; yaw: number; properties: Record<string, unknown> })[];
  spawns: { position: Vector; yaw: number }[];
  platforms: { name: string; stops: { position: Vector; yaw: number; waitS: number }[] }[];
  water: Box[];
  ladders: Box[];
}

export interface World {
  /** The SHA-256 of its pack. */
  pack: string;
  tickRate: number;
  viewRadiusM: number;
  eyeHeightM: number;
  /** The table `[movement]` of the world file, with its keys. */
  movement: Record<string, number>;
  /** The game's own tables. */
  data: Record<string, unknown>;
  maps: WorldMap[];
}

/** A map's level, one of its platforms, the solid of a kind, or one of the world's named meshes. */
export type Mesh = { map: string; platform?: string } | { kind: string } | { mesh: string };

/** Totals since the player joined, and the present state of the link. */
export interface Stats {
  ticks: number;
  /** Comparisons of the prediction with the server's state. */
  checks: number;
  /** Those that failed. */
  corrections: number;
  toleratedChecks: number;
  snaps: number;
  handoffs: number;
  resumes: number;
  snapshots: number;
  starvedTicks: number;
  distanceM: number;
  maxSnapshotGapS: number;
  bytesDown: number;
  bytesUp: number;
  maxDatagramBytes: number;
  dropped: number;
  playedS: number;
  roundTripS: number;
  /** From 0 to 1. */
  lossDown: number;
  lossUp: number;
  bufferTicks: number;
  drawDelayS: number;
  abilities: number;
  surprises: number;
  riddenTicks: number;
  worldChanges: number;
}

/** Where a prediction and the server first differed. */
export interface Correction {
  /** The number of the first input after which they were seen to differ, and of the last after which they agreed. */
  input: number;
  agreedInput: number;
  predicted: Motion;
  server: Motion;
  distanceM: number;
  /** Each part of the motion that differs, and by how much. */
  differences: Record<string, number>;
  description: string;
}

/** Lag and loss that the client adds to its own datagrams, to try a game on a bad link. */
export interface Link {
  roundTripMs: number;
  /** From 0 to 1, each way. */
  loss: number;
}

/** What a listener is given, by the name of its event. */
export interface Events<GameEvent = unknown> {
  /** The player is in the world, for the first time. */
  joined: void;
  /** The stream started again. Messages that were on their way may be lost, and all entities enter afresh. */
  restarted: void;
  /** The session goes on over another connection, with nothing lost. */
  resumed: void;
  /** No gateway answers. A client whose `token` is no function needs another, through `offerToken`. */
  needToken: void;
  /** The player is now run by this zone. */
  zone: number;
  /** The server put the player somewhere. */
  snapped: "spawn" | "teleport" | "authority" | "rejected" | "recovery" | "starved" | "overrun";
  /** A prediction was wrong, and has been replayed. */
  corrected: Correction;
  game: GameEvent;
  /** An operator's words for everyone. */
  broadcast: string;
  /** The player has just used the ability of this name, by its own prediction. */
  used: string;
  entered: Entity;
  left: Entity;
  /** A field of an entity in view, or of the player's own, has a new value. */
  changed: { entity: EntityId; field: string; value: FieldValue };
  /** The player stands still until the server's world has been downloaded. */
  waitingForWorld: void;
  /** `client.world` is another. */
  worldChanged: void;
  /** The session is over. This is the last event. */
  disconnected: DisconnectError;
}

import type { Quaternion, Vector } from "./types.js";

/** Sixteen buttons, to join with `|`. Movement reads the first three, and the rest are the game's. */
export const Buttons = {
  jump: 1,
  sprint: 2,
  dodge: 4,
  /** A game's own button, from 0 to 12. */
  game: (index: number): number => 8 << index,
} as const;

/**
 * How a pilot flies its ship. With a `velocity` the client steers towards that, within the ship's limits. With a
 * `position` the ship is exactly there at the next tick, and must keep to the limits or be snapped.
 */
export type Helm = { velocity: Vector; rotation: Quaternion } | { position: Vector; rotation: Quaternion };

/** What the player wants in this frame. All that is left out is zero. */
export interface Controls {
  /** From -1 to 1. */
  forward?: number;
  /** From -1 to 1. */
  right?: number;
  /** Radians about +Y. At zero the player faces -Z. */
  yaw?: number;
  /** Radians above the horizon. */
  pitch?: number;
  /** The {@link Buttons} that are down. A press shorter than a tick is not lost. */
  buttons?: number;
  /** Crouches, in a world that allows it. In water it dives. */
  crouch?: boolean;
  /** Used while flying. With none, the ship comes to a stop. */
  helm?: Helm;
}

/** JSON has no NaN or infinity, which a game's arithmetic gives now and then. */
export const finite = (number = 0): number => Math.max(-1e30, Math.min(1e30, number || 0));

/** An engine's own vector may have more fields, or getters. */
export const plain = ({ x, y, z }: Vector): Vector => ({ x: finite(x), y: finite(y), z: finite(z) });

function encodeHelm(helm: Helm): object {
  const { x, y, z, w } = helm.rotation;
  const rotation = [x, y, z, w].map(finite);
  return "velocity" in helm ? { steer: [plain(helm.velocity), rotation] } : { place: [plain(helm.position), rotation] };
}

export function encode({ forward, right, yaw, pitch, buttons = 0, crouch, helm }: Controls): object {
  return {
    forward: finite(forward),
    right: finite(right),
    yaw: finite(yaw),
    pitch: finite(pitch),
    buttons: buttons & 0xffff,
    crouch: Boolean(crouch),
    helm: helm && encodeHelm(helm),
  };
}

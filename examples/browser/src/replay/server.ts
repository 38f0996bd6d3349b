// What `tickmesh replay --web` answers.

export type Point = [x: number, y: number, z: number];

/** `kind` is a place in the outline's `kinds`. A character's position is that of its feet. */
export type Figure = [id: string, kind: number, position: Point, yaw: number];

/** Normally one tick, but ticks jump where the zone was late or started again. */
export interface Frame {
  tick: number;
  level: number;
  entities: Figure[];
  shots: [from: Point, to: Point][];
}

export interface Player {
  id: string;
  name: string;
  /** The first that it is in. */
  frame: number;
}

export interface Outline {
  cause: string;
  hz: number;
  frames: number;
  /** Frames in each reel. */
  reel: number;
  kinds: string[];
  players: Player[];
}

/** The server is on loopback, so one that takes this long has hung. */
const TIMEOUT_MS = 30_000;

/** Fails with a message for the user. */
async function get(path: string, signal?: AbortSignal): Promise<ArrayBuffer> {
  const gone = (): never => {
    throw new Error("the server is gone. Start `tickmesh replay FILE --web ADDRESS` again");
  };
  const timeout = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(path, { signal: signal ? AbortSignal.any([signal, timeout]) : timeout }).catch(gone);
  if (!response.ok) {
    throw new Error(`${path} was answered with ${response.status}. Open the address that \`tickmesh replay\` prints`);
  }
  return response.arrayBuffer().catch(gone);
}

export async function fetchOutline(): Promise<Outline> {
  return JSON.parse(new TextDecoder().decode(await get("recording")));
}

export async function fetchReel(index: number, signal: AbortSignal): Promise<Frame[]> {
  return JSON.parse(new TextDecoder().decode(await get(`recording/reels/${index}`, signal)));
}

/** Nine numbers for each triangle. */
export async function fetchLevel(index: number, signal: AbortSignal): Promise<Float32Array> {
  return new Float32Array(await get(`recording/levels/${index}`, signal));
}

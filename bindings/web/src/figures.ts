import type { Figures } from "./types.js";

/** Views of the columns that `crates/client-web/src/figures.rs` writes. */
export function readFigures(count: number, bytes: ArrayBuffer): Figures {
  let end = 0;
  const next = (bytesEach: number): number => (end += bytesEach * count) - bytesEach * count;
  return {
    count,
    ids: new BigUint64Array(bytes, next(8), count),
    positions: new Float32Array(bytes, next(12), 3 * count),
    rotations: new Float32Array(bytes, next(16), 4 * count),
    kinds: new Uint16Array(bytes, next(2), count),
    badges: new Uint16Array(bytes, next(2), count),
    tiers: new Uint8Array(bytes, next(1), count),
    stances: new Uint8Array(bytes, next(1), count),
  };
}

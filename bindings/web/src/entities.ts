import type { Entity, EntityId, Stance, Vector } from "./types.js";

/** The numbers in a row. `crates/client-web/src/session.rs` writes them. */
const ROW = 18;
const STANCES: Stance[] = ["standing", "crouching", "swimming", "climbing"];

function toId(high: number, low: number): EntityId {
  const id = high * 2 ** 32 + low;
  return Number.isSafeInteger(id) ? id : (BigInt(high) << 32n) | BigInt(low);
}

function read(rows: Float64Array, at: number, vector: Vector): void {
  vector.x = rows[at];
  vector.y = rows[at + 1];
  vector.z = rows[at + 2];
}

/** Brings entities to this frame in place, so that a frame makes no object for them. */
export function moveEntities(entities: ReadonlyMap<EntityId, Entity>, rows: Float64Array): void {
  for (let at = 0; at < rows.length; at += ROW) {
    const entity = entities.get(toId(rows[at + 17], rows[at]));
    if (!entity) continue;
    entity.newestTick = rows[at + 1];
    entity.stance = STANCES[rows[at + 2]];
    entity.platform = rows[at + 3] < 0 ? null : rows[at + 3];
    read(rows, at + 4, entity.pose.position);
    read(rows, at + 7, entity.pose.velocity);
    read(rows, at + 10, entity.newestPosition);
    read(rows, at + 13, entity.pose.rotation);
    entity.pose.rotation.w = rows[at + 16];
  }
}

import type { Entity, EntityId, Stance, Vector } from "./types.js";

/** Where each part is in an entity's row. `crates/client-web/src/session.rs` writes them. */
const AT = { id: 0, tick: 2, stance: 3, tier: 4, platform: 5, position: 6, velocity: 9, newest: 12, rotation: 15 };
const ROW = 19;
const STANCES: Stance[] = ["standing", "crouching", "swimming", "climbing"];

function readId(rows: Float64Array, at: number): EntityId {
  const id = rows[at] * 2 ** 32 + rows[at + 1];
  return Number.isSafeInteger(id) ? id : (BigInt(rows[at]) << 32n) | BigInt(rows[at + 1]);
}

function read(rows: Float64Array, at: number, vector: Vector): void {
  vector.x = rows[at];
  vector.y = rows[at + 1];
  vector.z = rows[at + 2];
}

/** Brings entities to this frame in place, so that a frame makes no object for them. */
export function moveEntities(entities: ReadonlyMap<EntityId, Entity>, rows: Float64Array): void {
  for (let row = 0; row < rows.length; row += ROW) {
    const entity = entities.get(readId(rows, row + AT.id));
    if (!entity) continue;
    entity.newestTick = rows[row + AT.tick];
    entity.stance = STANCES[rows[row + AT.stance]];
    entity.tier = rows[row + AT.tier] === 0 ? "near" : "middle";
    entity.platform = rows[row + AT.platform] < 0 ? null : rows[row + AT.platform];
    read(rows, row + AT.position, entity.pose.position);
    read(rows, row + AT.velocity, entity.pose.velocity);
    read(rows, row + AT.newest, entity.newestPosition);
    read(rows, row + AT.rotation, entity.pose.rotation);
    entity.pose.rotation.w = rows[row + AT.rotation + 3];
  }
}

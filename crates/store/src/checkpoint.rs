//! One piece of a zone's saving and loading.

use std::collections::BTreeMap;

use sqlx::AnyConnection;
use tickmesh_core::format::storage::{
    Checkpoint, Checkpointed, Doors, Fence, MAX_PIECE_BYTES, MAX_PIECE_ROWS, Orphan, Owner, Row,
};
use tickmesh_wire::EntityId;

use crate::connect::{fetch, list, many_rows, once, wall_ms};
use crate::rows::{self, COLUMNS, to_row};

/// Doors in one statement.
const DOOR_BATCH: usize = 256;

pub(crate) async fn run(
    transaction: &mut AnyConnection,
    fence: Fence,
    piece: Checkpoint,
    is_postgres: bool,
) -> sqlx::Result<Checkpointed> {
    let Checkpoint { rows, populated, adopt: orphans, max_orphans, doors } = piece;
    let mut found = Checkpointed::default();
    // An orphan that another transaction has locked waits for a later piece.
    let unlocked = if is_postgres { "FOR UPDATE SKIP LOCKED" } else { "" };
    save_rows(transaction, rows, &mut found).await?;
    if let Some(instance) = doors.instance.filter(|_| doors.wants_open) {
        let key = sql!("SELECT instance_key FROM zones WHERE id = $1", instance.0 as i64);
        let key = fetch::<(Option<Vec<u8>>,)>(transaction, key).await?.pop().and_then(|(key,)| key);
        found.instance_key = key.map(|key| String::from_utf8_lossy(&key).into());
    }
    found.open_doors = save_doors(transaction, doors).await?;
    found.populated = note_populated(transaction, fence, populated).await?;
    found.is_clearing = !found.populated && clear_unfinished(transaction, fence).await?;
    found.adopted = adopt(transaction, fence, &orphans, unlocked).await?;
    if max_orphans > 0 && !found.is_clearing {
        found.orphans = find_orphans(transaction, fence, max_orphans, unlocked).await?;
    }
    Ok(found)
}

/// Saves rows that are in order of id, and notes those that it could not.
pub(crate) async fn save_rows(
    transaction: &mut AnyConnection,
    rows: Vec<Row>,
    found: &mut Checkpointed,
) -> sqlx::Result<()> {
    let rows = check_owners(transaction, rows, found).await?;
    rows::save(transaction, rows, found).await
}

/// Saves the row that comes with a payment. Returns false if its entity has a newer owner.
pub(crate) async fn save_payer(transaction: &mut AnyConnection, row: &Row) -> sqlx::Result<bool> {
    let own = check_owners(transaction, vec![row.clone()], &mut Checkpointed::default()).await?;
    Ok(!own.is_empty() && rows::save_one(transaction, row).await?)
}

/// Finds the banned and the renamed characters, and fences those whose ids are somebody else's. Returns the rows to save.
async fn check_owners(
    transaction: &mut AnyConnection,
    rows: Vec<Row>,
    found: &mut Checkpointed,
) -> sqlx::Result<Vec<Row>> {
    let ids = list(rows.iter().filter(|row| row.owner.is_some()).map(|row| row.id));
    if ids.is_empty() {
        return Ok(rows);
    }
    let select = format!(
        "SELECT id, characters.account, name, is_renamed, reason FROM characters
         LEFT JOIN bans ON bans.account = characters.account AND coalesce(until_ms, $1) >= $1 WHERE id IN ({ids})"
    );
    let mut stored = BTreeMap::new();
    for (id, account, name, is_renamed, ban) in
        fetch::<(i64, _, _, i64, Option<String>)>(transaction, once(select).bind(wall_ms())).await?
    {
        stored.insert(EntityId(id as u64), (Owner { account, name }, is_renamed != 0, ban));
    }
    let mut own = Vec::with_capacity(rows.len());
    for row in rows {
        let is_own = match (&row.owner, stored.remove(&row.id)) {
            (None, _) => true,
            (Some(owner), None) => restore_character(transaction, row.id, owner).await?,
            (Some(owner), Some((stored, is_renamed, ban)))
                if *owner == stored || is_renamed && owner.account == stored.account =>
            {
                found.banned.extend(ban.map(|reason| (row.id, reason)));
                if owner.name != stored.name {
                    found.renamed.push((row.id, stored.name));
                }
                true
            }
            (Some(_), Some(_)) => false,
        };
        if is_own {
            own.push(row);
        } else {
            found.fenced.push((row.id, u32::MAX));
        }
    }
    Ok(own)
}

/// Puts back a character that the database has lost. Returns false if it was deleted, or its name has been taken.
async fn restore_character(transaction: &mut AnyConnection, id: EntityId, owner: &Owner) -> sqlx::Result<bool> {
    let text = "INSERT INTO characters (id, account, name, created_ms) SELECT $1, $2, $3, $4
        WHERE NOT EXISTS (SELECT id FROM entities WHERE id = $1 AND generation = 4294967295) ON CONFLICT DO NOTHING";
    let insert = sql!(text, id.0 as i64, &owner.account, &owner.name, wall_ms());
    Ok(insert.execute(transaction).await?.rows_affected() > 0)
}

async fn save_doors(transaction: &mut AnyConnection, doors: Doors) -> sqlx::Result<Vec<String>> {
    let instance = doors.instance.map_or(0, |zone| zone.0 as i64);
    for batch in doors.changes.chunks(DOOR_BATCH) {
        let tail = "ON CONFLICT (instance, map, name) DO UPDATE SET is_open = excluded.is_open";
        let mut insert = many_rows("INSERT INTO doors (instance, map, name, is_open)", (batch.len(), 4), tail);
        for (name, is_open) in batch {
            insert = insert.bind(instance).bind(&doors.map).bind(name).bind(i64::from(*is_open));
        }
        insert.execute(&mut *transaction).await?;
    }
    if !doors.wants_open {
        return Ok(Vec::new());
    }
    let open = sql!("SELECT name FROM doors WHERE instance = $1 AND map = $2 AND is_open = 1", instance, &doors.map);
    Ok(fetch(transaction, open).await?.into_iter().map(|(name,)| name).collect())
}

/// Returns whether the zone has ever been populated.
async fn note_populated(transaction: &mut AnyConnection, fence: Fence, is_now: bool) -> sqlx::Result<bool> {
    let zone = fence.zone.0 as i64;
    let was = !fetch::<(i64,)>(transaction, sql!("SELECT zone FROM populated WHERE zone = $1", zone)).await?.is_empty();
    if is_now && !was {
        sql!("INSERT INTO populated (zone) VALUES ($1) ON CONFLICT DO NOTHING", zone).execute(transaction).await?;
    }
    Ok(was || is_now)
}

fn is_orphan(fence: Fence) -> String {
    let Fence { zone, generation } = fence;
    format!("id >= 4294967296 AND zone = {zone} AND zone_generation < {generation} AND saved IS NOT NULL")
}

/// Removes some of what an earlier generation saved of a `Game::populate` that will now run again. An entity's id starts
/// with the generation that spawned it, and none leaves a zone before that is populated. Returns whether there was any.
async fn clear_unfinished(transaction: &mut AnyConnection, fence: Fence) -> sqlx::Result<bool> {
    let delete = format!(
        "DELETE FROM entities WHERE id IN
         (SELECT id FROM entities WHERE {} AND zone_generation = id >> 32 LIMIT {MAX_PIECE_ROWS})",
        is_orphan(fence)
    );
    Ok(once(delete).execute(transaction).await?.rows_affected() > 0)
}

async fn find_orphans(
    transaction: &mut AnyConnection,
    fence: Fence,
    limit: usize,
    unlocked: &str,
) -> sqlx::Result<Vec<Orphan>> {
    let columns = "id, generation, CAST(length(saved) AS BIGINT)";
    let select = once(format!("SELECT {columns} FROM entities WHERE {} LIMIT {limit} {unlocked}", is_orphan(fence)));
    let (mut orphans, mut bytes) = (Vec::new(), 0);
    for (id, generation, size) in fetch::<(i64, i64, i64)>(transaction, select).await? {
        orphans.push(Orphan { id: EntityId(id as u64), generation: generation as u32 });
        bytes += size as usize;
        if bytes >= MAX_PIECE_BYTES {
            break;
        }
    }
    orphans.sort_by_key(|orphan| orphan.id);
    Ok(orphans)
}

/// A repeat of a request whose answer was lost raises no generation, and returns the same rows.
async fn adopt(
    transaction: &mut AnyConnection,
    fence: Fence,
    orphans: &[Orphan],
    unlocked: &str,
) -> sqlx::Result<Vec<Row>> {
    let Fence { zone, generation: zone_generation } = fence;
    let mut by_generation = BTreeMap::<_, Vec<_>>::new();
    for orphan in orphans {
        by_generation.entry(orphan.generation).or_default().push(orphan.id);
    }
    let mut adopted = Vec::new();
    for (before, ids) in by_generation {
        let (after, ids) = (i64::from(before) + 1, list(ids));
        let take = format!(
            "UPDATE entities SET generation = {after}, hop = 0, zone_generation = {zone_generation}
             WHERE id IN (SELECT id FROM entities WHERE id IN ({ids}) AND generation = {before} AND {} {unlocked})",
            is_orphan(fence)
        );
        once(take).execute(&mut *transaction).await?;
        let taken = format!(
            "SELECT {COLUMNS} FROM entities WHERE id IN ({ids}) AND generation = {after} AND hop = 0
             AND zone = {zone} AND zone_generation = {zone_generation} AND saved IS NOT NULL"
        );
        adopted.extend(fetch(transaction, once(taken)).await?.into_iter().map(to_row));
    }
    adopted.sort_by_key(|row| row.id);
    Ok(adopted)
}

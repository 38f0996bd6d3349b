//! Finds characters, online or not.

use sqlx::AnyConnection;
use tickmesh_core::format::actor_storage::{MAX_NAMESAKES, StoredPlayer};
use tickmesh_wire::{EntityId, ZoneId};

use crate::connect::{Query, fetch, list, once};

/// A session outlasts a crash in the row of a player who never came back, but its zone's generation does not.
const SELECT: &str = "SELECT characters.id, account, name, zones.id, zones.map
    FROM characters JOIN entities ON entities.id = characters.id LEFT JOIN zones
    ON zones.id = entities.zone AND zones.generation = entities.zone_generation AND session IS NOT NULL";

async fn select(connection: &mut AnyConnection, query: Query<'_>) -> sqlx::Result<Vec<StoredPlayer>> {
    let read = |(id, account, name, zone, map): (i64, String, String, Option<i64>, Option<i64>)| {
        let zone = zone.zip(map).map(|(zone, map)| (ZoneId(zone as u64), map as u16));
        StoredPlayer { id: EntityId(id as u64), account, name, zone }
    };
    Ok(fetch(connection, query).await?.into_iter().map(read).collect())
}

pub(crate) async fn named(connection: &mut AnyConnection, name: &str) -> sqlx::Result<Vec<StoredPlayer>> {
    let text =
        format!("{SELECT} WHERE lower(name) = lower($1) ORDER BY name <> $1, characters.id LIMIT {MAX_NAMESAKES}");
    select(connection, once(text).persistent(true).bind(name)).await
}

pub(crate) async fn with_ids(connection: &mut AnyConnection, ids: &[EntityId]) -> sqlx::Result<Vec<StoredPlayer>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    select(connection, once(format!("{SELECT} WHERE characters.id IN ({}) ORDER BY characters.id", list(ids)))).await
}

pub(crate) async fn online(
    connection: &mut AnyConnection,
    after: EntityId,
    limit: usize,
) -> sqlx::Result<Vec<StoredPlayer>> {
    let text = format!(
        "{SELECT} WHERE entities.id > $1 AND session IS NOT NULL AND zones.id IS NOT NULL ORDER BY entities.id LIMIT $2"
    );
    select(connection, once(text).persistent(true).bind(after.0 as i64).bind(limit as i64)).await
}

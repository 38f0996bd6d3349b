//! Opens instances within their limits, and closes them.

use sqlx::{AnyConnection, Connection};
use tickmesh_core::format::storage::{NewInstance, Reply};
use tickmesh_core::game::TravelFailure;
use tickmesh_wire::ZoneId;

use crate::connect::fetch;
use crate::{Store, StoreError, worlds};

/// The lowest id that an instance can have. The zones of a world file have lower ones.
pub(crate) const FIRST_INSTANCE: i64 = 1 << 52;

pub(crate) async fn open(transaction: &mut AnyConnection, instance: NewInstance) -> sqlx::Result<Reply> {
    let NewInstance { zone, key, map, world, opener, max_instances, max_per_player } = instance;
    let (id, opener_id) = (zone.0 as i64, opener.map(|player| player.0 as i64));
    // This also makes two openings take turns.
    if !worlds::is_current(transaction, world).await? {
        return Ok(Reply::Done);
    }
    let text = "SELECT count(*), count(CASE WHEN opener = $2 THEN 1 END), count(CASE WHEN id = $3 THEN 1 END)
        FROM zones WHERE id >= $1";
    let counts = fetch::<(i64, i64, i64)>(transaction, sql!(text, FIRST_INSTANCE, opener_id, id)).await?;
    let (all, own, same) = counts.first().copied().unwrap_or_default();
    if same > 0 {
        return Ok(Reply::Done);
    } else if own >= max_per_player.into() {
        return Ok(Reply::NotOpened(zone, opener, TravelFailure::TooManyOwnInstances));
    } else if all >= max_instances.into() {
        return Ok(Reply::NotOpened(zone, opener, TravelFailure::TooManyInstances));
    }
    let insert = "INSERT INTO zones (id, map, opener, instance_key) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
    sql!(insert, id, i64::from(map), opener_id, key.map(String::into_bytes)).execute(transaction).await?;
    Ok(Reply::Done)
}

pub(crate) async fn close(transaction: &mut AnyConnection, zone: ZoneId) -> sqlx::Result<Reply> {
    for text in [
        "DELETE FROM zones WHERE id = $1",
        "DELETE FROM populated WHERE zone = $1",
        "DELETE FROM doors WHERE instance = $1",
        "DELETE FROM entities WHERE id >= 4294967296 AND zone = $1",
    ] {
        sql!(text, zone.0 as i64).execute(&mut *transaction).await?;
    }
    Ok(Reply::Done)
}

/// The instances that are open.
pub struct Instances<'a> {
    store: &'a Store,
}

impl<'a> Instances<'a> {
    pub(crate) fn new(store: &'a Store) -> Self {
        Self { store }
    }

    /// Opens an instance for an operator, unless it is open. Returns false if that would pass a limit.
    pub async fn open(&self, instance: NewInstance) -> Result<bool, StoreError> {
        self.store
            .timed(async {
                let mut held = self.store.hold().await?;
                let mut transaction = held.get().begin().await?;
                let reply = open(&mut transaction, instance).await?;
                transaction.commit().await.map(|()| reply == Reply::Done)
            })
            .await
    }
}

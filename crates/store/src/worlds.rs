//! The versions of the world, and their packs.

use std::collections::BTreeSet;
use std::time::Duration;

use sqlx::{AnyConnection, Connection};
use tickmesh_core::format;
use tickmesh_core::format::layout::home_of;
use tickmesh_core::format::storage::{MAX_PIECE_ROWS, Reply};
use tickmesh_core::format::worlds::{NO_MAP, Publications, Redrawing};
use tickmesh_wire::ZoneId;
use tickmesh_wire::worlds::{PackId, WorldNumber};
use tickmesh_world::Pack;

use crate::cluster::upsert_zones;
use crate::connect::{fetch, once, wall_ms};
use crate::counters::GENERATION;
use crate::instances::{self, FIRST_INSTANCE};
use crate::{Store, StoreError, layouts};

/// The cluster-wide value that has the fingerprint of the present world.
pub const WORLD: &str = "world";
const PIECE_BYTES: usize = 1 << 20;

/// The versions as they were read.
#[derive(Debug, Default, Clone)]
pub struct StoredPublications {
    /// It rises with each change.
    pub revision: i64,
    /// What was read.
    pub publications: Publications,
}

/// The versions of the world, and their packs.
pub struct Worlds<'a> {
    store: &'a Store,
}

impl<'a> Worlds<'a> {
    pub(crate) fn new(store: &'a Store) -> Self {
        Self { store }
    }

    /// The versions.
    pub async fn read(&self) -> Result<StoredPublications, StoreError> {
        Ok(self.read_after(0).await?.unwrap_or_default())
    }

    /// The same, unless they are still at a revision.
    pub async fn read_after(&self, revision: i64) -> Result<Option<StoredPublications>, StoreError> {
        let select = sql!("SELECT revision, records FROM publications WHERE revision <> $1", revision);
        let Some((revision, records)) = self.store.rows::<(i64, Option<Vec<u8>>)>(select).await?.pop() else {
            return Ok(None);
        };
        let decoded = records.as_deref().map(format::decode).transpose();
        let publications = decoded.map_err(|why| sqlx::Error::Decode(why.into()))?.unwrap_or_default();
        Ok(Some(StoredPublications { revision, publications }))
    }

    /// Replaces them, and with them the zones if there is a new world. Returns false, and changes nothing, unless they are
    /// still at a revision.
    pub async fn replace(
        &self,
        revision: i64,
        publications: &Publications,
        redrawing: Option<&Redrawing>,
    ) -> Result<bool, StoreError> {
        self.store.timed(self.try_replace(revision, publications, redrawing)).await
    }

    async fn try_replace(
        &self,
        revision: i64,
        new: &Publications,
        redrawing: Option<&Redrawing>,
    ) -> sqlx::Result<bool> {
        let mut held = self.store.hold().await?;
        let mut transaction = held.get().begin().await?;
        lock(&mut transaction).await?;
        let text = "UPDATE publications SET revision = revision + 1, world = $2, records = $3 WHERE revision = $1";
        let swap = sql!(text, revision, i64::from(new.world().0), format::encode(new).to_vec());
        if swap.execute(&mut *transaction).await?.rows_affected() == 0 {
            return Ok(false);
        }
        if let Some(current) = new.current() {
            let text =
                "INSERT INTO cluster_values (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2";
            sql!(text, WORLD, current.fingerprint.to_string()).execute(&mut *transaction).await?;
        }
        if let Some(redrawing) = redrawing {
            redraw(&mut transaction, redrawing).await?;
        }
        transaction.commit().await.map(|()| true)
    }

    /// Gives some zone the entities that were written to one which had already been removed. It passes them on.
    pub async fn rehome_strays(&self) -> Result<(), StoreError> {
        let is_stray = format!("id >= 4294967296 AND zone < {FIRST_INSTANCE} AND zone NOT IN (SELECT id FROM zones)");
        let update = format!(
            "UPDATE entities SET zone = (SELECT min(id) FROM zones), zone_generation = 0
             WHERE {is_stray} AND id IN (SELECT id FROM entities WHERE {is_stray} AND saved IS NOT NULL LIMIT {MAX_PIECE_ROWS})"
        );
        while self.store.change(once(update.clone())).await? {}
        Ok(())
    }

    /// Stores a pack, or notes that it is still wanted.
    pub async fn put_pack(&self, pack: &Pack) -> Result<(), StoreError> {
        let text = "INSERT INTO pack_pieces (pack, position, stored_ms, bytes) VALUES ($1, $2, $3, $4)
            ON CONFLICT (pack, position) DO UPDATE SET stored_ms = $3";
        for (position, piece) in (0i64..).zip(pack.bytes().chunks(PIECE_BYTES)) {
            self.store.change(sql!(text, pack.id().to_string(), position, wall_ms(), piece)).await?;
        }
        Ok(())
    }

    /// One piece of a pack, unless it has no more.
    pub async fn piece(&self, pack: PackId, position: i64) -> Result<Option<Vec<u8>>, StoreError> {
        let select =
            sql!("SELECT bytes FROM pack_pieces WHERE pack = $1 AND position = $2", pack.to_string(), position);
        Ok(self.store.rows::<(Vec<u8>,)>(select).await?.pop().map(|(bytes,)| bytes))
    }

    /// All that there is of a pack. Only its hash tells whether that is the whole.
    pub async fn pack_bytes(&self, pack: PackId) -> Result<Vec<u8>, StoreError> {
        let (mut bytes, mut position) = (Vec::new(), 0);
        while let Some(piece) = self.piece(pack, position).await? {
            bytes.extend(piece);
            position += 1;
        }
        Ok(bytes)
    }

    /// Removes the packs that are not among some, and were last stored longer ago than an age.
    pub async fn forget_packs(&self, kept: &BTreeSet<PackId>, age: Duration) -> Result<(), StoreError> {
        let before_ms = wall_ms() - age.as_millis() as i64;
        let select = sql!("SELECT pack FROM pack_pieces GROUP BY pack HAVING max(stored_ms) <= $1", before_ms);
        for (pack,) in self.store.rows::<(String,)>(select).await? {
            if !pack.parse().is_ok_and(|pack| kept.contains(&pack)) {
                self.store
                    .change(sql!("DELETE FROM pack_pieces WHERE pack = $1 AND stored_ms <= $2", pack, before_ms))
                    .await?;
            }
        }
        Ok(())
    }
}

/// Makes all that adds or removes a zone take turns, until the transaction ends.
pub(crate) async fn lock(transaction: &mut AnyConnection) -> sqlx::Result<()> {
    sql!("UPDATE counters SET value = value WHERE name = $1", GENERATION).execute(transaction).await.map(drop)
}

/// Whether a world is the present one. If so, it stays so until the transaction ends.
pub(crate) async fn is_current(transaction: &mut AnyConnection, world: WorldNumber) -> sqlx::Result<bool> {
    lock(transaction).await?;
    let select = sql!("SELECT world FROM publications WHERE world = $1", i64::from(world.0));
    Ok(!fetch::<(i64,)>(transaction, select).await?.is_empty())
}

/// The zones that the world has lost stay, until each has passed on what it has.
async fn redraw(transaction: &mut AnyConnection, redrawing: &Redrawing) -> sqlx::Result<()> {
    let cases: String =
        (0..).zip(&redrawing.maps).map(|(old, new): (u16, _)| format!("WHEN {old} THEN {new} ")).collect();
    let map = format!("CASE map {cases} ELSE {NO_MAP} END");
    once(format!("UPDATE zones SET map = {map} WHERE map <> {map}")).execute(&mut *transaction).await?;
    upsert_zones(transaction, &redrawing.zones).await?;
    for zone in &redrawing.heirs {
        let insert = sql!("INSERT INTO populated (zone) VALUES ($1) ON CONFLICT DO NOTHING", zone.0 as i64);
        insert.execute(&mut *transaction).await?;
    }
    Ok(())
}

pub(crate) async fn close_zone(
    transaction: &mut AnyConnection,
    zone: ZoneId,
    world: WorldNumber,
    heir: ZoneId,
) -> sqlx::Result<Reply> {
    if !is_current(transaction, world).await? {
        return Ok(Reply::Done);
    } else if zone.0 as i64 >= FIRST_INSTANCE {
        return instances::close(transaction, zone).await;
    } else if zone != home_of(zone) {
        if layouts::has_part(transaction, zone).await? {
            return Ok(Reply::Done);
        }
        sql!("DELETE FROM populated WHERE zone = $1", zone.0 as i64).execute(&mut *transaction).await?;
    }
    let pass_on = "UPDATE entities SET zone = $2, zone_generation = 0 WHERE id >= 4294967296 AND zone = $1";
    sql!(pass_on, zone.0 as i64, heir.0 as i64).execute(&mut *transaction).await?;
    sql!("DELETE FROM zones WHERE id = $1", zone.0 as i64).execute(transaction).await?;
    Ok(Reply::Done)
}

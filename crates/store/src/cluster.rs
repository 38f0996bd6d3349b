//! Leases, the placement of zones, and the values that all control replicas share.

use std::collections::BTreeMap;

use sqlx::{AnyConnection, Connection};
use tickmesh_core::Epoch;
use tickmesh_core::cluster::placement::{Change, Cluster, ServerRow};
use tickmesh_core::format;
use tickmesh_core::format::directory::{Placement, Report};
use tickmesh_core::format::layout::Layout;
use tickmesh_core::format::storage::MAX_PIECE_ROWS;

use tickmesh_wire::{ServerId, ZoneId};

use crate::connect::{fetch, list, many_rows, once};
use crate::instances::FIRST_INSTANCE;
use crate::{Store, StoreError, layouts};

/// Rows in one statement, well under both databases' limits on arguments.
const BATCH: usize = 256;

fn server(id: Option<i64>) -> Option<ServerId> {
    id.map(|id| ServerId(id as u64))
}

pub(crate) async fn upsert_zones(transaction: &mut AnyConnection, zones: &[(ZoneId, u16)]) -> sqlx::Result<()> {
    for batch in zones.chunks(BATCH) {
        let tail = "ON CONFLICT (id) DO UPDATE SET map = excluded.map";
        let insert = many_rows("INSERT INTO zones (id, map)", (batch.len(), 2), tail);
        let insert = batch.iter().fold(insert, |query, &(id, map)| query.bind(id.0 as i64).bind(i64::from(map)));
        insert.execute(&mut *transaction).await?;
    }
    Ok(())
}

/// Leases, the placement of zones, and cluster-wide values.
pub struct ClusterState<'a> {
    store: &'a Store,
}

impl<'a> ClusterState<'a> {
    pub(crate) fn new(store: &'a Store) -> Self {
        Self { store }
    }

    /// Makes these the zones that always run, each with its map, and closes every other zone, part and instance. The
    /// entities of a zone that is gone go to the first, which passes them on to the map and zone that they stand in.
    /// Those of an instance wait until it is opened again.
    pub async fn set_zones(&self, zones: &[(ZoneId, u16)]) -> Result<(), StoreError> {
        let ids = list(zones.iter().map(|(id, _)| id));
        let first = zones.first().map_or(0, |(id, _)| id.0 as i64);
        self.store
            .timed(async {
                let mut held = self.store.hold().await?;
                let mut transaction = held.get().begin().await?;
                upsert_zones(&mut transaction, zones).await?;
                once(format!("DELETE FROM zones WHERE id NOT IN ({ids})")).execute(&mut *transaction).await?;
                sql!("DELETE FROM layouts").execute(&mut *transaction).await?;
                let of_parts = "DELETE FROM populated WHERE zone >= 2147483648 AND zone < $1";
                sql!(of_parts, FIRST_INSTANCE).execute(&mut *transaction).await?;
                transaction.commit().await
            })
            .await?;
        let is_homeless = format!("id >= 4294967296 AND zone < {FIRST_INSTANCE} AND zone NOT IN ({ids})");
        let pass_on = format!(
            "UPDATE entities SET zone = {first}, zone_generation = 0
             WHERE id IN (SELECT id FROM entities WHERE {is_homeless} LIMIT {MAX_PIECE_ROWS})"
        );
        while self.store.change(once(pass_on.clone())).await? {}
        Ok(())
    }

    /// Renews or starts the leases of these servers, which must all differ.
    pub async fn heartbeat(&self, reports: &[Report]) -> Result<(), StoreError> {
        for batch in reports.chunks(BATCH) {
            let tail = "ON CONFLICT (id) DO UPDATE SET report = excluded.report, beats = servers.beats + 1";
            let insert = many_rows("INSERT INTO servers (id, report, beats)", (batch.len(), 3), tail);
            let bind = |query: crate::connect::Query<'static>, report: &Report| {
                query.bind(report.id.0 as i64).bind(format::encode(report).to_vec()).bind(1i64)
            };
            self.store.change(batch.iter().fold(insert, bind)).await?;
        }
        Ok(())
    }

    /// Ends the lease of one server, or of all.
    pub async fn leave(&self, server: Option<ServerId>) -> Result<(), StoreError> {
        let id = server.map(|server| server.0 as i64);
        self.store.change(sql!("DELETE FROM servers WHERE id = coalesce($1, id)", id)).await.map(drop)
    }

    /// Records what an operator wants of a server. Returns false if it has no lease.
    pub async fn mark_server(&self, server: ServerId, cordoned: bool, drained: bool) -> Result<bool, StoreError> {
        let (id, cordoned, drained) = (server.0 as i64, i64::from(cordoned), i64::from(drained));
        self.store
            .change(sql!("UPDATE servers SET cordoned = $2, drained = $3 WHERE id = $1", id, cordoned, drained))
            .await
    }

    /// Pins a zone and aims it at a server, or unpins it.
    pub async fn pin(&self, zone: ZoneId, to: Option<ServerId>) -> Result<bool, StoreError> {
        let text = "UPDATE zones SET pinned = $2, target = nullif($3, server) WHERE id = $1";
        self.store.change(sql!(text, zone.0 as i64, i64::from(to.is_some()), to.map(|to| to.0 as i64))).await
    }

    /// The servers and zones.
    pub async fn read(&self) -> Result<Cluster, StoreError> {
        type ZoneRow = (i64, i64, Option<i64>, i64, i64, Option<i64>, i64);
        let mut cluster = Cluster::default();
        // Zones first: a server that is given one between the two reads must not seem to be missing.
        let zones = sql!("SELECT id, map, server, generation, hop, target, pinned FROM zones");
        for (id, map, owner, generation, hop, target, pinned) in self.store.rows::<ZoneRow>(zones).await? {
            let (id, epoch) = (ZoneId(id as u64), Epoch { generation: generation as u32, hop: hop as u32 });
            cluster
                .zones
                .insert(id, Placement { map: map as u16, server: server(owner), epoch, target: server(target) });
            if pinned != 0 {
                cluster.pinned.push(id);
            }
        }
        // After the zones: a new part that is missing from its layout would take itself for merged.
        for (zone, layout) in self.store.rows::<(i64, Vec<u8>)>(sql!("SELECT zone, layout FROM layouts")).await? {
            cluster.layouts.insert(ZoneId(zone as u64), layouts::decode(&layout)?);
        }
        let servers = sql!("SELECT report, beats, cordoned, drained FROM servers");
        for (report, beats, cordoned, drained) in self.store.rows::<(Vec<u8>, i64, i64, i64)>(servers).await? {
            let Ok(report) = format::decode::<Report>(&report) else { continue };
            let row = ServerRow { report, beats: beats as u64, cordoned: cordoned != 0, drained: drained != 0 };
            cluster.servers.insert(row.report.id, row);
        }
        Ok(cluster)
    }

    /// Makes a planner's change, unless what it was decided on has changed since. Returns whether it was made.
    pub async fn apply(&self, change: Change) -> Result<bool, StoreError> {
        let (text, zone, epoch, server) = match change {
            Change::Expire { server, beats } => {
                let end = sql!("DELETE FROM servers WHERE id = $1 AND beats = $2", server.0 as i64, beats as i64);
                return self.store.change(end).await;
            }
            Change::Restart { zone, epoch, server } => {
                let text = "UPDATE zones SET server = $4, generation = $5, hop = 0, target = NULL, pinned = 0
                            WHERE id = $1 AND generation = $2 AND hop = $3";
                (text, zone, epoch, Some(server))
            }
            Change::Confirm { zone, epoch, server } => {
                let text = "UPDATE zones SET server = $4, hop = $3, target = NULL WHERE id = $1 AND generation = $2 AND hop < $3";
                (text, zone, epoch, Some(server))
            }
            Change::Aim { zone, epoch, target } => {
                ("UPDATE zones SET target = $4 WHERE id = $1 AND generation = $2 AND hop = $3", zone, epoch, target)
            }
        };
        let (generation, hop) = (i64::from(epoch.generation), i64::from(epoch.hop));
        let mut query = sql!(text, zone.0 as i64, generation, hop, server.map(|server| server.0 as i64));
        if matches!(change, Change::Restart { .. }) {
            query = query.bind(self.store.counters().next_generation().await?);
        }
        self.store.change(query).await
    }

    /// Gives a zone its next layout and adds its new parts, unless it has had another since. Returns whether it did.
    pub async fn reshape(&self, zone: ZoneId, layout: &Layout) -> Result<bool, StoreError> {
        self.store
            .timed(async {
                let mut held = self.store.hold().await?;
                let mut transaction = held.get().begin().await?;
                let is_replaced = layouts::replace(&mut transaction, zone, layout).await?;
                transaction.commit().await.map(|()| is_replaced)
            })
            .await
    }

    /// A number that tells this database from others. The first caller's `proposal` becomes it.
    pub async fn identity(&self, proposal: u64) -> Result<u64, StoreError> {
        let text = "INSERT INTO counters (name, value) VALUES ('identity', $1)
            ON CONFLICT (name) DO UPDATE SET value = counters.value RETURNING value";
        Ok(self.store.rows::<(i64,)>(sql!(text, proposal as i64)).await?.first().map_or(0, |row| row.0 as u64))
    }

    /// Counts a change that has been committed, and returns the new revision.
    pub async fn revise(&self) -> Result<u64, StoreError> {
        let text = "INSERT INTO counters (name, value) VALUES ('revision', 1)
            ON CONFLICT (name) DO UPDATE SET value = counters.value + 1 RETURNING value";
        Ok(self.store.rows::<(i64,)>(sql!(text)).await?.first().map_or(0, |row| row.0 as u64))
    }

    /// How many changes have been counted. Whatever is read after this has them all.
    pub async fn revision(&self) -> Result<u64, StoreError> {
        let rows = self.store.rows::<(i64,)>(sql!("SELECT value FROM counters WHERE name = 'revision'")).await?;
        Ok(rows.first().map_or(0, |row| row.0 as u64))
    }

    /// Every cluster-wide value, by name.
    pub async fn values(&self) -> Result<BTreeMap<String, String>, StoreError> {
        let all = sql!("SELECT name, value FROM cluster_values");
        self.store.timed(async { Ok(fetch(self.store.hold().await?.get(), all).await?.into_iter().collect()) }).await
    }

    /// Sets some cluster-wide values together, and removes those given as `None`.
    pub async fn set_values(&self, values: &[(&str, Option<String>)]) -> Result<(), StoreError> {
        let set =
            "INSERT INTO cluster_values (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2";
        self.store
            .timed(async {
                let mut held = self.store.hold().await?;
                let mut transaction = held.get().begin().await?;
                for (name, value) in values {
                    let remove = || sql!("DELETE FROM cluster_values WHERE name = $1", *name);
                    value
                        .as_deref()
                        .map_or_else(remove, |value| sql!(set, *name, value))
                        .execute(&mut *transaction)
                        .await?;
                }
                transaction.commit().await
            })
            .await
    }
}

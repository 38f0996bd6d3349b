//! The characters that wait to log in, and the slots that their tokens hold.

use std::time::Duration;

use sqlx::{AnyConnection, Connection};
use tickmesh_core::cluster::queue::{COUNTED_AFTER, Decision, Entry, LAPSED_KEPT, Stage};
use tickmesh_core::format::actor::to_micros;
use tickmesh_wire::{EntityId, Tick, ZoneId};

use crate::connect::{Query, fetch, many_rows};
use crate::{Store, StoreError};

/// Rows in one statement, well under both databases' limits on arguments.
const BATCH: usize = 256;

type Columns = (i64, i64, i64, i64, i64);

fn to_entry((character, zone, stage, since_us, until_us): Columns) -> Entry {
    Entry {
        character: EntityId(character as u64),
        zone: ZoneId(zone as u64),
        stage: match stage {
            0 => Stage::Admitted,
            1 => Stage::Returning,
            _ => Stage::Waiting,
        },
        since: Duration::from_micros(since_us as u64),
        until: Duration::from_micros(until_us as u64),
    }
}

fn insert(entries: &[Entry], on_conflict: &str) -> Query<'static> {
    let head = "INSERT INTO login_queue (id, zone, stage, since_us, until_us)";
    let mut query = many_rows(head, (entries.len(), 5), on_conflict);
    for entry in entries {
        let stage: i64 = match entry.stage {
            Stage::Admitted => 0,
            Stage::Returning => 1,
            Stage::Waiting => 2,
        };
        query = query.bind(entry.character.0 as i64).bind(entry.zone.0 as i64).bind(stage);
        query = query.bind(to_micros(entry.since)).bind(to_micros(entry.until));
    }
    query
}

/// Shortens the hold of each token that has been used, which its claim shows, and removes the rows that are over.
async fn tidy(transaction: &mut AnyConnection, now: Duration) -> sqlx::Result<()> {
    let shorten = "UPDATE login_queue SET until_us = $1 WHERE stage = 0 AND until_us > $1
        AND generation < (SELECT entities.generation FROM entities WHERE entities.id = login_queue.id)";
    sql!(shorten, to_micros(now + COUNTED_AFTER)).execute(&mut *transaction).await?;
    let remove = "DELETE FROM login_queue WHERE (stage = 0 AND until_us <= $1) OR until_us <= $2";
    sql!(remove, to_micros(now), to_micros(now.saturating_sub(LAPSED_KEPT))).execute(&mut *transaction).await?;
    Ok(())
}

async fn save(transaction: &mut AnyConnection, entries: &[Entry]) -> sqlx::Result<()> {
    let replace = "ON CONFLICT (id) DO UPDATE SET zone = excluded.zone, stage = excluded.stage,
        since_us = excluded.since_us, until_us = excluded.until_us, generation = NULL";
    for batch in entries.chunks(BATCH) {
        insert(batch, replace).persistent(false).execute(&mut *transaction).await?;
    }
    let note_generation = "UPDATE login_queue
        SET generation = (SELECT entities.generation FROM entities WHERE entities.id = login_queue.id)
        WHERE stage = 0 AND generation IS NULL";
    sql!(note_generation).execute(&mut *transaction).await?;
    Ok(())
}

/// The login queue.
pub struct LoginQueue<'a> {
    store: &'a Store,
}

impl<'a> LoginQueue<'a> {
    pub(crate) fn new(store: &'a Store) -> Self {
        Self { store }
    }

    /// Every entry, lapsed or not.
    pub async fn entries(&self) -> Result<Vec<Entry>, StoreError> {
        let all = sql!("SELECT id, zone, stage, since_us, until_us FROM login_queue");
        Ok(self.store.rows::<Columns>(all).await?.into_iter().map(to_entry).collect())
    }

    /// Adds an entry that waits. Returns false if its character has one.
    pub async fn join(&self, entry: Entry) -> Result<bool, StoreError> {
        let add = insert(&[entry], "ON CONFLICT (id) DO NOTHING");
        self.store.change(add).await
    }

    /// Gives a waiting character's entry the zone and the end of this one. Returns false if it does not wait.
    pub async fn renew(&self, entry: Entry) -> Result<bool, StoreError> {
        let text = "UPDATE login_queue SET zone = $2, until_us = $3 WHERE id = $1 AND stage <> 0";
        self.store.change(sql!(text, entry.character.0 as i64, entry.zone.0 as i64, to_micros(entry.until))).await
    }

    /// Gives `decide` the entries that hold slots, and stores its changes. Replicas take turns at this.
    pub async fn admit(
        &self,
        now: Duration,
        decide: impl FnOnce(Vec<Entry>) -> Decision + Send,
    ) -> Result<Decision, StoreError> {
        self.store
            .timed(async move {
                let mut held = self.store.hold().await?;
                let mut transaction = held.get().begin().await?;
                let take_turn = "INSERT INTO counters (name, value) VALUES ('login_queue', 0)
                    ON CONFLICT (name) DO UPDATE SET value = counters.value";
                sql!(take_turn).execute(&mut *transaction).await?;
                tidy(&mut transaction, now).await?;
                let select = sql!("SELECT id, zone, stage, since_us, until_us FROM login_queue WHERE stage = 0");
                let admitted: Vec<Columns> = fetch(&mut transaction, select).await?;
                let decision = decide(admitted.into_iter().map(to_entry).collect());
                save(&mut transaction, &decision.changed).await?;
                transaction.commit().await.map(|()| decision)
            })
            .await
    }

    /// Whether a character has a session in a zone that still runs, or had one at a tick or later.
    pub async fn has_played_since(&self, character: EntityId, tick: Tick) -> Result<bool, StoreError> {
        let text = "SELECT id FROM entities WHERE id = $1 AND session IS NOT NULL AND (tick >= $2
            OR EXISTS (SELECT id FROM zones WHERE zones.id = entities.zone AND zones.generation = zone_generation))";
        Ok(!self.store.rows::<(i64,)>(sql!(text, character.0 as i64, tick.0 as i64)).await?.is_empty())
    }

    /// The saved bytes of a character that has left the world since a tick.
    pub async fn left_since(&self, character: EntityId, tick: Tick) -> Result<Option<Vec<u8>>, StoreError> {
        let text = "SELECT saved FROM entities WHERE id = $1 AND tick >= $2 AND session IS NULL AND saved IS NOT NULL";
        let mut rows: Vec<(Vec<u8>,)> = self.store.rows(sql!(text, character.0 as i64, tick.0 as i64)).await?;
        Ok(rows.pop().map(|(saved,)| saved))
    }
}

//! Saves what has changed, one batch at a time, and learns from each answer what to adopt and what to give up.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickmesh_wire::{DropReason, EntityId, Tick};

use super::login::STORE_PATIENCE;
use super::saved::Place;
use super::{Event, Stage, Zone};
use crate::game::Hook;
use crate::storage::{Checkpointed, Reply, Request, Row};
use crate::tally::{Count, Tally};

/// With the time that a save takes, this keeps every row under 5 s old.
const INTERVAL: Duration = Duration::from_secs(3);
/// The wait after a failure, and between the saves of a zone that is starting or closing.
const RETRY: Duration = Duration::from_millis(200);
/// Rows of entities that are no longer here. Past it, while the database is away, a despawn is forgotten.
const MAX_KEPT: usize = 100_000;
/// An instance that is empty for this long closes.
const INSTANCE_IDLE: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
struct Batch {
    request: u64,
    sent_at: Duration,
    tick: Tick,
    /// The entities that were kept in it, each with the version of its row.
    kept: Vec<(EntityId, u64)>,
    is_last: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Saver {
    due_at: Duration,
    batch: Option<Batch>,
    /// Entities that have not changed since this tick are saved.
    saved_through: Tick,
    /// Last rows, of entities that have left or ended, each with a version. They stay until they are confirmed.
    kept: BTreeMap<EntityId, (Row, u64)>,
    versions: u64,
    was_populated: bool,
    is_populated: bool,
    is_saved_for_good: bool,
    /// After a failure, saves are empty until one is answered, so that an outage costs the tick nothing.
    is_probing: bool,
    /// Rows that cannot be read, so that each is reported once.
    unreadable: BTreeSet<EntityId>,
    occupied_at: Duration,
}

impl Saver {
    pub(super) fn new(now: Duration) -> Self {
        Self { occupied_at: now, ..Self::default() }
    }

    pub(super) fn awaits(&self, request: u64) -> bool {
        self.batch.as_ref().is_some_and(|batch| batch.request == request)
    }

    /// Whether the zone's first entities are saved. Until then none may leave, or a crash would spawn them twice.
    pub(super) fn is_populated(&self) -> bool {
        self.is_populated
    }

    /// Whether a character that is live nowhere has a newer state here than in the database.
    pub(super) fn is_pending(&self, id: EntityId) -> bool {
        self.kept.get(&id).is_some_and(|(row, _)| row.zone_generation == 0)
    }

    pub(super) fn len(&self) -> usize {
        self.kept.len()
    }

    pub(super) fn keep(&mut self, row: Row, tally: &mut Tally) {
        if self.kept.len() >= MAX_KEPT && !row.id.is_character() {
            return tally.drop(DropReason::QueueFull);
        }
        if row.zone_generation == 0 {
            self.due_at = Duration::ZERO;
        }
        if self.kept.get(&row.id).is_none_or(|(kept, _)| kept.epoch <= row.epoch) {
            self.versions += 1;
            self.kept.insert(row.id, (row, self.versions));
        }
    }
}

impl Zone {
    pub(super) fn save_leaver(&mut self, player: EntityId) {
        if let Some(row) = self.row_of(player) {
            self.saver.keep(Row { session: None, zone_generation: 0, ..row }, &mut self.tally);
        }
    }

    pub(super) fn save_despawn(&mut self, id: EntityId) {
        if let Some(entity) = self.scene.get(id).filter(|entity| self.is_saved(entity)) {
            let (epoch, zone, zone_generation) = (entity.epoch, self.id(), self.epoch.generation);
            self.saver.keep(
                Row { id, epoch, tick: self.tick + 1, zone, zone_generation, session: None, saved: None },
                &mut self.tally,
            );
        }
    }

    pub(super) fn save_soon(&mut self) {
        self.saver.due_at = Duration::ZERO;
    }

    pub(super) fn close(&mut self) {
        match self.stage {
            Stage::Loading => self.stop(Event::Stopped),
            Stage::Running => {
                self.stage = Stage::Closing;
                self.peers.announce_status();
                self.save_soon();
            }
            Stage::Closing | Stage::Gone => {}
        }
    }

    pub(super) fn checkpoint(&mut self) {
        if !self.seats.is_empty() || self.logins.len() > 0 {
            self.saver.occupied_at = self.now;
        } else if self.is_abandoned() && self.stage == Stage::Running {
            self.close();
        }
        if self.saver.batch.as_ref().is_some_and(|batch| self.now > batch.sent_at + STORE_PATIENCE) {
            self.handle_saved(None);
        }
        if self.saver.batch.is_some() || self.now < self.saver.due_at {
            return;
        }
        if self.saver.is_probing {
            let request = self.ask_store(Request::Checkpoint { rows: Vec::new(), populated: false });
            let (sent_at, tick) = (self.now, self.saver.saved_through);
            self.saver.batch = Some(Batch { request, sent_at, tick, kept: Vec::new(), is_last: false });
            return;
        }
        let is_last = self.stage == Stage::Closing && self.seats.is_empty() && self.transfers.len() == 0;
        let mut kept = Vec::new();
        let request = if is_last && self.saver.is_saved_for_good {
            Request::CloseInstance
        } else {
            kept = self.saver.kept.iter().map(|(&id, &(_, version))| (id, version)).collect();
            Request::Checkpoint { rows: self.rows_to_save(), populated: self.saver.was_populated }
        };
        self.saver.due_at = self.now + if self.stage == Stage::Running { INTERVAL } else { RETRY };
        self.saver.batch =
            Some(Batch { request: self.ask_store(request), sent_at: self.now, tick: self.tick, kept, is_last });
    }

    fn is_abandoned(&self) -> bool {
        self.site.is_instance
            && self.now > self.saver.occupied_at + INSTANCE_IDLE
            && self.peers.parcels().next().is_none()
    }

    /// Each entity's newest row, in order of id so that two zones' saves cannot deadlock.
    fn rows_to_save(&mut self) -> Vec<Row> {
        // A player is saved even if it has not moved, since that is how this zone learns that it has been fenced.
        let has_changed = |id: EntityId, changed| id.is_character() || changed > self.saver.saved_through;
        let own =
            self.scene.entities.iter().filter(|(_, entity)| {
                self.is_saved(entity) && (entity.touched || has_changed(entity.id, entity.changed))
            });
        let ids: Vec<_> = own.map(|(_, entity)| entity.id).collect();
        let (zone, zone_generation) = (self.id(), self.epoch.generation);
        let mut rows: Vec<_> = ids.into_iter().filter_map(|id| self.row_of(id)).collect();
        rows.extend(self.peers.parcels().flat_map(|parcel| &parcel.rows).map(|row| Row {
            zone,
            zone_generation,
            ..row.clone()
        }));
        rows.extend(self.saver.kept.values().map(|(row, _)| row.clone()));
        rows.sort_by_key(|row| (row.id, std::cmp::Reverse((row.epoch, row.tick))));
        rows.dedup_by_key(|row| row.id);
        self.tally.add(Count::SavedRows, rows.len() as u64);
        rows
    }

    pub(super) fn handle_saved(&mut self, reply: Option<Reply>) {
        let Some(batch) = self.saver.batch.take() else { return };
        let Checkpointed { fenced, failed, adopted, populated } = match reply {
            Some(Reply::Checkpointed(found)) => found,
            Some(Reply::Done) => return self.stop(Event::Stopped),
            _ => {
                self.tally.add(Count::FailedCheckpoints, 1);
                (self.saver.due_at, self.saver.is_probing) = (self.now + RETRY, true);
                return;
            }
        };
        self.tally.add(Count::Checkpoints, 1);
        self.tally.add(Count::FailedRows, failed.len() as u64);
        (self.saver.saved_through, self.saver.is_populated, self.saver.is_probing) = (batch.tick, populated, false);
        for (id, version) in batch.kept {
            if self.saver.kept.get(&id).is_some_and(|kept| kept.1 == version) && !failed.contains(&id) {
                self.saver.kept.remove(&id);
            }
        }
        // Touching an entity puts it in the next batch.
        failed.into_iter().for_each(|id| _ = self.scene.own_mut(id));
        fenced.into_iter().for_each(|(id, generation)| self.fence(id, generation));
        adopted.iter().for_each(|row| self.adopt(row));

        if self.stage == Stage::Loading {
            self.stage = Stage::Running;
            self.saver.was_populated = true;
            self.peers.announce_status();
            self.save_soon();
            if !populated {
                self.run(Hook::Populate);
            }
            self.run(Hook::Start);
        } else if batch.is_last && self.seats.is_empty() && self.saver.kept.is_empty() {
            self.saver.is_saved_for_good = true;
            if !self.is_abandoned() {
                self.stop(Event::Stopped);
            }
        }
    }

    /// Drops an own entity of which a later generation exists. A player's gateway then asks for it again.
    pub(super) fn fence(&mut self, id: EntityId, generation: u32) {
        if self.scene.own(id).is_some_and(|entity| entity.epoch.generation < generation) && !self.logins.is_claiming(id)
        {
            self.tally.add(Count::FencedEntities, 1);
            self.remove(id);
        }
    }

    fn adopt(&mut self, row: &Row) {
        match self.revive_entity(row) {
            Ok((entity, place)) if place.map == self.map().name => self.admit(entity),
            Ok((_, place)) => self.send_home(row.clone(), &place),
            Err(why) if self.saver.unreadable.insert(row.id) => {
                self.tally.add(Count::FailedRows, 1);
                self.events.push(Event::Warn(format!("entity {} stays in the database: {why}", row.id)));
            }
            Err(_) => {}
        }
    }

    /// Passes on a row of another map, which a changed world has left here.
    fn send_home(&mut self, row: Row, place: &Place) {
        let row = match self.env.world.maps.iter().find(|map| map.name == place.map && !map.instanced) {
            Some(map) => Row { zone: map.zone_at(place.position).id, zone_generation: 0, ..row },
            None => {
                let why = format!("entity {} stays in the database: the world has no map {:?}", row.id, place.map);
                self.events.push(Event::Warn(why));
                // Only a restart can bring the map back, so until then the row is not adopted again.
                Row { zone_generation: self.epoch.generation, ..row }
            }
        };
        self.saver.keep(row, &mut self.tally);
    }
}

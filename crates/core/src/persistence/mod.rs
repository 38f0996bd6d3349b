//! A zone's dealings with the database: checkpoints, entities made from their rows, the ledger, and messages.

mod adoption;
mod audit;
mod by_name;
mod inboxes;
mod pending;
mod placing;
mod readings;
mod rows;
mod saver;
mod transfers;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tickmesh_wire::notice::{Goodbye, Reason};
use tickmesh_wire::{DropReason, EntityId, Tick};

use self::adoption::Adoption;
pub use self::audit::Audit;
pub(crate) use self::inboxes::Inboxes;
pub(crate) use self::pending::Commits;
pub use self::placing::{Placing, PlacingStep};
pub(crate) use self::readings::Readings;
pub(crate) use self::rows::{Revived, describe, revive_character};
pub(crate) use self::saver::Ending;
pub use self::saver::SavedRound;
use self::saver::{Due, Saver};
pub(crate) use self::transfers::Transfers;
use crate::format::Epoch;
use crate::format::effect::Effect;
use crate::format::layout::home_of;
use crate::format::storage::{Checkpoint, Checkpointed, Doors, MAX_PIECE_BYTES, Request, Row};
use crate::format::zone::SaverImage;
use crate::hosting::Outbox;
use crate::simulation::{Change, Entity, Recorded, Simulation};
use crate::tally::Count;

/// A creature that has only moved is saved once in so many rounds, since thousands may roam.
const ROAMING_ROUNDS: u64 = 10;

/// Several rounds of saving.
const LOCK_MEMORY: Duration = Duration::from_secs(15);

/// Saves a zone's entities and doors, and brings back those that are live nowhere.
#[derive(Default)]
pub(crate) struct Checkpoints {
    saver: Saver,
    /// The saved entities that belong here, and could not be loaded.
    unloadable: BTreeSet<EntityId>,
    /// When each row was lately found locked.
    locked: BTreeMap<EntityId, Duration>,
}

/// The last request of a zone that nobody needs.
fn closing(simulation: &Simulation) -> Request {
    let site = simulation.site();
    if site.is_retired() {
        Request::CloseZone { world: site.number(), heir: site.map().zones[0].id }
    } else if site.is_instance() {
        Request::CloseInstance
    } else {
        Request::CloseZone { world: site.number(), heir: home_of(site.id()) }
    }
}

/// What the zone must do about the database's answer to a checkpoint.
#[derive(Default)]
pub(crate) struct Saved {
    /// Entities whose row has a later generation, with that generation.
    pub(crate) fenced: Vec<(EntityId, u32)>,
    /// Whether that ended the zone's last round.
    pub(crate) was_last: bool,
}

impl Checkpoints {
    /// `occupied_at` is when the zone last had a player.
    pub(crate) fn take_image(&mut self, occupied_at: Duration) -> SaverImage {
        std::mem::take(&mut self.saver).into_image(occupied_at)
    }

    pub(crate) fn load_image(&mut self, image: SaverImage, simulation: &Simulation) {
        self.saver = image.into();
        if self.saver.has_loaded() {
            for door in simulation.site().own_doors() {
                self.saver.note_door(door);
            }
        }
    }

    /// Where saving stands.
    pub(crate) fn saver(&self) -> &Saver {
        &self.saver
    }

    pub(crate) fn unloadable(&self) -> usize {
        self.unloadable.len()
    }

    pub(crate) fn save_soon(&mut self) {
        self.saver.save_soon();
    }

    pub(crate) fn note_door(&mut self, door: u16) {
        self.saver.note_door(door);
    }

    /// Saves the last row of an entity that is no longer here.
    pub(crate) fn keep(&mut self, row: Row, outbox: &mut Outbox) {
        if !self.saver.keep(row) {
            outbox.count_drop(DropReason::QueueFull);
        }
    }

    /// Saves an own entity as live nowhere, and returns that row.
    pub(crate) fn save_leaver(&mut self, id: EntityId, simulation: &mut Recorded, outbox: &mut Outbox) -> Option<Row> {
        let row = Row { session: None, zone_generation: 0, ..self.row_of(id, simulation, outbox)? };
        self.keep(row.clone(), outbox);
        Some(row)
    }

    /// Saves that an entity is gone, given the epoch and the tick of its last row.
    pub(crate) fn save_despawn(&mut self, id: EntityId, epoch: Epoch, last_tick: Tick, outbox: &mut Outbox) {
        let (zone, zone_generation) = (outbox.zone(), outbox.epoch().generation);
        self.keep(Row { id, epoch, tick: last_tick + 1, zone, zone_generation, ..Row::default() }, outbox);
    }

    /// Saves a despawned entity with what is pending for it, and returns that row. If it is ever loaded, it is despawned again.
    pub(crate) fn save_last_pending(
        &mut self,
        entity: &Entity,
        simulation: &Simulation,
        outbox: &mut Outbox,
    ) -> Option<Row> {
        let row = rows::to_row(entity, simulation, outbox.epoch().generation).ok()?;
        self.keep(row.clone(), outbox);
        Some(row)
    }

    /// Saves and removes the entities whose markers the world lacks.
    pub(crate) fn retire_entities(&mut self, simulation: &mut Recorded, outbox: &mut Outbox) {
        let own = simulation.scene().iter_all_own().map(|entity| entity.id);
        let retired = own.filter(|&id| simulation.site().placements().is_retired(id)).collect();
        self.put_away(retired, simulation, outbox);
    }

    /// Leaves entities to the database, from where a zone takes them once they have a place.
    pub(crate) fn put_away(&mut self, ids: Vec<EntityId>, simulation: &mut Recorded, outbox: &mut Outbox) {
        for id in ids {
            self.save_leaver(id, simulation, outbox);
            simulation.apply(Change::Remove(id));
        }
    }

    /// A new world may have a place for what had none, and entities for its new markers.
    pub(crate) fn handle_new_world(&mut self, simulation: &mut Recorded, outbox: &mut Outbox) {
        self.retire_entities(simulation, outbox);
        self.unloadable.clear();
        self.saver.retry_unloaded();
        self.saver.save_soon();
        for door in simulation.site().own_doors() {
            self.saver.note_door(door);
        }
    }

    /// The row of an own entity, if it is of a kind that is saved and is not too large.
    pub(crate) fn row_of(&mut self, id: EntityId, simulation: &mut Recorded, outbox: &mut Outbox) -> Option<Row> {
        simulation.apply(Change::StampRow(id));
        let entity = simulation.scene().get(id).filter(|entity| entity.is_saved(simulation.rules()))?;
        match rows::to_row(entity, simulation, outbox.epoch().generation) {
            Ok(row) => Some(row),
            Err(why) => {
                outbox.warn(format!("entity {id} is not saved: {why}"));
                outbox.count(Count::FailedRows, 1);
                self.saver.note_unsaved(1);
                // It is in the next round too, so that no round passes for whole without it.
                simulation.apply(Change::Touch(id));
                None
            }
        }
    }

    /// Sends the database what is due. `in_transit` gives the rows of handoffs that have not been acknowledged.
    pub(crate) fn send_due<'a>(
        &mut self,
        now: Duration,
        ending: Ending,
        in_transit: impl Iterator<Item = &'a Row>,
        simulation: &mut Recorded,
        outbox: &mut Outbox,
    ) {
        if self.saver.is_overdue(now) {
            self.handle_failure(now, outbox);
        }
        match self.saver.due(now) {
            Due::Nothing => {}
            Due::Probe => {
                let doors = self.doors(BTreeSet::new(), simulation);
                let request = outbox.ask_store(Request::Checkpoint(Checkpoint {
                    max_orphans: 1,
                    doors,
                    ..Checkpoint::default()
                }));
                self.saver.send_empty(now, request);
            }
            Due::Round if self.saver.is_saved_for_good() && ending == Ending::Now => {
                self.saver.send_empty(now, outbox.ask_store(closing(simulation)));
            }
            due @ (Due::Round | Due::Piece) => {
                let in_transit: BTreeMap<_, _> = in_transit.map(|row| (row.id, row)).collect();
                if matches!(due, Due::Round) {
                    let ids = self.changed_entities(simulation, ending).chain(in_transit.keys().copied()).collect();
                    self.saver.begin_round(now, simulation.tick(), ids, ending);
                }
                self.send_piece(now, &in_transit, simulation, outbox);
            }
        }
    }

    /// A player is saved even if it has not moved, since that is how its zone learns of a fence or a ban.
    fn changed_entities(&self, simulation: &Simulation, ending: Ending) -> impl Iterator<Item = EntityId> {
        let (since, round) = (self.saver.saved_through(), self.saver.next_round());
        let has_changed = move |entity: &&Entity| match entity.mind {
            None => entity.id.is_character() || entity.touched || entity.changed > since,
            Some(_) => {
                let is_its_turn =
                    ending != Ending::No || entity.id.0.wrapping_add(round).is_multiple_of(ROAMING_ROUNDS);
                entity.edited >= since || is_its_turn && entity.changed > entity.row_tick
            }
        };
        let changed =
            simulation.scene().iter().filter(has_changed).chain(simulation.scene().sleepers_edited_since(since));
        changed.filter(|entity| entity.is_saved(simulation.rules())).map(|entity| entity.id)
    }

    fn send_piece(
        &mut self,
        now: Duration,
        in_transit: &BTreeMap<EntityId, &Row>,
        simulation: &mut Recorded,
        outbox: &mut Outbox,
    ) {
        let (zone, zone_generation) = (outbox.zone(), outbox.epoch().generation);
        let mut ids = Vec::new();
        let mut rows = Vec::new();
        let mut bytes = 0;
        while ids.len() < self.saver.max_rows()
            && bytes < MAX_PIECE_BYTES
            && let Some(id) = self.saver.pop_unsent(ids.len())
        {
            let leaving = in_transit.get(&id).map(|&row| Row { zone, zone_generation, ..row.clone() });
            let known = [self.saver.kept(id).cloned(), leaving, self.row_of(id, simulation, outbox)];
            if let Some(newest) = known.into_iter().flatten().max_by_key(|row| (row.epoch, row.tick)) {
                bytes += newest.saved.as_ref().map_or(0, |saved| saved.len());
                rows.push(newest);
            }
            ids.push(id);
        }
        rows.sort_by_key(|row| row.id);
        // A leaver may be in the round as well.
        rows.dedup_by_key(|row| row.id);
        outbox.count(Count::SavedRows, rows.len() as u64);
        let checkpoint = Checkpoint {
            rows,
            populated: self.saver.ends_round(),
            adopt: self.saver.next_orphans().to_vec(),
            max_orphans: self.saver.max_orphans(),
            doors: self.doors(self.saver.changed_doors().clone(), simulation),
        };
        self.saver.send(now, outbox.ask_store(Request::Checkpoint(checkpoint)), ids);
    }

    fn doors(&self, changed: BTreeSet<u16>, simulation: &Simulation) -> Doors {
        let site = simulation.site();
        let change =
            |door: u16| (site.map().doors[usize::from(door)].name.clone(), simulation.open_doors().contains(&door));
        Doors {
            map: site.map().name.clone(),
            instance: site.is_instance().then_some(site.id()),
            // Some may have changed in the world before.
            changes: changed.into_iter().filter(|&door| site.door_owner(door) == Some(site.id())).map(change).collect(),
            wants_open: !self.saver.has_loaded(),
        }
    }

    pub(crate) fn handle_failure(&mut self, now: Duration, outbox: &mut Outbox) {
        outbox.count(Count::FailedCheckpoints, 1);
        self.saver.handle_failure(now);
    }

    /// Takes the answer to a checkpoint. The simulation starts once the last of its saved entities has come.
    pub(crate) fn handle_saved(
        &mut self,
        now: Duration,
        mut found: Checkpointed,
        simulation: &mut Recorded,
        outbox: &mut Outbox,
    ) -> Saved {
        let was_last = self.saver.handle_saved(now, &mut found);
        outbox.count(Count::Checkpoints, 1);
        let newly_locked = self.note_locked(now, &found.locked);
        outbox.count(Count::FailedRows, found.failed.len().saturating_sub(newly_locked) as u64);
        for id in found.failed {
            simulation.apply(Change::Touch(id));
        }
        for (id, why) in found.banned {
            simulation.apply(Change::Dismiss(id, Goodbye::from(Reason::Banned).detail(&why)));
        }
        for (id, name) in found.renamed {
            simulation.apply(Change::Rename(id, name));
        }
        for row in found.adopted {
            self.adopt(row, simulation, outbox);
        }
        if !self.saver.has_loaded() && !self.saver.has_orphans() && !found.is_clearing {
            self.saver.note_loaded();
            simulation.apply(Change::Start(found.populated, found.open_doors, found.instance_key));
        }
        Saved { fenced: found.fenced, was_last }
    }

    /// Returns how many were not locked before. Those are no failure yet, since a slow payment locks a row too.
    fn note_locked(&mut self, now: Duration, ids: &[EntityId]) -> usize {
        self.locked.retain(|_, at| now < *at + LOCK_MEMORY);
        let known = self.locked.len();
        self.locked.extend(ids.iter().map(|&id| (id, now)));
        self.locked.len() - known
    }

    fn adopt(&mut self, row: Row, simulation: &mut Recorded, outbox: &mut Outbox) {
        match adoption::consider(&row, simulation) {
            Adoption::Here => simulation.apply(Change::SetEpoch(row.id, row.epoch)),
            Adoption::Admit { entity, is_from_other_level } => {
                simulation.admit(*entity);
                if is_from_other_level {
                    simulation.apply(Change::Rescue(row.id));
                }
                if self.saver.has_loaded() {
                    simulation.apply(Change::FollowMarker(row.id));
                }
            }
            Adoption::Despawned(entity) => {
                simulation.admit(*entity);
                simulation.apply(Change::Affect(row.id, Effect::Despawn));
            }
            Adoption::Retired => self.saver.note_unloaded(&row),
            Adoption::PassOn(zone) => self.keep(Row { zone, zone_generation: 0, ..row }, outbox),
            Adoption::Unreadable(why) => {
                outbox.count(Count::FailedRows, 1);
                self.leave_unloaded(&row, &why, outbox);
            }
            Adoption::Homeless(why) => self.leave_unloaded(&row, &why, outbox),
        }
    }

    /// The row is tried again when the zone restarts or moves.
    fn leave_unloaded(&mut self, row: &Row, why: &str, outbox: &mut Outbox) {
        self.saver.note_unloaded(row);
        self.unloadable.insert(row.id);
        outbox.warn(format!("entity {} stays in the database: {why}", row.id));
    }
}

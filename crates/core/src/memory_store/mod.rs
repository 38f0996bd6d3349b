//! The database's rules in memory, for the simulator and the harness. The store's tests hold it to the same suite.

mod actors;
mod ledger;
mod requests;

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use tickmesh_wire::{EntityId, ServerId, ZoneId};
use tickmesh_world::World;

pub use self::actors::ActorTables;
use self::ledger::Ledger;
use crate::cluster::placement::{Change, Cluster, ServerRow};
use crate::format::Epoch;
use crate::format::directory::{Placement, Report};
use crate::format::layout::{Layout, Layouts, home_of};
use crate::format::ledger::{Balance, Holder, Outcome, Transfer};
use crate::format::placement::Placements;
use crate::format::storage::{
    Character, Checkpoint, Checkpointed, Doors, Fence, NewInstance, Orphan, Reply, Request, Row, TransferRequest,
};
use crate::format::ticket::SessionId;
use crate::format::travel::TravelFailure;
use crate::format::unique::Unique;
use crate::format::worlds::{Publications, Redrawing};
use crate::persistence::Placing;
use crate::simulation::rules::Rules;

/// Everything that the database would hold.
#[derive(Debug, Default)]
pub struct MemoryStore {
    /// Whether stale owners are let through. Only a test of the simulator's own checks sets it.
    pub unfenced: bool,
    /// Whether an actor's commit is let through at any version. Only a test of the simulator's own checks sets it.
    pub skips_compare_and_swap: bool,
    counter: u32,
    cluster: Cluster,
    publications: Publications,
    populated: Vec<ZoneId>,
    instances: BTreeMap<ZoneId, NewInstance>,
    /// By map, instance and name.
    open_doors: BTreeSet<(String, Option<ZoneId>, String)>,
    names: BTreeMap<EntityId, (String, String)>,
    rows: BTreeMap<EntityId, Row>,
    first_states: BTreeMap<EntityId, Bytes>,
    placements: Option<Bytes>,
    ledger: Ledger,
    actors: ActorTables,
}

impl MemoryStore {
    /// Adds zones that wait for a server.
    pub fn add_zones(&mut self, zones: impl IntoIterator<Item = (ZoneId, u16)>) {
        for (zone, map) in zones {
            let new = Placement { map, server: None, epoch: Epoch::default(), target: None };
            self.cluster.zones.entry(zone).or_insert(new).map = map;
        }
    }

    /// Adds a zone or a part that has run before.
    pub(crate) fn add_populated_zone(&mut self, zone: ZoneId, map: u16, layouts: &Layouts) {
        self.add_zones([(zone, map)]);
        self.populated.push(zone);
        self.cluster.layouts.clone_from(layouts);
    }

    /// The versions of the world.
    pub fn publications(&self) -> &Publications {
        &self.publications
    }

    /// Replaces them, and with them the zones if there is a new world.
    pub fn set_publications(&mut self, publications: Publications, redrawing: Option<&Redrawing>) {
        self.publications = publications;
        let Some(redrawing) = redrawing else { return };
        for placement in self.cluster.zones.values_mut() {
            placement.map = redrawing.map(placement.map);
        }
        self.add_zones(redrawing.zones.iter().copied());
        self.populated.extend(&redrawing.heirs);
    }

    /// Gives each of a world's markers its entity.
    ///
    /// # Panics
    /// If the stored list has been damaged.
    pub fn place(&mut self, world: &World, rules: &Rules) -> Placements {
        let mut placing = Placing::new(world, rules, self.placements.as_deref()).expect("the list is our own");
        for row in self.rows.values().filter(|row| !row.id.is_character() && !self.instances.contains_key(&row.zone)) {
            placing.offer(row.id, row.saved.as_deref().unwrap_or_default());
        }
        while !placing.is_done() {
            self.counter += 1;
            let step = placing.step(self.counter);
            self.placements = Some(step.list);
            self.rows.extend(step.rows.into_iter().map(|row| (row.id, row)));
        }
        placing.finish()
    }

    /// Gives some zone the entities that were written to one which had already been removed.
    pub fn rehome_strays(&mut self) {
        let (zones, Some(&heir)) = (&self.cluster.zones, self.cluster.zones.keys().next()) else { return };
        for row in self.rows.values_mut().filter(|row| !row.id.is_character() && row.saved.is_some()) {
            if !zones.contains_key(&row.zone) && row.zone.0 < 1 << 52 {
                row.zone = heir;
                row.zone_generation = 0;
            }
        }
    }

    /// An id that no entity has, or will be given.
    pub(crate) fn new_entity_id(&mut self) -> EntityId {
        self.counter += 1;
        EntityId(u64::from(self.counter) << 32 | 1)
    }

    /// Makes a character that has not played yet.
    pub fn create_character(&mut self, account: &str, name: &str, first_state: Option<Bytes>) -> EntityId {
        let id = EntityId(self.names.last_key_value().map_or(0, |(last, _)| last.0) + 1);
        self.restore_character(id, account, name);
        if let Some(state) = first_state {
            self.first_states.insert(id, state);
        }
        id
    }

    pub(crate) fn restore_character(&mut self, id: EntityId, account: &str, name: &str) {
        self.names.insert(id, (account.into(), name.into()));
        self.rows.insert(id, Row { id, ..Row::default() });
    }

    /// Every saved entity.
    pub fn rows(&self) -> &BTreeMap<EntityId, Row> {
        &self.rows
    }

    /// Every saved entity, for a test to damage.
    pub fn rows_mut(&mut self) -> &mut BTreeMap<EntityId, Row> {
        &mut self.rows
    }

    /// Every committed transfer.
    pub fn transfers(&self) -> impl Iterator<Item = &Transfer> {
        self.ledger.committed()
    }

    /// Every balance.
    pub fn balances(&self) -> impl Iterator<Item = (&Holder, &Balance)> {
        self.ledger.balances()
    }

    /// How many of an item a holder has.
    pub fn balance(&self, holder: &Holder, item: &str) -> i64 {
        self.ledger.balance(holder, item).map_or(0, |balance| balance.amount)
    }

    /// Every unique item.
    pub fn uniques(&self) -> impl Iterator<Item = &Unique> {
        self.ledger.uniques()
    }

    /// Shared actors and stored messages.
    pub fn actors(&self) -> &ActorTables {
        &self.actors
    }

    /// The same, to store an operator's message.
    pub fn actors_mut(&mut self) -> &mut ActorTables {
        &mut self.actors
    }

    /// The servers and zones.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// Records a heartbeat.
    pub fn heartbeat(&mut self, report: Report) {
        let id: ServerId = report.id;
        let row = self.cluster.servers.entry(id).or_insert_with(|| ServerRow::new(report.clone()));
        row.report = report;
        row.beats += 1;
    }

    /// Ends the lease of a server that has stopped.
    pub fn leave(&mut self, server: ServerId) {
        self.cluster.servers.remove(&server);
    }

    /// Makes a change, unless what it was decided on has changed since.
    pub fn apply(&mut self, change: Change) {
        let zones = &mut self.cluster.zones;
        match change {
            Change::Expire { server, beats } => {
                self.cluster.servers.retain(|id, row| (*id, row.beats) != (server, beats))
            }
            Change::Restart { zone, epoch, server } => {
                self.counter += 1;
                if let Some(row) = zones.get_mut(&zone).filter(|row| row.epoch == epoch) {
                    row.server = Some(server);
                    row.epoch = Epoch::new(self.counter);
                    row.target = None;
                }
            }
            Change::Confirm { zone, epoch, server } => {
                if let Some(row) =
                    zones.get_mut(&zone).filter(|row| row.epoch.generation == epoch.generation && row.epoch < epoch)
                {
                    row.server = Some(server);
                    row.epoch = epoch;
                    row.target = None;
                }
            }
            Change::Aim { zone, epoch, target } => {
                if let Some(row) = zones.get_mut(&zone).filter(|row| row.epoch == epoch) {
                    row.target = target;
                }
            }
        }
    }

    /// Gives a zone its next layout and adds its new parts, unless it has had another since. Returns whether it did.
    pub fn reshape(&mut self, zone: ZoneId, layout: &Layout) -> bool {
        let revision = self.cluster.layouts.get(&zone).map_or(0, |stored| stored.revision);
        if revision + 1 != layout.revision {
            return false;
        } else if let Some(map) = self.cluster.zones.get(&zone).map(|placement| placement.map) {
            self.add_zones(layout.parts().into_iter().map(|part| (part, map)));
        }
        self.cluster.layouts.insert(zone, layout.clone());
        true
    }

    /// Answers a zone.
    pub fn execute(&mut self, fence: Fence, request: Request) -> Reply {
        let owns = self.cluster.zones.get(&fence.zone).is_some_and(|zone| zone.epoch.generation == fence.generation);
        match request {
            Request::Load(character) => Reply::Character(self.character(character)),
            Request::Balances(holder) => Reply::Balances(self.ledger.balances_of(&holder)),
            Request::Uniques(holder) => Reply::Uniques(self.ledger.uniques_of(&holder)),
            Request::Poll(poll) => Reply::Polled(self.poll(poll)),
            _ if !owns && !self.unfenced => Reply::Deposed,
            Request::Claim { character, generation, session, last_hop } => {
                Reply::Character(self.claim(fence, character, generation, last_hop, session))
            }
            Request::Checkpoint(checkpoint) => Reply::Checkpointed(self.checkpoint(fence, checkpoint)),
            Request::Transfer(request) => self.transfer(*request),
            Request::Exchange(exchanges) => Reply::Exchanged(self.exchange(exchanges)),
            Request::Refuse(message) => {
                self.actors.refuse(&message);
                Reply::Done
            }
            Request::OpenInstance(instance) => self.open_instance(instance),
            Request::CloseZone { world, heir } => {
                if world == self.publications.world() {
                    self.close_zone(fence.zone, heir);
                }
                Reply::Done
            }
            Request::CloseInstance => {
                self.close_instance(fence.zone);
                Reply::Done
            }
        }
    }

    fn close_instance(&mut self, instance: ZoneId) {
        self.cluster.zones.remove(&instance);
        self.instances.remove(&instance);
        self.populated.retain(|&zone| zone != instance);
        self.open_doors.retain(|(_, zone, _)| *zone != Some(instance));
        self.rows.retain(|id, row| id.is_character() || row.zone != instance);
    }

    fn close_zone(&mut self, zone: ZoneId, heir: ZoneId) {
        if self.instances.contains_key(&zone) {
            return self.close_instance(zone);
        } else if zone != home_of(zone) {
            if self.cluster.layouts.get(&home_of(zone)).is_some_and(|layout| layout.parts().contains(&zone)) {
                return;
            }
            self.populated.retain(|&other| other != zone);
        }
        self.cluster.zones.remove(&zone);
        for row in self.rows.values_mut().filter(|row| !row.id.is_character() && row.zone == zone) {
            row.zone = heir;
            row.zone_generation = 0;
        }
    }

    fn claim(
        &mut self,
        fence: Fence,
        id: EntityId,
        generation: u32,
        last_hop: Option<u32>,
        session: SessionId,
    ) -> Option<Character> {
        let row = self.rows.get_mut(&id)?;
        if row.epoch.generation == generation && last_hop.is_none_or(|hop| row.epoch.hop <= hop) {
            take(row, fence);
            row.session = Some(session);
        }
        let is_claimed = is_taken(row, fence, generation) && row.session == Some(session);
        self.character(id).filter(|_| is_claimed)
    }

    fn open_instance(&mut self, instance: NewInstance) -> Reply {
        let NewInstance { zone, map, opener, max_instances, max_per_player, .. } = instance;
        let own = self.instances.values().filter(|other| opener.is_some() && other.opener == opener).count();
        if self.cluster.zones.contains_key(&zone) || instance.world != self.publications.world() {
            return Reply::Done;
        } else if own >= max_per_player as usize {
            return Reply::NotOpened(zone, opener, TravelFailure::TooManyOwnInstances);
        } else if self.instances.len() >= max_instances as usize {
            return Reply::NotOpened(zone, opener, TravelFailure::TooManyInstances);
        }
        self.instances.insert(zone, instance);
        self.add_zones([(zone, map)]);
        Reply::Done
    }

    fn character(&self, id: EntityId) -> Option<Character> {
        let ((account, name), row) = (self.names.get(&id)?.clone(), self.rows.get(&id)?.clone());
        let balances = self.ledger.balances_of(&Holder::Character(id));
        let first_state = self.first_states.get(&id).filter(|_| row.saved.is_none()).cloned();
        Some(Character { account, name, ban: None, row, balances, first_state })
    }

    fn checkpoint(&mut self, fence: Fence, checkpoint: Checkpoint) -> Checkpointed {
        let Checkpoint { rows, populated, adopt, max_orphans, doors } = checkpoint;
        let instance_key = self.instances.get(&fence.zone).filter(|_| doors.wants_open).and_then(|it| it.key.clone());
        let mut found = Checkpointed { instance_key, open_doors: self.save_doors(doors), ..Checkpointed::default() };
        for row in rows {
            let stored = self.rows.entry(row.id).or_insert_with(|| row.clone());
            if (stored.epoch, stored.tick) <= (row.epoch, row.tick) || self.unfenced {
                *stored = row;
            } else if stored.epoch.generation > row.epoch.generation {
                found.fenced.push((row.id, stored.epoch.generation));
            }
        }
        if populated && !self.populated.contains(&fence.zone) {
            self.populated.push(fence.zone);
        }
        found.populated = self.populated.contains(&fence.zone);
        if !found.populated {
            // An entity's id starts with the generation that spawned it.
            self.rows.retain(|id, row| !is_orphan(row, fence) || u64::from(row.zone_generation) != id.0 >> 32);
        }
        found.adopted = adopt.into_iter().filter_map(|orphan| self.adopt(fence, orphan)).collect();
        let orphans = self.rows.values().filter(|row| is_orphan(row, fence));
        let orphans = orphans.take(max_orphans).map(|row| Orphan { id: row.id, generation: row.epoch.generation });
        Checkpointed { orphans: orphans.collect(), ..found }
    }

    fn adopt(&mut self, fence: Fence, Orphan { id, generation }: Orphan) -> Option<Row> {
        let row = self.rows.get_mut(&id)?;
        if is_orphan(row, fence) && row.epoch.generation == generation {
            take(row, fence);
        }
        is_taken(row, fence, generation).then(|| row.clone())
    }

    fn save_doors(&mut self, Doors { map, instance, changes, wants_open }: Doors) -> Vec<String> {
        for (name, is_open) in changes {
            let door = (map.clone(), instance, name);
            if is_open {
                self.open_doors.insert(door);
            } else {
                self.open_doors.remove(&door);
            }
        }
        let own = self.open_doors.iter().filter(|door| wants_open && (&door.0, door.1) == (&map, instance));
        own.map(|(.., name)| name.clone()).collect()
    }

    fn transfer(&mut self, request: TransferRequest) -> Reply {
        let Some(row) = request.row.clone() else { return self.ledger.transfer(request) };
        let stored = self.rows.get(&row.id).map(|stored| (stored.epoch, stored.tick));
        if stored.is_some_and(|(epoch, _)| epoch.generation > row.epoch.generation) && !self.unfenced {
            return Reply::Outdated;
        }
        let is_first = !self.ledger.knows(&request.transfer.key);
        let reply = self.ledger.transfer(request);
        if is_first && matches!(reply, Reply::Transferred(Outcome::Done, _)) && stored <= Some((row.epoch, row.tick)) {
            self.rows.insert(row.id, row);
        }
        reply
    }
}

fn is_orphan(row: &Row, fence: Fence) -> bool {
    !row.id.is_character() && row.saved.is_some() && row.zone == fence.zone && row.zone_generation < fence.generation
}

/// Gives a row to a zone, at its next generation.
fn take(row: &mut Row, fence: Fence) {
    row.epoch = Epoch::new(row.epoch.generation + 1);
    row.zone = fence.zone;
    row.zone_generation = fence.generation;
}

/// Whether this zone has taken a row from that generation, now or by an earlier request.
fn is_taken(row: &Row, fence: Fence, generation: u32) -> bool {
    row.epoch == Epoch::new(generation + 1) && row.zone == fence.zone && row.zone_generation == fence.generation
}

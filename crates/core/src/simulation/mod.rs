//! A zone's world: entities, movement, bodies, timers and the game's rules. It knows no packet, peer or row.
//!
//! [`Simulation::step`] runs ticks. Between two steps, the other methods here bring entities and players in and out.
//! All that concerns anything outside comes out as an [`Output`].

mod aims;
mod areas;
mod audiences;
mod calls;
mod cells;
pub(crate) mod contacts;
pub(crate) mod courses;
mod creatures;
mod doors;
mod entity;
pub(crate) mod image;
mod logins;
pub(crate) mod markers;
mod mistakes;
mod movement;
pub(crate) mod news;
mod output;
pub(crate) mod payments;
mod physics;
mod players;
mod posts;
mod projectiles;
pub(crate) mod recorder;
mod respawns;
mod rewind;
pub(crate) mod rules;
mod scene;
mod ships;
pub(crate) mod shots;
mod site;
mod sleepers;
mod statuses;
mod step;
pub(crate) mod switch;
mod territory;
mod timers;
pub(crate) mod travel;
pub(crate) mod views;
mod watches;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};
use tickmesh_wire::motion::Stance;
use tickmesh_wire::notice::Goodbye;
use tickmesh_wire::{Capabilities, EntityId, Tick, ZoneId};

use self::aims::Aims;
use self::areas::Areas;
use self::calls::Calls;
use self::courses::Drive;
use self::creatures::Creatures;
pub(crate) use self::creatures::Mind;
use self::doors::Doors;
pub(crate) use self::entity::Entity;
pub use self::entity::Revival;
use self::mistakes::Mistakes;
use self::news::Newsroom;
pub(crate) use self::output::Output;
pub(crate) use self::players::{Login, Player, Players};
pub(crate) use self::posts::MAX_QUEUED;
use self::posts::Posts;
pub(crate) use self::recorder::{Change, Recorded};
pub use self::rewind::{Hit, Moment};
use self::rules::{Hook, Rules};
pub(crate) use self::scene::Scene;
use self::scene::ghosts;
use self::ships::Ships;
use self::shots::Shot;
pub(crate) use self::site::Site;
pub(crate) use self::step::TickInput;
use self::switch::Switch;
pub(crate) use self::territory::Territory;
use self::timers::Timers;
use self::views::Views;
use self::watches::Watches;
use crate::format::Epoch;
use crate::format::actor::{Refusal, Refused};
use crate::format::audience::Audience;
use crate::format::contacts::ContactChange;
use crate::format::effect::{Effect, Post};
use crate::format::entity::Ghost;
use crate::format::layout::{Layouts, home_of};
use crate::format::ledger::Receipt;
use crate::format::peer::Sighting;
use crate::format::travel::Journey;
use crate::tally::{Count, Tally};

pub(crate) struct Simulation {
    site: Arc<Site>,
    territory: Territory,
    rules: Arc<Rules>,
    /// The zone's, with which the ids of its entities and calls begin.
    generation: u32,
    /// The tick that is running, or else the last that ran.
    tick: Tick,
    last_entity: u32,
    scene: Scene,
    players: Players,
    aims: Aims,
    doors: Doors,
    timers: Timers,
    posts: Posts,
    calls: Calls,
    watches: Watches,
    newsroom: Newsroom,
    views: Views,
    creatures: Creatures,
    /// Set if a kind reports its areas.
    areas: Option<Areas>,
    drives: BTreeMap<u16, Drive>,
    switch: Switch,
    rng: Xoshiro256PlusPlus,
    /// Apart from the game's, so that what it draws does not depend on where the borders are.
    unique_ids: Xoshiro256PlusPlus,
    is_ledger_busy: bool,
    instance_key: Option<String>,
    mistakes: Mistakes,
    /// The game's own.
    gauges: BTreeMap<&'static str, i64>,
    /// What the rules have tested, while a replay wants to know.
    shots: Option<Vec<Shot>>,
    outputs: Vec<Output>,
    tally: Tally,
}

impl Simulation {
    pub(crate) fn new(site: Arc<Site>, rules: Arc<Rules>, generation: u32, tick: Tick, seed: &mut impl Rng) -> Self {
        Self {
            areas: rules.kinds().iter().any(|spec| spec.reports_areas).then(|| Areas::new(site.map())),
            creatures: Creatures::default(),
            scene: Scene::new(site.clone(), rules.clone(), tick),
            territory: Territory::new(site.clone(), Arc::default(), Duration::ZERO),
            site,
            rules,
            generation,
            tick,
            last_entity: 0,
            players: Players::default(),
            aims: Aims::default(),
            doors: Doors::default(),
            timers: Timers::default(),
            posts: Posts::default(),
            calls: Calls::default(),
            watches: Watches::default(),
            newsroom: Newsroom::default(),
            views: Views::default(),
            drives: BTreeMap::new(),
            switch: Switch::default(),
            rng: Xoshiro256PlusPlus::from_rng(seed),
            unique_ids: Xoshiro256PlusPlus::from_rng(seed),
            is_ledger_busy: false,
            instance_key: None,
            mistakes: Mistakes::default(),
            gauges: BTreeMap::new(),
            shots: None,
            outputs: Vec::new(),
            tally: Tally::default(),
        }
    }

    pub(crate) fn site(&self) -> &Site {
        &self.site
    }

    pub(crate) fn territory(&self) -> &Territory {
        &self.territory
    }

    /// Takes the zones' layouts, as they are at this tick. A sleeper that a cut has passed wakes, to be handed over.
    pub(crate) fn set_layouts(&mut self, layouts: &Arc<Layouts>) {
        if self.territory.update(&self.site, layouts, self.site.rate().time_of(self.tick)) {
            let sleepers = self.scene.sleepers().cells().iter();
            let passed = sleepers.filter(|&(position, _)| self.territory.next_owner(position).is_some());
            for (_, id) in passed.collect::<Vec<_>>() {
                self.scene.stir(id);
            }
        }
    }

    pub(crate) fn rules(&self) -> &Rules {
        &self.rules
    }

    pub(crate) fn tick(&self) -> Tick {
        self.tick
    }

    pub(crate) fn scene(&self) -> &Scene {
        &self.scene
    }

    pub(crate) fn players(&self) -> &Players {
        &self.players
    }

    pub(crate) fn switch(&self) -> &Switch {
        &self.switch
    }

    pub(crate) fn views(&self) -> &Views {
        &self.views
    }

    /// Of the doors that are this zone's own.
    pub(crate) fn open_doors(&self) -> &BTreeSet<u16> {
        self.doors.open()
    }

    /// Each own entity with each far zone that has asked for its ghost.
    pub(crate) fn watched(&self) -> impl Iterator<Item = (&Entity, ZoneId)> {
        let entities = self.watches.watched().filter_map(|id| self.scene.present(id));
        entities.flat_map(|entity| entity.watchers.iter().map(move |&(zone, _)| (entity, zone)))
    }

    pub(crate) fn queued_posts(&self) -> usize {
        self.posts.len()
    }

    pub(crate) fn has_calls(&self) -> bool {
        !self.calls.is_empty()
    }

    pub(crate) fn gauges(&self) -> &BTreeMap<&'static str, i64> {
        &self.gauges
    }

    pub(crate) fn take_outputs(&mut self) -> Vec<Output> {
        for text in self.mistakes.take_new() {
            self.tally.add(Count::Mistakes, 1);
            self.outputs.push(Output::Warning(text));
        }
        std::mem::take(&mut self.outputs)
    }

    pub(crate) fn take_tally(&mut self) -> Tally {
        self.tally.snaps = self.players.take_snaps();
        std::mem::take(&mut self.tally)
    }

    /// Begins play, once the saved entities are in place.
    pub(crate) fn start(&mut self, is_populated: bool, open_doors: &[String], instance_key: Option<String>) {
        self.instance_key = instance_key;
        let doors = &self.site.map().doors;
        self.doors = Doors::new(self.site.own_doors().filter(|&it| open_doors.contains(&doors[usize::from(it)].name)));
        self.scene.set_open_doors(self.doors.switches());
        if !is_populated && self.site.is_instance() {
            markers::furnish_instance(self);
        }
        markers::follow_markers(self);
        if !is_populated && home_of(self.site.id()) != self.site.id() {
            // A new part goes on with what its zone has begun.
            return;
        } else if !is_populated && !self.site.is_retired() {
            let layouts = self.territory.layouts().clone();
            self.set_layouts(&Arc::default());
            self.run(Hook::Populate);
            self.set_layouts(&layouts);
        }
        self.run(Hook::Start);
    }

    /// Does what need not be done at every tick.
    pub(crate) fn tidy(&mut self) {
        self.players.forget_old_announcements(self.time());
        self.mistakes.forget_old(self.time());
        watches::tend(self);
        news::tidy(self);
        views::tidy(self);
        for ghost in ghosts::stale(&self.scene, self.tick) {
            self.discard(ghost);
        }
    }

    /// Queues an effect for the next tick.
    pub(crate) fn handle_post(&mut self, to: EntityId, post: Post) {
        self.posts.push(to, post);
    }

    /// Takes back an effect whose entity is nowhere.
    pub(crate) fn handle_undelivered(&mut self, to: EntityId, effect: Effect) {
        match effect {
            Effect::Message(message)
            | Effect::Pay(_, message)
            | Effect::BalancesRead(_, message)
            | Effect::UniquesRead(_, message) => {
                self.run(Hook::Undelivered(to, &message));
            }
            Effect::Contact(ContactChange::Tell(actor, message)) => {
                let why = Refusal::Invalid("its sender is not in the world".into());
                self.run(Hook::Refused(to, &Refused::new(actor, message, why)));
            }
            Effect::NotSent(refused) => self.run(Hook::Refused(to, &refused)),
            Effect::Settled(transfer, outcome) => self.run(Hook::SettledAbsent(to, &transfer, outcome)),
            Effect::Receipt(receipt) => self.outputs.push(Output::ReceiptOfAbsent(to, receipt)),
            _ => {}
        }
    }

    /// Fails the calls that are overdue at a time.
    pub(crate) fn fail_calls(&mut self, time: Duration) {
        while let Some(call) = self.calls.poll_overdue(time) {
            self.post(call.entity, Effect::Message(call.failure));
        }
    }

    /// Gives a character the receipt of a transfer, in whichever zone it is.
    pub(crate) fn give_receipt(&mut self, character: EntityId, receipt: Receipt) {
        match self.scene.own_mut(character) {
            Some(entity) => entity.receipts.push(receipt),
            None => self.post(character, Effect::Receipt(receipt)),
        }
    }

    /// Marks an own entity as changed, so that it is saved again.
    pub(crate) fn touch(&mut self, id: EntityId) {
        self.scene.own_mut(id);
    }

    pub(crate) fn stamp_row(&mut self, id: EntityId) {
        self.scene.stamp_row(id, self.tick);
    }

    pub(crate) fn set_epoch(&mut self, id: EntityId, epoch: Epoch) {
        if let Some(entity) = self.scene.own_mut(id) {
            entity.epoch = epoch;
        }
    }

    /// Takes ownership of an entity, in place of any ghost or older copy of it.
    pub(crate) fn admit(&mut self, mut entity: Entity) {
        let id = entity.id;
        self.discard(id);
        self.timers.add_entity(&entity);
        self.outputs.push(Output::Admitted(id));
        if !entity.receipts.is_empty() {
            self.outputs.push(Output::Receipts(id, entity.receipts.clone()));
        }
        if !entity.pending.is_empty() {
            self.outputs.push(Output::Pending(id));
        }
        if !self.rules.shared().is_empty() && (id.is_character() || entity.contacts.is_some()) {
            self.outputs.push(Output::CheckMessages(id));
        }
        if !entity.watchers.is_empty() {
            entity.watchers.retain(|&(zone, _)| zone != self.site.id());
            self.watches.add_watched(id);
        }
        entity.complete_fields(&self.rules.kind(entity.kind).info);
        if entity.motion.stance == Stance::Crouching && self.site.world().tuning.crouch_height_m == 0.0 {
            entity.motion.stance = Stance::Standing;
        }
        entity.ghost = None;
        entity.touched = true;
        self.scene.insert(entity);
    }

    /// Takes an own entity out of the world.
    pub(crate) fn remove(&mut self, id: EntityId) -> Option<Entity> {
        areas::leave_all(self, id);
        if let Some(entity) = self.scene.own(id) {
            self.outputs.push(Output::Removed(id, entity.epoch));
        }
        self.discard(id)
    }

    /// Drops an own entity of which a later generation exists. A player's gateway then asks for it again.
    fn fence(&mut self, id: EntityId) {
        self.tally.add(Count::FencedEntities, 1);
        self.remove(id);
    }

    /// Forgets an entity or a ghost, with its body, timers and player.
    fn discard(&mut self, id: EntityId) -> Option<Entity> {
        self.ships().vacate(id);
        if let Some(pilot) = self.scene.own(id).and_then(|entity| entity.pilot) {
            self.ships().disembark(pilot);
        }
        if self.players.remove(id).is_some() {
            self.aims.forget(id);
            self.outputs.push(Output::PlayerGone(id));
        }
        let entity = self.scene.remove(id)?;
        self.timers.remove_entity(&entity);
        Some(entity)
    }

    fn ships(&mut self) -> Ships<'_> {
        Ships::new(&mut self.scene, &mut self.players, &self.rules)
    }

    pub(crate) fn add_capabilities(&mut self, player: EntityId, capabilities: Capabilities) {
        self.players.add_capabilities(player, capabilities);
    }

    /// Notes that a client predicts in the zone's world.
    pub(crate) fn note_world_named(&mut self, id: EntityId) {
        let world = self.site.number();
        if self.players.get_mut(id).is_some_and(|player| player.name_world(world)) && self.switch.holds(id) {
            switch::settle_player(self, id);
        }
    }

    /// Has a player leave at the end of the pass. One that is leaving already keeps its first reason.
    pub(crate) fn dismiss(&mut self, player: EntityId, goodbye: Goodbye) {
        self.players.dismiss(player, goodbye);
    }

    /// Takes a neighbour's news of one of its entities.
    pub(crate) fn handle_sighting(&mut self, zone: ZoneId, sighting: Sighting, audience: Option<&Arc<Audience>>) {
        match self.scene.get(sighting.id) {
            Some(known) if known.ghost.is_none() || known.epoch > sighting.epoch => return,
            // Another generation may have had other states at the same ticks.
            Some(known) if known.epoch.generation < sighting.epoch.generation => _ = self.discard(sighting.id),
            _ => {}
        }
        ghosts::update(&mut self.scene, Ghost { zone, heard: self.tick }, sighting, audience);
    }

    pub(crate) fn handle_ghost_gone(&mut self, id: EntityId, epoch: Epoch) {
        if self.scene.get(id).is_some_and(|known| known.ghost.is_some() && known.epoch <= epoch) {
            self.discard(id);
        }
    }

    pub(crate) fn journeys_mut(&mut self) -> impl Iterator<Item = (EntityId, &mut Journey)> {
        self.players.journeys_mut()
    }

    #[cfg(test)]
    pub(crate) fn skip_entity_ids(&mut self, last: u32) {
        self.last_entity = last;
    }
}

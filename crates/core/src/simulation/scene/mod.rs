//! A zone's entities, its own and its neighbours' ghosts, with their rigid bodies and the frame that shows them.

pub(super) mod copy;
mod frame_writer;
pub(super) mod ghosts;
mod nearby;
mod new_site;
mod suspects;

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use glam::Vec3;
use rustc_hash::FxHashMap;
use slab::Slab;
use tickmesh_wire::course::Courses;
use tickmesh_wire::input::Input;
use tickmesh_wire::motion::{Angles, Stance};
use tickmesh_wire::{EntityId, Tick, ZoneId};
use tickmesh_world::{Hull, Scenery, character};

use self::frame_writer::FrameWriter;
use super::entity::Entity;
use super::physics::Physics;
use super::players::Players;
use super::rules::{Motor, Rules};
use super::site::Site;
use super::sleepers::Sleepers;
use crate::format::audience::Audience;
use crate::frame::{Frame, THRONG, Track};

pub(crate) struct Scene {
    site: Arc<Site>,
    rules: Arc<Rules>,
    /// An entity's index here is its place, which is the same in the frame.
    entities: Slab<Entity>,
    places: FxHashMap<EntityId, usize>,
    /// One more than the last place that has ever been in use.
    end: usize,
    /// These have no place, and are in no frame.
    sleepers: Sleepers,
    /// Whether a creature of its own has ever been here.
    has_creatures: bool,
    physics: Option<Box<Physics>>,
    writer: FrameWriter,
    scenery: Scenery,
    /// A box about each collider that has come or gone since they were last taken.
    changed_solids: Vec<(Vec3, Vec3)>,
    /// By kind.
    hulls: Vec<Option<Hull>>,
    /// The places of riders and projectiles, and of some that no longer are.
    carried: BTreeSet<usize>,
    /// The tick that those have been carried to.
    carried_to: Tick,
    /// How many players and ghosts of players are here.
    characters: usize,
    /// The places of those that are too large or too fast for a search near where they are, once a tick has needed them.
    outliers: OnceCell<Vec<usize>>,
}

fn hulls(site: &Site, rules: &Rules) -> Vec<Option<Hull>> {
    rules.kinds().iter().map(|spec| site.world().hull(spec.info.solid.as_ref()?)).collect()
}

impl Scene {
    pub(super) fn new(site: Arc<Site>, rules: Arc<Rules>, tick: Tick) -> Self {
        Self {
            writer: FrameWriter::new(&site),
            hulls: hulls(&site, &rules),
            scenery: Scenery::default(),
            carried: BTreeSet::new(),
            carried_to: tick,
            characters: 0,
            outliers: OnceCell::new(),
            site,
            rules,
            entities: Slab::new(),
            places: FxHashMap::default(),
            end: 0,
            sleepers: Sleepers::default(),
            has_creatures: false,
            changed_solids: Vec::new(),
            physics: None,
        }
    }

    /// Ghosts and sleepers included.
    pub(crate) fn len(&self) -> usize {
        self.entities.len() + self.sleepers.len()
    }

    /// All but the sleepers.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Entity> {
        self.entities.iter().map(|(_, entity)| entity)
    }

    /// The same without the ghosts.
    pub(crate) fn iter_own(&self) -> impl Iterator<Item = &Entity> {
        self.iter().filter(|entity| entity.ghost.is_none())
    }

    /// The same with the sleepers, which no tick can afford.
    pub(crate) fn iter_all_own(&self) -> impl Iterator<Item = &Entity> {
        self.iter_own().chain(self.sleepers.iter())
    }

    pub(super) fn near(&self, centre: Vec3, radius_m: f32) -> nearby::Nearby<'_> {
        nearby::Nearby::new(self, centre, radius_m)
    }

    /// For queries about a recent tick near a place, if very many entities are about.
    pub(super) fn suspects(&self, centre: Vec3, radius_m: f32, tick: f64) -> Option<suspects::Suspects<'_>> {
        self.writer.frame().is_thronged(centre, radius_m).then(|| suspects::Suspects::new(self, tick))
    }

    /// Whether a ball may hold very many players.
    pub(super) fn has_throng_of_players(&self, centre: Vec3, radius_m: f32) -> bool {
        self.characters > THRONG && self.writer.frame().is_thronged(centre, radius_m)
    }

    pub(super) fn sleepers(&self) -> &Sleepers {
        &self.sleepers
    }

    pub(crate) fn sleeping(&self) -> usize {
        self.sleepers.len()
    }

    pub(crate) fn sleepers_edited_since(&self, tick: Tick) -> impl Iterator<Item = &Entity> {
        self.sleepers.edited_since(tick)
    }

    pub(super) fn take_stirred(&mut self) -> Vec<EntityId> {
        self.sleepers.take_stirred()
    }

    pub(super) fn take_changed_solids(&mut self) -> Vec<(Vec3, Vec3)> {
        std::mem::take(&mut self.changed_solids)
    }

    pub(super) fn has_creatures(&self) -> bool {
        self.has_creatures
    }

    /// Whether a player or its ghost has appeared or jumped since the last frame.
    pub(super) fn has_new_player(&self) -> bool {
        self.writer.fresh().iter().any(|&place| self.at(place).is_some_and(|entity| entity.id.is_character()))
    }

    /// Every place is below this.
    pub(super) fn places(&self) -> usize {
        self.end
    }

    pub(super) fn at(&self, place: usize) -> Option<&Entity> {
        self.entities.get(place)
    }

    /// For what is neither shown nor need be saved.
    pub(super) fn at_mut(&mut self, place: usize) -> Option<&mut Entity> {
        self.entities.get_mut(place)
    }

    /// The own entities, to move, and what they collide with.
    pub(super) fn all_own_in_scenery(&mut self) -> (impl Iterator<Item = &mut Entity>, &Scenery) {
        (self.entities.iter_mut().map(|(_, entity)| entity).filter(|entity| entity.ghost.is_none()), &self.scenery)
    }

    pub(crate) fn scenery(&self) -> &Scenery {
        &self.scenery
    }

    pub(super) fn set_courses(&mut self, courses: Arc<Courses>) {
        self.scenery.set_courses(courses);
    }

    pub(super) fn hull(&self, kind: u16) -> Option<&Hull> {
        self.hulls.get(usize::from(kind))?.as_ref()
    }

    pub(super) fn place_of(&self, id: EntityId) -> Option<usize> {
        self.places.get(&id).copied()
    }

    pub(crate) fn get(&self, id: EntityId) -> Option<&Entity> {
        self.place_of(id).map_or_else(|| self.sleepers.get(id), |place| self.at(place))
    }

    /// The same, unless it waits to respawn.
    pub(super) fn present(&self, id: EntityId) -> Option<&Entity> {
        self.get(id).filter(|entity| entity.returns_at.is_none())
    }

    /// For what is neither shown nor need be saved.
    pub(super) fn get_mut(&mut self, id: EntityId) -> Option<&mut Entity> {
        match self.place_of(id) {
            Some(place) => self.at_mut(place),
            None => self.sleepers.get_mut(id),
        }
    }

    pub(crate) fn own(&self, id: EntityId) -> Option<&Entity> {
        self.get(id).filter(|entity| entity.ghost.is_none())
    }

    /// An entity that this zone owns, marked as changed.
    pub(super) fn own_mut(&mut self, id: EntityId) -> Option<&mut Entity> {
        let now = self.carried_to;
        let Some(place) = self.place_of(id) else { return self.sleepers.edit(id, now) };
        let (entity, _) = self.own_in_scenery(place)?;
        entity.edited = now;
        Some(entity)
    }

    /// The same by its place, with what it collides with.
    pub(super) fn own_in_scenery(&mut self, place: usize) -> Option<(&mut Entity, &Scenery)> {
        let entity = self.entities.get_mut(place).filter(|entity| entity.ghost.is_none())?;
        entity.touched = true;
        Some((entity, &self.scenery))
    }

    /// Of an own entity. That is no change to it.
    pub(super) fn watchers_mut(&mut self, id: EntityId) -> Option<&mut Vec<(ZoneId, Tick)>> {
        self.wake(id);
        let entity = self.get_mut(id)?;
        entity.ghost.is_none().then_some(&mut entity.watchers)
    }

    /// Keeps an own creature awake until a tick.
    pub(super) fn keep_awake(&mut self, id: EntityId, until: Tick) {
        self.wake(id);
        if let Some(mind) = self.get_mut(id).and_then(|entity| entity.mind.as_mut()) {
            mind.watched_until = until;
        }
    }

    /// Of an own entity. Those near it choose their views afresh.
    pub(super) fn set_audience(&mut self, id: EntityId, audience: Audience) {
        let Some(entity) = self.own_mut(id) else { return };
        entity.audience = Some(Arc::new(audience));
        if let Some(place) = self.place_of(id) {
            self.writer.note_changed(place);
            self.writer.note_fresh(place);
        }
    }

    /// Readies an own entity for a row. That is no change to it.
    pub(super) fn stamp_row(&mut self, id: EntityId, now: Tick) {
        if let Some(entity) = self.get_mut(id) {
            entity.stamp_row(now);
        }
    }

    /// Adds an entity that is not here. A creature that nobody has seen yet starts asleep.
    pub(super) fn insert(&mut self, mut entity: Entity) {
        let is_creature = entity.ghost.is_none() && self.rules.kind(entity.kind).is_creature;
        entity.mind = is_creature.then(|| entity.mind.take().unwrap_or_default());
        entity.edited = self.carried_to;
        self.has_creatures |= is_creature;
        if is_creature && entity.steering == Input::default() {
            entity.stand_still();
        }
        if entity.returns_at.is_some() || is_creature && entity.track.latest().is_none() {
            self.sleepers.stir(entity.id);
            self.sleepers.insert(entity);
        } else {
            self.give_place(entity);
        }
    }

    pub(super) fn wake(&mut self, id: EntityId) {
        if self.sleepers.get(id).is_some_and(|entity| entity.returns_at.is_none())
            && let Some(mut entity) = self.sleepers.remove(id)
        {
            entity.note_warp();
            entity.touched = true;
            self.give_place(entity);
        }
    }

    /// Of an own creature. It forgets its history and its way, which are most of its memory.
    pub(super) fn put_to_sleep(&mut self, id: EntityId) {
        let Some(mut entity) = self.place_of(id).and_then(|_| self.remove(id)) else { return };
        entity.track = Track::default();
        if let Some(mind) = &mut entity.mind {
            mind.forget_way();
        }
        if entity.changed > entity.row_tick {
            entity.edited = self.carried_to;
        }
        self.sleepers.insert(entity);
    }

    fn give_place(&mut self, entity: Entity) {
        let id = entity.id;
        self.characters += usize::from(id.is_character());
        let place = self.entities.insert(entity);
        self.end = self.end.max(place + 1);
        self.places.insert(id, place);
        self.writer.note_changed(place);
        self.writer.note_fresh(place);
        self.locate(place);
        self.sync_body(id);
    }

    pub(super) fn note_carried(&mut self, place: usize) {
        self.carried.insert(place);
    }

    /// Begins a tick: riders and other zones' projectiles go to where they are in it.
    pub(super) fn carry(&mut self, tick: Tick) {
        self.carried_to = tick;
        self.outliers.take();
        for place in std::mem::take(&mut self.carried) {
            self.locate(place);
        }
    }

    /// Lets a tick pass in which nothing moves.
    pub(super) fn skip_to(&mut self, tick: Tick) {
        self.carried_to = tick;
    }

    fn locate(&mut self, place: usize) {
        let Some(entity) = self.entities.get_mut(place) else { return };
        let (kind, tick) = (&self.rules.kind(entity.kind).info, self.carried_to);
        entity.flown = kind.ballistics.map(|_| entity.flown.unwrap_or(0.0));
        if !entity.is_carried() {
            return;
        }
        self.carried.insert(place);
        let before = entity.motion.position;
        let surroundings = self.site.surroundings(&[]).with_scenery(&self.scenery, tick.0 as f64);
        character::carry_to(&surroundings, &mut entity.motion);
        if let Some(flight) = entity.ghost.and_then(|_| entity.trajectory(kind, tick, self.site.rate())) {
            entity.motion.set_position_m(flight.position(tick.0 as f64 - flight.launched).as_dvec3());
        }
        if entity.motion.position != before {
            entity.touched = true;
            self.writer.note_changed(place);
        }
    }

    pub(super) fn own_projectiles(&self) -> Vec<EntityId> {
        let carried = self.carried.iter().filter_map(|&place| self.entities.get(place));
        carried.filter(|entity| entity.ghost.is_none() && entity.flown.is_some()).map(|entity| entity.id).collect()
    }

    pub(super) fn remove(&mut self, id: EntityId) -> Option<Entity> {
        let Some(place) = self.places.remove(&id) else { return self.sleepers.remove(id) };
        let entity = self.entities.remove(place);
        self.characters -= usize::from(id.is_character());
        self.writer.note_changed(place);
        if let (Some(body), Some(physics)) = (entity.body, &mut self.physics) {
            physics.remove(body);
        }
        self.remove_collider(id);
        Some(entity)
    }

    /// Creatures that rest on it are woken, so that they fall.
    fn remove_collider(&mut self, id: EntityId) {
        let Some((min, max)) = self.scenery.remove(id) else { return };
        self.changed_solids.push((min, max));
        if let Some(physics) = &mut self.physics {
            physics.remove_collider(id);
        }
        for other in
            self.near(min.midpoint(max), min.distance(max) / 2.0 + self.site.world().tuning.radius_m as f32).entities()
        {
            if self.get(other).is_some_and(|other| self.rules.kind(other.kind).motor == Motor::Legs) {
                self.own_mut(other);
            }
        }
    }

    pub(super) fn drain(&mut self) -> impl Iterator<Item = Entity> {
        self.places.clear();
        self.characters = 0;
        self.entities.drain().chain(self.sleepers.drain())
    }

    /// Moves an own entity without passing the places between.
    pub(super) fn jump(&mut self, id: EntityId, position: Vec3, angles: Angles) {
        let Some(entity) = self.own_mut(id) else { return };
        entity.jump_to(position);
        entity.motion.angles = angles;
        if let Some(mind) = &mut entity.mind {
            mind.forget_way();
        }
        if let Some(place) = self.place_of(id) {
            self.writer.note_fresh(place);
        }
        self.sync_body(id);
    }

    /// Makes an entity's rigid body or its collider, if it has one, match it.
    pub(super) fn sync_body(&mut self, id: EntityId) {
        let Some(place) = self.place_of(id) else { return };
        if let Some(hull) = self.hull(self.entities[place].kind).cloned() {
            self.remove_collider(id);
            let placement = self.scenery.place(id, &hull, &self.entities[place].transform(self.site.rate()));
            self.changed_solids.push(hull.bounds_at(placement.position()));
            if let Some(physics) = &mut self.physics {
                physics.place_collider(id, &hull, placement);
            }
        }
        let entity = &mut self.entities[place];
        let spec = self.rules.kind(entity.kind);
        let Motor::Body(mass_kg) = spec.motor else { return };
        let physics = self.physics.get_or_insert_with(|| Box::new(Physics::new(&self.site, &self.scenery)));
        physics.place(place, entity, spec.info.shape, mass_kg);
    }

    pub(super) fn set_open_doors(&mut self, switches: &[u16]) {
        if let Some(physics) = &mut self.physics {
            physics.set_open_doors(switches);
        }
    }

    /// Lets characters push the rigid bodies, and moves those by one tick.
    pub(super) fn step_bodies(&mut self, tick: Tick) {
        let Some(physics) = &mut self.physics else { return };
        physics.move_platforms(&self.site.surroundings(&[]).with_scenery(&self.scenery, tick.0 as f64));
        for (_, entity) in &self.entities {
            let spec = self.rules.kind(entity.kind);
            if spec.motor == Motor::Legs {
                physics.push_by(entity, spec.info.size_in(&self.site.world().tuning, Stance::Standing));
            }
        }
        physics.step(&mut self.entities);
    }

    /// Ends a tick: each own entity that changed gets a record.
    pub(super) fn record(&mut self, tick: Tick) {
        let rate = self.site.rate();
        // Each track is far away in memory. A loop that does nothing else fetches many at once.
        for (_, entity) in &self.entities {
            std::hint::black_box(entity.track.latest().map(|latest| latest.tick));
        }
        for (place, entity) in &mut self.entities {
            if entity.ghost.is_none() && entity.record(tick, rate) {
                self.writer.note_changed(place);
                if entity.is_carried() {
                    self.carried.insert(place);
                }
            }
        }
    }

    /// Brings the frame up to date.
    pub(super) fn publish(&mut self, tick: Tick, players: &Players, switches: &[u16]) -> Arc<Frame> {
        self.writer.show_changes(&self.entities, &self.hulls);
        self.writer.show_players(&self.entities, players, self.site.number());
        self.writer.finish(tick, switches, self.scenery.courses())
    }

    /// As [`Frame::access`] says.
    pub(crate) fn access(&self, viewer: EntityId, entity: EntityId) -> Option<u32> {
        let frame = self.writer.frame();
        frame.access(viewer, frame.find(viewer, 0)?, frame.find(entity, 0)?)
    }
}

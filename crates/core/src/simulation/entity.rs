//! One entity, with everything that moves when it changes zone.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use glam::{IVec3, Vec3};
use rapier3d::dynamics::RigidBodyHandle;
use serde::{Deserialize, Serialize};
use tickmesh_wire::ability::Status;
use tickmesh_wire::entity::{EntityState, Transform};
use tickmesh_wire::input::{Buttons, Input};
use tickmesh_wire::motion::{Motion, Ride, STEPS_PER_M, Stance, round};
use tickmesh_wire::schema::{KindInfo, Value};
use tickmesh_wire::{EntityId, Tick, TickRate, ZoneId};
use tickmesh_world::projectile::Trajectory;

use super::Mind;
use super::rules::Rules;
use crate::format::Epoch;
use crate::format::audience::Audience;
use crate::format::contacts::Contacts;
use crate::format::entity::{EntityImage, Fields, Ghost};
use crate::format::intent::Intent;
use crate::format::ledger::Receipt;
use crate::format::payment::Pending;
use crate::format::placement::Placed;
use crate::format::records::{Record, Records};
use crate::frame::Track;

/// An update's age must fit 32 bits, so an entity that rests for months is recorded again.
const MAX_REST_TICKS: i64 = 1 << 30;

/// When an entity was made again from its saved row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Revival {
    /// The tick of the row.
    pub saved: Tick,
    /// The tick at which it was read.
    pub loaded: Tick,
}

/// Other parts may read an entity, and make one to admit. Only the simulation can change one that it has.
#[derive(Default)]
pub(crate) struct Entity {
    pub(crate) id: EntityId,
    pub(crate) kind: u16,
    pub(crate) epoch: Epoch,
    pub(crate) ghost: Option<Ghost>,
    pub(crate) motion: Motion,
    /// A rigid body's angular velocity.
    pub(super) spin: Vec3,
    pub(crate) fields: Fields,
    /// The player who is told of the owner-only fields.
    pub(crate) owner: Option<EntityId>,
    /// The player in this ship.
    pub(crate) pilot: Option<EntityId>,
    /// Whether the pilot's client moves it.
    pub(super) is_flown: bool,
    /// What a server-driven character does each tick.
    pub(super) steering: Input,
    /// Messages to itself, with the world time at which each is due.
    pub(crate) timers: Vec<(Duration, Bytes)>,
    pub(crate) receipts: Vec<Receipt>,
    /// Oldest first.
    pub(crate) pending: Vec<Pending>,
    pub(crate) placed: Option<Box<Placed>>,
    /// No row of it has a later tick. Each new one gets a later, even in a zone whose clock is behind the last owner's.
    pub(crate) row_tick: Tick,
    pub(crate) revival: Option<Revival>,
    /// The game's private state. A ghost has none.
    pub(crate) state: Option<Box<dyn Any + Send>>,
    pub(crate) track: Track,
    /// The position at the last tick, in the frame of its last record. For a projectile, that of its launch.
    previous: IVec3,
    warp: u8,
    /// Whether anything may have changed since the last tick.
    pub(crate) touched: bool,
    /// The last tick at which something did.
    pub(crate) changed: Tick,
    pub(super) body: Option<RigidBodyHandle>,
    /// A character's abilities and modifiers, once it has had any.
    pub(crate) status: Option<Arc<Status>>,
    /// Once it has one, it keeps it.
    pub(crate) audience: Option<Arc<Audience>>,
    /// The far zones that have asked for its ghost, each with the tick until which it gets that.
    pub(super) watchers: Vec<(ZoneId, Tick)>,
    /// Set if it is a projectile: how many ticks of its flight have been tested.
    pub(super) flown: Option<f64>,
    /// Each own creature has one.
    pub(crate) mind: Option<Box<Mind>>,
    /// The last tick at which it changed otherwise than by its own steps.
    pub(crate) edited: Tick,
    /// Set while it waits to respawn.
    pub(crate) returns_at: Option<Duration>,
    /// The ids of the areas that the rules have been told it is in.
    pub(super) areas: Vec<String>,
    /// Once it has dealt with a shared actor or a topic.
    pub(crate) contacts: Option<Box<Contacts>>,
}

/// An entity for a recording, with what an image leaves behind. It shares the entity's history, so it is quick to make.
#[derive(Serialize, Deserialize)]
pub(crate) struct EntityCopy(EntityImage, Track, Option<Box<Mind>>, bool, Tick);

impl Entity {
    pub(crate) fn new(id: EntityId, kind: u16, rules: &Rules, epoch: Epoch, motion: Motion) -> Self {
        let owner = id.is_character().then_some(id);
        let previous = motion.position;
        let mut entity = Self { id, kind, epoch, motion, owner, previous, touched: true, ..Self::default() };
        entity.complete_fields(&rules.kind(kind).info);
        entity
    }

    /// A ghost of which nothing more is known yet.
    pub(super) fn new_ghost(id: EntityId, kind: u16, ghost: Ghost) -> Self {
        Self { id, kind, ghost: Some(ghost), ..Self::default() }
    }

    pub(crate) fn from_image(mut image: EntityImage, rules: &Rules, rate: TickRate) -> Result<Self, String> {
        if image.status.as_ref().is_some_and(|status| !status.is_valid()) {
            return Err("it has too many abilities or modifiers".into());
        }
        let state = rules.unpack(&image.state.take().ok_or("it has no state")?)?;
        Ok(Self { state: Some(state), ..Self::ghost_from_image(image, rate) })
    }

    pub(super) fn ghost_from_image(image: EntityImage, rate: TickRate) -> Self {
        let mut track = Track::default();
        track.extend(image.track, rate);
        Self {
            id: image.id,
            kind: image.kind,
            epoch: image.epoch,
            ghost: image.ghost,
            motion: image.motion,
            spin: image.spin,
            fields: image.fields,
            owner: image.owner,
            pilot: image.pilot,
            is_flown: false,
            steering: image.steering,
            timers: image.timers,
            receipts: image.receipts,
            pending: image.pending,
            placed: image.placed,
            row_tick: image.row_tick,
            revival: None,
            state: None,
            track,
            previous: image.previous,
            warp: image.warp,
            touched: image.touched,
            changed: image.changed,
            body: None,
            status: image.status,
            audience: image.audience,
            watchers: image.watchers,
            flown: image.flown,
            mind: image.intent.map(Mind::new),
            edited: Tick(0),
            returns_at: image.returns_at,
            areas: image.areas,
            contacts: image.contacts,
        }
    }

    pub(super) fn copy(&self, rules: &Rules) -> EntityCopy {
        let (image, track, mind) = (self.to_trackless_image(rules), self.track.clone(), self.mind.clone());
        EntityCopy(EntityImage { intent: None, ..image }, track, mind, self.is_flown, self.edited)
    }

    pub(super) fn from_copy(copy: EntityCopy, rules: &Rules) -> Result<Self, String> {
        let EntityCopy(mut image, track, mind, is_flown, edited) = copy;
        let state = image.state.take().map(|state| rules.unpack(&state)).transpose()?;
        Ok(Self { state, track, mind, is_flown, edited, ..Self::ghost_from_image(image, TickRate::default()) })
    }

    pub(super) fn to_image(&self, rules: &Rules, rate: TickRate) -> EntityImage {
        EntityImage { track: self.track.records(rate), ..self.to_trackless_image(rules) }
    }

    fn to_trackless_image(&self, rules: &Rules) -> EntityImage {
        EntityImage {
            id: self.id,
            kind: self.kind,
            epoch: self.epoch,
            ghost: self.ghost,
            motion: self.motion,
            spin: self.spin,
            fields: self.fields.clone(),
            owner: self.owner,
            pilot: self.pilot,
            steering: self.steering,
            timers: self.timers.clone(),
            receipts: self.receipts.clone(),
            pending: self.pending.clone(),
            placed: self.placed.clone(),
            row_tick: self.row_tick,
            state: self.ghost.is_none().then(|| rules.pack(self.state.as_deref())),
            track: Records::default(),
            previous: self.previous,
            warp: self.warp,
            touched: self.touched,
            changed: self.changed,
            status: self.status.clone(),
            audience: self.audience.clone(),
            watchers: self.watchers.clone(),
            flown: self.flown,
            intent: self.intent(),
            returns_at: self.returns_at,
            areas: self.areas.clone(),
            contacts: self.contacts.clone(),
        }
    }

    /// Unless there is nothing to it.
    pub(crate) fn intent(&self) -> Option<Intent> {
        self.mind.as_ref().map(|mind| &mind.intent).filter(|it| it.order.is_some() || !it.sensed.is_empty()).cloned()
    }

    /// Has a server-driven character stop, and face as it does.
    pub(super) fn stand_still(&mut self) {
        self.steering = Input::new(Buttons::NONE, [0; 2], self.motion.angles);
    }

    /// Makes it as new, but for its private state and its dealings with the ledger.
    pub(super) fn forget_life(&mut self, rules: &Rules) {
        self.fields = Fields::default();
        self.complete_fields(&rules.kind(self.kind).info);
        self.timers.clear();
        self.steering = Input::default();
        self.track = Track::default();
        (self.mind, self.status, self.owner, self.body) = (None, None, None, None);
        if let Some(audience) = &mut self.audience {
            *audience = Arc::new(Audience { revision: audience.revision.saturating_add(1), ..Audience::default() });
        }
        self.touched = true;
    }

    pub(crate) fn position(&self) -> Vec3 {
        self.motion.position_m().as_vec3()
    }

    /// Whether checkpoints have it.
    pub(crate) fn is_saved(&self, rules: &Rules) -> bool {
        self.ghost.is_none() && (self.id.is_character() || rules.kind(self.kind).is_persistent)
    }

    /// Gives its next row a tick.
    pub(crate) fn stamp_row(&mut self, now: Tick) {
        self.row_tick = now.max(self.row_tick + 1);
    }

    /// Adds the fields that are missing: all for a new entity, and a few for one from an earlier release.
    pub(super) fn complete_fields(&mut self, kind: &KindInfo) {
        for values in [&mut self.fields.all, &mut self.fields.public] {
            for field in kind.fields.iter().skip(values.len()) {
                Arc::make_mut(values).push(field.initial.clone());
            }
        }
    }

    /// Returns false if its kind has no such field of that type.
    pub(crate) fn set_field(&mut self, kind: &KindInfo, name: &str, value: Value) -> bool {
        let Some(index) = kind.field_index(name) else { return false };
        let field = &kind.fields[index];
        if std::mem::discriminant(&field.initial) != std::mem::discriminant(&value) {
            return false;
        }
        if self.fields.all[index] != value {
            if !field.owner_only {
                Arc::make_mut(&mut self.fields.public)[index] = value.clone();
            }
            Arc::make_mut(&mut self.fields.all)[index] = value;
        }
        true
    }

    /// Moves it without passing the places between.
    pub(crate) fn jump_to(&mut self, position: Vec3) {
        let before = std::mem::replace(&mut self.motion, Motion::at(position));
        self.motion.angles = before.angles;
        self.motion.custom = before.custom;
        if before.stance == Stance::Crouching {
            self.motion.stance = before.stance;
        }
        if let Some(status) = &mut self.status {
            Arc::make_mut(status).forced = None;
        }
        self.note_warp();
        self.spin = Vec3::ZERO;
    }

    /// Has others see its last move as a jump.
    pub(super) fn note_warp(&mut self) {
        self.previous = self.local_position();
        self.warp = self.warp.wrapping_add(1);
    }

    /// Counts something that its client could not have predicted.
    pub(super) fn note_surprise(&mut self) {
        if let Some(status) = self.status.as_mut().map(Arc::make_mut) {
            status.surprises = status.surprises.wrapping_add(1);
        }
    }

    /// Puts one that has no record yet on a platform.
    pub(crate) fn board(&mut self, ride: Option<Ride>) {
        self.motion.ride = ride;
        self.previous = self.local_position();
    }

    fn local_position(&self) -> IVec3 {
        self.motion.ride.map_or(self.motion.position, |ride| ride.position)
    }

    /// Whether it moves with no change to its record.
    pub(super) fn is_carried(&self) -> bool {
        self.motion.ride.is_some() || self.flown.is_some()
    }

    /// What its next record would say.
    pub(super) fn transform(&self, rate: TickRate) -> Transform {
        let (mut motion, mut previous) = (self.motion, self.previous);
        let platform = motion.ride.map(|ride| ride.platform);
        if self.flown.is_some() {
            motion.position = previous;
        } else if self.track.latest().is_some_and(|latest| latest.state.transform.platform() != platform) {
            previous =
                self.local_position().saturating_sub(round(motion.velocity_m_s() * rate.seconds() * STEPS_PER_M));
        }
        Transform::new(&motion, previous, rate, self.warp)
    }

    pub(super) fn trajectory(&self, kind: &KindInfo, now: Tick, rate: TickRate) -> Option<Trajectory> {
        Trajectory::of(kind, &self.transform(rate), &self.fields.all, now.0 as f64, rate)
    }

    /// Gives it to the next owner.
    pub(super) fn become_ghost(&mut self, ghost: Ghost) {
        self.ghost = Some(ghost);
        self.epoch = self.epoch.next_hop();
        self.state = None;
        self.pilot = None;
        self.is_flown = false;
        self.receipts.clear();
        self.pending.clear();
        self.contacts = None;
        self.timers.clear();
        self.status = None;
        self.watchers.clear();
        self.mind = None;
        self.areas.clear();
    }

    /// Returns whether replication may have something new to see.
    pub(super) fn record(&mut self, tick: Tick, rate: TickRate) -> bool {
        let latest = self.track.latest().filter(|latest| tick - latest.tick <= MAX_REST_TICKS);
        // A zone whose clock is behind the last owner's waits, so that an entity has one state at each tick.
        if latest.is_some_and(|latest| latest.tick >= tick || !self.touched && !latest.state.transform.is_moving()) {
            return false;
        }
        let transform = self.transform(rate);
        let Fields { all, public } = &self.fields;
        let is_same =
            |it: &Record| it.state.transform == transform && it.state.fields == *public && it.own_fields == *all;
        if !latest.is_some_and(is_same) {
            let state = EntityState { transform, fields: public.clone() };
            self.track.push(Record { tick, state, own_fields: all.clone() }, rate);
        }
        if self.flown.is_none() {
            self.previous = self.local_position();
        }
        self.touched = false;
        self.changed = tick;
        true
    }

    /// Takes the owner's newest record as a ghost's state.
    pub(super) fn follow_track(&mut self) {
        if let Some(Record { state, own_fields, .. }) = self.track.latest() {
            self.motion = Motion::at(state.transform.position_m());
            self.motion.angles = state.transform.angles();
            self.motion.set_velocity_m_s(state.transform.velocity_m_s().as_dvec3());
            self.motion.stance = state.transform.stance();
            self.motion.ride = state.transform.platform().map(|platform| Ride::new(platform, self.motion.position));
            self.previous = self.motion.position;
            self.fields = Fields { all: own_fields.clone(), public: state.fields.clone() };
        }
    }
}

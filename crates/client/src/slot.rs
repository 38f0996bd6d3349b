//! One of the entities that a client follows exactly, and where to draw it.

use glam::Vec3;
use tickmesh_wire::crowd::Tier;
use tickmesh_wire::entity::Transform;
use tickmesh_wire::motion::Angles;
use tickmesh_wire::{EntityId, PacketNumber};

use crate::Pose;
use crate::crowd::{Easing, Lens, Trail, Vertex};
use crate::history::{History, Log};

/// The way of an entity that loses its slot is kept as points this many ticks apart.
const TRAIL_STEP_TICKS: f64 = 3.0;
/// More than the far tier's lag takes at the highest tick rate.
const MAX_TRAIL_STEPS: u8 = 64;

#[derive(Default)]
pub(crate) struct Slot {
    pub(crate) id: EntityId,
    pub(crate) kind: u16,
    /// The newest packet that said who is in this slot. Earlier packets are of someone else.
    pub(crate) since: PacketNumber,
    /// The newest packet that gave it a state.
    pub(crate) updated: PacketNumber,
    /// The tick that was being drawn when its entity came into view.
    pub(crate) heard_at: f64,
    /// Empty while the slot is free.
    pub(crate) history: History,
    /// Once its entity has been in another tier than the near one.
    pub(crate) blend: Option<Box<Blend>>,
}

#[derive(Default)]
pub(crate) struct Blend {
    easing: Easing,
    /// Its way in the far tier, up to its first state here.
    approach: Trail,
}

impl Slot {
    pub(crate) fn easing(&self) -> Easing {
        self.blend.as_ref().map(|blend| blend.easing).unwrap_or_default()
    }

    pub(crate) fn set_tier(&mut self, tier: Tier, lens: &Lens) {
        if self.blend.is_some() || tier != Tier::Near {
            self.blend.get_or_insert_default().easing.set_tier(tier, lens);
        }
    }

    /// The tick at which it is drawn.
    pub(crate) fn drawn_tick(&self, lens: &Lens) -> f64 {
        self.blend.as_ref().map_or(lens.drawn, |blend| blend.easing.tick(lens))
    }

    /// One that has just come into view waits until the moment that is drawn reaches its first state.
    pub(crate) fn has_begun(&self, lens: &Lens) -> bool {
        self.history.has_begun(self.drawn_tick(lens))
            || self.blend.as_ref().is_some_and(|it| it.approach.last().is_some())
    }

    /// Where its way is at a tick, and the state that this starts from.
    fn pose_at(&self, tick: f64, log: &Log, lens: &Lens) -> Option<(Pose, Transform)> {
        let (position, rotation, state) =
            self.history.pose_at(tick, log, lens.rate, |it, at| lens.place(Some(it), at))?;
        let approach = self.blend.as_ref().map(|blend| &blend.approach).filter(|_| !self.history.has_begun(tick));
        let exact = Pose { position, rotation, velocity: state.velocity_m_s() };
        Some((approach.and_then(|trail| trail.pose_at(tick, lens)).unwrap_or(exact), state))
    }

    /// Where to draw it, and the state that this starts from.
    pub(crate) fn pose(&self, log: &Log, lens: &Lens) -> Option<(Pose, Transform)> {
        let (mut pose, state) = self.pose_at(self.drawn_tick(lens), log, lens)?;
        if let Some(blend) = &self.blend {
            pose.position += blend.easing.offset(lens);
        }
        Some((pose, state))
    }

    /// Where it has been guessed to be, if it is in a crowd and its next state is late.
    #[inline]
    pub(crate) fn guess(&self, log: &Log, lens: &Lens) -> Option<(Vec3, u8)> {
        let (tick, newest) = (self.blend.as_ref()?.easing.tick(lens), self.history.newest()?);
        let (pose, state) = (newest.tick.0 as f64 <= tick).then(|| self.pose_at(tick, log, lens))??;
        Some((pose.position, state.warp))
    }

    /// Lets it glide from a guess to the way that is known now, unless it has jumped.
    pub(crate) fn absorb(&mut self, (guess, warp): (Vec3, u8), log: &Log, lens: &Lens) {
        let known = self.pose_at(self.drawn_tick(lens), log, lens).filter(|(_, state)| state.warp == warp);
        if let Some(((pose, _), blend)) = known.zip(self.blend.as_mut()) {
            blend.easing.absorb(guess, pose.position, lens);
        }
    }

    /// Joins the way that it had in the far tier to its first state here.
    pub(crate) fn approach_by(&mut self, easing: Easing, mut approach: Trail, log: &Log, lens: &Lens) {
        let Some(first) = self.history.newest() else { return };
        let (before, state) = (approach.pose_at(easing.tick(lens), lens), first.transform);
        approach.forget_from(first.tick.0 as f64);
        approach.push(vertex(first.tick.0 as f64, state.position_m(), state.platform(), state.angles()));
        self.blend = Some(Box::new(Blend { easing, approach }));
        if let Some(before) = before {
            self.absorb((before.position, state.warp), log, lens);
        }
    }

    /// Its way from the moment that is drawn to its newest state, for the far tier to go on from.
    pub(crate) fn trail(&self, log: &Log, lens: &Lens) -> Trail {
        let (mut trail, drawn) = (Trail::default(), self.drawn_tick(lens));
        let Some(newest) = self.history.newest().filter(|_| self.has_begun(lens)) else { return trail };
        let (state, last) = (newest.transform, drawn.max(newest.tick.0 as f64));
        if state.platform().is_some() {
            trail.push(vertex(drawn, state.position_m(), state.platform(), state.angles()));
            return trail;
        }
        let mut warp = None;
        for tick in (0..MAX_TRAIL_STEPS).map(|step| drawn + (f64::from(step) - 1.0) * TRAIL_STEP_TICKS) {
            let Some((pose, state)) = self.pose_at(tick.min(last), log, lens) else { break };
            let is_jump = warp.replace(state.warp).is_some_and(|before| before != state.warp);
            trail.push(Vertex {
                is_jump,
                ..vertex(tick.min(last), pose.position, None, Angles::from_quat(pose.rotation))
            });
            if tick >= last {
                break;
            }
        }
        trail
    }
}

fn vertex(tick: f64, point: Vec3, platform: Option<u16>, angles: Angles) -> Vertex {
    Vertex { tick, point, platform, yaw: angles.radians()[0], is_jump: false }
}

//! What a character's modifiers and pushes do to its step.

use glam::{DVec2, IVec3};
use tickmesh_wire::Tuning;
use tickmesh_wire::ability::{Catalog, Countdown, Forced, ForcedBy, MAX_ACTIVE_MODIFIERS, ModifierSpec, Status};
use tickmesh_wire::input::{Buttons, Input};
use tickmesh_wire::motion::{Motion, STEPS_PER_M_S};

use crate::surroundings::MAX_SPEED_M_S;

/// A mount takes this much longer to get going and to stop.
const MOUNT_INERTIA: f64 = 4.0;

/// All of a character's modifiers together.
#[derive(Clone, Copy)]
pub(super) struct Sum {
    speed: f64,
    gravity: f64,
    jump: f64,
    pub(super) is_rooted: bool,
    pub(super) is_stunned: bool,
    pub(super) is_mounted: bool,
}

impl Sum {
    pub(super) const NONE: Self =
        Self { speed: 1.0, gravity: 1.0, jump: 1.0, is_rooted: false, is_stunned: false, is_mounted: false };

    pub(super) fn of(status: &Status, catalog: &Catalog) -> Self {
        let mut sum = Self::NONE;
        for spec in status.modifiers.iter().filter_map(|active| spec_of(active, catalog)) {
            sum.speed *= f64::from(spec.speed);
            sum.gravity *= f64::from(spec.gravity);
            sum.jump *= f64::from(spec.jump);
            sum.is_rooted |= spec.roots || spec.stuns;
            sum.is_stunned |= spec.stuns;
            sum.is_mounted |= spec.mounts;
        }
        sum
    }

    /// Takes from an input what the character cannot do, and stops what it must.
    pub(super) fn restrict(&self, motion: &mut Motion, status: &mut Status, input: &mut Input) {
        if self.is_mounted {
            release(input, Buttons::DODGE);
        }
        if self.is_rooted {
            release(input, Buttons::JUMP | Buttons::DODGE | Buttons::SPRINT);
            input.axes = [0; 2];
            motion.velocity *= IVec3::Y;
            motion.dodge_ticks = 0;
            status.forced.take_if(|forced| forced.by != ForcedBy::Push);
        }
        if self.is_stunned {
            input.angles = motion.angles;
            input.crouch = false;
            status.cast = None;
        }
    }

    pub(super) fn adjust(&self, tuning: &mut Tuning) {
        let Tuning { walk_speed_m_s, sprint_speed_m_s, swim_speed_m_s, climb_speed_m_s, .. } = tuning;
        for speed_m_s in [walk_speed_m_s, sprint_speed_m_s, swim_speed_m_s, climb_speed_m_s] {
            *speed_m_s = (*speed_m_s * if self.is_rooted { 0.0 } else { self.speed }).min(MAX_SPEED_M_S);
        }
        tuning.gravity_m_s2 *= self.gravity;
        tuning.jump_speed_m_s *= self.jump;
        if self.is_mounted {
            tuning.ground_acceleration_m_s2 /= MOUNT_INERTIA;
        }
    }
}

/// Whether a root or a stun holds a character.
pub fn is_rooted(status: &Status, catalog: &Catalog) -> bool {
    Sum::of(status, catalog).is_rooted
}

pub(super) fn release(input: &mut Input, buttons: Buttons) {
    input.buttons.0 &= !buttons.0;
}

fn spec_of<'a>(active: &Countdown, catalog: &'a Catalog) -> Option<&'a ModifierSpec> {
    catalog.modifiers.get(usize::from(active.index))
}

pub(super) fn count_down(status: &mut Status) {
    for active in status.modifiers.iter_mut().filter(|active| active.ticks != Status::FOREVER) {
        active.ticks = active.ticks.saturating_sub(1);
    }
    status.modifiers.retain(|active| active.ticks > 0);
}

pub(super) fn dismount(status: &mut Status, catalog: &Catalog) {
    status.modifiers.retain(|active| !spec_of(active, catalog).is_some_and(|spec| spec.mounts));
}

/// Adds a modifier for so many inputs. With no room, it replaces the one that ends first, if it outlasts that.
/// Returns whether anything changed.
pub fn add(status: &mut Status, catalog: &Catalog, index: u16, ticks: u32) -> bool {
    let new = Countdown { index, ticks };
    let Some(spec) = spec_of(&new, catalog).filter(|_| ticks > 0) else { return false };
    let is_stacked = status.modifiers.iter().filter(|active| active.index == index).count() >= spec.stacks.into();
    if !is_stacked && status.modifiers.len() < MAX_ACTIVE_MODIFIERS {
        status.modifiers.push(new);
        return true;
    }
    let rivals = status.modifiers.iter_mut().filter(|active| !is_stacked || active.index == index);
    let Some(first) = rivals.min_by_key(|active| active.ticks).filter(|first| first.ticks < ticks) else {
        return false;
    };
    *first = new;
    true
}

/// Moves a character along the ground for so many inputs, in place of its own steering and of any earlier such move.
pub fn force(status: &mut Status, by: ForcedBy, along_m_s: DVec2, ticks: u32) {
    let velocity = (along_m_s.clamp_length_max(MAX_SPEED_M_S) * STEPS_PER_M_S).to_array().map(|axis| axis as i16);
    status.forced = Some(Forced { by, velocity, ticks: ticks.clamp(1, u16::MAX.into()) as u16 });
}

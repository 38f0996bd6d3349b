//! Crouching, swimming and climbing.

use std::f64::consts::TAU;

use glam::{DVec3, Vec3Swizzles};
use tickmesh_wire::input::{Buttons, Input};
use tickmesh_wire::motion::{Motion, Stance};

use crate::body::Body;
use crate::movement::{heading, look};
use crate::surroundings::level;
use crate::{Surroundings, Volume};

/// One swims in water that is deeper than this share of its height, and floats a little lower.
const WADING_DEPTH: f64 = 0.6;
const FLOATING_DEPTH: f64 = 0.7;
const SWIM_ACCELERATION_M_S2: f64 = 30.0;
/// How fast one who does not swim up or down rises.
const BUOYANCY_M_S: f64 = 1.0;
/// Looking this far down, 30 degrees, forward is down a ladder.
const LOOKING_DOWN: i16 = -5_461;

fn water_at<'a>(surroundings: &Surroundings<'a>, feet: DVec3) -> Option<&'a Volume> {
    let chest = feet + DVec3::Y * surroundings.tuning.height_m * WADING_DEPTH;
    surroundings.map.water.iter().filter(|water| water.contains(chest)).max_by(|a, b| a.max.y.total_cmp(&b.max.y))
}

fn ladder_at<'a>(surroundings: &Surroundings<'a>, feet: DVec3) -> Option<&'a Volume> {
    // A ladder may start a little above the ground.
    let knees = feet + DVec3::Y * surroundings.tuning.step_height_m;
    surroundings.map.ladders.iter().find(|ladder| ladder.contains(feet) || ladder.contains(knees))
}

/// The stance for an input. One who is carried along, by a mount or a push, neither climbs nor starts to crouch.
pub(super) fn choose(surroundings: &Surroundings, motion: &Motion, input: &Input, is_carried: bool) -> Stance {
    let (feet, tuning) = (motion.position_m(), surroundings.tuning);
    if motion.stance == Stance::Crouching && !Body::has_room(surroundings, feet) {
        return Stance::Crouching;
    }
    let wants_ladder = input.axes[1] > 0 || motion.stance == Stance::Climbing && !motion.grounded;
    let is_leaping = motion.velocity_m_s().y > tuning.swim_speed_m_s && motion.stance != Stance::Swimming;
    let can_climb = !is_carried && tuning.climb_speed_m_s > 0.0;
    if wants_ladder && can_climb && !input.buttons.contains(Buttons::JUMP) && ladder_at(surroundings, feet).is_some() {
        Stance::Climbing
    } else if !is_leaping && water_at(surroundings, feet).is_some() {
        Stance::Swimming
    } else if input.crouch && !is_carried && tuning.crouch_height_m > 0.0 {
        Stance::Crouching
    } else {
        Stance::Standing
    }
}

fn begin(motion: &mut Motion, input: &Input) {
    motion.angles = look(input);
    motion.dodge_ticks = 0;
    motion.cooldown_ticks = motion.cooldown_ticks.saturating_sub(1);
}

/// Forward is where the swimmer looks. The jump button rises, and at the surface leaps out. Crouching dives.
pub(super) fn swim(surroundings: &Surroundings, motion: &mut Motion, input: &Input) {
    let (tuning, seconds, feet) = (surroundings.tuning, surroundings.rate.seconds(), motion.position_m());
    begin(motion, input);
    let surface_m = water_at(surroundings, feet).map_or(feet.y, |water| water.max.y.into());
    let to_float_m = surface_m - tuning.height_m * FLOATING_DEPTH - feet.y;
    let is_rising = input.buttons.contains(Buttons::JUMP);

    let heading = heading(input);
    let ahead = heading.wish.dot(heading.forward);
    let (sin, cos) = libm::sincos(f64::from(motion.angles.0[1]) * (TAU / 65_536.0));
    // At the surface, a glance down at the water is no dive.
    let dives = to_float_m > 0.1 || motion.angles.0[1] < LOOKING_DOWN;
    let (sin, cos) = if dives { (sin, cos) } else { (0.0, 1.0) };
    let upward = ahead * sin + f64::from(i8::from(is_rising) - i8::from(input.crouch));
    let wish = level(heading.wish + heading.forward * ahead * (cos - 1.0)).with_y(upward);
    let mut wanted = wish.clamp_length_max(1.0) * tuning.swim_speed_m_s;
    if upward == 0.0 {
        wanted.y = BUOYANCY_M_S;
    }
    let mut velocity = motion.velocity_m_s();
    velocity += (wanted - velocity).clamp_length_max(SWIM_ACCELERATION_M_S2 * seconds);
    velocity.y = velocity.y.min((to_float_m / seconds).max(-BUOYANCY_M_S));
    if is_rising && to_float_m < 0.02 {
        velocity.y = tuning.jump_speed_m_s;
        motion.stance = Stance::Standing;
    }
    motion.set_velocity_m_s(velocity);
    surroundings.slide(motion);
}

/// Forward is up, unless the climber looks down. It leads off the ladder only at the top and on the ground.
pub(super) fn climb(surroundings: &Surroundings, motion: &mut Motion, input: &Input) {
    let (tuning, feet) = (surroundings.tuning, motion.position_m());
    begin(motion, input);
    let to_top_m = ladder_at(surroundings, feet).map_or(0.0, |ladder| f64::from(ladder.max.y) - feet.y);
    let heading = heading(input);
    let ahead = heading.wish.dot(heading.forward);
    let upward = if input.angles.0[1] < LOOKING_DOWN { -ahead } else { ahead };
    let steps_off = if upward > 0.0 { to_top_m <= tuning.step_height_m.max(0.1) } else { motion.grounded };
    let along = if steps_off { heading.wish } else { heading.wish - heading.forward * ahead };
    let velocity = level(along).with_y(upward) * tuning.climb_speed_m_s;
    // Short of the very top, so that rounding cannot leave the ladder.
    let fastest_m_s = (to_top_m - 0.01).max(0.0) / surroundings.rate.seconds();
    motion.set_velocity_m_s(level(velocity.xz()).with_y(velocity.y.min(fastest_m_s)));
    surroundings.slide(motion);
}

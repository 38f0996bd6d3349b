//! The movement function, which a client and a zone both call.

use std::f64::consts::TAU;

use glam::{DVec2, Vec3Swizzles};
use tickmesh_wire::input::{Buttons, Input};
use tickmesh_wire::motion::{Angles, Motion};

use crate::Surroundings;
use crate::surroundings::level;

/// Raised whenever [`walk`] or [`Surroundings::slide`] gives another result for some input.
const ENGINE_VERSION: u32 = 1;

/// A movement function and its version. A client must have the same as the server.
#[derive(Debug, Clone, Copy)]
pub struct Movement {
    game_version: u32,
    step: fn(&Surroundings, &mut Motion, &Input),
}

impl Default for Movement {
    fn default() -> Self {
        Self { game_version: 0, step: walk }
    }
}

impl Movement {
    /// A game's own movement. `step` must depend on its arguments alone, and use `libm` for anything beyond
    /// arithmetic and square roots. Start `version` at 1, and raise it whenever a result changes.
    pub const fn new(version: u32, step: fn(&Surroundings, &mut Motion, &Input)) -> Self {
        Self { game_version: version, step }
    }

    /// tickmesh's version in the high half, and the game's in the low.
    pub fn version(&self) -> u64 {
        u64::from(ENGINE_VERSION) << 32 | u64::from(self.game_version)
    }

    /// Applies one input.
    pub fn step(&self, surroundings: &Surroundings, motion: &mut Motion, input: &Input) {
        (self.step)(surroundings, motion, input);
    }
}

/// Directions along the ground.
pub(crate) struct Heading {
    /// The way that an input faces.
    pub(crate) forward: DVec2,
    /// The way that it steers, and at what share of the top speed.
    pub(crate) wish: DVec2,
}

#[inline]
pub(crate) fn heading(input: &Input) -> Heading {
    let (sin, cos) = libm::sincos(f64::from(input.angles.0[0]) * (TAU / 65_536.0));
    let (right, forward) = (DVec2::new(cos, -sin), DVec2::new(-sin, -cos));
    let wish = ((right * f64::from(input.axes[0]) + forward * f64::from(input.axes[1])) / 127.0).clamp_length_max(1.0);
    Heading { forward, wish }
}

/// A character neither rolls nor looks past straight up or down.
#[inline]
pub(crate) fn look(input: &Input) -> Angles {
    let [yaw, pitch, _] = input.angles.0;
    Angles([yaw, pitch.clamp(-16_384, 16_384), 0])
}

/// The standard movement: walk, sprint, jump and dodge under gravity.
pub fn walk(surroundings: &Surroundings, motion: &mut Motion, input: &Input) {
    let (tuning, seconds) = (surroundings.tuning, surroundings.rate.seconds());
    motion.angles = look(input);
    let Heading { forward, wish } = heading(input);

    let (mut along, mut upward) = (motion.velocity_m_s().xz(), motion.velocity_m_s().y);
    motion.dodge_ticks = motion.dodge_ticks.saturating_sub(1);
    motion.cooldown_ticks = motion.cooldown_ticks.saturating_sub(1);
    if input.buttons.contains(Buttons::DODGE) && motion.grounded && motion.cooldown_ticks == 0 {
        let ticks = |span_s: f64| (span_s / seconds + 0.5) as u16;
        (motion.dodge_ticks, motion.cooldown_ticks) = (ticks(tuning.dodge_duration_s), ticks(tuning.dodge_cooldown_s));
        along = wish.try_normalize().unwrap_or(forward) * tuning.dodge_speed_m_s;
    } else if motion.dodge_ticks == 0 {
        let sprinting = input.buttons.contains(Buttons::SPRINT);
        let speed = if sprinting { tuning.sprint_speed_m_s } else { tuning.walk_speed_m_s };
        let acceleration = if motion.grounded { tuning.ground_acceleration_m_s2 } else { tuning.air_acceleration_m_s2 };
        along += (wish * speed - along).clamp_length_max(acceleration * seconds);
    }

    // Half of gravity before the move and half after makes a jump equally high at every tick rate.
    let half_gravity = tuning.gravity_m_s2 * seconds / 2.0;
    if input.buttons.contains(Buttons::JUMP) && motion.grounded {
        upward = tuning.jump_speed_m_s;
    }
    motion.set_velocity_m_s(level(along).with_y(upward - half_gravity));
    surroundings.slide(motion);
    if !motion.grounded {
        motion.set_velocity_m_s(motion.velocity_m_s() - glam::DVec3::Y * half_gravity);
    }
}

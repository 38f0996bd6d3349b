//! A projectile's flight, which every machine computes from its launch.
//!
//! It is replicated as an entity that rests at its origin and faces along its launch. Its first fields hold the rest.

use glam::{Quat, Vec3};
use tickmesh_wire::entity::Transform;
use tickmesh_wire::input::VIEW_STEPS;
use tickmesh_wire::motion::{Angles, Motion};
use tickmesh_wire::schema::{Ballistics, Field, KindInfo, Value};
use tickmesh_wire::{EntityId, TickRate};

/// In centimetres a second.
pub const SPEED: Field<i64> = Field::new("$speed");
/// The low bits of the world time of its launch, in steps of 1/32 tick.
pub const LAUNCHED: Field<i64> = Field::new("$launched");
/// How many of those steps it flew for. It is negative while it flies.
pub const FLEW: Field<i64> = Field::new("$flew");
/// Who launched it.
pub const SHOOTER: Field<Option<EntityId>> = Field::new("$shooter");
/// For the shooter alone: the low bits of the number of the input that launched it, if one did.
pub const INPUT: Field<i64> = Field::new("$input");

/// Half of this is over twice the longest lifetime at the highest tick rate.
const TIME_BITS: u32 = 20;

/// Gives a new kind the fields above.
pub fn declare(kind: &mut KindInfo) {
    kind.declare(SPEED.name(), Value::Int(0), false);
    kind.declare(LAUNCHED.name(), Value::Int(0), false);
    kind.declare(FLEW.name(), Value::Int(-1), false);
    kind.declare(SHOOTER.name(), Value::Entity(None), false);
    kind.declare(INPUT.name(), Value::Int(-1), true);
}

/// The values of [`SPEED`] and [`LAUNCHED`].
pub fn describe(speed_m_s: f32, tick: f64) -> [i64; 2] {
    [(speed_m_s * 100.0).round() as i64, (tick * VIEW_STEPS + 0.5) as i64 & ((1 << TIME_BITS) - 1)]
}

/// Where a projectile is at any time.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Trajectory {
    origin: Vec3,
    velocity: Vec3,
    gravity_m_s2: f32,
    tick_s: f32,
    /// The world tick of its launch.
    pub launched: f64,
    /// How many ticks it flies, as far as is known.
    pub lasts: f64,
}

impl Trajectory {
    /// That of an entity, at a time within a minute of its flight.
    pub fn of(kind: &KindInfo, transform: &Transform, fields: &[Value], now: f64, rate: TickRate) -> Option<Self> {
        let ballistics = kind.ballistics?;
        let [Value::Int(speed), Value::Int(launched), Value::Int(flew), ..] = *fields else { return None };
        let now = (now * VIEW_STEPS) as i64;
        let launched = now.wrapping_add(launched.wrapping_sub(now) << (64 - TIME_BITS) >> (64 - TIME_BITS));
        let mut trajectory = Self::start(&ballistics, transform, speed, launched as f64 / VIEW_STEPS, rate);
        if flew >= 0 {
            trajectory.lasts = flew as f64 / VIEW_STEPS;
        }
        Some(trajectory)
    }

    /// The one that a zone will give a projectile that is launched so.
    pub fn predict(ballistics: &Ballistics, from: &Motion, speed_m_s: f32, tick: f64, rate: TickRate) -> Self {
        Self::start(ballistics, &Transform::new(from, from.position, rate, 0), describe(speed_m_s, tick)[0], tick, rate)
    }

    fn start(ballistics: &Ballistics, transform: &Transform, speed_cm_s: i64, launched: f64, rate: TickRate) -> Self {
        Self {
            origin: transform.position_m(),
            velocity: transform.angles().forward() * (speed_cm_s as f32 / 100.0),
            gravity_m_s2: ballistics.gravity_m_s2,
            tick_s: rate.seconds() as f32,
            launched,
            lasts: rate.fractional(ballistics.lifetime),
        }
    }

    fn seconds(&self, ticks: f64) -> f32 {
        ticks.min(self.lasts).max(0.0) as f32 * self.tick_s
    }

    /// Where it is, so many ticks after its launch.
    pub fn position(&self, ticks: f64) -> Vec3 {
        let seconds = self.seconds(ticks);
        self.origin + (self.velocity - Vec3::Y * self.gravity_m_s2 * seconds / 2.0) * seconds
    }

    /// Its velocity then.
    pub fn velocity(&self, ticks: f64) -> Vec3 {
        self.velocity - Vec3::Y * self.gravity_m_s2 * self.seconds(ticks)
    }

    /// It faces the way that it flies.
    pub fn rotation(&self, ticks: f64) -> Quat {
        Angles::facing(self.velocity(ticks)).to_quat()
    }
}

/// Where a character's projectile starts, and the way that it faces.
pub fn muzzle(character: &Motion, tuning: &tickmesh_wire::Tuning) -> Motion {
    let mut muzzle = Motion::at(character.position_m().as_vec3() + Vec3::Y * tuning.eye_height_m_in(character.stance));
    muzzle.angles = character.angles;
    muzzle
}

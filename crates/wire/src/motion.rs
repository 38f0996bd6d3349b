//! A character's exact state, on grids that the wire carries without loss.

use std::f64::consts::TAU;

use glam::{DVec3, EulerRot, IVec3, Quat, Vec3};
use serde::{Deserialize, Serialize};

use crate::bits::{BitReader, BitWriter};
use crate::{DropReason, Short};

/// Grid steps in a metre. An `f32` holds every grid point exactly, out to 16 km.
pub const STEPS_PER_M: f64 = 1024.0;
/// Grid steps in a metre a second.
pub const STEPS_PER_M_S: f64 = 256.0;
/// Nothing moves past this, on any axis. Levels end a little sooner, so that there is room to fall.
pub const REACH_M: f64 = 8_190.0;

/// Yaw, pitch and roll, in 1/65,536 of a turn, applied in that order about +Y, +X and +Z. At zero one faces -Z.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Angles(pub [i16; 3]);

impl Angles {
    /// From radians. What is not finite becomes zero.
    pub fn from_radians(yaw: f32, pitch: f32, roll: f32) -> Self {
        Self([yaw, pitch, roll].map(|angle| (f64::from(angle) % TAU / TAU * 65_536.0).round() as i32 as i16))
    }

    /// From a rotation.
    pub fn from_quat(rotation: Quat) -> Self {
        let (yaw, pitch, roll) = rotation.to_euler(EulerRot::YXZ);
        Self::from_radians(yaw, pitch, roll)
    }

    /// Facing along a direction, with no roll.
    pub fn facing(direction: Vec3) -> Self {
        let pitch = glam::Vec2::new(direction.with_y(0.0).length(), direction.y).to_angle();
        Self::from_radians(glam::Vec2::new(-direction.z, -direction.x).to_angle(), pitch, 0.0)
    }

    /// Yaw, pitch and roll in radians.
    pub fn radians(self) -> [f32; 3] {
        self.0.map(|angle| (f64::from(angle) / 65_536.0 * TAU) as f32)
    }

    /// As a rotation.
    pub fn to_quat(self) -> Quat {
        let [yaw, pitch, roll] = self.radians();
        Quat::from_euler(EulerRot::YXZ, yaw, pitch, roll)
    }

    /// The unit vector that is faced.
    pub fn forward(self) -> Vec3 {
        self.to_quat() * Vec3::NEG_Z
    }

    pub(crate) fn write_delta(self, base: Self, writer: &mut BitWriter) {
        writer.triple([0, 1, 2].map(|axis| self.0[axis].wrapping_sub(base.0[axis]).into()));
    }

    pub(crate) fn read_delta(base: Self, reader: &mut BitReader) -> Result<Self, DropReason> {
        let delta = reader.triple()?;
        Ok(Self([0, 1, 2].map(|axis| base.0[axis].wrapping_add(delta[axis] as i16))))
    }
}

/// How a character holds itself.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::FromRepr)]
#[repr(u8)]
#[non_exhaustive]
pub enum Stance {
    /// Upright, on the ground or in the air.
    #[default]
    Standing,
    /// Lower and slower.
    Crouching,
    /// In deep water.
    Swimming,
    /// On a ladder.
    Climbing,
}

impl Stance {
    fn is_standing(&self) -> bool {
        *self == Self::Standing
    }

    pub(crate) fn read(reader: &mut BitReader) -> Result<Self, DropReason> {
        Self::from_repr(reader.bits(2)? as u8).ok_or(DropReason::Malformed)
    }
}

/// A character's place on a moving platform.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ride {
    /// The platform's place among its map's.
    pub platform: u16,
    /// Where the feet are in the platform's own frame, in steps of 1/1024 m.
    pub position: IVec3,
}

impl Ride {
    #[doc(hidden)]
    pub fn new(platform: u16, position: IVec3) -> Self {
        Self { platform, position }
    }

    /// The position in metres.
    pub fn position_m(&self) -> DVec3 {
        self.position.as_dvec3() / STEPS_PER_M
    }
}

/// All that the movement function carries from one input to the next.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Motion {
    /// Where the feet are, in steps of 1/1024 m.
    pub position: IVec3,
    /// In steps of 1/256 m/s. A rider's leaves out its platform's.
    pub velocity: IVec3,
    /// Where the character looks.
    pub angles: Angles,
    /// Whether it stands on something.
    pub grounded: bool,
    /// Ticks left of a dodge.
    pub dodge_ticks: u16,
    /// Ticks until the next dodge.
    pub cooldown_ticks: u16,
    /// Free for a game's own movement function.
    pub custom: u32,
    /// Whether it stands, crouches, swims or climbs.
    #[serde(default, skip_serializing_if = "Stance::is_standing")]
    pub stance: Stance,
    /// The platform that it stands on, or has jumped from and is still over. Its position follows from this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ride: Option<Ride>,
    /// On a map with platforms, the time at which its last input had them, as [`crate::input::Input::view`] counts.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub platform_time: Option<Short>,
}

/// The nearest grid point within the world's reach. What is not a number becomes zero.
pub fn to_grid(position_m: DVec3) -> IVec3 {
    let reach = IVec3::splat((REACH_M * STEPS_PER_M) as i32);
    round(position_m * STEPS_PER_M).clamp(-reach, reach)
}

/// Rounds half away from zero, without the call into libm that `round` costs.
pub fn round(value: DVec3) -> IVec3 {
    value.to_array().map(|axis| (axis + 0.5f64.copysign(axis)) as i32).into()
}

impl Motion {
    /// At rest at a place.
    pub fn at(position_m: Vec3) -> Self {
        Self { position: to_grid(position_m.as_dvec3()), ..Self::default() }
    }

    /// The position in metres.
    pub fn position_m(&self) -> DVec3 {
        self.position.as_dvec3() / STEPS_PER_M
    }

    /// The velocity in metres a second.
    pub fn velocity_m_s(&self) -> DVec3 {
        self.velocity.as_dvec3() / STEPS_PER_M_S
    }

    /// Sets the position, rounded to the grid.
    pub fn set_position_m(&mut self, position_m: DVec3) {
        self.position = to_grid(position_m);
    }

    /// Sets the velocity, rounded to the grid and kept under 2 km/s on each axis.
    pub fn set_velocity_m_s(&mut self, velocity_m_s: DVec3) {
        let limit = IVec3::splat(2_000 * STEPS_PER_M_S as i32);
        self.velocity = round(velocity_m_s * STEPS_PER_M_S).clamp(-limit, limit);
    }

    pub(crate) fn write(&self, writer: &mut BitWriter) {
        write_position(self.position, writer);
        writer.triple(self.velocity.into());
        self.angles.write_delta(Angles::default(), writer);
        writer.flag(self.grounded);
        for value in [self.dodge_ticks.into(), self.cooldown_ticks.into(), self.custom] {
            writer.unsigned(value.into());
        }
    }

    pub(crate) fn read(reader: &mut BitReader) -> Result<Self, DropReason> {
        Ok(Self {
            position: read_position(reader)?,
            velocity: reader.triple()?.into(),
            angles: Angles::read_delta(Angles::default(), reader)?,
            grounded: reader.flag()?,
            dodge_ticks: reader.unsigned()?,
            cooldown_ticks: reader.unsigned()?,
            custom: reader.unsigned()?,
            ..Self::default()
        })
    }

    /// Whether it has anything that release 1 does not know.
    pub(crate) fn is_extended(&self) -> bool {
        !self.stance.is_standing() || self.ride.is_some() || self.platform_time.is_some()
    }

    pub(crate) fn write_extension(&self, writer: &mut BitWriter) {
        writer.bits(self.stance as u64, 2);
        if let (true, Some(time)) = (writer.flag(self.platform_time.is_some()), self.platform_time) {
            time.write(writer);
        }
        if let (true, Some(ride)) = (writer.flag(self.ride.is_some()), self.ride) {
            writer.unsigned(ride.platform.into());
            write_position(ride.position, writer);
        }
    }

    pub(crate) fn read_extension(&mut self, reader: &mut BitReader) -> Result<(), DropReason> {
        self.stance = Stance::read(reader)?;
        self.platform_time = reader.optional(Short::read)?;
        self.ride = reader.optional(|reader| Ok(Ride::new(reader.unsigned()?, read_position(reader)?)))?;
        Ok(())
    }
}

/// Whole metres and the steps left over are written apart, since most worlds are far smaller than the limit.
pub(crate) fn write_position(position: IVec3, writer: &mut BitWriter) {
    writer.triple((position >> 10i32).into());
    for axis in position.to_array() {
        if writer.flag(axis & 1023 != 0) {
            writer.bits(axis as u64, 10);
        }
    }
}

pub(crate) fn read_position(reader: &mut BitReader) -> Result<IVec3, DropReason> {
    let mut position = reader.triple()?;
    for axis in &mut position {
        *axis = *axis << 10 | reader.optional(|reader| reader.bits(10))?.unwrap_or(0) as i32;
    }
    Ok(position.into())
}

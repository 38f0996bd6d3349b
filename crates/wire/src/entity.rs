//! An entity as other players see it, whole or as a difference from an earlier state.

use std::sync::Arc;
use std::time::Duration;

use glam::{IVec3, Quat, Vec3};

use crate::bits::{BitReader, BitWriter};
use crate::motion::{Angles, Motion, Stance, round};
use crate::schema::{MAX_FIELDS, Value};
use crate::{DropReason, TickRate};

/// Both sides keep an entity's states for at least this long: for baselines, drawing and rewinding.
pub const HISTORY: Duration = Duration::from_millis(1500);
/// Steps in a metre: rounding moves a point by under 7 mm.
const STEPS_PER_M: i32 = 128;
/// Steps in a metre a second: over a usual baseline's age the error stays under one step of position.
const STEPS_PER_M_S: i32 = 16;
/// Angles keep their top 12 bits, a tenth of a degree.
const ANGLE_SHIFT: u32 = 4;
/// In place of a field's index, it says that the stance and the platform follow.
const FOOTING: usize = 31;
const _: () = assert!(FOOTING >= MAX_FIELDS);

/// Where an entity is at one tick, and how it moves. A rider's position and velocity are in its platform's frame.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Transform {
    position: IVec3,
    velocity: [i16; 3],
    angles: [i16; 3],
    /// Counts teleports, in three bits. Nothing is drawn or hit between two states that differ in it.
    pub warp: u8,
    footing: Footing,
}

/// What seldom changes.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
#[repr(Rust, packed)]
struct Footing {
    stance: Stance,
    /// One more than the platform's place among its map's, or zero.
    platform: u16,
}

/// An entity's replicated state at one tick.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct EntityState {
    /// Where it is.
    pub transform: Transform,
    /// The values of its kind's fields.
    pub fields: Arc<Vec<Value>>,
}

impl Transform {
    /// Rounds an exact motion. The velocity is the way from `previous` in one tick, so a resting entity has none.
    /// A rider's `previous` is on its platform.
    pub fn new(motion: &Motion, previous: IVec3, rate: TickRate, warp: u8) -> Self {
        let position = motion.ride.map_or(motion.position, |ride| ride.position).as_dvec3();
        let platform = motion.ride.map_or(0, |ride| ride.platform.saturating_add(1));
        let moved_m = (position - previous.as_dvec3()) / crate::motion::STEPS_PER_M;
        let velocity = round(moved_m * f64::from(rate.hz()) * f64::from(STEPS_PER_M_S));
        Self {
            position: round(position / crate::motion::STEPS_PER_M * f64::from(STEPS_PER_M)),
            velocity: velocity.to_array().map(|axis| axis.clamp(i16::MIN.into(), i16::MAX.into()) as i16),
            angles: motion.angles.0.map(|angle| angle.wrapping_add(1 << (ANGLE_SHIFT - 1)) >> ANGLE_SHIFT),
            warp: warp & 7,
            footing: Footing { stance: motion.stance, platform },
        }
    }

    /// Whether it stands, crouches, swims or climbs.
    pub fn stance(&self) -> Stance {
        self.footing.stance
    }

    /// The platform that it rides.
    #[inline]
    pub fn platform(&self) -> Option<u16> {
        self.footing.platform.checked_sub(1)
    }

    /// The position in metres.
    pub fn position_m(&self) -> Vec3 {
        self.position.as_vec3() / STEPS_PER_M as f32
    }

    /// The velocity in metres a second.
    pub fn velocity_m_s(&self) -> Vec3 {
        Vec3::from(self.velocity.map(f32::from)) / STEPS_PER_M_S as f32
    }

    /// Whether it moved in the tick before.
    #[inline]
    pub fn is_moving(&self) -> bool {
        self.velocity != [0; 3]
    }

    /// How it is turned.
    pub fn angles(&self) -> Angles {
        Angles(self.angles.map(|angle| angle << ANGLE_SHIFT))
    }

    /// Where it is `at` ticks on, given its next known state `span` ticks on. Drawing and rewinding both use this.
    /// `place` gives where a point of a platform is at that moment.
    pub fn pose_towards(
        &self,
        later: &Self,
        (at, span): (f32, f32),
        rate: TickRate,
        place: impl Fn(u16, Vec3) -> Vec3,
    ) -> (Vec3, Quat) {
        let (from, to, rotation) = (self.position_m(), later.position_m(), self.angles().to_quat());
        let in_world = |state: &Self, point| state.platform().map_or(point, |platform| place(platform, point));
        if self.warp != later.warp {
            return (in_world(self, from), rotation);
        }
        let turned = |share| {
            if self.angles == later.angles { rotation } else { rotation.slerp(later.angles().to_quat(), share) }
        };
        if self.platform() != later.platform() {
            let share = if self.is_moving() { at / span } else { 1.0 - (span - at) }.clamp(0.0, 1.0);
            return (in_world(self, from).lerp(in_world(later, to), share), turned(share));
        }
        let [first, last] = [self, later].map(|state| state.velocity_m_s() / rate.hz() as f32);
        // No state is sent while an entity rests, so motion next to a rest takes only the ticks that its speed needs.
        let needs = |step: Vec3| (from.distance(to) / step.length().max(0.01)).clamp(1.0, span.max(1.0));
        let share = match (self.is_moving(), later.is_moving()) {
            (true, true) => at / span,
            (true, false) => at / needs(first),
            (false, _) => 1.0 - (span - at) / needs(last),
        }
        .clamp(0.0, 1.0);
        let mut position = from.lerp(to, share);
        if self.is_moving() && later.is_moving() && (2.0..rate.hz() as f32 / 2.0).contains(&span) {
            // Across lost snapshots, a Hermite curve follows a turn better than its chord.
            let bend = (first * span - (to - from)) * (1.0 - share) - (last * span - (to - from)) * share;
            position += bend * share * (1.0 - share);
        }
        (in_world(self, position), turned(share))
    }

    /// Where it would be after `ticks` more, in integers so that both sides agree.
    #[inline]
    fn predict(&self, ticks: u16, rate: TickRate) -> IVec3 {
        /// Makes every distance positive, so that dividing rounds down with no branch.
        const BIAS: i64 = 1 << 40;
        let (scale, hz) = (i64::from(ticks) * i64::from(STEPS_PER_M / STEPS_PER_M_S), i64::from(rate.hz()));
        let travel = |axis: i16| ((2 * (i64::from(axis) * scale + BIAS * hz) + hz) as u64 / (2 * hz) as u64) as i32;
        let [x, y, z] = self.velocity;
        self.position.wrapping_add(IVec3::new(travel(x), travel(y), travel(z)))
    }
}

impl EntityState {
    /// Writes the difference from `base`, which is `ticks` older. A whole state is the difference from the default.
    pub fn write_delta(&self, base: &Self, ticks: u16, rate: TickRate, writer: &mut BitWriter) {
        let (new, old) = (&self.transform, &base.transform);
        writer.triple(new.position.wrapping_sub(old.predict(ticks, rate)).into());
        let same_fields = Arc::ptr_eq(&self.fields, &base.fields) || self.fields == base.fields;
        let marked = new.warp != old.warp || new.footing != old.footing || !same_fields;
        if !writer.flag(marked || new.velocity != old.velocity || new.angles != old.angles) {
            return;
        }
        writer.triple([0, 1, 2].map(|axis| new.velocity[axis].wrapping_sub(old.velocity[axis]).into()));
        writer.triple([0, 1, 2].map(|axis| wrap_angle(new.angles[axis].wrapping_sub(old.angles[axis])).into()));
        if writer.flag(marked) {
            writer.bits(new.warp.into(), 3);
            for (index, value) in self.fields.iter().enumerate() {
                if base.fields.get(index) != Some(value) {
                    writer.flag(true);
                    writer.bits(index as u64, 5);
                    value.write(writer);
                }
            }
            if writer.flag(new.footing != old.footing) {
                writer.bits(FOOTING as u64, 5);
                writer.bits(new.footing.stance as u64, 2);
                writer.unsigned(new.footing.platform.into());
            }
        }
    }
}

#[inline]
fn wrap_angle(angle: i16) -> i16 {
    angle << ANGLE_SHIFT >> ANGLE_SHIFT
}

/// A parsed difference between two states. It parses without its baseline.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Delta {
    position: [i32; 3],
    velocity: [i32; 3],
    angles: [i32; 3],
    warp: Option<u8>,
    footing: Option<Footing>,
    fields: Vec<(usize, Value)>,
}

impl Delta {
    /// Parses what [`EntityState::write_delta`] wrote.
    pub fn read(reader: &mut BitReader) -> Result<Self, DropReason> {
        let mut delta = Self::default();
        delta.read_over(reader).map(|()| delta)
    }

    /// The same in place, since moving a delta costs more than parsing it.
    #[inline]
    pub(crate) fn read_over(&mut self, reader: &mut BitReader) -> Result<(), DropReason> {
        self.position = reader.triple()?;
        (self.velocity, self.angles, self.warp, self.footing) = Default::default();
        self.fields.clear();
        if reader.flag()? { self.read_rest(reader) } else { Ok(()) }
    }

    fn read_rest(&mut self, reader: &mut BitReader) -> Result<(), DropReason> {
        (self.velocity, self.angles) = (reader.triple()?, reader.triple()?);
        self.warp = reader.optional(|reader| Ok(reader.bits(3)? as u8))?;
        while self.warp.is_some() && reader.flag()? {
            let index = reader.bits(5)? as usize;
            if index == FOOTING {
                self.footing = Some(Footing { stance: Stance::read(reader)?, platform: reader.unsigned()? });
                break;
            } else if index >= MAX_FIELDS || self.fields.last().is_some_and(|(last, _)| index <= *last) {
                return Err(DropReason::Malformed);
            }
            self.fields.push((index, Value::read(reader)?));
        }
        Ok(())
    }

    /// The state that this describes, given a baseline that is `ticks` older.
    pub fn apply(&self, base: &EntityState, ticks: u16, rate: TickRate) -> EntityState {
        EntityState { transform: self.transform(&base.transform, ticks, rate), fields: self.fields(&base.fields) }
    }

    /// The transform of [`Self::apply`].
    #[inline]
    pub fn transform(&self, base: &Transform, ticks: u16, rate: TickRate) -> Transform {
        Transform {
            position: base.predict(ticks, rate).wrapping_add(self.position.into()),
            velocity: [0, 1, 2].map(|axis| base.velocity[axis].wrapping_add(self.velocity[axis] as i16)),
            angles: [0, 1, 2].map(|axis| wrap_angle(base.angles[axis].wrapping_add(self.angles[axis] as i16))),
            warp: self.warp.unwrap_or(base.warp),
            footing: self.footing.unwrap_or(base.footing),
        }
    }

    /// Whether any field differs from the baseline's.
    #[inline]
    pub fn changes_fields(&self) -> bool {
        !self.fields.is_empty()
    }

    /// The fields of [`Self::apply`].
    pub fn fields(&self, base: &Arc<Vec<Value>>) -> Arc<Vec<Value>> {
        let Some((last, _)) = self.fields.last() else { return base.clone() };
        let mut fields = base.to_vec();
        fields.resize(fields.len().max(last + 1), Value::Bool(false));
        for (index, value) in &self.fields {
            fields[*index] = value.clone();
        }
        Arc::new(fields)
    }
}

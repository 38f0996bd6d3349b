//! The way that a far entity has gone between two editions of its page: where it ends, and where it turned.

use std::f32::consts::TAU;

use glam::{IVec3, Vec3};

use crate::DropReason;
use crate::bits::{BitReader, BitWriter};
use crate::motion::round;

/// Rounding moves a point by under 29 cm.
const STEPS_PER_M: f32 = 3.0;
/// A knee is at a whole number of these parts of its stride's time.
pub const SHARES: u8 = 16;
/// Turns in one stride.
pub const MAX_KNEES: usize = 3;
/// Steps of a yaw in a turn.
const YAWS: f32 = 32.0;
/// Points of a box on each axis, which is more than a world has.
const MAX_SIDE: usize = 1 << 17;

/// The nearest point of the far tier's grid.
pub fn to_grid(position_m: Vec3) -> IVec3 {
    round((position_m * STEPS_PER_M).as_dvec3()).clamp(IVec3::splat(-30_000), IVec3::splat(30_000))
}

/// Where a point of that grid is.
pub fn to_metres(point: IVec3) -> Vec3 {
    point.as_vec3() / STEPS_PER_M
}

/// A turn.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Knee {
    /// When, from 1 to one under [`SHARES`].
    pub share: u8,
    /// How far it then was from the straight way, on the grid.
    pub offset: IVec3,
}

impl Knee {
    /// How many ticks into a stride of so many it is.
    pub fn ticks(&self, span: i64) -> i64 {
        (span * i64::from(self.share) + i64::from(SHARES / 2)) / i64::from(SHARES)
    }

    /// Where it is on a stride of so many ticks.
    pub fn position_m(&self, from_m: Vec3, to_m: Vec3, span: i64) -> Vec3 {
        from_m.lerp(to_m, self.ticks(span) as f32 / span as f32) + to_metres(self.offset)
    }
}

/// Where a stride ends, on the grid.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    /// At this point.
    At(IVec3),
    /// This far from where its seat's stride ended in the edition before, which takes fewer bits.
    Step(IVec3),
}

impl End {
    fn point(self) -> IVec3 {
        let (Self::At(point) | Self::Step(point)) = self;
        point
    }

    fn is_step(self) -> bool {
        matches!(self, Self::Step(_))
    }
}

/// One member's part of an edition. It starts where its last stride ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stride {
    /// Where it ends.
    pub end: End,
    /// In order of time; at most [`MAX_KNEES`].
    pub knees: Vec<Knee>,
    /// Whether it got there without passing the places between.
    pub is_jump: bool,
    /// Where it faces, unless that is the way that it goes.
    pub yaw: Option<u8>,
}

impl Stride {
    /// The nearest value of [`Self::yaw`].
    pub fn round_yaw(radians: f32) -> u8 {
        ((radians / TAU + 1.0) * YAWS + 0.5) as u8 % YAWS as u8
    }

    /// [`Self::yaw`] in radians.
    pub fn yaw_radians(&self) -> Option<f32> {
        self.yaw.map(|yaw| f32::from(yaw) / YAWS * TAU)
    }

    pub(super) fn write_all(strides: &[Self], writer: &mut BitWriter) {
        let has_steps = strides.iter().any(|stride| stride.end.is_step());
        let is_boxed = |stride: &Self| stride.end.is_step() == has_steps;
        let ends = Lattice::around(strides.iter().filter(|it| is_boxed(it)).map(|stride| stride.end.point()));
        let offsets = Lattice::around(strides.iter().flat_map(|stride| &stride.knees).map(|knee| knee.offset));
        writer.bits(strides.len() as u64, 7);
        if writer.flag(has_steps) {
            for (stride, index) in strides.iter().zip(0..).filter(|(stride, _)| !is_boxed(stride)) {
                writer.flag(true);
                writer.bits(index, 6);
                writer.triple(stride.end.point().into());
            }
            writer.flag(false);
        }
        ends.write(writer);
        offsets.write(writer);
        for stride in strides {
            if is_boxed(stride) {
                ends.write_point(stride.end.point(), writer);
            }
            for knee in &stride.knees {
                writer.flag(true);
                writer.bits(knee.share.into(), 4);
                offsets.write_point(knee.offset, writer);
            }
            // A knee at no time ends the list too.
            if writer.flag(stride.is_jump) {
                writer.bits(0, 4);
            }
            if let (true, Some(yaw)) = (writer.flag(stride.yaw.is_some()), stride.yaw) {
                writer.bits(yaw.into(), 5);
            }
        }
    }

    pub(super) fn read_all(reader: &mut BitReader) -> Result<Vec<Self>, DropReason> {
        let (count, has_steps, mut newcomers) = (reader.bits(7)?, reader.flag()?, Vec::new());
        while has_steps && reader.flag()? {
            newcomers.push((reader.bits(6)?, reader.triple()?));
        }
        let (ends, offsets) = (Lattice::read(reader)?, Lattice::read(reader)?);
        let (mut strides, mut newcomers) = (Vec::with_capacity(count as usize), newcomers.into_iter().peekable());
        for index in 0..count {
            let end = match newcomers.next_if(|(at, _)| *at == index) {
                Some((_, point)) => End::At(point.into()),
                None if has_steps => End::Step(ends.read_point(reader)?),
                None => End::At(ends.read_point(reader)?),
            };
            let mut stride = Self { end, knees: Vec::new(), is_jump: false, yaw: None };
            while !stride.is_jump && reader.flag()? {
                match reader.bits(4)? as u8 {
                    0 => stride.is_jump = true,
                    _ if stride.knees.len() == MAX_KNEES => return Err(DropReason::Malformed),
                    share => stride.knees.push(Knee { share, offset: offsets.read_point(reader)? }),
                }
            }
            stride.yaw = reader.optional(|reader| Ok(reader.bits(5)? as u8))?;
            strides.push(stride);
        }
        Ok(strides)
    }
}

/// The points of the grid in a box. Each is written as its number, so flat ground costs no bit for heights.
struct Lattice {
    min: IVec3,
    sides: [u64; 3],
}

impl Lattice {
    fn around(points: impl Iterator<Item = IVec3> + Clone) -> Self {
        let min = points.clone().reduce(IVec3::min).unwrap_or_default();
        let max = points.reduce(IVec3::max).unwrap_or_default();
        Self { min, sides: (max - min).to_array().map(|side| side as u64 + 1) }
    }

    fn write(&self, writer: &mut BitWriter) {
        writer.triple(self.min.into());
        writer.triple(self.sides.map(|side| side as i32 - 1));
    }

    fn read(reader: &mut BitReader) -> Result<Self, DropReason> {
        let (min, sides) = (reader.triple()?.into(), reader.triple()?);
        if sides.iter().any(|&side| !(0..MAX_SIDE as i32).contains(&side)) {
            return Err(DropReason::Malformed);
        }
        Ok(Self { min, sides: sides.map(|side| side as u64 + 1) })
    }

    fn point_bits(&self) -> u32 {
        self.sides.iter().product::<u64>().next_power_of_two().ilog2()
    }

    fn write_point(&self, point: IVec3, writer: &mut BitWriter) {
        let ([x, y, z], [width, height, _]) = ((point - self.min).to_array().map(|it| it as u64), self.sides);
        writer.bits(x + width * (y + height * z), self.point_bits());
    }

    fn read_point(&self, reader: &mut BitReader) -> Result<IVec3, DropReason> {
        let (number, [width, height, _]) = (reader.bits(self.point_bits())?, self.sides);
        let offset = [number % width, number / width % height, number / width / height];
        Ok(self.min.wrapping_add(offset.map(|it| it as i32).into()))
    }
}

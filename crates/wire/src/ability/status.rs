//! The part of a character's predicted state that abilities and modifiers add. All of it counts in inputs.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::MAX_RESOURCES;
use crate::bits::{BitReader, BitWriter};
use crate::{DropReason, TickRate};

/// Abilities that one character can have. With the next, this keeps a status well within a packet.
pub const MAX_KNOWN_ABILITIES: usize = 48;
/// Modifiers that one character can have at once, each stack counted.
pub const MAX_ACTIVE_MODIFIERS: usize = 16;

/// An ability that a character has.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Known {
    /// Its place in the catalog.
    pub index: u16,
    /// Charges that have yet to come back.
    pub spent: u8,
    /// Until the next of them does.
    pub ticks: u32,
}

/// A modifier that lasts, or an ability that is being cast.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Countdown {
    /// Its place in the catalog.
    pub index: u16,
    /// How many are left, or [`Status::FOREVER`].
    pub ticks: u32,
}

/// What moves a character in place of its own steering.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::FromRepr)]
#[repr(u8)]
#[allow(missing_docs, reason = "the first is the rules', and the others are abilities")]
pub enum ForcedBy {
    Push,
    Dash,
    Charge,
    Leap,
}

/// A move along the ground that the character does not steer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Forced {
    /// Why.
    pub by: ForcedBy,
    /// Along X and Z, in steps of 1/256 m/s.
    pub velocity: [i16; 2],
    /// How many are left.
    pub ticks: u16,
}

/// A character's abilities, resources and modifiers.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    /// In order of index.
    pub abilities: Vec<Known>,
    /// What is missing of each resource, in the units of [`Self::units`]. Those past the end are full.
    pub missing: Vec<u32>,
    /// Oldest first.
    pub modifiers: Vec<Countdown>,
    /// The ability that it is casting.
    pub cast: Option<Countdown>,
    /// What moves it.
    pub forced: Option<Forced>,
    /// Whether the last input had the jump button down.
    pub was_jumping: bool,
    /// Whether the last input paid for a sprint.
    pub was_sprinting: bool,
    /// Counts its uses of abilities.
    pub uses: u8,
    /// Counts what the rules have done to its movement.
    pub surprises: u8,
}

impl Status {
    /// The ticks of what lasts until it is removed.
    pub const FOREVER: u32 = u32::MAX;
    /// Of a resource. At the highest tick rate, that many units still fit 32 bits.
    pub const MAX_AMOUNT: f32 = 100_000.0;

    /// An amount in hundredths, times the tick rate, so that a rate per second is a whole number in each tick.
    pub fn units(amount: f32, rate: TickRate) -> u32 {
        (f64::from(amount.min(Self::MAX_AMOUNT)) * 100.0 + 0.5) as u32 * rate.hz()
    }

    /// The other way.
    pub fn amount(units: u32, rate: TickRate) -> f32 {
        (f64::from(units) / f64::from(100 * rate.hz())) as f32
    }

    /// The ticks that last a span. One of a year or more is for ever.
    pub fn ticks(span: Duration, rate: TickRate) -> u32 {
        if span.as_secs() < 365 * 86_400 { rate.ticks_in(span) as u32 } else { Self::FOREVER }
    }

    /// The other way.
    pub fn span(ticks: u32, rate: TickRate) -> Duration {
        if ticks == Self::FOREVER { Duration::MAX } else { Duration::from_secs(ticks.into()) / rate.hz() }
    }

    /// The most that it takes on the wire.
    pub fn max_bytes(&self) -> usize {
        let cooling = self.abilities.iter().filter(|known| known.spent > 0).count();
        30 + 3 * self.abilities.len() + 10 * cooling + 9 * self.missing.len() + 12 * self.modifiers.len()
    }

    /// Whether it changes with every input, even with no button down.
    pub fn is_counting(&self) -> bool {
        self.forced.is_some()
            || self.cast.is_some()
            || !self.missing.is_empty()
            || self.modifiers.iter().any(|active| active.ticks != Self::FOREVER)
            || self.abilities.iter().any(|known| known.spent > 0)
    }

    /// Whether it is within the limits that a client demands.
    pub fn is_valid(&self) -> bool {
        self.abilities.len() <= MAX_KNOWN_ABILITIES
            && self.missing.len() <= MAX_RESOURCES
            && self.modifiers.len() <= MAX_ACTIVE_MODIFIERS
    }

    pub(crate) fn write(&self, writer: &mut BitWriter) {
        writer.unsigned(self.abilities.len() as u64);
        let mut next = 0;
        for known in &self.abilities {
            writer.unsigned(known.index.wrapping_sub(next).into());
            next = known.index.wrapping_add(1);
            writer.unsigned(known.spent.into());
            if known.spent > 0 {
                writer.unsigned(known.ticks.into());
            }
        }
        writer.unsigned(self.missing.len() as u64);
        for &units in &self.missing {
            writer.unsigned(units.into());
        }
        writer.unsigned(self.modifiers.len() as u64);
        for modifier in &self.modifiers {
            modifier.write(writer);
        }
        if let (true, Some(cast)) = (writer.flag(self.cast.is_some()), self.cast) {
            cast.write(writer);
        }
        if let (true, Some(Forced { by, velocity: [x, z], ticks })) = (writer.flag(self.forced.is_some()), self.forced)
        {
            writer.bits(by as u64, 2);
            writer.bits(x as u64, 16);
            writer.bits(z as u64, 16);
            writer.unsigned(ticks.into());
        }
        writer.flag(self.was_jumping);
        writer.flag(self.was_sprinting);
        writer.bits(self.uses.into(), 8);
        writer.bits(self.surprises.into(), 8);
    }

    pub(crate) fn read(reader: &mut BitReader) -> Result<Self, DropReason> {
        let mut status = Self::default();
        let mut next = 0u16;
        for _ in 0..reader.count(MAX_KNOWN_ABILITIES)? {
            let index = next.wrapping_add(reader.unsigned()?);
            next = index.wrapping_add(1);
            let spent = reader.unsigned()?;
            status.abilities.push(Known { index, spent, ticks: if spent > 0 { reader.unsigned()? } else { 0 } });
        }
        for _ in 0..reader.count(MAX_RESOURCES)? {
            status.missing.push(reader.unsigned()?);
        }
        for _ in 0..reader.count(MAX_ACTIVE_MODIFIERS)? {
            status.modifiers.push(Countdown::read(reader)?);
        }
        status.cast = reader.optional(Countdown::read)?;
        status.forced = reader.optional(|reader| {
            let by = ForcedBy::from_repr(reader.bits(2)? as u8).ok_or(DropReason::Malformed)?;
            Ok(Forced { by, velocity: [reader.bits(16)? as i16, reader.bits(16)? as i16], ticks: reader.unsigned()? })
        })?;
        status.was_jumping = reader.flag()?;
        status.was_sprinting = reader.flag()?;
        status.uses = reader.bits(8)? as u8;
        status.surprises = reader.bits(8)? as u8;
        Ok(status)
    }
}

impl Countdown {
    /// One is added to the ticks, so that for ever takes one bit.
    fn write(self, writer: &mut BitWriter) {
        writer.unsigned(self.index.into());
        writer.unsigned(self.ticks.wrapping_add(1).into());
    }

    fn read(reader: &mut BitReader) -> Result<Self, DropReason> {
        Ok(Self { index: reader.unsigned()?, ticks: reader.unsigned::<u32>()?.wrapping_sub(1) })
    }
}

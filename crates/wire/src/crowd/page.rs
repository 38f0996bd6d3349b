//! A page of the far tier: up to 64 entities that are close together, in a fixed order that stands in for their ids.
//!
//! An *edition* says where they are at one tick, and is the same for every client. Before it come the seats that have
//! changed since the last edition that the client acknowledged.

use super::stride::Stride;
use crate::bits::{BitReader, BitWriter};
use crate::motion::Stance;
use crate::{DropReason, EntityId, Short};

/// Of one zone.
pub const MAX_PAGES: usize = 1 << 12;
/// Of one page.
pub const SEATS: usize = 64;
/// With all its seats, so that it fits a packet.
pub const MAX_PAGE_BYTES: usize = 1_100;

/// All that the far tier says of an entity beside its way.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Member {
    /// Which.
    pub id: EntityId,
    /// Its kind's place among the game's.
    pub kind: u16,
    /// Whether it stands, crouches, swims or climbs.
    pub stance: Stance,
    /// The value of its kind's badge.
    pub badge: u16,
}

/// One place in a page's order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Seat {
    /// It has a stride in the edition.
    Taken(Member),
    /// Its member goes on in another page.
    Moved,
    /// This entity has gone, or is hidden. It may have come from another page since the last edition.
    Gone(EntityId),
}

/// Ids are large, and a gamma code would double their bits.
fn write_id(id: EntityId, writer: &mut BitWriter) {
    let low = id.0 as u32;
    let width = low.max(1).ilog2() + 1;
    writer.unsigned(id.0 >> 32);
    writer.bits((width - 1).into(), 5);
    writer.bits(low.into(), width);
}

fn read_id(reader: &mut BitReader) -> Result<EntityId, DropReason> {
    let (high, width) = (reader.unsigned::<u32>()?, reader.bits(5)? as u32 + 1);
    Ok(EntityId(u64::from(high) << 32 | reader.bits(width)?))
}

impl Seat {
    /// Writes the seat with this number.
    pub fn write(&self, number: usize, writer: &mut BitWriter) {
        writer.flag(true);
        writer.bits(number as u64, 6);
        writer.flag(matches!(self, Self::Taken(_)));
        let Self::Taken(member) = self else {
            writer.flag(*self != Self::Moved);
            if let Self::Gone(id) = self {
                write_id(*id, writer);
            }
            return;
        };
        write_id(member.id, writer);
        writer.unsigned(member.kind.into());
        writer.unsigned(member.stance as u64);
        writer.unsigned(member.badge.into());
    }

    fn read(reader: &mut BitReader) -> Result<Self, DropReason> {
        if !reader.flag()? {
            return Ok(if reader.flag()? { Self::Gone(read_id(reader)?) } else { Self::Moved });
        }
        Ok(Self::Taken(Member {
            id: read_id(reader)?,
            kind: reader.unsigned()?,
            stance: Stance::from_repr(reader.unsigned()?).ok_or(DropReason::Malformed)?,
            badge: reader.unsigned()?,
        }))
    }
}

/// A page as one client gets it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Page {
    /// Under [`MAX_PAGES`].
    pub number: u16,
    /// Whether the seats that are not listed are empty. Otherwise they are as they were.
    pub is_whole: bool,
    /// Each with its number.
    pub seats: Vec<(u8, Seat)>,
    /// Of the edition.
    pub tick: Short,
    /// The platform that all its members ride, in whose frame their strides are.
    pub platform: Option<u16>,
    /// One for each seat that is taken, in their order.
    pub strides: Vec<Stride>,
}

impl Page {
    /// What [`Self::write_start`] writes.
    pub const START_BITS: usize = 14;

    /// Starts a page. Its seats must follow, and then its edition.
    pub fn write_start(number: u16, is_whole: bool, writer: &mut BitWriter) {
        writer.flag(true);
        writer.bits(number.into(), 12);
        writer.flag(is_whole);
    }

    /// Ends the seats, and writes the edition.
    pub fn write_edition(tick: Short, platform: Option<u16>, strides: &[Stride], writer: &mut BitWriter) {
        writer.flag(false);
        tick.write(writer);
        writer.unsigned(platform.map_or(0, |platform| u64::from(platform) + 1));
        Stride::write_all(strides, writer);
    }

    /// Parses the next page of a packet, if there is one more.
    pub fn read(reader: &mut BitReader) -> Result<Option<Self>, DropReason> {
        if !reader.has_more() {
            return Ok(None);
        }
        let (number, is_whole, mut seats) = (reader.bits(12)? as u16, reader.flag()?, Vec::new());
        while reader.flag()? {
            if seats.len() == SEATS {
                return Err(DropReason::Malformed);
            }
            seats.push((reader.bits(6)? as u8, Seat::read(reader)?));
        }
        let (tick, platform) = (Short::read(reader)?, reader.unsigned::<u16>()?.checked_sub(1));
        Ok(Some(Self { number, is_whole, seats, tick, platform, strides: Stride::read_all(reader)? }))
    }
}

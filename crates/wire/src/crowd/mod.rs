//! What a client in a crowd is told beside its updates: which of its slots are near, and the pages of the far tier.
//!
//! All of it follows the body of a packet, where a client of release 1 reads nothing. Only a client with
//! [`crate::Capabilities::CROWDS`] is sent any.

mod page;
mod stride;

use std::time::Duration;

use glam::IVec3;
use serde::{Deserialize, Serialize};

pub use self::page::{MAX_PAGE_BYTES, MAX_PAGES, Member, Page, SEATS, Seat};
pub use self::stride::{End, Knee, MAX_KNEES, SHARES, Stride, to_grid, to_metres};
use crate::bits::{BitReader, BitWriter};
use crate::motion::{read_position, write_position};
use crate::snapshot::MAX_SLOTS;
use crate::{DropReason, EntityId};

/// How often an entity of the middle tier is updated. It is drawn this much later than the near tier.
pub const MIDDLE_PERIOD: Duration = Duration::from_millis(200);
/// How often a page has a new edition.
pub const FAR_PERIOD: Duration = Duration::from_secs(1);
/// How much later than the near tier the far one is drawn: a period, and a little for a page that waits for room.
pub const FAR_LAG: Duration = Duration::from_millis(1_100);

/// How closely a client follows an entity.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
#[non_exhaustive]
pub enum Tier {
    /// Exact, in every snapshot. Outside a crowd, all are.
    #[default]
    Near,
    /// Exact, five times a second.
    Middle,
    /// Within half a metre, once a second, and with no fields but its badge.
    Far,
}

/// It follows the updates of each snapshot while the client is in a crowd.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Tiers {
    /// How far the far tier reaches. At zero there is none.
    pub reach_m: u16,
    /// A bit for each slot that is near, from the low bit of the first byte. A few snapshots have it after each change.
    pub near: Option<Vec<u8>>,
}

impl Tiers {
    /// The most that it takes, with the flag that ends the pages.
    pub fn max_bytes(&self) -> usize {
        5 + self.near.as_ref().map_or(0, Vec::len)
    }

    /// Writes it. Pages may follow.
    pub fn write(&self, writer: &mut BitWriter) {
        writer.flag(true);
        writer.bits(self.reach_m.into(), 12);
        if let (true, Some(near)) = (writer.flag(self.near.is_some()), &self.near) {
            writer.bytes(near);
        }
    }

    /// Parses what follows a snapshot's updates.
    pub fn read(reader: &mut BitReader) -> Result<Option<Self>, DropReason> {
        if !reader.has_more() {
            return Ok(None);
        }
        let reach_m = reader.bits(12)? as u16;
        Ok(Some(Self { reach_m, near: reader.optional(|reader| reader.bytes(MAX_SLOTS / 8))? }))
    }
}

/// The first entity in a player's line of sight, where its client drew it. In a crowd each entity is drawn at a moment
/// of its own, so the time of an input does not say what was on the screen.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Aim {
    /// Which.
    pub entity: EntityId,
    /// On the grid of [`crate::motion::Motion::position`].
    pub position: IVec3,
}

impl Aim {
    /// The most that one takes, with its input's place in the history.
    pub(crate) const MAX_BYTES: usize = 40;

    pub(crate) fn write(&self, writer: &mut BitWriter) {
        self.entity.write(writer);
        write_position(self.position, writer);
    }

    pub(crate) fn read(reader: &mut BitReader) -> Result<Self, DropReason> {
        Ok(Self { entity: EntityId::read(reader)?, position: read_position(reader)? })
    }
}

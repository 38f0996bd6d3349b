//! What a client says each tick.

use glam::IVec3;
use serde::{Deserialize, Serialize};

use crate::ability::MAX_ABILITIES;
use crate::bits::{BitReader, BitWriter};
use crate::crowd::Aim;
use crate::motion::{Angles, read_position, write_position};
use crate::{DropReason, Short};

/// One second at the highest tick rate, which is more than a server can still use.
pub const MAX_INPUTS_PER_PACKET: usize = 128;
/// Enough for a trigger that is held through a round trip. An older input's aim has had as many chances to arrive.
pub const MAX_AIMS_PER_PACKET: usize = 8;
/// Steps of [`Input::view`] in a tick.
pub const VIEW_STEPS: f64 = 32.0;
/// Where the fields beside the buttons are in an input's keys.
const ABILITY_SHIFT: u32 = 17;
const WORLD_SHIFT: u32 = 28;
const _: () = assert!(MAX_ABILITIES < 1 << (WORLD_SHIFT - ABILITY_SHIFT), "an ability must fit its bits");

/// Sixteen buttons. Movement reads the first three, and the rest are the game's.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Buttons(pub u16);

impl Buttons {
    /// None down.
    pub const NONE: Self = Self(0);
    /// Jumps, when on the ground.
    pub const JUMP: Self = Self(1);
    /// Moves at sprinting speed.
    pub const SPRINT: Self = Self(2);
    /// Starts a dodge.
    pub const DODGE: Self = Self(4);

    /// A game's own button, from 0 to 12.
    pub const fn game(index: u8) -> Self {
        assert!(index <= 12, "a game has 13 buttons");
        Self(8 << index)
    }

    /// Whether all of `buttons` are down.
    pub fn contains(self, buttons: Self) -> bool {
        self.0 & buttons.0 == buttons.0
    }
}

impl std::ops::BitOr for Buttons {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// One tick of a player's intent.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Input {
    /// The buttons that are down.
    pub buttons: Buttons,
    /// Rightward and forward, each from -127 to 127.
    pub axes: [i8; 2],
    /// Where the player looks, or how a flown ship is turned.
    pub angles: Angles,
    /// The world tick at which the player saw the others and the platforms, in steps of [`VIEW_STEPS`].
    #[doc(hidden)]
    pub view: Short,
    /// Where a pilot has flown its ship, on the grid of [`crate::motion::Motion::position`].
    #[doc(hidden)]
    pub flight: Option<IVec3>,
    /// Whether the player wants to crouch, or to dive.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub crouch: bool,
    /// The ability that the player starts, by its place among the game's.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ability: Option<u16>,
    /// The tag of the world that the client has gone over to, until the server has heard of that.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub world: Option<u8>,
}

impl Input {
    /// Pressing these buttons, moving along these axes, and looking this way.
    pub fn new(buttons: Buttons, axes: [i8; 2], angles: Angles) -> Self {
        Self { buttons, axes, angles, ..Self::default() }
    }

    /// The buttons, with what release 1 lacks above them. A client sets those bits only where the server uses them.
    fn keys(&self) -> u64 {
        let ability = self.ability.map_or(0, |index| u64::from(index) + 1);
        let world = self.world.map_or(0, |tag| u64::from(tag) + 1);
        u64::from(self.buttons.0) | u64::from(self.crouch) << 16 | ability << ABILITY_SHIFT | world << WORLD_SHIFT
    }

    fn write_delta(&self, base: &Self, writer: &mut BitWriter) {
        if writer.flag(self.keys() != base.keys()) {
            writer.unsigned(self.keys());
        }
        if writer.flag(self.axes != base.axes) {
            self.axes.iter().for_each(|&axis| writer.bits(axis as u64, 8));
        }
        self.angles.write_delta(base.angles, writer);
        let late = self.view.0.wrapping_sub(base.view.0).wrapping_add(VIEW_STEPS as u16) as i16;
        if writer.flag(late.unsigned_abs() < 128) {
            writer.signed(late.into());
        } else {
            self.view.write(writer);
        }
        writer.flag(self.flight.is_some());
        match (self.flight, base.flight) {
            (Some(position), Some(base)) => writer.triple(position.wrapping_sub(base).into()),
            (Some(position), None) => write_position(position, writer),
            (None, _) => {}
        }
    }

    fn read_delta(base: &Self, reader: &mut BitReader) -> Result<Self, DropReason> {
        let keys = reader.optional(BitReader::unsigned::<u64>)?.unwrap_or(base.keys());
        let ability = (keys % (1 << WORLD_SHIFT)) >> ABILITY_SHIFT;
        if ability > MAX_ABILITIES as u64 || keys >> WORLD_SHIFT > 16 {
            return Err(DropReason::Malformed);
        }
        Ok(Self {
            buttons: Buttons(keys as u16),
            crouch: keys >> 16 & 1 == 1,
            ability: (ability as u16).checked_sub(1),
            world: ((keys >> WORLD_SHIFT) as u8).checked_sub(1),
            axes: reader.optional(|reader| Ok([reader.bits(8)? as i8, reader.bits(8)? as i8]))?.unwrap_or(base.axes),
            angles: Angles::read_delta(base.angles, reader)?,
            view: match reader.optional(BitReader::signed::<i16>)? {
                Some(late) => Short(base.view.0.wrapping_sub(VIEW_STEPS as u16).wrapping_add_signed(late)),
                None => Short::read(reader)?,
            },
            flight: reader.optional(|reader| match base.flight {
                Some(base) => Ok(base.wrapping_add(reader.triple()?.into())),
                None => read_position(reader),
            })?,
        })
    }
}

/// The body of a client's packet: the inputs that the server has not acknowledged.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct InputHistory {
    /// The last snap that the client applied.
    pub snap_echo: u8,
    /// Counts, in four bits, the times that the client restarted its clock.
    pub resync: u8,
    /// The number of `inputs[0]`.
    pub newest: Short,
    /// Newest first, so that a full packet leaves out the oldest.
    pub inputs: Vec<Input>,
    /// Of some of those, each by its place among them. They follow the inputs, where release 1 reads nothing.
    pub aims: Vec<(u8, Aim)>,
}

impl InputHistory {
    /// The most that the header or one input takes, with the flag that ends the list.
    pub const MAX_PART_BYTES: usize = 40;

    /// Writes as many inputs as fit in a payload of `limit_bytes`.
    pub fn write(&self, limit_bytes: usize, writer: &mut BitWriter) {
        writer.bits(self.snap_echo.into(), 8);
        writer.bits(self.resync.into(), 4);
        self.newest.write(writer);
        let mut base = Input::default();
        for input in self.inputs.iter().take(MAX_INPUTS_PER_PACKET) {
            if writer.len_bits() / 8 + Self::MAX_PART_BYTES > limit_bytes {
                break;
            }
            writer.flag(true);
            input.write_delta(&base, writer);
            base = *input;
        }
        writer.flag(false);
        for (place, aim) in self.aims.iter().take(MAX_AIMS_PER_PACKET) {
            if writer.len_bits() / 8 + Aim::MAX_BYTES > limit_bytes {
                break;
            }
            writer.flag(true);
            writer.unsigned((*place).into());
            aim.write(writer);
        }
    }

    /// Parses a body.
    pub fn read(reader: &mut BitReader) -> Result<Self, DropReason> {
        let (snap_echo, resync, newest) = (reader.bits(8)? as u8, reader.bits(4)? as u8, Short::read(reader)?);
        let mut inputs = Vec::with_capacity(8);
        while reader.flag()? {
            if inputs.len() == MAX_INPUTS_PER_PACKET {
                return Err(DropReason::Malformed);
            }
            inputs.push(Input::read_delta(inputs.last().unwrap_or(&Input::default()), reader)?);
        }
        let mut aims = Vec::new();
        while aims.len() < MAX_AIMS_PER_PACKET && reader.has_more() {
            aims.push((reader.unsigned()?, Aim::read(reader)?));
        }
        Ok(Self { snap_echo, resync, newest, inputs, aims })
    }
}

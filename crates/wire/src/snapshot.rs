//! What a zone says to a client each tick: its own exact state, and updates of the entities in view.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::ability::Status;
use crate::bits::{BitReader, BitWriter};
use crate::entity::Delta;
use crate::motion::Motion;
use crate::worlds::WorldNumber;
use crate::{DropReason, EntityId, Short};

/// The most entities that one client can have in view, those that are leaving included.
pub const MAX_SLOTS: usize = 2048;
/// Switches that one snapshot can name.
pub const MAX_SWITCHES: usize = 64;
/// Added to the count of switches, it says that more of the player's state follows them.
const EXTENDED: usize = MAX_SWITCHES + 1;
/// Added to it too, it says that a world's number follows that.
const NAMES_WORLD: usize = 2 * EXTENDED;
/// Steps of [`Pacing::lead_error`] in a tick.
pub const LEAD_STEPS: f64 = 8.0;

/// Why the server ordered a client to be somewhere.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::EnumIter,
    strum::FromRepr,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
#[repr(u8)]
#[non_exhaustive]
pub enum SnapCause {
    /// The character entered the world.
    Spawn,
    /// The rules or an operator moved it, or it fell out of the world.
    Teleport,
    /// It boarded, took over or left a ship.
    Authority,
    /// A move of its ship broke the limits.
    Rejected,
    /// Its zone restarted.
    Recovery,
    /// No input came for longer than the server waits.
    Starved,
    /// More inputs came than the server holds.
    Overrun,
}

/// How a ship may move. The server checks every segment of a flight against these.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FlightLimits {
    /// Top speed.
    pub speed_m_s: f32,
    /// The fastest gain of velocity. Losing it, as in a crash, is not limited.
    pub acceleration_m_s2: f32,
    /// The ball about the ship's centre that must stay clear of the level.
    pub radius_m: f32,
}

/// Who moves the player. It changes only with a snap.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Mode {
    /// Both sides, by the movement function.
    #[default]
    Walking,
    /// The server, which carries the player in this ship.
    Seated(EntityId),
    /// The client, which flies this ship.
    Flying(EntityId, FlightLimits),
}

impl Mode {
    /// The ship that the player is in.
    pub fn ship(self) -> Option<EntityId> {
        match self {
            Self::Walking => None,
            Self::Seated(ship) | Self::Flying(ship, _) => Some(ship),
        }
    }
}

/// What the player's own state in a snapshot follows from.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Basis {
    /// The latest snap, and no input since. It is not to be compared with a prediction.
    Snap {
        /// Why.
        cause: SnapCause,
        /// Who moves the player from here on.
        mode: Mode,
        /// Which of the world's maps it is on.
        map: u16,
    },
    /// The client's inputs.
    Input {
        /// The last one stepped.
        number: Short,
        /// How many after it the server holds.
        waiting: u16,
        /// Whether the server moved the player itself while it waited for the snap's echo.
        drifted: bool,
    },
}

/// The jitter buffer's report, by which a client paces its ticks.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Pacing {
    /// Inputs in the buffer when the tick began.
    pub depth: u16,
    /// How much earlier than needed inputs arrive, less the bank, in steps of [`LEAD_STEPS`].
    pub lead_error: i16,
    /// The client's last [`crate::input::InputHistory::resync`], so that it knows which reports came after it.
    pub resync_echo: u8,
    /// Ticks of this stream that had no input.
    pub starved_ticks: u32,
}

/// The part of a snapshot before the entities.
#[derive(Debug, Clone, PartialEq)]
pub struct Header {
    /// The world tick.
    pub tick: Short,
    /// The latest snap's number.
    pub snap: u8,
    /// What `motion` follows from.
    pub basis: Basis,
    /// The player's own state.
    pub motion: Motion,
    /// Its abilities and modifiers, if it has had any.
    pub status: Option<Arc<Status>>,
    /// The jitter buffer's report.
    pub pacing: Pacing,
    /// The nearby doors that are open and the borders that are closed, ascending.
    pub switches: Vec<u16>,
    /// The zone's world, until an input has named it. Maps, switches and platforms are numbered as in that.
    pub world: Option<WorldNumber>,
}

impl Header {
    /// The most that it takes, with the flag that ends the updates.
    pub fn max_bytes(&self) -> usize {
        let status = self.status.as_ref().map_or(0, |status| status.max_bytes());
        135 + 3 * self.switches.len() + status + self.world.map_or(0, |_| 9)
    }

    /// Writes the header. An [`UpdateWriter`] must follow.
    pub fn write(&self, writer: &mut BitWriter) {
        self.tick.write(writer);
        writer.bits(self.snap.into(), 8);
        writer.flag(matches!(self.basis, Basis::Input { .. }));
        match self.basis {
            Basis::Input { number, waiting, drifted } => {
                number.write(writer);
                writer.unsigned(waiting.into());
                writer.flag(drifted);
            }
            Basis::Snap { cause, mode, map } => {
                writer.bits(cause as u64, 4);
                writer.unsigned(map.into());
                if let (true, Some(ship)) = (writer.flag(mode != Mode::Walking), mode.ship()) {
                    ship.write(writer);
                    if let (true, Mode::Flying(_, limits)) = (writer.flag(mode != Mode::Seated(ship)), mode) {
                        for limit in [limits.speed_m_s, limits.acceleration_m_s2, limits.radius_m] {
                            writer.bits(limit.to_bits().into(), 32);
                        }
                    }
                }
            }
        }
        self.motion.write(writer);
        writer.unsigned(self.pacing.depth.into());
        writer.signed(self.pacing.lead_error.into());
        writer.bits(self.pacing.resync_echo.into(), 4);
        writer.unsigned(self.pacing.starved_ticks.into());
        let is_extended = self.status.is_some() || self.motion.is_extended();
        let additions = usize::from(is_extended) * EXTENDED + usize::from(self.world.is_some()) * NAMES_WORLD;
        writer.unsigned((self.switches.len() + additions) as u64);
        let mut previous = 0;
        for &switch in &self.switches {
            writer.unsigned(switch.wrapping_sub(std::mem::replace(&mut previous, switch)).into());
        }
        if is_extended {
            self.motion.write_extension(writer);
            if let (true, Some(status)) = (writer.flag(self.status.is_some()), &self.status) {
                status.write(writer);
            }
        }
        if let Some(world) = self.world {
            writer.unsigned(world.0.into());
        }
    }

    /// Parses a header.
    pub fn read(reader: &mut BitReader) -> Result<Self, DropReason> {
        let (tick, snap) = (Short::read(reader)?, reader.bits(8)? as u8);
        let basis = if reader.flag()? {
            Basis::Input { number: Short::read(reader)?, waiting: reader.unsigned()?, drifted: reader.flag()? }
        } else {
            let cause = SnapCause::from_repr(reader.bits(4)? as u8).ok_or(DropReason::Malformed)?;
            Basis::Snap { cause, map: reader.unsigned()?, mode: reader.optional(read_ship)?.unwrap_or_default() }
        };
        let mut motion = Motion::read(reader)?;
        let pacing = Pacing {
            depth: reader.unsigned()?,
            lead_error: reader.signed()?,
            resync_echo: reader.bits(4)? as u8,
            starved_ticks: reader.unsigned()?,
        };
        let mut switches: Vec<u16> = Vec::new();
        let count = reader.count(NAMES_WORLD + EXTENDED + MAX_SWITCHES)?;
        for _ in 0..count % EXTENDED {
            switches.push(switches.last().unwrap_or(&0).wrapping_add(reader.unsigned()?));
        }
        let mut status = None;
        if count % NAMES_WORLD >= EXTENDED {
            motion.read_extension(reader)?;
            status = reader.optional(Status::read)?.map(Arc::new);
        }
        let world = if count >= NAMES_WORLD { Some(WorldNumber(reader.unsigned()?)) } else { None };
        Ok(Self { tick, snap, basis, motion, status, pacing, switches, world })
    }
}

fn read_ship(reader: &mut BitReader) -> Result<Mode, DropReason> {
    let ship = EntityId::read(reader)?;
    if !reader.flag()? {
        return Ok(Mode::Seated(ship));
    }
    let mut limit = || Ok(f32::from_bits(reader.bits(32)? as u32));
    let limits = FlightLimits { speed_m_s: limit()?, acceleration_m_s2: limit()?, radius_m: limit()? };
    if limits.is_valid() { Ok(Mode::Flying(ship, limits)) } else { Err(DropReason::Malformed) }
}

impl FlightLimits {
    /// A top speed, the fastest gain of velocity, and the radius that must stay clear of the level.
    pub const fn new(speed_m_s: f32, acceleration_m_s2: f32, radius_m: f32) -> Self {
        Self { speed_m_s, acceleration_m_s2, radius_m }
    }

    /// Whether speed is within 1 to 1,000 m/s, acceleration within 1 to 10,000 m/s², and radius within 0.25 to 50 m.
    pub fn is_valid(&self) -> bool {
        (1.0..=1_000.0).contains(&self.speed_m_s)
            && (1.0..=10_000.0).contains(&self.acceleration_m_s2)
            && (0.25..=50.0).contains(&self.radius_m)
    }
}

/// What an update does to its slot. `age` is how many ticks before the snapshot's its state is from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum Change {
    /// The slot's entity is out of view or gone.
    Leave,
    /// The slot's entity goes on in the [far tier](crate::crowd).
    Recede,
    /// A whole state follows, of this entity of this kind.
    Whole { age: i32, id: EntityId, kind: u16 },
    /// A delta follows, from the state that is `span` ticks older.
    Delta { age: i32, span: u16 },
}

/// Writes updates in ascending order of slot. Most are like the one before, and that costs one bit.
#[derive(Debug, Default)]
pub struct UpdateWriter {
    next_slot: u16,
    /// The age and span of the last delta.
    previous: Option<(i32, u16)>,
}

impl UpdateWriter {
    /// The most bits that [`Self::begin`] writes for a change.
    #[inline]
    pub fn max_bits(change: Change) -> usize {
        match change {
            Change::Leave | Change::Recede => 31,
            Change::Whole { .. } => 28 + 65 + 130 + 33,
            Change::Delta { .. } => 28 + 65 + 33,
        }
    }

    /// Starts an update. Unless it leaves or recedes, its state must follow.
    #[inline]
    pub fn begin(&mut self, slot: u16, change: Change, writer: &mut BitWriter) {
        let gap = slot - std::mem::replace(&mut self.next_slot, slot + 1);
        let repeated = matches!(change, Change::Delta { age, span } if self.previous == Some((age, span)));
        if !writer.flag(repeated && gap == 0) {
            self.describe(gap, change, repeated, writer);
        }
    }

    /// Starts a delta that is in the next slot, and of the last one's age and span, unless it is none such. A set flag and
    /// its state must follow.
    #[inline]
    pub fn try_repeat(&mut self, slot: u16, age: i32, span: u16) -> bool {
        let is_repeat = slot == self.next_slot && self.previous == Some((age, span));
        self.next_slot += u16::from(is_repeat);
        is_repeat
    }

    fn describe(&mut self, gap: u16, change: Change, repeated: bool, writer: &mut BitWriter) {
        writer.unsigned(gap.into());
        match change {
            Change::Leave => writer.bits(1, 2),
            // A delta of no age and no span, which would otherwise mean nothing.
            Change::Recede => writer.bits(0b11011, 5),
            Change::Whole { age, id, kind } => {
                writer.bits(2, 2);
                writer.signed(age.into());
                id.write(writer);
                writer.unsigned(kind.into());
            }
            Change::Delta { age, span } => {
                writer.bits(3, 2);
                if !writer.flag(repeated) {
                    writer.signed(age.into());
                    writer.unsigned(span.into());
                }
                self.previous = Some((age, span));
            }
        }
    }

    /// Ends the list.
    pub fn finish(self, writer: &mut BitWriter) {
        writer.bits(0b0010, 4);
    }
}

/// One parsed update.
#[derive(Debug, Clone, PartialEq)]
pub struct Update {
    /// The client's local number for the entity.
    pub slot: u16,
    /// What happens to it.
    pub change: Change,
    /// Its state, from the baseline or from the default state. It means nothing if the entity leaves.
    pub delta: Delta,
}

/// Parses the updates after a header, and gives each to `take`.
#[inline]
pub fn read_updates(
    reader: &mut BitReader,
    mut take: impl FnMut(&Update) -> Result<(), DropReason>,
) -> Result<(), DropReason> {
    let (mut slot, mut previous) = (0, Err(DropReason::Malformed));
    let mut update = Update { slot: 0, change: Change::Leave, delta: Delta::default() };
    loop {
        let change = if reader.flag()? {
            previous?
        } else {
            slot += reader.count(MAX_SLOTS)?;
            match reader.bits(2)? {
                0 => return Ok(()),
                1 => Change::Leave,
                2 => Change::Whole { age: reader.signed()?, id: EntityId::read(reader)?, kind: reader.unsigned()? },
                _ if reader.flag()? => previous?,
                _ => match (reader.signed()?, reader.unsigned()?) {
                    (0, 0) => Change::Recede,
                    (age, span) => {
                        previous = Ok(Change::Delta { age, span });
                        previous?
                    }
                },
            }
        };
        if slot >= MAX_SLOTS {
            return Err(DropReason::Malformed);
        }
        if !matches!(change, Change::Leave | Change::Recede) {
            update.delta.read_over(reader)?;
        }
        (update.slot, update.change) = (slot as u16, change);
        take(&update)?;
        slot += 1;
    }
}

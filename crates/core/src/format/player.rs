//! A player between two zones or servers, with all of its session, so that its client notices nothing.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use tickmesh_wire::input::{Buttons, Input};
use tickmesh_wire::notice::Goodbye;
use tickmesh_wire::snapshot::{Mode, SnapCause};
use tickmesh_wire::{
    Capabilities, Connection, EntityId, Envelope, InputNumber, LinkStats, PacketNumber, Plausible, RateLimit, ServerId,
    Tick, TickRate,
};

use super::ledger::Balance;
use super::ticket::SessionId;
use super::travel::{Journey, Place};
use super::worlds::ClientWorld;

/// The way to a client.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    pub(crate) gateway: ServerId,
    /// netcode's client id, which is new for every token.
    pub(crate) client: u64,
    /// The client's own count of its paths. The highest wins.
    pub(crate) path: u32,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PlayerImage {
    #[serde(flatten)]
    pub(crate) avatar: AvatarImage,
    pub(crate) session: SessionId,
    /// The last few sessions that this one replaced, whose logins may still be on their way.
    pub(crate) replaced: Vec<SessionId>,
    pub(crate) link: Link,
    pub(crate) is_attached: bool,
    pub(crate) heard_at: Duration,
    pub(crate) was_heard: bool,
    pub(crate) connection: Connection<SentSnapshot>,
    pub(crate) welcome: u64,
    pub(crate) view: ViewImage,
    pub(crate) sent_tick: Tick,
    pub(crate) spares: SparesImage,
    pub(crate) commands: RateLimit,
    pub(crate) counted: LinkStats,
    pub(crate) corrections: u64,
    #[serde(default)]
    pub(crate) window: VecDeque<(Duration, LinkCounts)>,
    /// The hash of the catalog that its client has.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub(crate) catalog: u64,
    /// The same of the worlds that it has been offered.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub(crate) offers: u64,
    #[serde(rename = "copy")]
    pub(crate) inputs: Option<InputsImage>,
}

impl Plausible for PlayerImage {
    fn is_plausible(&self) -> bool {
        self.connection.is_plausible()
            && self.commands.is_plausible()
            && self.heard_at.is_plausible()
            && !matches!(self.avatar.mode, Mode::Flying(_, limits) if !limits.is_valid())
            && [self.corrections, self.sent_tick.0].is_plausible()
    }
}

/// The simulation's share of a player.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct AvatarImage {
    pub(crate) account: String,
    pub(crate) name: String,
    pub(crate) snap: u8,
    pub(crate) snap_cause: SnapCause,
    pub(crate) mode: Mode,
    pub(crate) buttons: Buttons,
    /// The tick that was on screen at the latest input, and whether the claim had to be clamped.
    pub(crate) seen: Option<(f64, bool)>,
    pub(crate) balances: BTreeMap<String, Balance>,
    pub(crate) journey: Option<Journey>,
    pub(crate) exit: Option<Place>,
    #[serde(rename = "doom")]
    pub(crate) pending_goodbye: Option<Goodbye>,
    /// The ids of far-reaching announcements, each with when to forget it.
    #[serde(default)]
    pub(crate) heard: BTreeMap<u64, Duration>,
    /// When its session ended, if the rules keep it in the world.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) left_at: Option<Duration>,
    #[serde(default, skip_serializing_if = "Capabilities::is_empty")]
    pub(crate) capabilities: Capabilities,
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub(crate) world: ClientWorld,
}

/// What a packet said: its tick, and the slots that it updated, each with the age of its update.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(from = "SentList", into = "SentList")]
pub(crate) struct SentSnapshot {
    tick: Tick,
    /// A bit for each slot whose update has no age, which is nearly all of them.
    current: SmallVec<[u64; 3]>,
    aged: Vec<(u16, i32)>,
    /// The pages of the far tier, each with its place among the client's. They are forgotten when the session moves,
    /// since the next zone has others.
    pages: SmallVec<[(u16, u16); 8]>,
}

impl SentSnapshot {
    /// For a view with so many slots.
    pub(crate) fn new(tick: Tick, slots: usize) -> Self {
        Self { tick, current: SmallVec::from_elem(0, slots.div_ceil(64)), ..Self::default() }
    }

    pub(crate) fn add_page(&mut self, number: u16, place: usize) {
        self.pages.push((number, place as u16));
    }

    /// Each with that place, and the tick at which it was sent.
    pub(crate) fn pages(&self) -> impl Iterator<Item = (u16, usize, Tick)> {
        self.pages.iter().map(|&(number, place)| (number, place.into(), self.tick))
    }

    /// Whether it updated no slot.
    pub(crate) fn is_empty(&self) -> bool {
        self.aged.is_empty() && self.current.iter().all(|&bits| bits == 0)
    }

    #[inline]
    pub(crate) fn add(&mut self, slot: u16, age: i32) {
        match self.current.get_mut(usize::from(slot / 64)) {
            Some(bits) if age == 0 => *bits |= 1 << (slot % 64),
            _ => self.aged.push((slot, age)),
        }
    }

    /// Calls `visit` with each slot, and the tick of the state that it was sent.
    #[inline]
    pub(crate) fn visit(&self, mut visit: impl FnMut(usize, Tick)) {
        for (word, mut bits) in self.current.iter().copied().enumerate() {
            while bits != 0 {
                visit(64 * word + bits.trailing_zeros() as usize, self.tick);
                bits &= bits - 1;
            }
        }
        for &(slot, age) in &self.aged {
            visit(slot.into(), self.tick - i64::from(age));
        }
    }
}

#[derive(Serialize, Deserialize)]
struct SentList(Tick, Vec<(u16, i32)>);

impl From<SentList> for SentSnapshot {
    fn from(SentList(tick, aged): SentList) -> Self {
        Self { tick, aged, ..Self::default() }
    }
}

impl From<SentSnapshot> for SentList {
    fn from(sent: SentSnapshot) -> Self {
        let mut list = Vec::new();
        sent.visit(|slot, tick| list.push((slot as u16, (sent.tick - tick) as i32)));
        Self(sent.tick, list)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ViewImage {
    pub(crate) slots: Vec<SlotImage>,
    pub(crate) acked: Vec<(PacketNumber, SentSnapshot)>,
    pub(crate) is_backlogged: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SlotImage {
    pub(crate) id: EntityId,
    pub(crate) is_leaving: bool,
    pub(crate) since: PacketNumber,
    pub(crate) baseline: Option<Tick>,
    /// The entity's generation, and whether the client owns it.
    pub(crate) variant: (u32, bool),
    /// A bit for each owner-only field that it is shown, if it does not.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub(crate) shown: u32,
}

/// The tokens that a client has to resume with.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct SparesImage {
    pub(crate) next: u32,
    /// Each one's number, gateway and expiry.
    pub(crate) held: Vec<(u32, ServerId, Duration)>,
}

/// A link's running totals, or their growth over some time.
#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize)]
pub struct LinkCounts {
    /// Packets each way.
    pub packets: LinkStats,
    /// Ticks that had no input.
    pub starved_ticks: u32,
    /// Corrections that the client reported.
    pub corrections: u64,
}

/// Release 1 needs the fields beside the buffer. It never has an envelope here.
#[derive(Serialize, Deserialize)]
pub(crate) struct InputsImage {
    pub(crate) id: EntityId,
    pub(crate) session: SessionId,
    pub(crate) stream: u8,
    pub(crate) buffer: BufferImage,
    pub(crate) envelopes: Vec<(Duration, Envelope)>,
}

/// A jitter buffer.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct BufferImage {
    pub(crate) rate: TickRate,
    pub(crate) phase: Phase,
    pub(crate) snap: Option<u8>,
    pub(crate) next_tick: Tick,
    pub(crate) next: InputNumber,
    pub(crate) queue: VecDeque<Input>,
    pub(crate) bank: i64,
    pub(crate) lead: f64,
    pub(crate) lateness: LatenessImage,
    pub(crate) resync: u8,
    pub(crate) has_stepped: bool,
    pub(crate) drifted: bool,
    pub(crate) is_flying: bool,
    pub(crate) was_starved: bool,
    pub(crate) starved_ticks: u32,
    pub(crate) recovered: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Phase {
    /// Nothing from the client counts until it echoes the snap. It has been waited for so many ticks.
    AwaitingEcho(i64),
    Filling,
    Running,
    Overrun,
    /// The zone has been asked for a snap.
    Lost,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct LatenessImage {
    pub(crate) rate: TickRate,
    pub(crate) weights: Vec<f32>,
    pub(crate) samples: u64,
    pub(crate) needed: f64,
}

//! What one client has in its slots, and which updates its next packet is best spent on.

use std::cmp::Reverse;

use glam::Vec3;
use tickmesh_wire::bits::BitWriter;
use tickmesh_wire::snapshot::{Change, UpdateWriter};
use tickmesh_wire::{EntityId, MAX_PAYLOAD_BYTES, PacketNumber, Tick, TickRate};

use super::codes::{Code, Codes, Memo};
use super::interest::{Choice, Chooser, Interest, Ranked};
use super::slots::{Shown, Slots};
use crate::format::player::{SentSnapshot, ViewImage};
use crate::frame::Frame;

/// This many of the nearest are in every snapshot, unless they alone would take over three quarters of it.
const NEAREST: usize = 32;
/// With more newcomers than this, refreshing a view is cheaper than finding out whether it needs it.
const MANY_NEWCOMERS: usize = 16;
/// With more than this, a full view waits for its next refresh, or every view of a crowd would be chosen in every tick.
const COUNTLESS_NEWCOMERS: usize = 256;
/// The snapshots after a refresh that say which slots are near.
const NEAR_REPEATS: u8 = 2;
/// Up to here, a datagram has room for any update's description as well.
const ROOMY_BITS: usize = (MAX_PAYLOAD_BYTES - 40) * 8;

/// Who is looking, and for which packet.
#[derive(Clone, Copy)]
pub(super) struct Viewer {
    pub(super) id: EntityId,
    pub(super) place: u32,
    pub(super) position: Vec3,
    pub(super) tick: Tick,
    pub(super) packet: PacketNumber,
    /// How old a baseline may be.
    pub(super) history_ticks: i64,
    pub(super) rate: TickRate,
    /// How often a slot of the middle tier has its turn.
    pub(super) middle_ticks: u64,
    /// Of its far tier.
    pub(super) reach_m: f32,
}

/// What a slot's client lacks.
#[derive(Clone, Copy)]
struct Update {
    slot: u16,
    /// Zero for a whole state.
    span: u16,
    age: i32,
    /// Empty if the entity leaves.
    code: Code,
}

impl Update {
    /// About what a delta takes beside its code.
    const DELTA_BITS: usize = 2;

    fn cost_bits(&self) -> usize {
        match (self.span, self.code.bits()) {
            (0, 0) => 4,
            (0, bits) => bits + 36,
            (_, bits) => bits + Self::DELTA_BITS,
        }
    }
}

/// Working space that all the views of a group share.
#[derive(Default)]
pub(super) struct Scratch {
    ranks: Vec<Ranked>,
    chooser: Chooser,
    updates: Vec<Update>,
    codes: Codes,
}

impl Scratch {
    pub(super) fn begin_pass(&mut self, frame: &Frame) {
        self.codes.begin_pass(frame);
    }
}

#[derive(Debug, Default)]
pub(super) struct View {
    slots: Slots,
    /// By slot. Each grows with every snapshot that has no room for it, and faster the nearer it is.
    priorities: Vec<f32>,
    refresh_at: Tick,
    choice: Choice,
    near_repeats: u8,
    /// Of the last snapshot.
    written_tick: Tick,
    is_backlogged: bool,
}

impl View {
    pub(super) fn len(&self) -> usize {
        (0..self.slots.len()).filter(|&number| self.slots.is_in_view(number)).count()
    }

    /// Whether the last snapshot could not hold every update.
    pub(super) fn is_backlogged(&self) -> bool {
        self.is_backlogged
    }

    pub(super) fn refresh_soon(&mut self) {
        self.refresh_at = Tick(0);
    }

    /// Has the view chosen afresh if something near has appeared or jumped.
    pub(super) fn notice_newcomers(&mut self, position: Vec3, frame: &Frame, radius_m: f32) {
        let newcomers = frame.newcomers();
        let is_any_within =
            |reach_m: f32| newcomers.iter().any(|it| it.distance_squared(position) <= reach_m * reach_m);
        let is_needed = match self.choice.edge_m {
            Some(edge_m) => newcomers.len() <= COUNTLESS_NEWCOMERS && is_any_within(edge_m),
            None => newcomers.len() > MANY_NEWCOMERS || is_any_within(radius_m),
        };
        if is_needed {
            self.refresh_soon();
        }
    }

    /// How many others it has, beside those that no crowd keeps out.
    pub(super) fn crowd(&self) -> usize {
        self.choice.crowd
    }

    /// Whether some of its slots are in the middle tier.
    pub(super) fn has_tiers(&self) -> bool {
        self.choice.near.is_some()
    }

    /// Which slots are near, if the next snapshot is to say so.
    pub(super) fn take_near_news(&mut self) -> Option<Vec<u8>> {
        self.near_repeats = self.near_repeats.checked_sub(1)?;
        self.choice.near.clone().or_else(|| Some(vec![u8::MAX; self.slots.len().div_ceil(8)]))
    }

    /// Whether an entity has had a slot since before a packet.
    pub(super) fn has_had(&self, id: EntityId, packet: PacketNumber) -> bool {
        self.slots.has_had(id, packet)
    }

    pub(super) fn handle_acked(&mut self, packet: PacketNumber, sent: SentSnapshot) {
        self.slots.handle_acked(packet, sent);
    }

    /// Takes in the acks, and once in a period, at a different tick for each client, chooses what is in view. Returns
    /// whether it did.
    pub(super) fn refresh(
        &mut self,
        viewer: &Viewer,
        frame: &Frame,
        interest: Interest,
        scratch: &mut Scratch,
    ) -> bool {
        self.slots.apply_acks();
        if viewer.tick < self.refresh_at {
            return false;
        }
        let period = interest.period_ticks;
        self.refresh_at = viewer.tick + (period - viewer.tick.0.wrapping_add(viewer.id.0) % period) as i64;
        self.choice = scratch.chooser.choose(&mut self.slots, viewer, frame, interest);
        self.near_repeats = NEAR_REPEATS;
        true
    }

    /// A bit for each of eight slots that has its turn. Neighbours have it together, since an update that follows the
    /// one before is the cheapest to name.
    #[inline]
    fn due_in(&self, block: usize, viewer: &Viewer) -> u8 {
        let Some(near) = &self.choice.near else { return u8::MAX };
        let turn = |tick: Tick| (tick.0 + block as u64) / viewer.middle_ticks;
        if turn(viewer.tick) == turn(self.written_tick) { near.get(block).copied().unwrap_or(0) } else { u8::MAX }
    }

    /// What the client lacks of a slot that no other client has been sent the same of, if anything.
    #[inline(never)]
    fn update_of(&mut self, number: usize, viewer: &Viewer, frame: &Frame, codes: &mut Codes) -> Option<Update> {
        let slot = number as u16;
        let Some(Shown { glance, fields }) = self.slots.look(number, frame, viewer) else {
            return Some(Update { slot, span: 0, age: 0, code: Code::default() });
        };
        let place = self.slots.get(number).place as usize;
        let baseline = self.slots.get(number).baseline();
        // A ghost may even be a tick behind what the client had from its last zone.
        if baseline >= Some(glance.tick) {
            return None;
        }
        let age = (viewer.tick - glance.tick) as i32;
        if let Some(at) = baseline.filter(|&at| viewer.tick.max(glance.tick) - at <= viewer.history_ticks)
            && let Some(code) = codes.encode(frame, place, Some(at), fields, viewer.rate)
        {
            return Some(Update { slot, span: (glance.tick - at) as u16, age, code });
        }
        Some(Update { slot, span: 0, age, code: codes.encode(frame, place, None, fields, viewer.rate)? })
    }

    /// Writes the updates that matter most, until the packet has about `budget_bytes`, with `reserve_bytes` that follow.
    pub(super) fn write(
        &mut self,
        viewer: Viewer,
        frame: &Frame,
        budget_bytes: usize,
        reserve_bytes: usize,
        Scratch { updates, ranks, codes, .. }: &mut Scratch,
        writer: &mut BitWriter,
    ) -> SentSnapshot {
        updates.clear();
        let (mut cost_bits, mut due) = (0, 0);
        for number in 0..self.slots.len() {
            due = if number % 8 == 0 { self.due_in(number / 8, &viewer) } else { due >> 1 };
            if due & 1 == 0 {
                continue;
            }
            let slot = self.slots.get(number);
            if let Some(at) = slot.baseline()
                && let Some(Memo { age, code, .. }) = codes.recall(slot.place as usize, slot.stamp, Some(at))
            {
                cost_bits += code.bits() + Update::DELTA_BITS;
                updates.push(Update {
                    slot: number as u16,
                    span: (viewer.tick - at - i64::from(age)) as u16,
                    age,
                    code,
                });
            } else if !slot.is_free()
                && let Some(update) = self.update_of(number, &viewer, frame, codes)
            {
                cost_bits += update.cost_bits();
                updates.push(update);
            }
        }
        self.written_tick = viewer.tick;
        let room_bits = (budget_bytes * 8).saturating_sub(writer.len_bits() + 8 * reserve_bytes);
        self.is_backlogged = cost_bits > room_bits;
        if self.is_backlogged {
            self.keep_most_urgent(viewer, frame, updates, ranks, room_bits);
        }
        let mut list = UpdateWriter::default();
        let mut sent = SentSnapshot::new(viewer.tick, self.slots.len());
        for &Update { slot, span, age, code } in updates.iter() {
            let end_bits = writer.len_bits() + code.bits() + 8 * reserve_bytes;
            if end_bits < ROOMY_BITS && list.try_repeat(slot, age, span) {
                codes.write_repeated(code, writer);
                sent.add(slot, age);
                continue;
            }
            let change = self.describe(Update { slot, span, age, code }, &viewer, frame);
            if end_bits + UpdateWriter::max_bits(change) + 8 <= MAX_PAYLOAD_BYTES * 8 {
                list.begin(slot, change, writer);
                codes.write(code, writer);
                sent.add(slot, age);
            } else {
                self.is_backlogged = true;
                self.priorities.resize(self.slots.len(), 0.0);
                self.priorities[usize::from(slot)] = f32::MAX;
            }
        }
        list.finish(writer);
        sent
    }

    #[inline(never)]
    fn describe(&mut self, Update { slot, span, age, code }: Update, viewer: &Viewer, frame: &Frame) -> Change {
        if span > 0 {
            return Change::Delta { age, span };
        }
        let place = self.slots.find(slot.into(), frame);
        let is_in_far_tier = |place: usize| {
            frame.glances()[place].position.distance(viewer.position) < viewer.reach_m
                && frame.access(viewer.id, viewer.place, place as u32).is_some()
        };
        match place {
            Some(place) if code.bits() > 0 => {
                let identity = frame.glances()[place].identity;
                Change::Whole { age, id: identity.id, kind: identity.kind }
            }
            Some(place) if is_in_far_tier(place) => Change::Recede,
            _ => Change::Leave,
        }
    }

    /// Gives the room to the nearest, and then to the most urgent. The first of those always gets it, so that no
    /// entity is too large for a thin link.
    fn keep_most_urgent(
        &mut self,
        viewer: Viewer,
        frame: &Frame,
        updates: &mut Vec<Update>,
        ranks: &mut Vec<Ranked>,
        mut room_bits: usize,
    ) {
        // Gaps between slots cost a few bits each.
        let cost_bits = |rank: &Ranked| updates[rank.index as usize].cost_bits() + 6;
        let slot_of = |rank: &Ranked| usize::from(updates[rank.index as usize].slot);
        let distance_m = |update: &Update| {
            let place = self.slots.get(update.slot.into()).place as usize;
            match frame.glances().get(place).filter(|_| update.code.bits() > 0) {
                Some(glance) if glance.identity.stands_out => 0.0,
                Some(glance) => glance.position.distance(viewer.position),
                None => f32::MAX,
            }
        };
        ranks.clear();
        ranks.extend(updates.iter().zip(0..).map(|(update, index)| Ranked { key: distance_m(update), index }));
        // The viewer itself is one more.
        let near = ranks.len().min(NEAREST + 1);
        if near < ranks.len() {
            ranks.select_nth_unstable_by(near, |a, b| a.key.total_cmp(&b.key));
        }
        let near_bits: usize = ranks[..near].iter().map(cost_bits).sum();
        self.priorities.resize(self.slots.len(), 0.0);
        for (at, rank) in ranks.iter_mut().enumerate() {
            let priority = &mut self.priorities[slot_of(rank)];
            let is_leaving = updates[rank.index as usize].code.bits() == 0;
            let base = if at < near { 4.0 } else { 0.5 };
            *priority += if is_leaving { 8.0 } else { base + 10.0 / (rank.key + 5.0) };
            rank.key = *priority;
        }
        let assured = if near_bits * 4 <= room_bits * 3 { near } else { 0 };
        ranks[assured..].sort_unstable_by_key(|rank| Reverse(rank.key.to_bits()));
        for (at, rank) in ranks.iter().enumerate() {
            if at == assured || cost_bits(rank) <= room_bits {
                room_bits = room_bits.saturating_sub(cost_bits(rank));
                self.priorities[slot_of(rank)] = 0.0;
            }
        }
        updates.retain(|update| self.priorities[usize::from(update.slot)] == 0.0);
    }
}

impl From<ViewImage> for View {
    fn from(ViewImage { slots, acked, is_backlogged }: ViewImage) -> Self {
        Self { slots: Slots::from_image(slots, acked), is_backlogged, ..Self::default() }
    }
}

impl From<View> for ViewImage {
    fn from(view: View) -> Self {
        let (slots, acked) = view.slots.into_image();
        Self { slots, acked, is_backlogged: view.is_backlogged }
    }
}

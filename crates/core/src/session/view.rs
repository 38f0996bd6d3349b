//! Chooses what one client has in view, and which updates its next packet is best spent on.

use std::cmp::Reverse;

use glam::Vec3;
use tickmesh_wire::bits::BitWriter;
use tickmesh_wire::snapshot::{Change, UpdateWriter};
use tickmesh_wire::{EntityId, MAX_PAYLOAD_BYTES, PacketNumber, Tick, TickRate};

use super::codes::{Code, Codes, Memo};
use super::slots::{Shown, Slots};
use crate::format::player::{SentSnapshot, ViewImage};
use crate::frame::{Frame, LEAVE_MARGIN_M};

/// In a crowd, the square of the distance of one in view counts as this much of itself, so that it does not flicker.
const INCUMBENCY: f32 = 0.8;
/// This many of the nearest are in every snapshot, unless they alone would take over three quarters of it.
const NEAREST: usize = 32;
/// Solid entities and kept ones that a view has beside its crowd.
const MAX_EXCEPTIONS: usize = 512;
/// With more newcomers than this, refreshing a view is cheaper than finding out whether it needs it.
const MANY_NEWCOMERS: usize = 16;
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
}

/// How a view is chosen.
#[derive(Clone, Copy)]
pub(super) struct Interest {
    pub(super) radius_m: f32,
    /// The most others in it.
    pub(super) limit: usize,
    pub(super) period_ticks: u64,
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

/// A place in a frame or in a list of updates, with what it is being sorted by.
#[derive(Clone, Copy)]
struct Ranked {
    key: f32,
    index: u32,
}

/// Working space that all the views of a group share.
#[derive(Default)]
pub(super) struct Scratch {
    ranks: Vec<Ranked>,
    /// For each place in the frame, one more than the slot that has it in the view at hand.
    slot_of: Vec<u16>,
    /// For each slot of the view at hand, whether it stays.
    is_chosen: Vec<bool>,
    updates: Vec<Update>,
    codes: Codes,
}

impl Scratch {
    pub(super) fn begin_pass(&mut self, tick: Tick) {
        self.codes.begin_pass(tick);
    }
}

#[derive(Debug, Default)]
pub(super) struct View {
    slots: Slots,
    /// By slot. Each grows with every snapshot that has no room for it, and faster the nearer it is.
    priorities: Vec<f32>,
    refresh_at: Tick,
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
        if newcomers.len() > MANY_NEWCOMERS || newcomers.iter().any(|other| other.distance(position) <= radius_m) {
            self.refresh_soon();
        }
    }

    pub(super) fn handle_acked(&mut self, packet: PacketNumber, sent: SentSnapshot) {
        self.slots.handle_acked(packet, sent);
    }

    /// Takes in the acks, and once in a period, at a different tick for each client, chooses what is in view.
    pub(super) fn refresh(&mut self, viewer: Viewer, frame: &Frame, interest: Interest, scratch: &mut Scratch) {
        self.slots.apply_acks();
        if viewer.tick < self.refresh_at {
            return;
        }
        let period = interest.period_ticks;
        self.refresh_at = viewer.tick + (period - viewer.tick.0.wrapping_add(viewer.id.0) % period) as i64;
        scratch.slot_of.resize(frame.glances().len(), 0);
        for number in 0..self.slots.len() {
            if let Some(place) = self.slots.find(number, frame) {
                scratch.slot_of[place] = number as u16 + 1;
            }
        }
        self.find_nearest(viewer, frame, interest, scratch);
        self.give_slots(viewer, frame, scratch);
        for number in 0..self.slots.len() {
            if let Some(slot) = scratch.slot_of.get_mut(self.slots.get(number).place as usize) {
                *slot = 0;
            }
            if !scratch.is_chosen[number] {
                self.slots.let_go(number, viewer.packet);
            }
        }
    }

    fn find_nearest(
        &self,
        viewer: Viewer,
        frame: &Frame,
        interest: Interest,
        Scratch { ranks, slot_of, .. }: &mut Scratch,
    ) {
        let Interest { radius_m, limit, .. } = interest;
        ranks.clear();
        frame.scan(viewer.position, radius_m + LEAVE_MARGIN_M, |index, squared| {
            let slot = slot_of[index as usize].checked_sub(1);
            if index == viewer.place {
                ranks.push(Ranked { key: -1.0, index });
            } else if slot.is_some_and(|slot| self.slots.is_in_view(slot.into())) {
                ranks.push(Ranked { key: squared * INCUMBENCY, index });
            } else if squared <= radius_m * radius_m {
                ranks.push(Ranked { key: squared, index });
            }
        });
        // The viewer itself is one more.
        let limit = limit + 1 + apply_exceptions(viewer, frame, ranks);
        if ranks.len() > limit {
            ranks.select_nth_unstable_by(limit, |a, b| a.key.total_cmp(&b.key));
            ranks.truncate(limit);
        }
    }

    fn give_slots(&mut self, viewer: Viewer, frame: &Frame, Scratch { ranks, slot_of, is_chosen, .. }: &mut Scratch) {
        is_chosen.clear();
        is_chosen.resize(self.slots.len() + ranks.len(), false);
        let mut first_free = 0;
        for &Ranked { index: place, .. } in ranks.iter() {
            if let Some(number) = slot_of[place as usize].checked_sub(1).map(usize::from) {
                self.slots.keep(number, viewer.packet);
                is_chosen[number] = true;
            } else if let Some(number) =
                self.slots.add(first_free, frame.glances()[place as usize].identity.id, place, viewer.packet)
            {
                first_free = number + 1;
                is_chosen[number] = true;
                if let Some(priority) = self.priorities.get_mut(number) {
                    *priority = 0.0;
                }
            }
        }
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

    /// Writes the updates that matter most, until the packet has about `budget_bytes`.
    pub(super) fn write(
        &mut self,
        viewer: Viewer,
        frame: &Frame,
        budget_bytes: usize,
        Scratch { updates, ranks, codes, .. }: &mut Scratch,
        writer: &mut BitWriter,
    ) -> SentSnapshot {
        updates.clear();
        let mut cost_bits = 0;
        for number in 0..self.slots.len() {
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
        let room_bits = (budget_bytes * 8).saturating_sub(writer.len_bits());
        self.is_backlogged = cost_bits > room_bits;
        if self.is_backlogged {
            self.keep_most_urgent(viewer, frame, updates, ranks, room_bits);
        }
        let mut list = UpdateWriter::default();
        let mut sent = SentSnapshot::new(viewer.tick, self.slots.len());
        for &Update { slot, span, age, code } in updates.iter() {
            if writer.len_bits() + code.bits() < ROOMY_BITS && list.try_repeat(slot, age, span) {
                codes.write_repeated(code, writer);
                sent.add(slot, age);
            } else if self.write_described(Update { slot, span, age, code }, frame, &mut list, writer) {
                codes.write(code, writer);
                sent.add(slot, age);
            }
        }
        list.finish(writer);
        sent
    }

    /// Starts an update, unless the datagram has no room for it.
    #[inline(never)]
    fn write_described(
        &mut self,
        update: Update,
        frame: &Frame,
        list: &mut UpdateWriter,
        writer: &mut BitWriter,
    ) -> bool {
        let Update { slot, span, age, code } = update;
        let change = match span {
            1.. => Change::Delta { age, span },
            0 if code.bits() == 0 => Change::Leave,
            0 => {
                let identity = frame.glances()[self.slots.get(slot.into()).place as usize].identity;
                Change::Whole { age, id: identity.id, kind: identity.kind }
            }
        };
        if writer.len_bits() + UpdateWriter::max_bits(change) + code.bits() + 8 > MAX_PAYLOAD_BYTES * 8 {
            self.is_backlogged = true;
            self.priorities.resize(self.slots.len(), 0.0);
            self.priorities[usize::from(slot)] = f32::MAX;
            return false;
        }
        list.begin(slot, change, writer);
        true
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
                Some(glance) if glance.identity.is_solid => 0.0,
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

/// Takes out what is hidden from the viewer, and puts first what is solid and what it keeps in view. Returns how many
/// of those there are, since they do not count as a crowd.
fn apply_exceptions(viewer: Viewer, frame: &Frame, ranks: &mut Vec<Ranked>) -> usize {
    let kept = frame.kept_by(viewer.place);
    if frame.is_plain() && kept.is_empty() {
        return 0;
    }
    // Between the viewer's own key and every distance.
    const KEPT: f32 = -0.75;
    for place in kept.iter().filter_map(|&id| frame.find(id, 0)).filter(|&place| place != viewer.place) {
        ranks.retain(|rank| rank.index != place);
        ranks.push(Ranked { key: KEPT, index: place });
    }
    ranks.retain(|rank| frame.access(viewer.id, viewer.place, rank.index).is_some());
    for rank in
        ranks.iter_mut().filter(|rank| rank.key >= 0.0 && frame.glances()[rank.index as usize].identity.is_solid)
    {
        rank.key = -0.5 / (1.0 + rank.key);
    }
    ranks.iter().filter(|rank| rank.key < 0.0 && rank.index != viewer.place).count().min(MAX_EXCEPTIONS)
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

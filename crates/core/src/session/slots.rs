//! A client's local numbers for the entities in its view, and what it is known to have of each.

use smallvec::SmallVec;
use tickmesh_wire::snapshot::MAX_SLOTS;
use tickmesh_wire::{EntityId, PacketNumber, Tick};

use super::view::Viewer;
use crate::format::player::{SentSnapshot, SlotImage};
use crate::frame::{Frame, Glance};

const NO_BASELINE: Tick = Tick(0);
/// The place of a slot that is free.
const NOWHERE: u32 = u32::MAX;

/// What every snapshot reads of a slot. A view's slots are most of the memory that a pass touches, so it is small.
#[derive(Debug, Clone, Copy)]
pub(super) struct Slot {
    /// The tick of the newest state that the client has acknowledged.
    baseline: Tick,
    /// Where the entity was last found in a frame.
    pub(super) place: u32,
    /// The stamp that it had there, unless clients differ in what they see of it.
    pub(super) stamp: u32,
}

impl Slot {
    const FREE: Self = Self { baseline: NO_BASELINE, place: NOWHERE, stamp: 0 };

    #[inline]
    pub(super) fn baseline(self) -> Option<Tick> {
        (self.baseline != NO_BASELINE).then_some(self.baseline)
    }

    #[inline]
    pub(super) fn is_free(self) -> bool {
        self.place == NOWHERE
    }
}

/// The rest of a slot.
#[derive(Debug, Default, Clone)]
struct Tenant {
    id: EntityId,
    /// Acks of earlier packets were of something else in this slot.
    since: PacketNumber,
    /// When either of these two changes, old states are of no use.
    generation: u32,
    shown: u32,
    is_leaving: bool,
}

/// An entity that a slot shows.
pub(super) struct Shown<'a> {
    pub(super) glance: &'a Glance,
    /// A bit for each owner-only field that the client sees.
    pub(super) fields: u32,
}

#[derive(Debug, Default)]
pub(super) struct Slots {
    slots: Vec<Slot>,
    tenants: Vec<Tenant>,
    /// Acks wait for the next snapshot, so that the slots are fetched from memory once in a pass.
    acked: SmallVec<[(PacketNumber, SentSnapshot); 1]>,
    /// No slot that has a baseline was started after this packet.
    newest_acked: PacketNumber,
}

impl Slots {
    pub(super) fn from_image(images: Vec<SlotImage>, acked: Vec<(PacketNumber, SentSnapshot)>) -> Self {
        let mut all = Self { acked: acked.into(), ..Self::default() };
        for SlotImage { id, is_leaving, since, baseline, variant, shown } in images.into_iter().take(MAX_SLOTS) {
            let (generation, is_owner) = variant;
            let shown = if is_owner { u32::MAX } else { shown };
            let baseline = baseline.filter(|_| !is_leaving).unwrap_or(NO_BASELINE);
            all.slots.push(if id.0 == 0 { Slot::FREE } else { Slot { baseline, place: 0, stamp: 0 } });
            all.tenants.push(Tenant { id, since, generation, shown, is_leaving });
            all.newest_acked = all.newest_acked.max(since);
        }
        all
    }

    pub(super) fn into_image(self) -> (Vec<SlotImage>, Vec<(PacketNumber, SentSnapshot)>) {
        let image = |(slot, Tenant { id, since, generation, shown, is_leaving }): (&Slot, Tenant)| SlotImage {
            id,
            is_leaving,
            since,
            baseline: slot.baseline(),
            variant: (generation, shown == u32::MAX),
            shown: if shown == u32::MAX { 0 } else { shown },
        };
        (self.slots.iter().zip(self.tenants).map(image).collect(), self.acked.into_vec())
    }

    /// Free ones included.
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.slots.len()
    }

    #[inline]
    pub(super) fn get(&self, number: usize) -> Slot {
        self.slots[number]
    }

    /// Whether a slot has an entity that is in view, and not on its way out.
    #[inline]
    pub(super) fn is_in_view(&self, number: usize) -> bool {
        let slot = self.slots[number];
        slot.baseline().is_some() || !slot.is_free() && !self.tenants[number].is_leaving
    }

    /// Whether an entity has been in view since before a packet.
    pub(super) fn has_had(&self, id: EntityId, packet: PacketNumber) -> bool {
        self.tenants.iter().any(|tenant| tenant.id == id && !tenant.is_leaving && tenant.since < packet)
    }

    pub(super) fn handle_acked(&mut self, packet: PacketNumber, sent: SentSnapshot) {
        if !sent.is_empty() {
            self.acked.push((packet, sent));
        }
    }

    pub(super) fn apply_acks(&mut self) {
        for (packet, sent) in self.acked.drain(..) {
            let is_newest = packet > self.newest_acked;
            self.newest_acked = self.newest_acked.max(packet);
            sent.visit(|number, tick| {
                let Some(slot) = self.slots.get_mut(number) else { return };
                if !is_newest || slot.baseline == NO_BASELINE {
                    let tenant = &mut self.tenants[number];
                    if packet < tenant.since || slot.is_free() {
                        return;
                    } else if tenant.is_leaving {
                        *slot = Slot::FREE;
                        *tenant = Tenant { since: packet + 1, ..Tenant::default() };
                        return;
                    }
                }
                slot.baseline = slot.baseline.max(tick);
            });
        }
    }

    /// Where a slot's entity is in a frame.
    #[inline]
    pub(super) fn find(&mut self, number: usize, frame: &Frame) -> Option<usize> {
        let slot = &mut self.slots[number];
        if slot.is_free() {
            return None;
        } else if !is_current(*slot, frame) {
            slot.place = frame.find(self.tenants[number].id, slot.place)?;
        }
        Some(slot.place as usize)
    }

    /// What a slot that is not free shows in this viewer's packet. It is `None` if the entity leaves.
    #[inline]
    pub(super) fn look<'a>(&mut self, number: usize, frame: &'a Frame, viewer: &Viewer) -> Option<Shown<'a>> {
        let slot = self.slots[number];
        if slot.baseline().is_some() && is_current(slot, frame) {
            return Some(Shown { glance: &frame.glances()[slot.place as usize], fields: 0 });
        }
        let place = self.find(number, frame).filter(|_| !self.tenants[number].is_leaving);
        let access = place.and_then(|place| frame.access(viewer.id, viewer.place, place as u32));
        let (Some(place), Some(fields)) = (place, access) else {
            self.let_go(number, viewer.packet);
            return None;
        };
        let glance = &frame.glances()[place];
        let tenant = &mut self.tenants[number];
        if tenant.generation != glance.identity.generation || tenant.shown != fields {
            tenant.generation = glance.identity.generation;
            tenant.shown = fields;
            self.restart(number, false, viewer.packet);
        }
        self.slots[number].stamp = if fields != 0 || glance.identity.is_restricted { 0 } else { glance.stamp };
        Some(Shown { glance, fields })
    }

    /// Gives an entity the first free slot from `first` on, from `packet` on. Returns its number, if there is one.
    pub(super) fn add(&mut self, first: usize, id: EntityId, place: u32, packet: PacketNumber) -> Option<usize> {
        let number = (first..MAX_SLOTS).find(|&number| self.slots.get(number).is_none_or(|slot| slot.is_free()))?;
        if number == self.slots.len() {
            // A view soon stops growing, and doubling would leave a third of it unused.
            let more = if number == self.slots.capacity() { 8 + number / 8 } else { 0 };
            self.slots.reserve_exact(more);
            self.tenants.reserve_exact(more);
            self.slots.push(Slot::FREE);
            self.tenants.push(Tenant::default());
        }
        self.slots[number] = Slot { place, ..Slot::FREE };
        self.tenants[number] = Tenant { id, since: packet, ..Tenant::default() };
        Some(number)
    }

    /// Has an entity that was leaving stay, from `packet` on.
    #[inline]
    pub(super) fn keep(&mut self, number: usize, packet: PacketNumber) {
        if !self.is_in_view(number) {
            self.restart(number, false, packet);
        }
    }

    /// Has an entity leave, from `packet` on.
    pub(super) fn let_go(&mut self, number: usize, packet: PacketNumber) {
        if self.is_in_view(number) {
            self.restart(number, true, packet);
        }
    }

    fn restart(&mut self, number: usize, is_leaving: bool, packet: PacketNumber) {
        self.slots[number].baseline = NO_BASELINE;
        self.tenants[number].is_leaving = is_leaving;
        self.tenants[number].since = packet;
    }
}

/// Whether a slot's entity is in its place, with the generation and the owner that it had.
#[inline]
fn is_current(slot: Slot, frame: &Frame) -> bool {
    slot.stamp != 0 && frame.glances().get(slot.place as usize).is_some_and(|glance| glance.stamp == slot.stamp)
}

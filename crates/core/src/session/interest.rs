//! Chooses the entities that have a client's slots, and those of them that are near.

use super::slots::Slots;
use super::view::Viewer;
use crate::frame::{Frame, LEAVE_MARGIN_M};

/// In a crowd, the square of the distance of one in view counts as this much of itself, so that it does not flicker.
const INCUMBENCY: f32 = 0.8;
/// Entities that stand out and kept ones, which a view has beside its crowd.
const MAX_EXCEPTIONS: usize = 512;
/// The near tier of a full view. It is chosen four times a second, and the nearest 32 stay within it meanwhile.
const NEAR_TIER: usize = 48;
/// A search of the tree drops its worst candidates, and so narrows, whenever it has this many to spare.
const SPARE_CANDIDATES: usize = 64;

/// How a view is chosen.
#[derive(Clone, Copy)]
pub(super) struct Interest {
    pub(super) radius_m: f32,
    /// The most others that are all near.
    pub(super) full_rate_limit: usize,
    /// The most others with a slot.
    pub(super) limit: usize,
    pub(super) has_tiers: bool,
    pub(super) period_ticks: u64,
}

/// A place in a frame or in a list of updates, with what it is being sorted by.
#[derive(Clone, Copy)]
pub(super) struct Ranked {
    pub(super) key: f32,
    pub(super) index: u32,
}

/// What came of a choice.
#[derive(Debug, Default)]
pub(super) struct Choice {
    /// How many others have a slot, beside the exceptions.
    pub(super) crowd: usize,
    /// If the view is full, how far away a newcomer could still get into it.
    pub(super) edge_m: Option<f32>,
    /// A bit for each slot that is near, unless all are.
    pub(super) near: Option<Vec<u8>>,
}

/// Working space that all the views of a group share.
#[derive(Default)]
pub(super) struct Chooser {
    ranks: Vec<Ranked>,
    /// For each place in the frame, one more than the slot that has it in the view at hand.
    slot_of: Vec<u16>,
    /// For each slot of the view at hand, whether it stays.
    is_chosen: Vec<bool>,
}

impl Chooser {
    pub(super) fn choose(&mut self, slots: &mut Slots, viewer: &Viewer, frame: &Frame, interest: Interest) -> Choice {
        self.slot_of.resize(frame.glances().len(), 0);
        for number in 0..slots.len() {
            if let Some(place) = slots.find(number, frame) {
                self.slot_of[place] = number as u16 + 1;
            }
        }
        self.ranks.clear();
        let exceptions = if frame.is_worth_the_tree(viewer.position, interest.radius_m) {
            self.search(slots, viewer, frame, interest)
        } else {
            frame.scan(viewer.position, interest.radius_m + LEAVE_MARGIN_M, |place, squared| {
                self.consider(slots, viewer, interest, place, squared);
            });
            apply_exceptions(viewer, frame, &mut self.ranks)
        };
        let worst = keep_best(&mut self.ranks, exceptions + interest.limit);
        let crowd = self.ranks.len().saturating_sub(exceptions);
        let near = count_near(crowd, worst.is_some(), interest).map(|near| exceptions + near);
        if let Some(near) = near {
            self.ranks.select_nth_unstable_by(near, |a, b| a.key.total_cmp(&b.key));
        }
        let near = self.give_slots(slots, viewer, frame, near);
        Choice { crowd, edge_m: worst.map(|key| key.max(0.0).sqrt()), near }
    }

    fn is_incumbent(&self, slots: &Slots, place: u32) -> bool {
        self.slot_of[place as usize].checked_sub(1).is_some_and(|slot| slots.is_in_view(slot.into()))
    }

    #[inline]
    fn consider(&mut self, slots: &Slots, viewer: &Viewer, interest: Interest, index: u32, squared: f32) {
        if index == viewer.place {
            self.ranks.push(Ranked { key: -1.0, index });
        } else if self.is_incumbent(slots, index) {
            self.ranks.push(Ranked { key: squared * INCUMBENCY, index });
        } else if squared <= interest.radius_m * interest.radius_m {
            self.ranks.push(Ranked { key: squared, index });
        }
    }

    /// Gathers what a scan would, but of the others only those that can beat one who is in view. Returns how many
    /// exceptions there are.
    fn search(&mut self, slots: &Slots, viewer: &Viewer, frame: &Frame, interest: Interest) -> usize {
        let reach_m = interest.radius_m + LEAVE_MARGIN_M;
        self.ranks.push(Ranked { key: -1.0, index: viewer.place });
        for number in (0..slots.len()).filter(|&number| slots.is_in_view(number)) {
            let place = slots.get(number).place;
            if place != viewer.place && self.slot_of.get(place as usize) == Some(&(number as u16 + 1)) {
                let squared = frame.glances()[place as usize].position.distance_squared(viewer.position);
                if squared <= reach_m * reach_m {
                    self.ranks.push(Ranked { key: squared * INCUMBENCY, index: place });
                }
            }
        }
        frame.scan_standouts(viewer.position, interest.radius_m, |place, squared| {
            if place != viewer.place && !self.is_incumbent(slots, place) {
                self.ranks.push(Ranked { key: squared, index: place });
            }
        });
        let exceptions = apply_exceptions(viewer, frame, &mut self.ranks);
        let (limit, kept) = (exceptions + interest.limit, frame.kept_by(viewer.place));
        let is_plain = frame.is_plain() && kept.is_empty();
        let is_eligible = |place: u32| {
            let identity = &frame.glances()[place as usize].identity;
            !identity.stands_out
                && !kept.contains(&identity.id)
                && frame.access(viewer.id, viewer.place, place).is_some()
        };
        let radius_squared = interest.radius_m.powi(2).next_up();
        let bound = keep_best(&mut self.ranks, limit).map_or(radius_squared, |worst| worst.min(radius_squared));
        frame.tree().search(viewer.position, bound, |place, squared, bound| {
            if place != viewer.place && !self.is_incumbent(slots, place) && (is_plain || is_eligible(place)) {
                self.ranks.push(Ranked { key: squared, index: place });
                if self.ranks.len() >= limit + SPARE_CANDIDATES {
                    *bound = keep_best(&mut self.ranks, limit).map_or(*bound, |worst| worst.min(*bound));
                }
            }
        });
        exceptions
    }

    /// Returns the slots of the first `near` ranks.
    fn give_slots(
        &mut self,
        slots: &mut Slots,
        viewer: &Viewer,
        frame: &Frame,
        near: Option<usize>,
    ) -> Option<Vec<u8>> {
        self.is_chosen.clear();
        self.is_chosen.resize(slots.len() + self.ranks.len(), false);
        let mut near_slots = near.map(|_| vec![0; self.is_chosen.len().div_ceil(8)]);
        let mut first_free = 0;
        for (rank, &Ranked { index: place, .. }) in self.ranks.iter().enumerate() {
            let number = if let Some(number) = self.slot_of[place as usize].checked_sub(1).map(usize::from) {
                slots.keep(number, viewer.packet);
                number
            } else {
                let id = frame.glances()[place as usize].identity.id;
                let Some(number) = slots.add(first_free, id, place, viewer.packet) else { continue };
                first_free = number + 1;
                number
            };
            self.is_chosen[number] = true;
            if let Some(bits) = near_slots.as_mut().filter(|_| Some(rank) < near) {
                bits[number / 8] |= 1 << (number % 8);
            }
        }
        for number in 0..slots.len() {
            if let Some(slot) = self.slot_of.get_mut(slots.get(number).place as usize) {
                *slot = 0;
            }
            if !self.is_chosen[number] {
                slots.let_go(number, viewer.packet);
            }
        }
        if let Some(bits) = &mut near_slots {
            bits.truncate(slots.len().div_ceil(8));
        }
        near_slots
    }
}

/// Keeps the best so many. Returns the worst key of those, if there are that many.
fn keep_best(ranks: &mut Vec<Ranked>, limit: usize) -> Option<f32> {
    if ranks.len() > limit {
        ranks.select_nth_unstable_by(limit, |a, b| a.key.total_cmp(&b.key));
        ranks.truncate(limit);
    }
    (ranks.len() == limit).then(|| ranks.iter().map(|rank| rank.key).fold(f32::MIN, f32::max))
}

/// How many of a crowd are near, unless all are. The near tier shrinks as the middle one grows, so that a snapshot
/// costs about the same.
fn count_near(crowd: usize, is_full: bool, interest: Interest) -> Option<usize> {
    let (most, least) = (interest.full_rate_limit, interest.full_rate_limit.min(NEAR_TIER));
    let near = if is_full { least } else { most.saturating_sub(crowd.saturating_sub(most) * (most - least) / most) };
    (interest.has_tiers && near < crowd).then_some(near)
}

/// Takes out what is hidden from the viewer, and puts first what stands out and what it keeps in view. Returns how many
/// of those there are with the viewer itself, since they do not count as a crowd.
fn apply_exceptions(viewer: &Viewer, frame: &Frame, ranks: &mut Vec<Ranked>) -> usize {
    let kept = frame.kept_by(viewer.place);
    if frame.is_plain() && kept.is_empty() {
        return 1;
    }
    // Between the viewer's own key and every distance.
    const KEPT: f32 = -0.75;
    for place in kept.iter().filter_map(|&id| frame.find(id, 0)).filter(|&place| place != viewer.place) {
        ranks.retain(|rank| rank.index != place);
        ranks.push(Ranked { key: KEPT, index: place });
    }
    ranks.retain(|rank| frame.access(viewer.id, viewer.place, rank.index).is_some());
    for rank in ranks.iter_mut().filter(|it| it.key >= 0.0 && frame.glances()[it.index as usize].identity.stands_out) {
        rank.key = -0.5 / (1.0 + rank.key);
    }
    1 + ranks.iter().filter(|rank| rank.key < 0.0 && rank.index != viewer.place).count().min(MAX_EXCEPTIONS)
}

//! Keeps the entities about a zone's crowds in pages of neighbours, and issues each page once in a period.

use std::sync::Arc;

use glam::Vec3;
use rustc_hash::FxHashSet;
use tickmesh_wire::crowd::{FAR_PERIOD, MAX_PAGES};
use tickmesh_wire::{EntityId, Tick};
use tickmesh_world::Rect;

use super::edition::{Editions, Sort};
use super::page::{Page, Press, Sitter};
use crate::format::audience::Visibility;
use crate::frame::Frame;
use crate::session::Terms;

/// How far from its true way an entity is drawn at most, while the far tier fits its budget.
const FINEST_M: f32 = 0.42;
/// Hardly any stride has a knee at this tolerance.
const COARSEST_M: f32 = 4.0;
/// What a client in a dense crowd needs beside the far tier.
const CLOSE_TIERS_BYTES_S: f64 = 11_500.0;
/// Each entity is looked at once in this many passes, for whether it needs a seat.
const ROUNDS: usize = 4;
/// A page with fewer members than this gives them to an earlier one that has room.
const FEW: usize = 8;

pub(crate) struct Pages {
    /// Page `n` is issued at the ticks that leave the same remainder as `n` when divided by the period.
    pages: Vec<Option<Page>>,
    seated: FxHashSet<EntityId>,
    editions: Arc<Editions>,
    /// Of the last pass.
    tick: Tick,
    passes: usize,
    tolerance_m: f32,
}

impl Pages {
    pub(crate) fn new() -> Self {
        let (seated, editions) = Default::default();
        Self { pages: Vec::new(), seated, editions, tick: Tick(0), passes: 0, tolerance_m: FINEST_M }
    }

    /// Brings them up to date with a frame. `viewers` is a rectangle about the players who have a far tier.
    pub(crate) fn update(&mut self, frame: &Frame, viewers: Rect, terms: &Terms) -> Arc<Editions> {
        let radius_m = terms.world.view_radius_m;
        let spread_m = (radius_m / 3.0).clamp(12.0, 24.0);
        let press = Press {
            frame,
            kinds: &terms.kinds,
            region: Rect { min: viewers.min - radius_m - spread_m, max: viewers.max + radius_m + spread_m },
            period_ticks: terms.world.rate.ticks_in(FAR_PERIOD),
            spread_m,
            tolerance_m: self.tolerance_m,
        };
        let (before, period) = (std::mem::replace(&mut self.tick, frame.tick()), press.period_ticks as u64);
        let is_due = |number: usize| {
            let turn = |tick: Tick| (tick.0 + period - number as u64 % period) / period;
            turn(frame.tick()) != turn(before)
        };
        let mut unseated = Vec::new();
        for number in (0..self.pages.len()).filter(|&number| is_due(number)) {
            self.issue(number, &press, &mut unseated);
        }
        for sitter in std::mem::take(&mut unseated) {
            self.seated.remove(&sitter.id);
            self.seat(sitter, &press);
        }
        self.seat_newcomers(&press);
        // A new page does not wait for its turn.
        for number in 0..self.pages.len() {
            if self.pages[number].as_ref().is_some_and(|page| page.tick() == Tick(0)) {
                self.issue(number, &press, &mut unseated);
            }
        }
        for sitter in unseated {
            self.seated.remove(&sitter.id);
        }
        self.keep_to_budget(terms);
        self.editions.clone()
    }

    fn issue(&mut self, number: usize, press: &Press, unseated: &mut Vec<Sitter>) {
        let (earlier, [slot, ..]) = self.pages.split_at_mut(number) else { return };
        slot.take_if(|page| page.is_finished(press));
        let edition = slot.as_mut().map(|page| {
            let is_sparse = page.len() < FEW;
            let fits_earlier = |position: Vec3, sort: &Sort| {
                is_sparse && earlier.iter().flatten().any(|other| other.has_room_for(position, sort, press))
            };
            page.issue(press, fits_earlier, unseated)
        });
        let editions = Arc::make_mut(&mut self.editions);
        editions.set(number, edition);
        editions.set_tolerance_m(self.tolerance_m);
    }

    /// The first pass seats all, so that a crowd appears at once.
    fn seat_newcomers(&mut self, press: &Press) {
        let step = if self.passes == 0 { 1 } else { ROUNDS };
        for (glance, place) in press.frame.glances().iter().zip(0..).skip(self.passes % step).step_by(step) {
            let id = glance.identity.id;
            if id.0 != 0 && !self.seated.contains(&id) {
                self.seat(Sitter { id, place, anchor: None }, press);
            }
        }
        self.passes += 1;
    }

    /// Gives an entity a seat in the first page that fits, if it belongs in the far tier.
    fn seat(&mut self, mut sitter: Sitter, press: &Press) {
        let frame = press.frame;
        let Some(place) = frame.find(sitter.id, sitter.place) else { return };
        let (glance, visibility) = (&frame.glances()[place as usize], frame.visibility(place));
        let Some(kind) = press.kinds.get(usize::from(glance.identity.kind)) else { return };
        if kind.solid.is_some()
            || kind.ballistics.is_some()
            || press.region.distance_m(glance.position) > 0.0
            || matches!(visibility, Visibility::Only(groups) if groups.is_empty())
        {
            return;
        }
        let platform = frame.track(place as usize).latest().and_then(|it| it.state.transform.platform());
        let sort = Sort { visibility: visibility.clone(), platform };
        let fits = |page: &Option<Page>| page.as_ref().is_some_and(|it| it.has_room_for(glance.position, &sort, press));
        let number = self.pages.iter().position(fits).or_else(|| self.pages.iter().position(Option::is_none));
        let number = number.unwrap_or(self.pages.len());
        if number < MAX_PAGES {
            self.pages.resize_with(self.pages.len().max(number + 1), || None);
            let new = || Page::new(number as u16, frame.tick(), sort, glance.position);
            sitter.place = place;
            self.pages[number].get_or_insert_with(new).seat(sitter);
            self.seated.insert(sitter.id);
        }
    }

    /// Ways are drawn less exactly before anybody is left out.
    fn keep_to_budget(&mut self, terms: &Terms) {
        let bits: usize = self.editions.iter().map(|edition| edition.usual_bits()).sum();
        let budget_bytes_s = f64::from(terms.directory.settings.crowd_kbit_s) * 125.0 - CLOSE_TIERS_BYTES_S;
        let excess = bits as f64 / 8.0 / FAR_PERIOD.as_secs_f64() / budget_bytes_s.max(1.0) - 1.0;
        // A change shows only a period later, so it is slow.
        let growth = (3.0 * excess).clamp(-0.5, 0.5) * terms.world.rate.seconds();
        self.tolerance_m = (self.tolerance_m * (1.0 + growth as f32)).clamp(FINEST_M, COARSEST_M);
    }
}

#[cfg(test)]
mod tests {
    use glam::Vec2;
    use tickmesh_wire::schema::{KindInfo, Shape};
    use tickmesh_world::World;

    use super::*;
    use crate::format::records::Record;
    use crate::frame::{Identity, Showing, Track};
    use crate::session::tests::terms;

    #[test]
    fn past_4_096_pages_an_entity_is_in_no_far_tier_unless_it_can_share_one() {
        let kinds = Arc::from([KindInfo::new("stone", Shape::None)]);
        let terms = Terms { kinds, ..terms(World::load("field:10").unwrap()) };
        let (tick, bounds) = (Tick(1_000), Rect { min: Vec2::ZERO, max: Vec2::splat(2_000.0) });
        let mut track = Track::default();
        track.push(Record { tick, ..Record::default() }, terms.world.rate);
        // Each is too far from the others to share a page. The last stands beside the first.
        let loners = (0..4_097u16).map(|n| Vec3::new(f32::from(n % 64), 0.0, f32::from(n / 64)) * 30.0);
        let mut frame = Frame::new(bounds, 50.0);
        for (place, position) in loners.chain([Vec3::X]).enumerate() {
            let identity = Identity { id: EntityId(place as u64 + 1), ..Identity::default() };
            frame.show(place, Showing { identity, track: &track, position: Some(position), audience: None });
        }
        frame.finish(tick, &[], &[], &Arc::default());

        let mut pages = Pages::new();
        assert_eq!(pages.update(&frame, bounds, &terms).iter().count(), 4_096);
        let left_out = Vec::from_iter((1..=4_098).map(EntityId).filter(|id| !pages.seated.contains(id)));
        assert_eq!(left_out, [EntityId(4_097)]);
    }
}

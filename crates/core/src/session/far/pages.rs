//! Keeps the entities about a zone's crowds in pages of neighbours, and issues each page once in a period.

use std::sync::Arc;

use glam::Vec3;
use rustc_hash::FxHashSet;
use tickmesh_wire::crowd::FAR_PERIOD;
use tickmesh_wire::{EntityId, Tick};

use super::edition::{Editions, Sort};
use super::page::{Page, Press, Sitter, WIDEST_SPREAD_M};
use super::region::Region;
use super::shelf::Shelf;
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
/// More newcomers than this wait for a later pass, so that the tick holds.
const MOST_NEWCOMERS: usize = 5_000;

pub(crate) struct Pages {
    /// Page `n` is issued at the ticks that leave the same remainder as `n` when divided by the period.
    shelf: Shelf,
    seated: FxHashSet<EntityId>,
    editions: Arc<Editions>,
    /// Of the last pass.
    tick: Tick,
    passes: usize,
    tolerance_m: f32,
}

impl Pages {
    pub(crate) fn new() -> Self {
        let (shelf, seated, editions) = Default::default();
        Self { shelf, seated, editions, tick: Tick(0), passes: 0, tolerance_m: FINEST_M }
    }

    /// How far from a player the members of the pages that it is sent can be.
    pub(crate) fn reach_m(terms: &Terms) -> f32 {
        terms.world.view_radius_m + spread_m(terms)
    }

    /// Brings them up to date with a frame.
    pub(crate) fn update(&mut self, frame: &Frame, region: &Region, terms: &Terms) -> Arc<Editions> {
        let press = Press {
            frame,
            kinds: &terms.kinds,
            region,
            period_ticks: terms.world.rate.ticks_in(FAR_PERIOD),
            spread_m: spread_m(terms),
            tolerance_m: self.tolerance_m,
        };
        let (before, period) = (std::mem::replace(&mut self.tick, frame.tick()), press.period_ticks as u64);
        let is_due = |number: usize| {
            let turn = |tick: Tick| (tick.0 + period - number as u64 % period) / period;
            turn(frame.tick()) != turn(before)
        };
        let mut unseated = Vec::new();
        for number in (0..self.shelf.end()).filter(|&number| is_due(number)) {
            self.issue(number, &press, &mut unseated);
        }
        for sitter in std::mem::take(&mut unseated) {
            self.seated.remove(&sitter.id);
            self.seat(sitter, &press);
        }
        self.seat_newcomers(&press);
        // A new page does not wait for its turn.
        for number in 0..self.shelf.end() {
            if self.shelf.get(number).is_some_and(|page| page.tick() == Tick(0)) {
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
        let page = self.shelf.take(number).filter(|page| !page.is_finished(press));
        let edition = page.map(|mut page| {
            let is_sparse = page.len() < FEW;
            let fits_earlier = |position: Vec3, sort: &Sort| {
                is_sparse && self.shelf.find_room(position, sort, press).is_some_and(|other| other < number)
            };
            let edition = page.issue(press, fits_earlier, unseated);
            self.shelf.put(number, page);
            edition
        });
        let editions = Arc::make_mut(&mut self.editions);
        editions.set(number, edition);
        editions.set_tolerance_m(self.tolerance_m);
    }

    /// The first pass does not take turns, so that a crowd appears at once.
    fn seat_newcomers(&mut self, press: &Press) {
        let step = if self.passes == 0 { 1 } else { ROUNDS };
        let most = self.seated.len() + MOST_NEWCOMERS;
        for (glance, place) in press.frame.glances().iter().zip(0..).skip(self.passes % step).step_by(step) {
            let id = glance.identity.id;
            if self.seated.len() == most {
                break;
            } else if id.0 != 0 && press.region.admits(glance.position) && !self.seated.contains(&id) {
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
            || !press.region.admits(glance.position)
            || matches!(visibility, Visibility::Only(groups) if groups.is_empty())
        {
            return;
        }
        let platform = frame.track(place as usize).latest().and_then(|it| it.state.transform.platform());
        let sort = Sort { visibility: visibility.clone(), platform };
        let number = self.shelf.find_room(glance.position, &sort, press).or_else(|| {
            let number = self.shelf.free_number()?;
            self.shelf.put(number, Page::new(number as u16, frame.tick(), sort, glance.position));
            Some(number)
        });
        if let Some(number) = number {
            sitter.place = place;
            self.shelf.seat(number, sitter);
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

fn spread_m(terms: &Terms) -> f32 {
    (terms.world.view_radius_m / 3.0).clamp(WIDEST_SPREAD_M / 2.0, WIDEST_SPREAD_M)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use glam::{Vec2, Vec3Swizzles};
    use tickmesh_wire::schema::{KindInfo, Shape};
    use tickmesh_world::{Rect, World};

    use super::*;
    use crate::format::records::Record;
    use crate::frame::{Identity, Showing, Track};
    use crate::session::tests::terms;

    /// The pages after some passes over stones, whose ids count from 1.
    fn pages(stones: &[Vec3], viewers: &[Vec3], passes: usize) -> Pages {
        let kinds = Arc::from([KindInfo::new("stone", Shape::None)]);
        let terms = Terms { kinds, ..terms(World::load("field:10").unwrap()) };
        let tick = Tick(1_000);
        let mut track = Track::default();
        track.push(Record { tick, ..Record::default() }, terms.world.rate);
        let mut frame = Frame::new(Rect { min: Vec2::ZERO, max: Vec2::splat(3_000.0) }, 50.0);
        for (place, &position) in stones.iter().enumerate() {
            let identity = Identity { id: EntityId(place as u64 + 1), ..Identity::default() };
            frame.show(place, Showing { identity, track: &track, position: Some(position), audience: None });
        }
        frame.finish(tick, &[], &[], &Arc::default());
        let mut region = Region::default();
        region.update(Duration::ZERO, viewers.iter().map(|viewer| viewer.xz()), Pages::reach_m(&terms));
        let mut pages = Pages::new();
        for _ in 0..passes {
            pages.update(&frame, &region, &terms);
        }
        pages
    }

    fn square(count: u16, columns: u16, step_m: f32) -> Vec<Vec3> {
        (0..count).map(|n| Vec3::new(f32::from(n % columns), 0.0, f32::from(n / columns)) * step_m).collect()
    }

    #[test]
    fn past_4_096_pages_an_entity_is_in_no_far_tier_unless_it_can_share_one() {
        // Each is too far from the others to share a page. The last stands beside the first.
        let stones = [square(4_097, 64, 30.0), vec![Vec3::NEG_X]].concat();
        let pages = pages(&stones, &stones, 1);
        assert_eq!(pages.editions.iter().count(), 4_096);
        let left_out = Vec::from_iter((1..=4_098).map(EntityId).filter(|id| !pages.seated.contains(id)));
        assert_eq!(left_out, [EntityId(4_097)]);
    }

    #[test]
    fn what_lies_between_two_distant_viewers_takes_no_page_from_them() {
        let stones = square(10_000, 100, 30.0);
        let pages = pages(&stones, &[stones[0], stones[9_999]], 1);
        assert!([1, 2, 101, 9_900, 9_999, 10_000].iter().all(|&id| pages.seated.contains(&EntityId(id))));
        assert!(pages.editions.iter().count() < 50);
    }

    #[test]
    fn a_host_of_newcomers_is_seated_over_several_passes() {
        let stones = square(12_000, 110, 0.5);
        let seated = |passes| pages(&stones, &[stones[6_050]], passes).seated.len();
        // A page whose first edition is too large gives some seats up again.
        assert!((MOST_NEWCOMERS / 2..=MOST_NEWCOMERS).contains(&seated(1)), "{}", seated(1));
        assert_eq!(seated(30), 12_000);
    }
}

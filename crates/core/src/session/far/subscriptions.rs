//! Which pages one client is sent, and when.

use std::time::Duration;

use glam::Vec3;
use tickmesh_wire::Tick;
use tickmesh_wire::bits::BitWriter;
use tickmesh_wire::crowd::FAR_PERIOD;

use super::edition::{Edition, Editions};
use crate::format::audience::Onlooker;
use crate::format::player::SentSnapshot;
use crate::frame::LEAVE_MARGIN_M;

/// netcode's usual prefix, sequence and tag, which the client's limit counts.
const OVERHEAD_BYTES: usize = 19;
/// A client may be sent this much of its limit at once.
const BURST_S: f64 = 0.25;
/// Where the link has room, the far tier may want this much more than the limit allows, and is then late now and then.
/// Leaving some out would be worse.
const OVERBOOKING: f64 = 1.3;
/// A link that has queued is filled no further than this, since its rate is still probed and cut.
const THIN_SHARE: f64 = 0.7;
/// A link never has room at once for more than it carries in this long.
const LONGEST_PAGE_S: f64 = 0.09;

/// What a client's link and the operator allow, in bytes a second.
#[derive(Clone, Copy)]
pub(crate) struct Allowance {
    pub(crate) link: f64,
    pub(crate) has_queued: bool,
    pub(crate) limit: f64,
}

struct Subscription {
    page: u16,
    first_tick: Tick,
    /// When it was last sent, and when the newest that the client acknowledged was.
    sent: Tick,
    acked: Tick,
}

#[derive(Default)]
pub(crate) struct Subscriptions {
    /// In order of page.
    all: Vec<Subscription>,
    /// Places in `all` of those to send in this pass, the most urgent last.
    due: Vec<(i64, usize)>,
    reach_m: f32,
    tolerance_m: f32,
    is_narrowed: bool,
    /// What the limit leaves for pages just now.
    credit_bytes: f64,
    /// Of all that is sent beside the pages.
    other_bytes_s: f64,
    counted_at: Duration,
}

impl Subscriptions {
    pub(crate) fn reach_m(&self) -> f32 {
        self.reach_m
    }

    /// How far from its true way the client can have drawn an entity.
    pub(crate) fn tolerance_m(&self) -> f32 {
        self.tolerance_m
    }

    /// Whether the client lacks the bandwidth for all that is in view.
    pub(crate) fn is_narrowed(&self) -> bool {
        self.is_narrowed
    }

    /// Takes the nearest pages that the allowance has room for, out to the view radius.
    pub(crate) fn choose(
        &mut self,
        editions: &Editions,
        onlooker: Onlooker,
        position: Vec3,
        radius_m: f32,
        allowance: Allowance,
    ) {
        self.reach_m = radius_m + LEAVE_MARGIN_M;
        self.tolerance_m = editions.tolerance_m();
        let Allowance { link, has_queued, limit } = allowance;
        let measure = |edition: &Edition| {
            let masthead = edition.masthead();
            let distance_m = position.max(masthead.bounds.0).min(masthead.bounds.1).distance(position);
            let is_wanted = distance_m < self.reach_m && masthead.sort.visibility.admits(onlooker);
            let is_too_large = || has_queued && edition.bits(Tick(0)) as f64 > 8.0 * link * LONGEST_PAGE_S;
            let bits = || if is_too_large() { f64::INFINITY } else { edition.usual_bits() as f64 };
            is_wanted.then(|| (distance_m, (masthead.number, masthead.first_tick), bits()))
        };
        let mut wanted: Vec<_> = editions.iter().filter_map(measure).collect();
        let bytes_s = (limit * OVERBOOKING).min(link * if has_queued { THIN_SHARE } else { OVERBOOKING });
        let mut room_bits = (bytes_s - self.other_bytes_s) * 8.0 * FAR_PERIOD.as_secs_f64();
        self.is_narrowed = wanted.iter().map(|(.., bits)| bits).sum::<f64>() > room_bits.max(0.0);
        if self.is_narrowed {
            wanted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            let first_without_room = wanted.iter().find(|(.., bits)| {
                room_bits -= bits;
                room_bits < 0.0
            });
            self.reach_m = first_without_room.map_or(self.reach_m, |(distance_m, ..)| *distance_m);
            wanted.retain(|(distance_m, ..)| *distance_m < self.reach_m);
            wanted.sort_unstable_by_key(|(_, page, _)| *page);
        }
        if !wanted.iter().map(|(_, page, _)| *page).eq(self.all.iter().map(|it| (it.page, it.first_tick))) {
            let renew = |&(_, (page, first_tick), _): &(f32, (u16, Tick), f64)| {
                let (sent, acked) =
                    self.find(page).map(|at| (self.all[at].sent, self.all[at].acked)).unwrap_or_default();
                Subscription { page, first_tick, sent, acked }
            };
            self.all = wanted.iter().map(renew).collect();
        }
    }

    fn find(&self, page: u16) -> Option<usize> {
        self.all.binary_search_by_key(&page, |subscription| subscription.page).ok()
    }

    pub(crate) fn handle_acked(&mut self, sent: &SentSnapshot) {
        for (page, place, tick) in sent.pages() {
            // It is nearly always still there, and a search would miss the cache at every step.
            let is_there = self.all.get(place).is_some_and(|it| it.page == page);
            if let Some(at) = if is_there { Some(place) } else { self.find(page) } {
                self.all[at].acked = self.all[at].acked.max(tick);
            }
        }
    }

    /// Finds the pages to send in a pass. One that has had no ack for `resend_ticks` is sent again.
    pub(crate) fn find_due(&mut self, editions: &Editions, tick: Tick, period_ticks: i64, resend_ticks: i64) {
        self.due.clear();
        for (at, &Subscription { page, first_tick, sent, acked }) in self.all.iter().enumerate() {
            let issued = editions.tick(page, first_tick);
            if issued > sent {
                // A fresh edition is still in time to be drawn, but a page that has missed one must not miss more.
                let has_missed_one = sent != Tick(0) && issued - sent > period_ticks;
                self.due.push((if has_missed_one { tick - sent } else { issued - tick }, at));
            } else if issued > acked && tick - sent >= resend_ticks {
                self.due.push((issued - tick, at));
            }
        }
        self.due.sort_unstable();
    }

    fn next_due<'a>(&self, editions: &'a Editions) -> Option<(&'a Edition, Tick)> {
        let subscription = &self.all[self.due.last()?.1];
        Some((editions.get(subscription.page)?, subscription.acked))
    }

    /// The size of the next page that is due, unless the client has had all that its limit allows.
    pub(crate) fn next_bytes(&self, editions: &Editions) -> Option<usize> {
        let (edition, acked) = self.next_due(editions).filter(|_| self.credit_bytes > 0.0)?;
        Some(edition.bits(acked).div_ceil(8))
    }

    /// Adds the pages that are due to a packet, as long as it stays within `room_bytes`. Returns how many bytes they take.
    pub(crate) fn write(
        &mut self,
        editions: &Editions,
        tick: Tick,
        room_bytes: usize,
        writer: &mut BitWriter,
        sent: &mut SentSnapshot,
    ) -> usize {
        let start = writer.len_bits() / 8;
        while let Some((edition, acked)) = self.next_due(editions)
            && self.credit_bytes > (writer.len_bits() / 8 - start) as f64
            && writer.len_bits() + edition.bits(acked) <= 8 * room_bytes
            && let Some((_, at)) = self.due.pop()
        {
            edition.write(acked, writer);
            self.all[at].sent = tick;
            sent.add_page(self.all[at].page, at);
        }
        writer.len_bits() / 8 - start
    }

    /// Counts a packet against the limit.
    pub(crate) fn note_packet(&mut self, now: Duration, bytes: usize, page_bytes: usize, limit_bytes_s: f64) {
        let elapsed_s = now.saturating_sub(std::mem::replace(&mut self.counted_at, now)).as_secs_f64();
        let burst_bytes = limit_bytes_s * BURST_S;
        let earned = (self.credit_bytes + limit_bytes_s * elapsed_s).min(burst_bytes);
        self.credit_bytes = (earned - (bytes + OVERHEAD_BYTES) as f64).max(-burst_bytes);
        let other_bytes = bytes + OVERHEAD_BYTES - page_bytes;
        self.other_bytes_s = self.other_bytes_s * (1.0 - elapsed_s).max(0.0) + other_bytes as f64;
    }
}

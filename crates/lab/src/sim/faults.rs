//! What is wrong at present, and what that does to messages, threads, clocks and the database.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rand::RngExt;
use rand::rngs::ChaCha20Rng;
use tickmesh_core::format;
use tickmesh_core::format::mesh::Message;
use tickmesh_core::format::storage::{Fence, Request};
use tickmesh_wire::ServerId;

use super::network::LATENCY;

/// The most that two servers' clocks may differ.
const MAX_SKEW: Duration = Duration::from_millis(100);
/// How long after a server was cut off a player may still come back without what it did there.
const CUT_OFF_MEMORY: Duration = Duration::from_secs(20);

/// What becomes of a request to the database. The zone sees the three failures alike.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    Answered,
    Refused,
    CommittedUnheard,
    /// It is committed only after the zone has been told that it failed.
    CommittedLate,
}

/// A server that cannot reach another. Control is server zero.
struct Partition {
    server: ServerId,
    /// `None` is everyone.
    from: Option<ServerId>,
    until: Duration,
}

#[derive(Default)]
pub(super) struct Faults {
    /// Whether a zone's first save, and its first adoption, fail more often than not.
    fails_firsts: bool,
    /// The generations that have sent one of those: a save if true.
    firsts: BTreeSet<(u32, bool)>,
    /// When each server was last frozen or parted until.
    cut_off_until: BTreeMap<ServerId, Duration>,
    /// The chance that a message between servers is lost, and that it is doubled or late.
    mishaps: f64,
    /// The chance that a thread is held up before a piece of work, beside that of a mishap.
    stalls: f64,
    is_skewed: bool,
    store_back_at: Duration,
    control_back_at: Duration,
    partitions: Vec<Partition>,
}

impl Faults {
    pub(super) fn has_store(&self, now: Duration) -> bool {
        now >= self.store_back_at
    }

    pub(super) fn has_control(&self, now: Duration) -> bool {
        now >= self.control_back_at.max(self.store_back_at)
    }

    pub(super) fn is_parted(&self, now: Duration, (from, to): (ServerId, ServerId)) -> bool {
        self.partitions.iter().any(|&Partition { server, from: other, until }| {
            now < until && [(from, to), (to, from)].iter().any(|&(a, b)| server == a && other.is_none_or(|it| it == b))
        })
    }

    /// The chance that a thread is held up before a piece of work.
    pub(super) fn stalls(&self) -> f64 {
        self.stalls.max(self.mishaps)
    }

    pub(super) fn part(&mut self, now: Duration, server: ServerId, from: Option<ServerId>, span: Duration) {
        let until = now + span;
        self.partitions.retain(|partition| partition.until > now);
        self.partitions.push(Partition { server, from, until });
        self.note_cut_off(server, until);
        if let Some(other) = from {
            self.note_cut_off(other, until);
        }
    }

    pub(super) fn stop_store(&mut self, until: Duration) {
        self.store_back_at = until;
    }

    pub(super) fn stop_control(&mut self, until: Duration) {
        self.control_back_at = until;
    }

    pub(super) fn skew_clocks(&mut self) {
        self.is_skewed = true;
    }

    pub(super) fn set_fails_firsts(&mut self, fails: bool) {
        self.fails_firsts = fails;
    }

    pub(super) fn set_mishaps(&mut self, chance: f64) {
        self.mishaps = chance;
    }

    pub(super) fn set_stalls(&mut self, chance: f64) {
        self.stalls = chance;
    }

    fn mishap(&self, rng: &mut ChaCha20Rng) -> bool {
        self.mishaps > 0.0 && rng.random_bool(self.mishaps)
    }

    pub(super) fn fate(&mut self, now: Duration, fence: Fence, request: &Request, rng: &mut ChaCha20Rng) -> Fate {
        let is_first = match request {
            Request::Checkpoint(piece) if !piece.rows.is_empty() || !piece.adopt.is_empty() => {
                self.firsts.insert((fence.generation, piece.adopt.is_empty()))
            }
            _ => false,
        };
        self.fate_of_any(now, is_first, rng)
    }

    pub(super) fn fate_of_any(&mut self, now: Duration, is_first: bool, rng: &mut ChaCha20Rng) -> Fate {
        if now < self.store_back_at {
            Fate::Refused
        } else if self.fails_firsts && is_first && rng.random_bool(0.75) || self.mishap(rng) {
            [Fate::Refused, Fate::CommittedUnheard, Fate::CommittedLate][rng.random_range(0..3)]
        } else {
            Fate::Answered
        }
    }

    pub(super) fn was_cut_off(&self, now: Duration, server: ServerId) -> bool {
        self.cut_off_until.get(&server).is_some_and(|&until| now < until + CUT_OFF_MEMORY)
    }

    pub(super) fn note_cut_off(&mut self, server: ServerId, until: Duration) {
        let known = self.cut_off_until.entry(server).or_default();
        *known = until.max(*known);
    }

    pub(super) fn pick_skew(&self, rng: &mut ChaCha20Rng) -> Duration {
        if self.is_skewed { MAX_SKEW.mul_f64(rng.random()) } else { Duration::ZERO }
    }

    pub(super) fn store_delay(&self, rng: &mut ChaCha20Rng) -> Duration {
        Duration::from_millis(if self.mishap(rng) { rng.random_range(0..4_000) } else { 1 })
    }

    /// The copies of a message that arrive, each with its delay.
    pub(super) fn carry(
        &self,
        now: Duration,
        route: (ServerId, ServerId),
        message: Message,
        rng: &mut ChaCha20Rng,
    ) -> Vec<(Duration, Message)> {
        if self.is_parted(now, route) || self.mishap(rng) {
            return Vec::new();
        }
        let bytes = format::encode(&message);
        let late = self.mishap(rng).then(|| Duration::from_millis(rng.random_range(0..1_000)));
        let decode = |delay| (delay, format::decode(&bytes).expect("a message decodes as it was encoded"));
        [LATENCY].into_iter().chain(late).map(decode).collect()
    }
}

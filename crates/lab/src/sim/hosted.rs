//! A zone and its groups of sessions. Each group does its work after a seeded delay, as if on a thread of its own.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use rand::rngs::ChaCha20Rng;
use rand::{RngExt, SeedableRng};
use tickmesh_core::hosting::Event;
use tickmesh_core::session::{Group, Work};
use tickmesh_core::zone::Zone;

use super::records::Records;
use super::stopwatch::Job;

/// How long a thread takes to wake.
const MAX_WAKE_US: u64 = 200;
/// A thread that is stalled misses a few ticks.
const MAX_STALL_US: u64 = 100_000;

struct Thread {
    group: Group,
    /// In order, each with when it may be done.
    queue: VecDeque<(Duration, Work)>,
}

pub(super) struct Hosted {
    pub(super) zone: Zone,
    threads: BTreeMap<usize, Thread>,
    events: Vec<Event>,
    rng: ChaCha20Rng,
}

impl Hosted {
    pub(super) fn new(zone: Zone, seed: [u8; 32]) -> Self {
        Self { zone, threads: BTreeMap::new(), events: Vec::new(), rng: ChaCha20Rng::from_seed(seed.map(|byte| !byte)) }
    }

    /// Queues the zone's new work, and does what is due. `stalls` is the chance that a thread is held up.
    pub(super) fn run_groups(&mut self, now: Duration, stalls: f64, records: &mut Records) {
        self.queue_work(now, stalls);
        for (&number, thread) in &mut self.threads {
            while let Some((_, work)) = thread.queue.pop_front_if(|(at, _)| *at <= now) {
                let results = thread.group.run(now, work);
                records.count(&results.tally);
                self.events.extend(results.events);
                if let Some(batch) = results.batch {
                    records.stopwatch.time(Job::Zone, || self.zone.handle_batch(now, number, batch));
                }
            }
        }
    }

    pub(super) fn queue_work(&mut self, now: Duration, stalls: f64) {
        for (number, work) in self.zone.take_work() {
            let new = || Thread { group: Group::new(work.terms(), self.rng.random()), queue: VecDeque::new() };
            let thread = self.threads.entry(number).or_insert_with(new);
            let longest_us = if self.rng.random_bool(stalls) { MAX_STALL_US } else { MAX_WAKE_US };
            thread.queue.push_back((now + Duration::from_micros(self.rng.random_range(1..longest_us)), work));
        }
    }

    /// When a group has work to do, or the pass under way must go on.
    pub(super) fn next_at(&self) -> Option<Duration> {
        let work = self.threads.values().filter_map(|thread| Some(thread.queue.front()?.0));
        work.chain(self.zone.is_collecting().then(|| self.zone.due_at())).min()
    }

    pub(super) fn take_events(&mut self) -> Vec<Event> {
        self.events.extend(self.zone.take_events());
        std::mem::take(&mut self.events)
    }
}

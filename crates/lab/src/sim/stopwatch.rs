//! Adds up the real time that the servers' logic takes, for benchmarks.

use std::time::Duration;

/// What the time is spent on.
#[derive(Clone, Copy)]
pub(super) enum Job {
    /// Anything in a gateway or a zone server. It includes the next two.
    Server,
    /// What a zone's own thread does.
    Zone,
    /// The simulator's own notes, which are no part of a server.
    Notes,
    /// Control's rounds.
    Rounds,
    /// Its answers to heartbeats.
    Heartbeats,
}

/// It reads zero until it has a clock.
#[derive(Default)]
pub(super) struct Stopwatch {
    clock: Option<Box<dyn Fn() -> Duration>>,
    totals: [Duration; 5],
}

impl Stopwatch {
    pub(super) fn set_clock(&mut self, clock: impl Fn() -> Duration + 'static) {
        self.clock = Some(Box::new(clock));
    }

    pub(super) fn start(&self) -> Duration {
        self.clock.as_ref().map(|clock| clock()).unwrap_or_default()
    }

    pub(super) fn stop(&mut self, job: Job, start: Duration) {
        self.totals[job as usize] += self.start() - start;
    }

    pub(super) fn time<T>(&mut self, job: Job, work: impl FnOnce() -> T) -> T {
        let (start, result) = (self.start(), work());
        self.stop(job, start);
        result
    }

    pub(super) fn total(&self, job: Job) -> Duration {
        self.totals[job as usize]
    }
}

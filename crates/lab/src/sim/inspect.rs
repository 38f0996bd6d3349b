//! The insides of a simulated cluster, for tickmesh's own tests and benchmarks.

use std::time::Duration;

use tickmesh_core::format::order::{Order, PlayerReport};
use tickmesh_core::memory_store::MemoryStore;
use tickmesh_core::tally::Tally;
use tickmesh_core::zone::Zone;
use tickmesh_wire::ServerId;

use super::Sim;
use super::stopwatch::Job;

/// What a [`Sim`] shows of the servers' own types. `tickmesh` does not re-export it, so those stay free to change.
pub trait Inspect {
    /// What the servers have counted so far.
    fn tally(&self) -> &Tally;

    /// Starts adding up the real time that gateways and zone servers take, by a clock of the caller's.
    fn time_servers(&mut self, clock: impl Fn() -> Duration + 'static);

    /// What [`Self::time_servers`] has added up.
    fn server_time(&self) -> Duration;

    /// The part of that which zones' own threads would take.
    fn zone_time(&self) -> Duration;

    /// The real time that control has taken for its rounds, and for heartbeats.
    fn control_time(&self) -> (Duration, Duration);

    /// Of all heartbeats and their answers.
    fn control_bytes(&self) -> usize;

    /// How many pairs of zone servers have sent each other anything.
    fn zone_links(&self) -> usize;

    /// How many frames [`Sim::checks_replays`] has had compared. The first few after a keyframe are compared twice.
    fn replayed_frames(&self) -> u64;

    /// Sets the time that a zone is told it took for each player in a pass.
    fn set_player_cost(&mut self, cost: Duration);

    /// Sets the chance that a group of sessions is held up for up to 100 ms before a piece of work.
    fn stall_threads(&mut self, chance: f64);

    /// The database.
    fn store(&self) -> &MemoryStore;

    /// The database, to arrange or to damage.
    fn store_mut(&mut self) -> &mut MemoryStore;

    /// Every zone that runs anywhere, with its server. One that has been deposed and does not know yet is among them.
    fn zones(&self) -> impl Iterator<Item = (ServerId, &Zone)>;

    /// Gives an operator's order to every zone that is not frozen.
    fn obey(&mut self, order: &Order) -> Vec<PlayerReport>;
}

#[doc(hidden)]
impl Inspect for Sim {
    fn tally(&self) -> &Tally {
        self.records.tally()
    }

    fn time_servers(&mut self, clock: impl Fn() -> Duration + 'static) {
        self.records.stopwatch.set_clock(clock);
    }

    fn server_time(&self) -> Duration {
        self.records.stopwatch.total(Job::Server) - self.records.stopwatch.total(Job::Notes)
    }

    fn zone_time(&self) -> Duration {
        self.records.stopwatch.total(Job::Zone)
    }

    fn control_time(&self) -> (Duration, Duration) {
        (self.records.stopwatch.total(Job::Rounds), self.records.stopwatch.total(Job::Heartbeats))
    }

    fn control_bytes(&self) -> usize {
        self.control.bytes()
    }

    fn zone_links(&self) -> usize {
        let servers = self.zone_servers();
        self.network.links().iter().filter(|(one, other)| servers.contains(one) && servers.contains(other)).count()
    }

    fn replayed_frames(&self) -> u64 {
        self.replays.frames()
    }

    fn set_player_cost(&mut self, cost: Duration) {
        self.processes.set_player_cost(cost);
    }

    fn stall_threads(&mut self, chance: f64) {
        self.network.faults_mut().set_stalls(chance);
    }

    fn store(&self) -> &MemoryStore {
        &self.store
    }

    fn store_mut(&mut self) -> &mut MemoryStore {
        &mut self.store
    }

    fn zones(&self) -> impl Iterator<Item = (ServerId, &Zone)> {
        self.processes.zones()
    }

    fn obey(&mut self, order: &Order) -> Vec<PlayerReport> {
        self.processes.awake_zones(self.network.now()).flat_map(|zone| zone.obey(order)).collect()
    }
}

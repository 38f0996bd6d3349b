//! What happens when: the clock, and the messages and requests that are on their way.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::ChaCha20Rng;
use tickmesh_core::cluster::bulletin::Bulletin;
use tickmesh_core::cluster::worlds::{WorldOutcome, WorldTask};
use tickmesh_core::format::actor_storage::{ActorReply, ActorRequest};
use tickmesh_core::format::mesh::{Message, ZoneMessage};
use tickmesh_core::format::storage::{Fence, Request};
use tickmesh_core::memory_store::MemoryStore;
use tickmesh_wire::worlds::WorldNumber;
use tickmesh_wire::{ServerId, ZoneId};

use super::faults::{Fate, Faults};

/// One way, within a data centre.
pub(super) const LATENCY: Duration = Duration::from_micros(300);
/// How long a database that is away takes to fail a request.
const STORE_TIMEOUT: Duration = Duration::from_secs(2);

/// What reaches a process.
pub(super) enum Input {
    Wake,
    /// A group of sessions has work that is due, or a zone can wait for one no longer.
    Threads,
    Heartbeat,
    Drain,
    Datagram(SocketAddr, Vec<u8>),
    Message(ServerId, Message),
    Bulletin(Bulletin),
    ZoneMessage(ZoneId, ZoneMessage),
    /// The answer to a request of the shared actors.
    ActorReply(u64, Option<ActorReply>),
    World(WorldNumber, WorldOutcome),
}

pub(super) enum Happening {
    At(ServerId, Input),
    Bot(usize),
    Store(ServerId, Fence, u64, Request),
    /// A request that its zone has been told has failed.
    LateCommit(Fence, Request),
    ActorStore(ServerId, u64, ActorRequest),
    LateActorCommit(ActorRequest),
    WorldTask(ServerId, WorldTask),
    Plan,
}

/// A gateway's address holds its id.
pub(super) fn gateway_at(address: SocketAddr) -> ServerId {
    ServerId(address.port().into())
}

/// Carries everything between the parts of a cluster, as its faults allow.
pub(super) struct Network {
    now: Duration,
    /// By time, and then in the order of scheduling.
    agenda: BTreeMap<(Duration, u64), Happening>,
    scheduled: u64,
    /// The pairs of servers that have had business, the lower first.
    links: BTreeSet<(ServerId, ServerId)>,
    faults: Faults,
    rng: ChaCha20Rng,
}

impl Network {
    pub(super) fn new(now: Duration, seed: u64) -> Self {
        let rng = ChaCha20Rng::seed_from_u64(seed);
        Self { now, agenda: BTreeMap::new(), scheduled: 0, links: BTreeSet::new(), faults: Faults::default(), rng }
    }

    pub(super) fn now(&self) -> Duration {
        self.now
    }

    /// What all of a run's chance is drawn from.
    pub(super) fn rng(&mut self) -> &mut ChaCha20Rng {
        &mut self.rng
    }

    pub(super) fn faults(&self) -> &Faults {
        &self.faults
    }

    pub(super) fn faults_mut(&mut self) -> &mut Faults {
        &mut self.faults
    }

    pub(super) fn pick_skew(&mut self) -> Duration {
        self.faults.pick_skew(&mut self.rng)
    }

    /// Takes the next thing that happens by `end`, and moves the clock to it.
    pub(super) fn poll_happening(&mut self, end: Duration) -> Option<Happening> {
        let ((at, _), happening) = self.agenda.first_entry().filter(|entry| entry.key().0 <= end)?.remove_entry();
        self.now = self.now.max(at);
        Some(happening)
    }

    pub(super) fn skip_to(&mut self, end: Duration) {
        self.now = end;
    }

    pub(super) fn schedule(&mut self, at: Duration, happening: Happening) {
        self.scheduled += 1;
        self.agenda.insert((at, self.scheduled), happening);
    }

    pub(super) fn links(&self) -> &BTreeSet<(ServerId, ServerId)> {
        &self.links
    }

    pub(super) fn send(&mut self, from: ServerId, to: ServerId, message: Message) {
        self.links.insert((from.min(to), from.max(to)));
        for (delay, message) in self.faults.carry(self.now, (from, to), message, &mut self.rng) {
            self.schedule(self.now + delay, Happening::At(to, Input::Message(from, message)));
        }
    }

    pub(super) fn ask_store(&mut self, from: ServerId, fence: Fence, id: u64, request: Request) {
        let at = self.now + self.faults.store_delay(&mut self.rng);
        self.schedule(at, Happening::Store(from, fence, id, request));
    }

    pub(super) fn answer(&mut self, store: &mut MemoryStore, from: ServerId, fence: Fence, id: u64, request: Request) {
        let mut reply = None;
        match self.faults.fate(self.now, fence, &request, &mut self.rng) {
            Fate::Answered => reply = Some(store.execute(fence, request)),
            Fate::Refused => {}
            Fate::CommittedUnheard => _ = store.execute(fence, request),
            Fate::CommittedLate => self.schedule(self.now + 2 * STORE_TIMEOUT, Happening::LateCommit(fence, request)),
        }
        let at = self.time_of_answer(reply.is_some());
        let message = ZoneMessage::Stored { generation: fence.generation, id, reply: reply.map(Box::new) };
        self.schedule(at, Happening::At(from, Input::ZoneMessage(fence.zone, message)));
    }

    fn time_of_answer(&mut self, is_heard: bool) -> Duration {
        self.now + if is_heard { self.faults.store_delay(&mut self.rng) } else { STORE_TIMEOUT }
    }

    pub(super) fn ask_for_actors(&mut self, from: ServerId, id: u64, request: ActorRequest) {
        let at = self.now + self.faults.store_delay(&mut self.rng);
        self.schedule(at, Happening::ActorStore(from, id, request));
    }

    pub(super) fn answer_actors(&mut self, store: &mut MemoryStore, from: ServerId, id: u64, request: ActorRequest) {
        let mut reply = None;
        match self.faults.fate_of_any(self.now, false, &mut self.rng) {
            Fate::Answered => reply = Some(store.execute_for_actors(request)),
            Fate::Refused => {}
            Fate::CommittedUnheard => _ = store.execute_for_actors(request),
            Fate::CommittedLate => self.schedule(self.now + 2 * STORE_TIMEOUT, Happening::LateActorCommit(request)),
        }
        let at = self.time_of_answer(reply.is_some());
        self.schedule(at, Happening::At(from, Input::ActorReply(id, reply)));
    }
}

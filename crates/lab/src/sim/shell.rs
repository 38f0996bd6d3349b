//! The simulator's shells: what the services do with threads and sockets, done with plain calls.

use std::collections::{BTreeMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use rand::rngs::ChaCha20Rng;
use rand::{RngExt, SeedableRng};
use tickmesh_core::actors::{Actors, Output};
use tickmesh_core::cluster::bulletin::{Bulletin, Subscriber};
use tickmesh_core::cluster::gateway::{Gateway, UPSTREAM_INTERVAL};
use tickmesh_core::cluster::node::{Action, Node};
use tickmesh_core::cluster::worlds::WorldTask;
use tickmesh_core::format::directory::Directory;
use tickmesh_core::hosting::Call;
use tickmesh_core::zone::{Env, Zone};
use tickmesh_wire::{ServerId, ZoneId};

use super::bots::Bots;
use super::hosted::Hosted;
use super::network::{Happening, Input, Network};
use super::records::Records;
use super::stopwatch::Job;

/// The longest that a server takes to load a world, and to place its markers.
const MAX_LOAD_MS: u64 = 1_500;
const MAX_PLACE_MS: u64 = 100;

pub(super) struct ZoneServer {
    node: Node,
    actors: Actors,
    zones: BTreeMap<ZoneId, Hosted>,
    calls: Vec<(ZoneId, Call)>,
    /// When an [`Input::Threads`] is on its way.
    threads_at: Option<Duration>,
}

/// What a process can reach while it handles one input.
pub(super) struct Shell<'a> {
    pub(super) id: ServerId,
    /// By the process's own clock.
    pub(super) now: Duration,
    pub(super) has_chores: bool,
    pub(super) env: &'a Arc<Env>,
    pub(super) subscriber: &'a mut Subscriber,
    pub(super) player_cost: Duration,
    pub(super) network: &'a mut Network,
    pub(super) bots: &'a mut Bots,
    pub(super) records: &'a mut Records,
}

impl Shell<'_> {
    fn read(&mut self, bulletin: &Bulletin) -> Arc<Directory> {
        self.subscriber.handle_bulletin(bulletin).expect("a directory decodes as it was encoded")
    }

    /// Returns when to wake it next, unless it has exited.
    pub(super) fn run_gateway(&mut self, gateway: &mut Gateway, input: Input) -> Option<Duration> {
        let now = self.now;
        if self.has_chores {
            gateway.handle_time(now);
            self.records.count(&gateway.take_tally());
        }
        match input {
            Input::Datagram(from, mut bytes) => gateway.handle_datagram(now, from, &mut bytes),
            Input::Message(from, message) => gateway.handle_message(now, from, message),
            Input::Bulletin(bulletin) => {
                let directory = self.read(&bulletin);
                gateway.handle_directory(&directory);
                gateway.note_pack(directory.newest_world());
            }
            Input::Drain => gateway.drain(now),
            Input::Wake => {
                for (to, message) in gateway.take_messages() {
                    self.network.send(self.id, to, message);
                }
            }
            Input::Heartbeat | Input::Threads | Input::ZoneMessage(..) | Input::ActorReply(..) | Input::World(..) => {}
        }
        gateway.flush_datagrams(|datagrams| {
            for (to, bytes) in datagrams {
                self.bots.receive(self.network, to.remote, bytes);
            }
        });
        (!gateway.is_drained(now)).then_some(now + UPSTREAM_INTERVAL)
    }

    pub(super) fn run_zone_server(&mut self, server: &mut ZoneServer, input: Input) -> Option<Duration> {
        let now = self.now;
        if self.has_chores {
            server.node.handle_time(now);
            server.poll_calls();
            self.records.count(&server.node.take_tally());
            server.actors.handle_time(now);
            self.records.count(&server.actors.take_tally());
        }
        match input {
            Input::Message(from, message) => server.node.handle_message(now, from, message),
            Input::Bulletin(bulletin) => {
                let directory = self.read(&bulletin);
                server.actors.handle_directory(directory.clone());
                server.node.handle_directory(now, directory);
            }
            Input::ActorReply(id, reply) => server.actors.handle_reply(now, id, reply),
            Input::ZoneMessage(zone, message) => server.node.handle_zone_message(zone, message),
            Input::World(number, outcome) => server.node.handle_world(now, number, outcome),
            Input::Drain => server.node.drain(now),
            Input::Wake => {
                for hosted in server.zones.values_mut() {
                    self.records.stopwatch.time(Job::Zone, || hosted.zone.begin_pass(now));
                }
            }
            Input::Threads => server.threads_at = None,
            Input::Heartbeat | Input::Datagram(..) => {}
        }
        for hosted in server.zones.values_mut() {
            self.run_zone(hosted);
        }
        self.settle(server);
        let threads_at = server.zones.values().filter_map(Hosted::next_at).min();
        if let Some(at) = threads_at.filter(|&at| server.threads_at.is_none_or(|known| at < known)) {
            server.threads_at = Some(at);
            self.network.schedule(self.network.now() + at.saturating_sub(now), Happening::At(self.id, Input::Threads));
        }
        // A zone that arrives between two wakes is due at the next tick, like any other.
        let rate = self.env.world.rate;
        (!server.node.is_drained(now)).then_some(rate.time_of(rate.tick_at(now) + 1))
    }

    /// Does what is due in a zone's groups, and ends its pass if it has their batches or can wait no longer.
    fn run_zone(&mut self, hosted: &mut Hosted) {
        let now = self.now;
        hosted.run_groups(now, self.network.faults().stalls(), self.records);
        let zone = &mut hosted.zone;
        if zone.is_collecting() && now >= zone.due_at() {
            self.records.stopwatch.time(Job::Zone, || zone.simulate(now));
            self.records.note_pass(self.id, zone);
            self.records.stopwatch.time(Job::Zone, || zone.finish_pass());
            self.records.count(&zone.take_tally());
            zone.add_time(Duration::ZERO, self.player_cost * zone.players() as u32);
        }
    }

    /// Passes events to the node and carries out its actions, until there are none.
    fn settle(&mut self, server: &mut ZoneServer) {
        let now = self.now;
        let mut actions = VecDeque::new();
        loop {
            for (&zone, hosted) in &mut server.zones {
                hosted.queue_work(now, self.network.faults().stalls());
                for event in hosted.take_events() {
                    server.node.handle_event(now, zone, hosted.zone.epoch(), event);
                }
            }
            for output in server.actors.take_outputs() {
                match output {
                    Output::Store(id, request) => self.network.ask_for_actors(self.id, id, request),
                    Output::Wake(actors) => server.node.wake(actors),
                    Output::News(news) => server.node.publish(now, news),
                    Output::Warn(text) => self.records.warn(text),
                }
            }
            actions.extend(server.node.take_actions());
            match actions.pop_front() {
                None => return,
                Some(Action::Send(to, message)) => self.network.send(self.id, to, message),
                Some(Action::Start(start)) => {
                    let seed: [u8; 32] = self.network.rng().random();
                    let zone = Zone::new(now, self.env, start, seed);
                    server.zones.insert(zone.id(), Hosted::new(zone, seed));
                }
                Some(Action::Stop(zone)) => _ = server.zones.remove(&zone),
                Some(Action::Deliver(zone, input)) => {
                    if let Some(hosted) = server.zones.get_mut(&zone) {
                        self.records.stopwatch.time(Job::Zone, || hosted.zone.handle(now, input));
                    }
                }
                Some(Action::Store(fence, request_id, request)) => {
                    self.network.ask_store(self.id, fence, request_id, request)
                }
                Some(Action::Call(zone, call)) => server.calls.push((zone, call)),
                Some(Action::Wake(actors)) => server.actors.handle_wake(now, actors),
                Some(Action::World(task)) => {
                    let longest_ms = if matches!(task, WorldTask::Load(_)) { MAX_LOAD_MS } else { MAX_PLACE_MS };
                    let at = self.network.now() + Duration::from_millis(self.network.rng().random_range(1..longest_ms));
                    self.network.schedule(at, Happening::WorldTask(self.id, task));
                }
                Some(Action::Switch(loaded)) => server.actors.set_world(loaded.world),
                Some(Action::Keep(_, excerpt)) => self.records.keep(&excerpt),
                Some(Action::Warn(_, text)) => self.records.warn(text),
            }
        }
    }
}

impl ZoneServer {
    pub(super) fn new(id: ServerId, env: &Env) -> Self {
        // The key follows from the run's seed.
        let seed = ChaCha20Rng::seed_from_u64(ChaCha20Rng::from_seed(env.token_key).random::<u64>() ^ id.0).random();
        let actors = Actors::new(id, env.world.clone(), env.rules.clone(), seed);
        Self {
            node: Node::new(id, id.to_string()).with_threads(env.threads),
            actors,
            zones: BTreeMap::new(),
            calls: Vec::new(),
            threads_at: None,
        }
    }

    pub(super) fn node(&self) -> &Node {
        &self.node
    }

    pub(super) fn zones(&self) -> impl Iterator<Item = &Zone> {
        self.zones.values().map(|hosted| &hosted.zone).filter(|zone| !zone.is_gone())
    }

    pub(super) fn zones_mut(&mut self) -> impl Iterator<Item = &mut Zone> {
        self.zones.values_mut().map(|hosted| &mut hosted.zone)
    }

    /// There is no async runtime here, so a call that needs one panics, and fails.
    fn poll_calls(&mut self) {
        for (zone, mut call) in std::mem::take(&mut self.calls) {
            let poll = || call.future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
            match catch_unwind(AssertUnwindSafe(poll)) {
                Ok(Poll::Pending) => self.calls.push((zone, call)),
                Ok(Poll::Ready(message)) => self.node.handle_zone_message(zone, call.caller.answer(Some(message))),
                Err(_) => self.node.handle_zone_message(zone, call.caller.answer(None)),
            }
        }
    }
}

//! A zone server in a small world, driven by plain calls that can be recorded and played again.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickmesh_core::Rules;
use tickmesh_core::cluster::node::{Action, Node};
use tickmesh_core::format::directory::Directory;
use tickmesh_core::format::mesh::Message;
use tickmesh_core::format::order::Order;
use tickmesh_core::format::storage::{Fence, Request};
use tickmesh_core::tally::Tally;
use tickmesh_core::zone::{Env, Zone};
use tickmesh_frontier::Frontier;
use tickmesh_wire::{ServerId, ZoneId};
use tickmesh_world::World;

pub(super) const WORLD: &str = r#"
level.builtin = "field:40"
zones = [{ name = "west", min = [-20, -20], max = [0, 20] }, { name = "east", min = [0, -20], max = [20, 20] }]
spawns = [{ position = [-8, 0, 6] }, { position = [-6, 0, 0] }, { position = [3, 0, 0] }]
doors = [{ name = "gate", min = [-9, 0, -1], max = [-8.8, 3, 1] }]
markers = [
    { name = "crate", position = [-6, 0.5, -4] },
    { name = "creature", position = [-12, 0, -8] },
    { name = "pickup", position = [-6, 0.5, 1] },
    { name = "portal", position = [-5, 0, 0] },
    { name = "ship", position = [9, 1, 9] },
]
maps.crypt = { instanced = true, level.builtin = "field:10" }
"#;

pub(super) static ENV: LazyLock<Env> = LazyLock::new(|| {
    let world = Arc::new(World::parse(WORLD, "fuzz.toml".as_ref()).unwrap());
    Env {
        world,
        rules: Arc::new(Rules::new(Frontier).unwrap()),
        placements: Arc::default(),
        token_key: [7; 32],
        threads: 0,
    }
});

pub(super) fn next_tick_at(now: Duration) -> Duration {
    ENV.world.rate.time_of(ENV.world.rate.tick_at(now) + 1)
}

/// All that reaches a zone server.
#[derive(Clone, Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "a tape has few")]
pub(super) enum Entry {
    Tick,
    Directory(Directory),
    Message(ServerId, Message),
    Order(Order),
}

pub(super) struct Host {
    pub(super) now: Duration,
    pub(super) sent: Vec<(ServerId, Message)>,
    pub(super) requests: Vec<(Fence, u64, Request)>,
    pub(super) warnings: Vec<String>,
    pub(super) tally: Tally,
    node: Node,
    zones: BTreeMap<ZoneId, Zone>,
}

impl Host {
    pub(super) fn new(now: Duration, id: ServerId) -> Self {
        let (sent, requests, warnings, tally, zones) = Default::default();
        Self { now, sent, requests, warnings, tally, node: Node::new(id, id.to_string()), zones }
    }

    pub(super) fn zones(&self) -> impl Iterator<Item = &Zone> {
        self.zones.values()
    }

    pub(super) fn handle(&mut self, entry: Entry) {
        match entry {
            Entry::Tick => self.tick(),
            Entry::Directory(directory) => self.node.handle_directory(self.now, Arc::new(directory)),
            Entry::Message(from, message) => self.node.handle_message(self.now, from, message),
            Entry::Order(order) => self.zones.values_mut().for_each(|zone| drop(zone.obey(&order))),
        }
        self.settle();
        self.tally.merge(&self.node.take_tally());
    }

    fn tick(&mut self) {
        self.now = next_tick_at(self.now);
        self.node.handle_time(self.now);
        for zone in self.zones.values_mut() {
            zone.begin_pass(self.now);
            if !zone.is_collecting() {
                continue;
            }
            zone.simulate(self.now);
            zone.finish_pass();
            self.tally.merge(&zone.take_tally());
        }
    }

    fn settle(&mut self) {
        let mut actions = VecDeque::new();
        loop {
            for zone in self.zones.values_mut() {
                for event in zone.take_events() {
                    self.node.handle_event(self.now, zone.id(), zone.epoch(), event);
                }
            }
            actions.extend(self.node.take_actions());
            match actions.pop_front() {
                None => return,
                Some(Action::Send(to, message)) => self.sent.push((to, message)),
                Some(Action::Start(start)) => {
                    let zone = Zone::new(self.now, &ENV, start, [1; 32]);
                    self.zones.insert(zone.id(), zone);
                }
                Some(Action::Stop(zone)) => drop(self.zones.remove(&zone)),
                Some(Action::Deliver(zone, input)) => {
                    self.zones.entry(zone).and_modify(|zone| zone.handle(self.now, input));
                }
                Some(Action::Store(fence, id, request)) => self.requests.push((fence, id, request)),
                Some(Action::Call(..)) => unreachable!("frontier makes no calls"),
                // This host has no packs, so it stays in its world.
                Some(Action::Wake(_) | Action::World(_) | Action::Switch(..) | Action::Keep(..)) => {}
                Some(Action::Warn(_, text)) => self.warnings.push(text),
            }
        }
    }
}

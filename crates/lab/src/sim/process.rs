//! The gateways and zone servers that run, each with its own clock.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use rand::RngExt;
use tickmesh_core::cluster::bulletin::Subscriber;
use tickmesh_core::cluster::gateway::{CHORE_INTERVAL, Gateway, GatewayConfig};
use tickmesh_core::format::directory::Report;
use tickmesh_core::memory_store::MemoryStore;
use tickmesh_core::zone::{Env, Zone};
use tickmesh_wire::ServerId;

use super::bots::Bots;
use super::network::{Happening, Input, Network};
use super::records::Records;
use super::shell::{Shell, ZoneServer};
use super::stopwatch::Job;

/// What a zone is told that it took for each player in a pass, since a measured time would differ from run to run.
const PLAYER_COST: Duration = Duration::from_micros(20);

enum Role {
    Gateway(Box<Gateway>),
    Zone(Box<ZoneServer>),
}

struct Process {
    role: Role,
    subscriber: Subscriber,
    /// How far its clock is ahead.
    skew: Duration,
    frozen_until: Duration,
    chores_at: Duration,
}

impl Process {
    fn zone_server(&self) -> Option<&ZoneServer> {
        if let Role::Zone(server) = &self.role { Some(server) } else { None }
    }

    fn zone_server_mut(&mut self) -> Option<&mut ZoneServer> {
        if let Role::Zone(server) = &mut self.role { Some(server) } else { None }
    }
}

pub(super) struct Processes {
    env: Arc<Env>,
    running: BTreeMap<ServerId, Process>,
    started: u64,
    player_cost: Duration,
}

impl Processes {
    pub(super) fn new(env: Arc<Env>) -> Self {
        Self { env, running: BTreeMap::new(), started: 0, player_cost: PLAYER_COST }
    }

    pub(super) fn set_player_cost(&mut self, cost: Duration) {
        self.player_cost = cost;
    }

    fn start(&mut self, network: &mut Network, role: impl FnOnce(ServerId, &mut Network) -> Role) -> ServerId {
        self.started += 1;
        let id = ServerId(self.started);
        let now = network.now();
        let skew = network.pick_skew();
        self.running.insert(
            id,
            Process {
                role: role(id, network),
                subscriber: Subscriber::default(),
                skew,
                frozen_until: now,
                chores_at: now,
            },
        );
        network.schedule(now, Happening::At(id, Input::Wake));
        network.schedule(now, Happening::At(id, Input::Heartbeat));
        id
    }

    pub(super) fn start_zone_server(&mut self, network: &mut Network) -> ServerId {
        let env = self.env.clone();
        self.start(network, |id, _| Role::Zone(Box::new(ZoneServer::new(id, &env))))
    }

    pub(super) fn start_gateway(&mut self, network: &mut Network) -> ServerId {
        let token_key = self.env.token_key;
        self.start(network, |id, network| {
            let public_address: SocketAddr = (Ipv4Addr::LOCALHOST, id.0 as u16).into();
            let challenge_key = network.rng().random();
            let config = GatewayConfig {
                id,
                public_address,
                token_key,
                second_token_key: None,
                pack_url: Some(format!("http://{public_address}")),
                challenge_key,
                max_clients: 100_000,
            };
            Role::Gateway(Box::new(Gateway::new(config)))
        })
    }

    pub(super) fn kill(&mut self, id: ServerId) {
        self.running.remove(&id);
    }

    pub(super) fn freeze(&mut self, id: ServerId, until: Duration) {
        if let Some(process) = self.running.get_mut(&id) {
            process.frozen_until = until;
        }
    }

    pub(super) fn skew_clocks(&mut self, network: &mut Network) {
        for process in self.running.values_mut() {
            process.skew = process.skew.max(network.pick_skew());
        }
    }

    /// When a process is awake from, unless it has ended.
    pub(super) fn frozen_until(&self, id: ServerId) -> Option<Duration> {
        self.running.get(&id).map(|process| process.frozen_until)
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = ServerId> {
        self.running.keys().copied()
    }

    pub(super) fn zone_servers(&self) -> Vec<ServerId> {
        self.ids().filter(|id| self.running[id].zone_server().is_some()).collect()
    }

    pub(super) fn gateways(&self) -> Vec<ServerId> {
        self.ids().filter(|id| self.running[id].zone_server().is_none()).collect()
    }

    pub(super) fn is_healthy(&self) -> bool {
        self.running.values().filter_map(Process::zone_server).all(|server| server.node().is_healthy())
    }

    pub(super) fn report(&self, id: ServerId) -> Report {
        match &self.running[&id].role {
            Role::Gateway(gateway) => gateway.report(),
            Role::Zone(server) => server.node().report(),
        }
    }

    pub(super) fn directory_hash(&self, id: ServerId) -> u64 {
        self.running[&id].subscriber.hash()
    }

    pub(super) fn zones(&self) -> impl Iterator<Item = (ServerId, &Zone)> {
        let servers = self.running.iter().filter_map(|(&id, process)| Some((id, process.zone_server()?)));
        servers.flat_map(|(id, server)| server.zones().map(move |zone| (id, zone)))
    }

    pub(super) fn awake_zones(&mut self, now: Duration) -> impl Iterator<Item = &mut Zone> {
        let awake = self.running.values_mut().filter(move |process| process.frozen_until <= now);
        awake.filter_map(Process::zone_server_mut).flat_map(ZoneServer::zones_mut)
    }

    pub(super) fn handle_input(
        &mut self,
        network: &mut Network,
        store: &mut MemoryStore,
        bots: &mut Bots,
        records: &mut Records,
        id: ServerId,
        input: Input,
    ) {
        let Some(process) = self.running.get_mut(&id) else { return };
        let now = network.now() + process.skew;
        let is_wake = matches!(input, Input::Wake);
        let has_chores = is_wake && now >= process.chores_at;
        if has_chores {
            process.chores_at = now + CHORE_INTERVAL;
        }
        let start = records.stopwatch.start();
        let mut shell = Shell {
            id,
            now,
            has_chores,
            env: &self.env,
            subscriber: &mut process.subscriber,
            player_cost: self.player_cost,
            network,
            bots,
            records,
        };
        let wake_at = match &mut process.role {
            Role::Gateway(gateway) => shell.run_gateway(gateway, input),
            Role::Zone(server) => shell.run_zone_server(server, input),
        };
        records.stopwatch.stop(Job::Server, start);
        match wake_at {
            Some(at) if is_wake => network.schedule(at.saturating_sub(process.skew), Happening::At(id, Input::Wake)),
            Some(_) => {}
            None => {
                self.running.remove(&id);
                store.leave(id);
            }
        }
    }
}

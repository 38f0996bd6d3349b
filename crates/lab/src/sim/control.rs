//! What the control service does: takes heartbeats, places zones, and issues tokens.

use std::sync::Arc;

use tickmesh_core::Settings;
use tickmesh_core::cluster::bulletin::Bulletins;
use tickmesh_core::cluster::placement::{PLAN_INTERVAL, Planner};
use tickmesh_core::cluster::shaping::{Shaper, Situation};
use tickmesh_core::format;
use tickmesh_core::format::directory::{HEARTBEAT, PUBLISHING_HEARTBEAT};
use tickmesh_core::format::ticket::{SessionId, TOKEN_LIFETIME, Ticket};
use tickmesh_core::memory_store::MemoryStore;
use tickmesh_core::zone::Env;
use tickmesh_wire::{EntityId, ServerId};
use tickmesh_world::World;

use super::network::{Happening, Input, LATENCY, Network};
use super::process::Processes;

pub(super) struct Control {
    env: Arc<Env>,
    planner: Planner,
    shaper: Shaper,
    bulletins: Bulletins,
    /// Of all heartbeats and their answers.
    bytes: usize,
}

impl Control {
    pub(super) fn new(env: Arc<Env>) -> Self {
        Self { env, planner: Planner::default(), shaper: Shaper::default(), bulletins: Bulletins::default(), bytes: 0 }
    }

    /// Forgets what the planner knew beyond the database.
    pub(super) fn restart(&mut self) {
        self.planner = Planner::default();
        self.shaper = Shaper::default();
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Sees a process's connections close, if it can see it at all.
    pub(super) fn note_death(&mut self, network: &Network, server: ServerId) {
        if reaches(network, server) {
            self.planner.note_death(server);
        }
    }

    pub(super) fn issue_token(
        &mut self,
        network: &mut Network,
        store: &MemoryStore,
        world: &World,
        character: EntityId,
    ) -> Option<Vec<u8>> {
        let now = network.now();
        let cluster = store.cluster();
        let gateway = self.planner.pick_gateway(now, cluster).filter(|_| network.faults().has_control(now))?;
        let zone = cluster.first_guess(world, character, store.rows().get(&character)?.zone);
        let ticket = Ticket { character, session: SessionId::random(network.rng()), resume: false, zone };
        Some(ticket.seal(&gateway, now, TOKEN_LIFETIME, &self.env.token_key, network.rng()).to_bytes())
    }

    pub(super) fn heartbeat(
        &mut self,
        network: &mut Network,
        store: &mut MemoryStore,
        processes: &Processes,
        id: ServerId,
    ) {
        let now = network.now();
        let interval = if self.bulletins.directory().is_publishing() { PUBLISHING_HEARTBEAT } else { HEARTBEAT };
        network.schedule(now + interval, Happening::At(id, Input::Heartbeat));
        if reaches(network, id) {
            let (report, bulletin) = (processes.report(id), self.bulletins.since(processes.directory_hash(id)));
            self.bytes += format::encode(&report).len() + bulletin.bytes();
            store.heartbeat(report);
            network.schedule(now + LATENCY, Happening::At(id, Input::Bulletin(bulletin)));
        }
    }

    pub(super) fn plan(&mut self, network: &mut Network, store: &mut MemoryStore, world: &World, settings: Settings) {
        let now = network.now();
        network.schedule(now + PLAN_INTERVAL, Happening::Plan);
        if network.faults().has_control(now) {
            for change in self.planner.plan(now, store.cluster()) {
                store.apply(change);
            }
            if let Some((after, redrawing)) = store.publications().advance(now, store.cluster()) {
                store.set_publications(after, redrawing.as_ref());
            }
            let rules = &self.env.rules;
            let situation = Situation::new(store.cluster(), world, settings, rules.is_elastic());
            for (zone, layout) in self.shaper.shape(now, &situation) {
                store.reshape(zone, &layout);
            }
            if store.publications().may_leave_strays(now, store.cluster()) {
                store.rehome_strays();
            }
            let directory =
                store.publications().directory(store.cluster(), rules.movement(), rules.own_needs(), settings);
            self.bulletins.update(directory);
        }
    }
}

fn reaches(network: &Network, server: ServerId) -> bool {
    network.faults().has_control(network.now()) && !network.faults().is_parted(network.now(), (server, ServerId(0)))
}

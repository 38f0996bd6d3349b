//! What the control service does: takes heartbeats, places zones, and issues tokens.

use std::sync::Arc;

use tickmesh_core::Settings;
use tickmesh_core::cluster::placement::{PLAN_INTERVAL, Planner};
use tickmesh_core::format::directory::{Directory, HEARTBEAT, PUBLISHING_HEARTBEAT};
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
    directory: Arc<Directory>,
}

impl Control {
    pub(super) fn new(env: Arc<Env>) -> Self {
        Self { env, planner: Planner::default(), directory: Arc::default() }
    }

    /// Forgets what the planner knew beyond the database.
    pub(super) fn restart(&mut self) {
        self.planner = Planner::default();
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
        &self,
        network: &mut Network,
        store: &mut MemoryStore,
        processes: &Processes,
        id: ServerId,
    ) {
        let now = network.now();
        let interval = if self.directory.is_publishing() { PUBLISHING_HEARTBEAT } else { HEARTBEAT };
        network.schedule(now + interval, Happening::At(id, Input::Heartbeat));
        if network.faults().has_control(now) && !network.faults().is_parted(now, (id, ServerId(0))) {
            store.heartbeat(processes.report(id));
            network.schedule(now + LATENCY, Happening::At(id, Input::Directory(self.directory.clone())));
        }
    }

    pub(super) fn plan(&mut self, network: &mut Network, store: &mut MemoryStore, settings: Settings) {
        let now = network.now();
        network.schedule(now + PLAN_INTERVAL, Happening::Plan);
        if network.faults().has_control(now) {
            for change in self.planner.plan(now, store.cluster()) {
                store.apply(change);
            }
            if let Some((after, redrawing)) = store.publications().advance(now, store.cluster()) {
                store.set_publications(after, redrawing.as_ref());
            }
            if store.publications().may_leave_strays(now) {
                store.rehome_strays();
            }
            let rules = &self.env.rules;
            self.directory = Arc::new(store.publications().directory(
                store.cluster(),
                rules.movement(),
                rules.own_needs(),
                settings,
            ));
        }
    }
}

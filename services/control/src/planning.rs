//! The planner, which rounds and logins share, with its clock.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use tickmesh_core::cluster::placement::{Change, Cluster, Planner};
use tickmesh_core::format::directory::GatewayInfo;
use tickmesh_wire::ServerId;

use crate::lock;

pub(crate) struct Planning {
    planner: Mutex<Planner>,
    started_at: Instant,
}

impl Planning {
    pub(crate) fn new() -> Self {
        Self { planner: Mutex::default(), started_at: Instant::now() }
    }

    pub(crate) fn plan(&self, cluster: &Cluster) -> Vec<Change> {
        lock(&self.planner).plan(self.uptime(), cluster)
    }

    pub(crate) fn note_death(&self, server: ServerId) {
        lock(&self.planner).note_death(server);
    }

    pub(crate) fn pick_gateway(&self, cluster: &Cluster) -> Option<GatewayInfo> {
        lock(&self.planner).pick_gateway(self.uptime(), cluster)
    }

    /// The time for the planner, which never jumps and is never zero.
    fn uptime(&self) -> Duration {
        self.started_at.elapsed() + Duration::from_secs(3_600)
    }
}

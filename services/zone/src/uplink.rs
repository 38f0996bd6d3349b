//! What the rest of the process tells its router.

use std::sync::Arc;

use tickmesh_core::Epoch;
use tickmesh_core::cluster::worlds::WorldOutcome;
use tickmesh_core::format::actor::Address;
use tickmesh_core::format::mesh::ZoneMessage;
use tickmesh_core::format::news::News;
use tickmesh_core::hosting::Event;
use tickmesh_wire::worlds::WorldNumber;
use tickmesh_wire::{DropReason, ZoneId};
use tokio::sync::mpsc;

use crate::metrics::ZoneMetrics;

pub(crate) enum Report {
    Events(ZoneId, Epoch, Vec<Event>),
    /// The answer to a zone's request or call.
    Answer(ZoneId, ZoneMessage),
    /// A shared actor has sent these others a message.
    Wake(Vec<Address>),
    /// From a shared actor.
    News(Arc<News>),
    /// What came of work on a published world.
    World(WorldNumber, WorldOutcome),
}

/// The way to the router for one run of a zone, or for a group of its sessions.
pub(crate) struct Uplink {
    router: mpsc::Sender<Report>,
    zone: ZoneId,
    epoch: Epoch,
    /// What the router had no room for, and must not miss.
    unsent: Vec<Event>,
    metrics: Arc<ZoneMetrics>,
}

impl Uplink {
    pub(crate) fn new(router: mpsc::Sender<Report>, zone: ZoneId, epoch: Epoch, metrics: Arc<ZoneMetrics>) -> Self {
        Self { router, zone, epoch, unsent: Vec::new(), metrics }
    }

    /// Another for the same run.
    pub(crate) fn branch(&self) -> Self {
        Self::new(self.router.clone(), self.zone, self.epoch, self.metrics.clone())
    }

    /// Never waits.
    pub(crate) fn send(&mut self, events: Vec<Event>) {
        self.unsent.extend(events);
        if self.unsent.is_empty() {
            return;
        }
        if let Ok(permit) = self.router.try_reserve() {
            permit.send(Report::Events(self.zone, self.epoch, std::mem::take(&mut self.unsent)));
        } else {
            self.metrics.count_drop(DropReason::QueueFull);
            self.unsent.retain(|event| {
                matches!(event, Event::Migrating(..) | Event::Stopped | Event::Panicked(_) | Event::Recorded(_))
            });
        }
    }
}

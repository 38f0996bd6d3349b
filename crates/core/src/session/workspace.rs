//! What the sessions of one group share.

use std::sync::Arc;
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::ChaCha20Rng;
use tickmesh_wire::EntityId;

use super::snapshots::SnapshotWriter;
use super::work::{Batch, Ending, Mail, Order, Task, Terms, Work};
use crate::format::mesh::Message;
use crate::hosting::{Event, Outbox};
use crate::tally::Tally;

/// The work at hand of a group, and where its sessions put their results.
pub struct Workspace {
    pub(super) now: Duration,
    pub(super) terms: Arc<Terms>,
    pub(super) task: Task,
    pub(super) batch: Batch,
    pub(super) snapshots: SnapshotWriter,
    pub(super) outbox: Outbox,
    pub(super) secrets: ChaCha20Rng,
}

/// What came of one [`Work`].
pub struct Results {
    /// For the zone, if it asked for inputs or a session has panicked.
    pub batch: Option<Batch>,
    /// For the zone's server, as if from the zone.
    pub events: Vec<Event>,
    /// What the sessions counted.
    pub tally: Tally,
}

impl Workspace {
    /// `seed` must be secret, since spare tokens come from it.
    pub fn new(terms: Arc<Terms>, seed: [u8; 32]) -> Self {
        Self {
            now: Duration::ZERO,
            outbox: Outbox::new(terms.zone, terms.epoch),
            terms,
            task: Task::Nothing,
            batch: Batch::default(),
            snapshots: SnapshotWriter::default(),
            secrets: ChaCha20Rng::from_seed(seed),
        }
    }

    /// Takes up work. The runner then follows the orders, and gives every session that is left its turn.
    pub fn begin(&mut self, now: Duration, work: Work) -> impl Iterator<Item = (EntityId, Order)> + use<> {
        self.now = self.now.max(now);
        self.terms = work.terms;
        self.task = work.task;
        match &self.task {
            Task::Collect(_) => self.batch.inputs.moves.reserve(work.packets.len()),
            Task::Replicate { outlook, .. } => self.snapshots.begin(&outlook.frame),
            Task::Nothing => {}
        }
        let packets = work.packets.into_iter().map(|(id, packet)| (id, Order::Mail(Mail::Packet(packet))));
        let recalls = work.recalls.into_iter().map(|id| (id, Order::End(Ending::Recall)));
        work.orders.into_iter().chain(packets).chain(recalls)
    }

    /// Whether a session that has no mail needs a turn.
    pub fn has_task(&self) -> bool {
        !matches!(self.task, Task::Nothing)
    }

    /// Ends the work, and lets go of its frame.
    pub fn finish(&mut self) -> Results {
        for (gateway, packets) in self.snapshots.take_packets() {
            let message = Message::Packets { zone: self.terms.zone, epoch: self.terms.epoch, packets };
            self.outbox.push(Event::ToGateway(gateway, message));
        }
        self.outbox.add_tally(&self.snapshots.take_tally());
        let was_asked = matches!(std::mem::take(&mut self.task), Task::Collect(_));
        Results {
            batch: (was_asked || self.batch.panic.is_some()).then(|| std::mem::take(&mut self.batch)),
            events: self.outbox.take_events(),
            tally: self.outbox.take_tally(),
        }
    }
}

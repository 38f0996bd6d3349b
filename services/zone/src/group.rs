//! Runs the actors of a zone's players on one thread. Only a group's work and its batch cross between threads.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix::{ArbiterHandle, Message, Recipient};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use tickmesh_core::session::{Batch, Order, Work, Workspace};
use tickmesh_service::Clock;
use tickmesh_wire::EntityId;
use tokio::sync::mpsc;

use crate::busy::BusyTime;
use crate::metrics::{PassTimer, ZoneMetrics};
use crate::player_actor::{PlayerHandle, Shared};
use crate::uplink::Uplink;

/// So few that an actor's mailbox is still in the cache when it runs.
const TURNS_AT_ONCE: usize = 28;

/// A group's batch, with the group's number.
pub(crate) struct Answer(pub(crate) usize, pub(crate) Batch);

impl Message for Answer {
    type Result = ();
}

/// What a group needs of its zone.
pub(crate) struct GroupConfig {
    pub(crate) number: usize,
    pub(crate) zone: Recipient<Answer>,
    pub(crate) uplink: Uplink,
    pub(crate) clock: Clock,
    pub(crate) metrics: Arc<ZoneMetrics>,
}

struct Job {
    work: Work,
    /// Of the pass whose snapshots it writes.
    timer: Option<Arc<PassTimer>>,
}

/// A zone's way to a group, which stops when this is dropped. Its queue needs no limit, since a zone sends a group
/// nothing while that owes it a batch.
pub(crate) struct GroupHandle {
    jobs: mpsc::UnboundedSender<Job>,
    busy: BusyTime,
}

impl GroupHandle {
    pub(crate) fn start(thread: &ArbiterHandle, config: GroupConfig, first: &Work) -> Self {
        let (sender, jobs) = mpsc::unbounded_channel();
        let workspace = Workspace::new(first.terms(), rand::random());
        let handle = Self { jobs: sender, busy: BusyTime::default() };
        let busy = handle.busy.clone();
        thread.spawn_fn(move || {
            let shared = Shared::new(workspace, busy);
            let group = Group { config, shared, players: IndexMap::default() };
            actix::spawn(group.serve(jobs));
        });
        handle
    }

    /// What its sessions have taken since the last call.
    pub(crate) fn take_busy_time(&self) -> Duration {
        self.busy.take()
    }

    pub(crate) fn send(&self, work: Work, timer: Option<Arc<PassTimer>>) {
        // Its thread is gone only when the process stops.
        _ = self.jobs.send(Job { work, timer });
    }
}

struct Group {
    config: GroupConfig,
    shared: Rc<Shared>,
    players: IndexMap<EntityId, PlayerHandle, FxBuildHasher>,
}

impl Group {
    async fn serve(mut self, mut jobs: mpsc::UnboundedReceiver<Job>) {
        while let Some(Job { work, timer }) = jobs.recv().await {
            self.follow_orders(work);
            self.run_turns().await;
            let results = self.shared.workspace().finish();
            if let Some(timer) = timer {
                timer.note_replicated();
            }
            self.config.metrics.count(&results.tally);
            self.config.uplink.send(results.events);
            if let Some(batch) = results.batch {
                self.config.zone.do_send(Answer(self.config.number, batch));
            }
        }
    }

    fn follow_orders(&mut self, work: Work) {
        let orders = self.shared.workspace().begin(self.config.clock.now(), work);
        for (id, order) in orders {
            match order {
                Order::Start(session) => _ = self.players.insert(id, PlayerHandle::start(session, self.shared.clone())),
                Order::Mail(mail) => {
                    if let Some(player) = self.players.get_mut(&id) {
                        player.push(mail);
                    }
                }
                Order::End(ending) => {
                    if let Some(mut player) = self.players.swap_remove(&id) {
                        player.give_turn(Some(ending), &self.shared);
                    }
                }
            }
        }
    }

    async fn run_turns(&mut self) {
        let has_task = self.shared.workspace().has_task();
        let players = self.players.values_mut().filter(|player| has_task || player.has_mail());
        for (count, player) in (1..).zip(players) {
            player.give_turn(None, &self.shared);
            if count % TURNS_AT_ONCE == 0 {
                self.shared.finish_turns().await;
            }
        }
        self.shared.finish_turns().await;
    }
}

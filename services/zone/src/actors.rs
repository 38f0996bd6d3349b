//! The task that runs this server's shared actors, apart from every tick and packet.

use std::sync::Arc;
use std::time::Duration;

use prometheus::{Gauge, IntGauge};
use tickmesh_core::actors::{Actors, Output};
use tickmesh_core::format::actor::Address;
use tickmesh_core::format::directory::Directory;
use tickmesh_service::{Clock, Metrics};
use tickmesh_world::World;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::MissedTickBehavior;

use crate::metrics::ZoneMetrics;
use crate::tasks::Tasks;
use crate::uplink::Report;

/// Lists of actors to wake. More are dropped, and a poll finds their messages.
pub(crate) const MAX_WAKES: usize = 4_096;
const CHORE_INTERVAL: Duration = Duration::from_millis(50);

pub(crate) struct Gauges {
    active: IntGauge,
    lag: Gauge,
}

impl Gauges {
    pub(crate) fn new(metrics: &Metrics) -> Self {
        let lag = metrics
            .options("zone_actor_lag_seconds", "How long the oldest due message of any shared actor has waited.");
        Self {
            active: metrics
                .gauge("zone_active_actors", "Shared actors that have a turn on this server, or wait for one."),
            lag: metrics.add(Gauge::with_opts(lag)),
        }
    }
}

pub(crate) struct ActorTask {
    pub(crate) actors: Actors,
    pub(crate) clock: Clock,
    pub(crate) tasks: Tasks,
    pub(crate) router: mpsc::Sender<Report>,
    pub(crate) metrics: Arc<ZoneMetrics>,
    pub(crate) gauges: Gauges,
}

impl ActorTask {
    /// Runs until the router has ended.
    pub(crate) async fn run(
        mut self,
        mut wakes: mpsc::Receiver<Vec<Address>>,
        directory: watch::Receiver<Arc<Directory>>,
        world: watch::Receiver<Arc<World>>,
    ) {
        let (mut chores, mut requests) = (tokio::time::interval(CHORE_INTERVAL), JoinSet::new());
        chores.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                woken = wakes.recv() => {
                    let Some(actors) = woken else { return };
                    self.actors.handle_wake(self.clock.now(), actors);
                }
                Some(Ok((id, reply))) = requests.join_next() => self.actors.handle_reply(self.clock.now(), id, reply),
                _ = chores.tick() => {
                    self.actors.handle_directory(directory.borrow().clone());
                    self.actors.set_world(world.borrow().clone());
                    self.actors.handle_time(self.clock.now());
                    self.metrics.count(&self.actors.take_tally());
                    self.gauges.active.set(self.actors.active() as i64);
                    self.gauges.lag.set(self.actors.lag().as_secs_f64());
                }
            }
            for output in self.actors.take_outputs() {
                match output {
                    Output::Store(id, request) => {
                        let tasks = self.tasks.clone();
                        requests.spawn(async move { (id, tasks.ask_for_actors(request).await) });
                    }
                    Output::Wake(actors) => _ = self.router.send(Report::Wake(actors)).await,
                    Output::News(news) => _ = self.router.send(Report::News(news)).await,
                    Output::Warn(text) => self.tasks.warn_of_actor(&text),
                }
            }
        }
    }
}

//! What zones ask for that takes time: the database, the game's calls, and the log.

use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use prometheus::{HistogramVec, IntCounter, IntCounterVec};
use tickmesh_core::format::actor_storage::{ActorReply, ActorRequest};
use tickmesh_core::format::directory::Directory;
use tickmesh_core::format::mesh::ZoneMessage;
use tickmesh_core::format::storage::{Fence, Request};
use tickmesh_core::hosting::{CALL_TIMEOUT, Call};
use tickmesh_service::Metrics;
use tickmesh_store::Store;
use tickmesh_wire::{RateLimit, ZoneId};
use tickmesh_world::World;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, mpsc, watch};

use crate::uplink::Report;

/// Calls under way at once. One more fails at once.
const MAX_CALLS: usize = 4_096;
/// Warnings that are logged. Metrics count what they were about.
const WARNINGS_PER_S: u32 = 2;
const WARNING_BURST: u32 = 20;
const OPERATIONS: [&str; 10] = [
    "load",
    "claim",
    "checkpoint",
    "transfer",
    "balances",
    "instance",
    "exchange",
    "poll",
    "actor_read",
    "actor_commit",
];

#[derive(Clone)]
pub(crate) struct Tasks {
    runtime: Handle,
    store: Store,
    reached_at: Arc<Mutex<Instant>>,
    world: watch::Receiver<Arc<World>>,
    router: mpsc::Sender<Report>,
    calls: Arc<Semaphore>,
    warnings: Arc<(Instant, Mutex<RateLimit>)>,
    store_seconds: HistogramVec,
    store_errors: IntCounterVec,
    failed_calls: IntCounter,
}

impl Tasks {
    pub(crate) fn new(
        runtime: Handle,
        store: Store,
        world: watch::Receiver<Arc<World>>,
        router: mpsc::Sender<Report>,
        metrics: &Metrics,
    ) -> Self {
        let reached_at = Arc::new(Mutex::new(Instant::now()));
        runtime.spawn(watch_store(store.reserve(), Arc::downgrade(&reached_at)));
        let buckets = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0];
        Self {
            runtime,
            store,
            reached_at,
            world,
            router,
            calls: Arc::new(Semaphore::new(MAX_CALLS)),
            warnings: Arc::new((Instant::now(), Mutex::default())),
            store_seconds: metrics.histograms(
                "store_request_seconds",
                "How long the database took.",
                ("operation", &OPERATIONS),
                &buckets,
            ),
            store_errors: metrics.counters(
                "store_errors_total",
                "Requests that the database did not answer.",
                "operation",
                OPERATIONS,
            ),
            failed_calls: metrics.counter(
                "zone_failed_calls_total",
                "Calls of the game's that panicked, timed out or were one too many.",
            ),
        }
    }

    /// How long ago the database last answered.
    pub(crate) fn store_silence(&self) -> Duration {
        self.reached_at.lock().expect("no holder panics").elapsed()
    }

    fn may_warn(&self) -> bool {
        let (origin, limit) = &*self.warnings;
        limit.lock().expect("no holder panics").allow(origin.elapsed(), WARNINGS_PER_S, WARNING_BURST)
    }

    pub(crate) fn warn(&self, zone: ZoneId, text: &str) {
        if self.may_warn() {
            tracing::warn!(
                zone = Directory::default().zone_name(&self.world.borrow(), zone),
                what = text,
                "a zone warns"
            );
        }
    }

    pub(crate) fn warn_of_actor(&self, text: &str) {
        if self.may_warn() {
            tracing::warn!(what = text, "a shared actor warns");
        }
    }

    /// The actors limit how many of these they have waiting.
    pub(crate) async fn ask_for_actors(&self, request: ActorRequest) -> Option<ActorReply> {
        let operation = if matches!(request, ActorRequest::Commit(_)) { "actor_commit" } else { "actor_read" };
        let _timer = self.store_seconds.with_label_values(&[operation]).start_timer();
        let is_poll = matches!(request, ActorRequest::Due { .. });
        let reply = self.store.actors().execute(request).await.inspect_err(|error| {
            self.store_errors.with_label_values(&[operation]).inc();
            // Polls go on through an outage, which the zones report.
            if !is_poll {
                self.warn_of_actor(&format!("the database failed an {operation}: {error}"));
            }
        });
        reply.ok()
    }

    /// Zones limit how many of these they have waiting.
    pub(crate) fn ask_store(&self, fence: Fence, id: u64, request: Request) {
        let operation = match request {
            Request::Load(_) => "load",
            Request::Claim { .. } => "claim",
            Request::Checkpoint(_) => "checkpoint",
            Request::Transfer(_) => "transfer",
            Request::Balances(_) | Request::Uniques(_) => "balances",
            Request::Exchange(_) | Request::Refuse(_) => "exchange",
            Request::Poll(_) => "poll",
            Request::OpenInstance(_) | Request::CloseInstance | Request::CloseZone { .. } => "instance",
        };
        let this = self.clone();
        self.runtime.spawn(async move {
            let timer = this.store_seconds.with_label_values(&[operation]).start_timer();
            let reply = this.store.entities().execute(fence, request).await.inspect_err(|error| {
                this.store_errors.with_label_values(&[operation]).inc();
                this.warn(fence.zone, &format!("the database failed a {operation}: {error}"));
            });
            timer.observe_duration();
            let message = ZoneMessage::Stored { generation: fence.generation, id, reply: reply.ok().map(Box::new) };
            _ = this.router.send(Report::Answer(fence.zone, message)).await;
        });
    }

    pub(crate) fn call(&self, zone: ZoneId, Call { future, caller }: Call) {
        let (permit, this) = (self.calls.clone().try_acquire_owned().ok(), self.clone());
        self.runtime.spawn(async move {
            // In a task of its own, so that its panic is an error here.
            let result = match permit {
                Some(_permit) => {
                    tokio::spawn(tokio::time::timeout(CALL_TIMEOUT, future)).await.ok().and_then(Result::ok)
                }
                None => None,
            };
            this.failed_calls.inc_by(result.is_none().into());
            _ = this.router.send(Report::Answer(zone, caller.answer(result))).await;
        });
    }
}

/// Keeps trying the database, since a server with no zones has no other way to learn that it is back.
async fn watch_store(store: Store, reached_at: Weak<Mutex<Instant>>) {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let (is_reached, Some(reached_at)) = (store.check_writable().await.is_ok(), reached_at.upgrade()) else {
            return;
        };
        if is_reached {
            *reached_at.lock().expect("no holder panics") = Instant::now();
        }
    }
}

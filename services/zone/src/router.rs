//! The thread that owns the [`Node`] and the links, and starts and stops the zones' actors.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use actix::{Addr, Arbiter};
use tickmesh_core::actors::Actors;
use tickmesh_core::cluster::node::{Action, Node};
use tickmesh_core::format::actor::Address;
use tickmesh_core::format::directory::Directory;
use tickmesh_core::format::mesh::ZoneMessage;
use tickmesh_core::hosting::{Input, Start};
use tickmesh_core::zone::{Env, Zone};
use tickmesh_service::{Clock, Heartbeat, Links, Process, ServiceError};
use tickmesh_wire::{DropReason, ServerId, ZoneId};
use tickmesh_world::World;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, MissedTickBehavior};

use crate::actors::{ActorTask, Gauges, MAX_WAKES};
use crate::metrics::ZoneMetrics;
use crate::recordings::Recordings;
use crate::tasks::Tasks;
use crate::uplink::{Report, Uplink};
use crate::worlds::{self, Loader};
use crate::zone_actor::{Deliver, Halt, ZoneActor, ZoneConfig};
use crate::{Config, grpc, threads};

/// What waits for the router. Past it, a zone drops and counts what may be lost, and a task waits.
const MAX_REPORTS: usize = 65_536;
const CHORE_INTERVAL: Duration = Duration::from_millis(100);
/// A drain that is not over by now is given up, so that the process is gone within 10 s.
const DRAIN_LIMIT: Duration = Duration::from_millis(8_500);

/// Each zone's actor, and the index of its thread.
pub(crate) type Zones = Arc<Mutex<BTreeMap<ZoneId, (Addr<ZoneActor>, usize)>>>;

struct Router {
    node: Node,
    env: Arc<Env>,
    clock: Clock,
    links: Arc<Links>,
    zones: Zones,
    arbiters: Vec<Arbiter>,
    directory: Arc<Directory>,
    reports: mpsc::Sender<Report>,
    tasks: Tasks,
    loader: Loader,
    recordings: Recordings,
    /// The world that the server runs.
    world: watch::Sender<Arc<World>>,
    wakes: mpsc::Sender<Vec<Address>>,
    metrics: Arc<ZoneMetrics>,
}

pub(crate) async fn serve(
    config: Config,
    id: ServerId,
    database: u64,
    process: Process,
    runtime: Handle,
) -> Result<(), ServiceError> {
    let Config { world, rules, store, listener, public_address, threads, recordings, control, secret, transport } =
        config;
    let arbiters = threads::start(threads.get(), &process)?;
    let metrics = Arc::new(ZoneMetrics::new(&process.metrics, &world));
    let (reports, mut reported) = mpsc::channel(MAX_REPORTS);
    let (current_world, worlds) = watch::channel(world.clone());
    let tasks = Tasks::new(runtime.clone(), store.clone(), worlds.clone(), reports.clone(), &process.metrics);
    let loader = Loader::new(runtime.clone(), store.clone(), rules.clone(), reports.clone(), &world);
    let identities = Some((world.fingerprint(rules.movement()), database));
    let mut heartbeat = Heartbeat::new((&process, "zone"), &control, (&transport, &secret), identities)?;
    let (links, mut inbox) = Links::new(id, (&process.metrics, "zone"), transport.clone(), secret.clone());
    let Some(first_directory) = heartbeat.join(&process).await? else { return Ok(()) };
    // Only now, since control has seen that this is the cluster's world. Once another is published, no zone runs it.
    let mut placements = Arc::default();
    if first_directory.world().is_unpublished() {
        let (world, rules) = (world.clone(), rules.clone());
        let placing = runtime.spawn(async move { worlds::place(&store, &world, &rules).await });
        let Some(placed) = process.stop.run_until_cancelled(placing).await else { return Ok(()) };
        placements = Arc::new(placed.map_err(|error| error.to_string()).flatten().map_err(ServiceError)?);
    }
    let bound = listener.local_addr().map_err(|error| ServiceError(error.to_string()))?;
    let url = transport.url(public_address.unwrap_or(heartbeat.reachable(bound)));
    tracing::info!(%id, grpc = %url, threads, "the zone server is up");
    let ((wakes, woken), (directory, mut directories)) = (mpsc::channel(MAX_WAKES), watch::channel(Arc::default()));
    let actors = ActorTask {
        actors: Actors::new(id, world.clone(), rules.clone(), rand::random()),
        clock: heartbeat.clock.clone(),
        tasks: tasks.clone(),
        router: reports.clone(),
        metrics: metrics.clone(),
        gauges: Gauges::new(&process.metrics),
    };
    if rules.has_shared_state() {
        runtime.spawn(actors.run(woken, directories.clone(), worlds));
    }
    let mut router = Router {
        node: Node::new(id, url).with_threads(threads.get()),
        env: Arc::new(Env { world, rules, placements, token_key: secret.token_key(), threads: threads.get() }),
        clock: heartbeat.clock.clone(),
        links,
        zones: Zones::default(),
        arbiters,
        directory: Arc::default(),
        reports,
        tasks,
        loader,
        recordings: Recordings::new(&runtime, recordings),
        world: current_world,
        wakes,
        metrics,
    };
    grpc::spawn(listener, &transport, grpc::Mesh { links: router.links.clone(), zones: router.zones.clone(), secret })?;
    // So that it gets no zone while it has yet to load a published world.
    router.node.handle_directory(router.clock.now(), first_directory);
    let (status, report) = watch::channel(router.node.report());
    let lease = tokio::spawn(heartbeat.run(report, directory));

    let (mut chores, mut give_up_at) = (tokio::time::interval(CHORE_INTERVAL), None);
    chores.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let pulse = process.watch("the zone server's router");
    let outcome = loop {
        tokio::select! {
            Some((from, message)) = inbox.recv() => router.node.handle_message(router.clock.now(), from, message),
            Some(report) = reported.recv() => {
                let is_of_world = matches!(report, Report::World(..));
                router.handle_report(report);
                if is_of_world {
                    status.send_replace(router.node.report());
                }
            }
            Ok(()) = directories.changed() => {
                router.directory = directories.borrow_and_update().clone();
                router.links.follow(&router.directory, |peer| peer > id && !router.directory.links_on_demand);
                router.node.handle_directory(router.clock.now(), router.directory.clone());
                process.set_ready(router.node.is_ready());
            }
            _ = chores.tick() => {
                let now = router.clock.now();
                pulse.beat();
                if process.stop.is_cancelled() {
                    router.node.drain(now);
                    if Instant::now() > *give_up_at.get_or_insert(Instant::now() + DRAIN_LIMIT) {
                        break Err(ServiceError("some zones could be neither moved nor saved; they restart from their checkpoints".into()));
                    }
                }
                router.node.handle_store_silence(router.tasks.store_silence());
                router.node.handle_time(now);
                router.metrics.count(&router.node.take_tally());
                process.set_healthy(router.node.is_healthy());
                let report = router.node.report();
                router.metrics.show_busy(&report);
                status.send_replace(report);
                if router.node.is_drained(now) {
                    break Ok(());
                }
            }
        }
        for action in router.node.take_actions() {
            router.act(action);
        }
    };
    for arbiter in &router.arbiters {
        arbiter.stop();
    }
    drop(status);
    _ = lease.await;
    outcome
}

impl Router {
    fn handle_report(&mut self, report: Report) {
        let now = self.clock.now();
        match report {
            Report::Events(zone, epoch, events) => {
                for event in events {
                    self.node.handle_event(now, zone, epoch, event);
                }
            }
            Report::Answer(zone, message) => self.node.handle_zone_message(zone, message),
            Report::Wake(actors) => self.node.wake(actors),
            Report::News(news) => self.node.publish(now, news),
            Report::World(number, outcome) => self.node.handle_world(now, number, outcome),
        }
    }

    fn act(&mut self, action: Action) {
        match action {
            Action::Send(to, message) => self.links.send(to, &message),
            Action::Start(start) => self.start(start),
            Action::Stop(zone) => self.stop(zone),
            Action::Deliver(zone, input) => self.deliver(zone, input),
            Action::Store(fence, id, request) => self.tasks.ask_store(fence, id, request),
            Action::Call(zone, call) => self.tasks.call(zone, call),
            Action::Wake(actors) => _ = self.wakes.try_send(actors),
            Action::World(task) => self.loader.start(task),
            Action::Switch(loaded) => {
                tracing::info!(version = loaded.number.0, "this server goes over to a published world");
                self.world.send_replace(loaded.world);
            }
            Action::Keep(zone, excerpt) => {
                self.recordings.keep(self.directory.zone_name(&self.world.borrow(), zone), excerpt);
            }
            Action::Warn(zone, text) => self.tasks.warn(zone, &text),
        }
    }

    fn deliver(&self, zone: ZoneId, input: Input) {
        let zones = self.zones.lock().expect("no holder panics");
        let Some((actor, _)) = zones.get(&zone) else { return };
        // The zone has asked for the answers to its calls and requests, so it limits them itself.
        if !matches!(input, Input::Message(_) | Input::News(_))
            || matches!(input, Input::Message(ZoneMessage::Post(..) | ZoneMessage::Stored { .. }))
        {
            actor.do_send(Deliver(self.clock.now(), input));
        } else if actor.try_send(Deliver(self.clock.now(), input)).is_err() {
            self.metrics.count_drop(DropReason::QueueFull);
        }
    }

    fn start(&mut self, start: Start) {
        self.stop(start.zone);
        let (id, name) = (start.zone, self.directory.zone_name(&self.world.borrow(), start.zone));
        tracing::info!(zone = name, epoch = %start.epoch, "a zone starts here");
        let mut zones = self.zones.lock().expect("no holder panics");
        let load = |thread: &usize| zones.values().filter(|(_, other)| other == thread).count();
        let thread = (0..self.arbiters.len()).min_by_key(load).unwrap_or(0);
        let config = ZoneConfig {
            threads: self.arbiters[thread..].iter().chain(&self.arbiters[..thread]).map(Arbiter::handle).collect(),
            clock: self.clock.clone(),
            uplink: Uplink::new(self.reports.clone(), id, start.epoch, self.metrics.clone()),
            metrics: self.metrics.clone(),
            share: self.metrics.share(self.directory.zone_label(&self.world.borrow(), id)),
        };
        let (env, clock) = (self.env.clone(), self.clock.clone());
        let actor = ZoneActor::start(config, move || Zone::new(clock.now(), &env, start, rand::random()));
        zones.insert(id, (actor, thread));
    }

    fn stop(&mut self, zone: ZoneId) {
        if let Some((actor, _)) = self.zones.lock().expect("no holder panics").remove(&zone) {
            tracing::info!(zone = self.directory.zone_name(&self.world.borrow(), zone), "a zone stops here");
            actor.do_send(Halt);
        }
    }
}

//! The control service: places zones, issues connect tokens, and serves the admin API and the live map.
//!
//! It keeps nothing that the database does not, so any number of replicas can run side by side.
//! It is an inner part of `tickmesh`, with no promise of compatibility.
#![allow(clippy::disallowed_methods, reason = "this is a shell, and reads the clock")]

mod accounts;
mod api;
mod auth;
mod deaths;
mod events;
mod game_masters;
mod library;
mod login_queue;
mod map;
mod metrics;
mod mutations;
mod orders;
mod parts;
mod planning;
mod queries;
mod readiness;
mod recordings;
mod registry;
mod requests;
mod rounds;
mod startup;
mod sweeps;
mod view;
mod worlds;

use std::net::TcpListener;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use tickmesh_core::{Rules, Settings};
use tickmesh_proto::admin::account_service_server::AccountServiceServer;
use tickmesh_proto::admin::admin_service_server::AdminServiceServer;
use tickmesh_proto::admin::{DESCRIPTORS, PublishWorldResponse};
use tickmesh_proto::mesh::registry_service_server::RegistryServiceServer;
use tickmesh_service::{Clock, Process, Secret, ServiceError, Transport, incoming};
use tickmesh_store::Store;
use tickmesh_world::{Pack, World};
use tokio::sync::Semaphore;

use crate::api::Api;
use crate::auth::Auth;
use crate::events::EventFeed;
use crate::library::Library;
use crate::login_queue::LoginQueue;
use crate::metrics::ControlMetrics;
use crate::orders::Orders;
use crate::planning::Planning;
use crate::registry::Registry;
use crate::rounds::Rounds;
use crate::startup::Prepared;
pub use crate::sweeps::Retention;
use crate::sweeps::Sweeper;
use crate::view::Views;

/// Far above any request that the API takes.
const MAX_REQUEST_BYTES: usize = 64 << 10;
/// Each is held in memory.
const MAX_UPLOADS: usize = 2;

/// How to run control.
pub struct Config {
    /// The world to run until another is published.
    pub world: Arc<World>,
    /// The game.
    pub rules: Arc<Rules>,
    /// The settings that an operator has not changed.
    pub settings: Settings,
    /// How long records are kept.
    pub retention: Retention,
    /// The database.
    pub store: Store,
    /// Whether no other process can be using the database, so that every lease in it is of a run that has ended.
    pub is_alone: bool,
    /// Its gRPC port.
    pub listener: TcpListener,
    /// The first admin key. With none, every caller may do everything.
    pub api_key: Option<String>,
    /// The cluster's secret.
    pub secret: Secret,
    /// How to reach the others.
    pub transport: Transport,
}

/// One replica: what its jobs share, and the jobs that have state of their own.
struct Control {
    library: Library,
    uploads: Semaphore,
    rules: Arc<Rules>,
    defaults: Settings,
    store: Store,
    secret: Secret,
    process: Process,
    clock: Clock,
    metrics: ControlMetrics,
    views: Views,
    auth: Auth,
    registry: Registry,
    rounds: Rounds,
    planning: Planning,
    login_queue: LoginQueue,
    orders: Orders,
    events: EventFeed,
    map: map::Cache,
}

impl Control {
    fn world(&self) -> Arc<World> {
        self.library.current()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no holder panics")
}

/// A control replica, whose HTTP routes exist before it runs.
#[derive(Clone, Default)]
pub struct Replica(Arc<OnceLock<Arc<Control>>>);

impl Replica {
    /// The live map.
    pub fn routes(&self) -> axum::Router {
        map::routes(self.clone())
    }

    /// Whether every zone runs, and a gateway is open.
    pub fn is_world_up(&self) -> bool {
        self.0.get().and_then(|control| control.views.fresh().ok()).is_some_and(|view| {
            !view.directory.gateways.is_empty() && view.cluster.zones.keys().all(|&zone| view.cluster.is_running(zone))
        })
    }

    /// Starts publishing what `--world` names, now that its files have changed.
    pub async fn publish_save(&self, pack: Pack) -> Result<PublishWorldResponse, String> {
        let control = self.0.get().ok_or("control is starting")?;
        worlds::publish_save(control, pack).await.map_err(|status| status.message().into())
    }

    /// Runs until it is stopped. Nothing waits for its open streams.
    pub async fn run(&self, config: Config, process: Process) -> Result<(), ServiceError> {
        let (metrics, fingerprint) =
            (ControlMetrics::new(&process.metrics), config.world.fingerprint(config.rules.movement()));
        let Prepared { clock, database, version } = startup::prepare(&config).await?;
        let Config { world, rules, settings, retention, store, listener, api_key, secret, transport, .. } = config;
        let sweeper = Sweeper::new(store.clone(), world.rate, clock.clone(), retention);
        let library = Library::new(store.clone(), world);
        let unopened = |status: tonic::Status| ServiceError(format!("the published world: {}", status.message()));
        library.follow(&version).await.map_err(unopened)?;
        let views = Views::default();
        let control = Arc::new(Control {
            auth: Auth::new(api_key.as_deref(), views.clone()),
            registry: Registry::new(transport.clone(), secret.clone(), views.clone(), database),
            rounds: Rounds::new(store.reserve(), fingerprint),
            planning: Planning::new(),
            login_queue: LoginQueue::new(),
            orders: Orders::new(transport.clone(), secret.clone(), views.clone()),
            events: EventFeed::new(),
            map: map::Cache::default(),
            library,
            uploads: Semaphore::new(MAX_UPLOADS),
            rules,
            defaults: settings,
            store,
            secret,
            process,
            clock,
            metrics,
            views,
        });
        _ = self.0.set(control.clone());
        control.rounds.run(&control, true).await;
        tracing::info!(grpc = listener.local_addr().ok().map(|address| transport.url(address)), "control is up");

        let (api, (health, health_service)) = (Api(control.clone()), tonic_health::server::health_reporter());
        let reflection = || {
            let builder =
                tonic_reflection::server::Builder::configure().register_encoded_file_descriptor_set(DESCRIPTORS);
            builder.register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        let server = transport
            .server()?
            .add_service(AdminServiceServer::new(api.clone()).max_decoding_message_size(MAX_REQUEST_BYTES))
            .add_service(AccountServiceServer::new(api.clone()).max_decoding_message_size(MAX_REQUEST_BYTES))
            .add_service(RegistryServiceServer::new(api))
            .add_service(health_service)
            .add_service(reflection().build_v1().expect("the descriptors are compiled in"))
            .add_service(reflection().build_v1alpha().expect("the descriptors are compiled in"));
        tokio::select! {
            served = server.serve_with_incoming(incoming(listener)?) => served.map_err(|error| ServiceError(error.to_string())),
            // Apart from the rounds, since one may hang for seconds.
            () = readiness::keep_announcing(&control, health) => Ok(()),
            () = control.rounds.keep_running(&control) => Ok(()),
            () = deaths::keep_watching(&control, &transport) => Ok(()),
            () = control.login_queue.keep_deciding(&control) => Ok(()),
            () = control.library.keep_following(&control.views) => Ok(()),
            () = sweeper.keep_sweeping() => Ok(()),
        }
    }
}

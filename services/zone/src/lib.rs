//! The zone server: an actix actor for each zone and each player, and one thread that routes between them.
//!
//! It is an inner part of `tickmesh`, with no promise of compatibility.
#![allow(clippy::disallowed_methods, reason = "this is a shell, and reads the clock")]

mod actors;
mod busy;
mod group;
mod grpc;
mod metrics;
mod player_actor;
mod recordings;
mod router;
mod tasks;
mod threads;
mod uplink;
mod worlds;
mod zone_actor;

use std::net::{SocketAddr, TcpListener};
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;

use tickmesh_core::Rules;
use tickmesh_service::{Process, Secret, ServiceError, Transport, new_server_id, on_own_thread};
use tickmesh_store::Store;
use tickmesh_world::World;

/// How to run a zone server.
pub struct Config {
    /// The world.
    pub world: Arc<World>,
    /// The game.
    pub rules: Arc<Rules>,
    /// The database.
    pub store: Store,
    /// Its gRPC port.
    pub listener: TcpListener,
    /// Where others reach that, if not where it is bound.
    pub public_address: Option<SocketAddr>,
    /// How many threads run zones and players.
    pub threads: NonZero<usize>,
    /// The folder for recordings.
    pub recordings: PathBuf,
    /// Control's replicas.
    pub control: Vec<String>,
    /// The cluster's secret.
    pub secret: Secret,
    /// How to reach the others.
    pub transport: Transport,
}

/// Runs a zone server until it has been stopped and has drained. The database's work and the game's calls run on the
/// caller's runtime, so that they hold up neither a tick nor a packet.
pub async fn run(config: Config, process: Process) -> Result<(), ServiceError> {
    let (runtime, store, id) = (tokio::runtime::Handle::current(), config.store.clone(), new_server_id());
    let database =
        store.cluster().identity(id.0).await.map_err(|error| ServiceError(format!("--database: {error}")))?;
    let serve = move || actix::System::new().block_on(router::serve(config, id, database, process, runtime));
    let outcome = on_own_thread("router", serve).await;
    // Control may have stopped too, and the next start should not wait for this lease to run out.
    _ = tokio::time::timeout(std::time::Duration::from_millis(300), store.cluster().leave(Some(id))).await;
    outcome
}

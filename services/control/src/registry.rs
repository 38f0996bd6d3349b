//! Takes the heartbeats of gateways and zone servers.

use std::time::{Duration, Instant};

use tickmesh_core::cluster::bulletin::Bulletin;
use tickmesh_core::format;
use tickmesh_core::format::directory::{Report, Role};
use tickmesh_core::format::mesh;
use tickmesh_proto::mesh::registry_service_server::RegistryService;
use tickmesh_proto::mesh::{HeartbeatRequest, HeartbeatResponse, ReadPackRequest, ReadPackResponse};
use tickmesh_service::{Clock, Secret, Transport};
use tonic::{Request, Response, Status};

use crate::api::Api;
use crate::orders::probe;
use crate::requests::store_failed;
use crate::view::Views;

/// For this long after it starts, a replica takes a running server's time over the database's.
const YOUTH: Duration = Duration::from_secs(10);
const SKEW: Duration = Duration::from_secs(1);

/// Decides which servers may join.
pub(crate) struct Registry {
    transport: Transport,
    secret: Secret,
    views: Views,
    /// The database's identity.
    database: u64,
    started_at: Instant,
}

impl Registry {
    pub(crate) fn new(transport: Transport, secret: Secret, views: Views, database: u64) -> Self {
        Self { transport, secret, views, database, started_at: Instant::now() }
    }

    fn admit(&self, request: &Request<HeartbeatRequest>) -> Result<(), Status> {
        self.secret.check(request.metadata())?;
        let HeartbeatRequest { version, world, database, .. } = *request.get_ref();
        if version != mesh::VERSION {
            let problem = format!(
                "it speaks protocol version {version}, and the cluster {}; run the cluster's release",
                mesh::VERSION
            );
            return Err(Status::failed_precondition(problem));
        } else if world.is_some_and(|world| !self.admits(world)) {
            let problem = "its world is not the cluster's (maps, zones, doors, tick rate, view, tuning or movement); give the same --world";
            return Err(Status::failed_precondition(problem));
        } else if database.is_some_and(|database| database != self.database) {
            return Err(Status::failed_precondition("its database is not the cluster's; give the same --database"));
        }
        Ok(())
    }

    /// A server runs the world that was last published, whichever of the cluster's it was started with.
    fn admits(&self, fingerprint: u64) -> bool {
        let publications = &self.views.last().publications;
        publications.current().is_none() || publications.admits(fingerprint)
    }

    fn correct_clock(&self, clock: &Clock, time_us: u64) {
        let theirs = Duration::from_micros(time_us);
        // The wall clock has jumped while no replica watched it. Being slow to arrive makes a time seem only earlier.
        if time_us > 0 && self.started_at.elapsed() < YOUTH && theirs.abs_diff(clock.now()) > SKEW {
            clock.set(theirs);
        }
    }

    /// A new zone server gets a lease only if it can be reached where it says.
    async fn vet(&self, report: &Report) -> Result<(), Status> {
        let Role::Zone(url) = &report.role else { return Ok(()) };
        if self.transport.is_secure() && !url.starts_with("https:") {
            return Err(Status::failed_precondition("the cluster uses TLS; give this server --tls-cert and --tls-key"));
        }
        let unreachable =
            |why| Status::unavailable(format!("control cannot reach this server at {url}: {why}; check --public-grpc"));
        probe(&self.transport, &self.secret, url).await.map_err(unreachable)
    }
}

#[tonic::async_trait]
impl RegistryService for Api {
    async fn heartbeat(&self, request: Request<HeartbeatRequest>) -> Result<Response<HeartbeatResponse>, Status> {
        let (control, observed_ip) = (&self.0, request.remote_addr().map(|from| from.ip().to_canonical().to_string()));
        control.registry.admit(&request).inspect_err(|_| control.metrics.refused_servers.inc())?;
        let HeartbeatRequest { report, time_us, leaving, directory_hash, .. } = request.into_inner();
        control.registry.correct_clock(&control.clock, time_us);
        let view = control.views.fresh()?;
        if !report.is_empty() {
            let report: Report = format::decode(&report).map_err(Status::invalid_argument)?;
            if !leaving && !view.cluster.servers.contains_key(&report.id) {
                control.registry.vet(&report).await.inspect_err(|_| control.metrics.refused_servers.inc())?;
            }
            if leaving {
                control.rounds.end_lease(report.id).await;
            } else {
                control.rounds.queue_report(report);
            }
        }
        let Bulletin { hash, whole, changes } = view.bulletins.since(directory_hash);
        Ok(Response::new(HeartbeatResponse {
            directory: whole,
            directory_hash: hash,
            changes,
            time_us: control.clock.now().as_micros() as u64,
            observed_ip: observed_ip.unwrap_or_default(),
        }))
    }

    async fn read_pack(&self, request: Request<ReadPackRequest>) -> Result<Response<ReadPackResponse>, Status> {
        self.0.secret.check(request.metadata())?;
        let ReadPackRequest { pack, position } = request.into_inner();
        let pack = pack.parse().map_err(Status::invalid_argument)?;
        let piece = self.0.store.worlds().piece(pack, position.into()).await.map_err(store_failed)?;
        Ok(Response::new(ReadPackResponse { piece: piece.unwrap_or_default().into() }))
    }
}

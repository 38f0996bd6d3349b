//! A server's side of its lease: reports to control, and gets the directory and the time.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use prometheus::IntCounter;
use tickmesh_core::cluster::bulletin::{Bulletin, Subscriber};
use tickmesh_core::format;
use tickmesh_core::format::directory::{Directory, HEARTBEAT, PUBLISHING_HEARTBEAT, Report};
use tickmesh_core::format::mesh;
use tickmesh_proto::mesh::HeartbeatRequest;
use tickmesh_proto::mesh::registry_service_client::RegistryServiceClient;
use tokio::sync::watch;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Status};

use crate::{Clock, Process, Secret, ServiceError, Transport, describe};

/// Short enough to try another replica, or two, within a lease.
const TIMEOUT: Duration = Duration::from_millis(700);
/// A slower answer says too little of the time.
const PROMPT: Duration = Duration::from_millis(50);

/// The link from one server to control.
pub struct Heartbeat {
    /// The world time.
    pub clock: Clock,
    endpoints: Vec<Endpoint>,
    client: Option<RegistryServiceClient<Channel>>,
    secret: Secret,
    /// A zone server's world and database.
    identities: Option<(u64, u64)>,
    subscriber: Subscriber,
    has_joined: bool,
    observed_ip: Option<IpAddr>,
    failures: IntCounter,
    /// The failures since the last answer, so that each is logged once.
    failed: BTreeSet<String>,
}

impl Heartbeat {
    /// Prepares to call control's replicas in turn. A zone server says which world and database it has.
    pub fn new(
        (process, service): (&Process, &'static str),
        urls: &[String],
        (transport, secret): (&Transport, &Secret),
        identities: Option<(u64, u64)>,
    ) -> Result<Self, ServiceError> {
        Ok(Self {
            clock: Clock::starting_at(Duration::ZERO),
            endpoints: urls.iter().map(|url| transport.endpoint(url)).collect::<Result<_, _>>()?,
            client: None,
            secret: secret.clone(),
            identities,
            subscriber: Subscriber::default(),
            has_joined: false,
            observed_ip: None,
            failures: process
                .metrics
                .of(service)
                .counter("heartbeat_failures_total", "Heartbeats that control did not take."),
            failed: BTreeSet::new(),
        })
    }

    /// Waits until control has given the time, and returns its directory, unless the service was stopped first.
    pub async fn join(&mut self, process: &Process) -> Result<Option<Arc<Directory>>, ServiceError> {
        while !process.stop.is_cancelled() {
            match self.call(None, false).await {
                Ok(bulletin) if self.has_joined => {
                    let undecoded = |why| ServiceError(format!("control's directory does not decode: {why}"));
                    return self.subscriber.handle_bulletin(&bulletin).map(Some).map_err(undecoded);
                }
                Err(status) if matches!(status.code(), Code::Unauthenticated | Code::FailedPrecondition) => {
                    return Err(ServiceError(format!("control refuses this server: {}", status.message())));
                }
                _ => tokio::time::sleep(HEARTBEAT / 2).await,
            }
        }
        Ok(None)
    }

    /// Where others reach a socket: as bound, or if that is every address, the one that control sees.
    pub fn reachable(&self, bound: SocketAddr) -> SocketAddr {
        SocketAddr::new(self.observed_ip.filter(|_| bound.ip().is_unspecified()).unwrap_or(bound.ip()), bound.port())
    }

    async fn call(&mut self, report: Option<&Report>, leaving: bool) -> Result<Bulletin, Status> {
        let time_us = if self.has_joined { self.clock.now().as_micros() as u64 } else { 0 };
        let report = report.map(format::encode).unwrap_or_default();
        let (world, database) = self.identities.unzip();
        let (version, directory_hash) = (mesh::VERSION, self.subscriber.hash());
        let request = HeartbeatRequest { version, world, database, report, time_us, leaving, directory_hash };
        let request = self.secret.sign(request);
        let client = self.client.get_or_insert_with(|| RegistryServiceClient::new(self.endpoints[0].connect_lazy()));
        let (start, silence) = (Instant::now(), |_| Status::deadline_exceeded("it did not answer in time"));
        let answer = tokio::time::timeout(TIMEOUT, client.heartbeat(request)).await.map_err(silence).flatten();
        match answer.as_ref().err().map(|status| describe(status)) {
            Some(why) if self.failed.len() < 16 && self.failed.insert(why.clone()) => {
                tracing::warn!(url = %self.endpoints[0].uri(), why, "control did not take a heartbeat; trying again");
            }
            None if !std::mem::take(&mut self.failed).is_empty() => tracing::info!("control is back"),
            _ => {}
        }
        let response = answer.map(tonic::Response::into_inner).inspect_err(|_| {
            // A new connection may reach another replica behind the same address.
            self.client = None;
            self.endpoints.rotate_left(1);
            self.failures.inc();
        })?;
        let time = Duration::from_micros(response.time_us) + start.elapsed() / 2;
        if self.has_joined && start.elapsed() < PROMPT {
            self.clock.follow(time);
        } else if !self.has_joined && start.elapsed() < 4 * PROMPT {
            self.clock.set(time);
            (self.has_joined, self.observed_ip) = (true, response.observed_ip.parse().ok());
        }
        Ok(Bulletin { hash: response.directory_hash, whole: response.directory, changes: response.changes })
    }

    /// Sends the latest report a few times a second, until its sender is dropped. Then it gives up the lease.
    pub async fn run(mut self, reports: watch::Receiver<Report>, directories: watch::Sender<Arc<Directory>>) {
        while reports.has_changed().is_ok() {
            let (report, began) = (reports.borrow().clone(), tokio::time::Instant::now());
            if let Ok(bulletin) = self.call(Some(&report), false).await {
                match self.subscriber.handle_bulletin(&bulletin) {
                    Ok(directory) => _ = directories.send_replace(directory),
                    Err(why) => tracing::error!(why, "control's directory does not decode"),
                }
            }
            let interval = if directories.borrow().is_publishing() { PUBLISHING_HEARTBEAT } else { HEARTBEAT };
            tokio::time::sleep_until(began + interval).await;
        }
        let report = reports.borrow().clone();
        _ = self.call(Some(&report), true).await;
    }
}

//! The gateway service: a UDP socket and links to the zone servers, about a [`Gateway`], all on one thread. Browsers'
//! datagrams reach that thread through tunnels.
//!
//! It is an inner part of `tickmesh`, with no promise of compatibility.
#![allow(clippy::disallowed_methods, reason = "this is a shell, and reads the clock")]

mod metrics;
mod public_address;
mod socket;
mod web;

use std::sync::Arc;
use std::time::Duration;

use tickmesh_core::cluster::gateway::{CHORE_INTERVAL, Gateway, GatewayConfig, UPSTREAM_INTERVAL};
use tickmesh_core::format::directory::Directory;
use tickmesh_service::{
    Clock, Heartbeat, Links, Process, Secret, ServiceError, Transport, new_server_id, on_own_thread,
};
use tickmesh_wire::netcode::WebAddress;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use crate::metrics::GatewayMetrics;
pub use crate::public_address::PublicAddress;
pub use crate::socket::Socket;
use crate::socket::{Batcher, Traffic};
pub use crate::web::{Carrier, Certificate, Dialer, Line, Origin, PublicUrl, WebConfig, WebPort};
use crate::web::{Stocker, Tunnels, WebMetrics};

/// The socket is read on a timer, since waking for each datagram would cost more than handling it. After this many in
/// one read, the next comes sooner, so that even a small receive buffer does not overflow.
const BUSY_DATAGRAMS: usize = 256;
const BUSY_INTERVAL: Duration = Duration::from_millis(1);
/// With no client, only handshakes can come.
const IDLE_INTERVAL: Duration = Duration::from_millis(20);
/// The most that is read before anything else gets a turn.
const MAX_READS: usize = 4_096;

/// How to run a gateway.
pub struct Config {
    /// Its socket.
    pub socket: Socket,
    /// The address for its tokens, if that is not the socket's.
    pub public_address: Option<PublicAddress>,
    /// How many clients it takes.
    pub max_clients: usize,
    /// Its public HTTP side, if it has one.
    pub web: Option<WebConfig>,
    /// Where clients download packs, if not from that.
    pub public_packs: Option<PublicUrl>,
    /// Control's replicas.
    pub control: Vec<String>,
    /// The cluster's secret.
    pub secret: Secret,
    /// How to reach the others.
    pub transport: Transport,
}

/// Runs a gateway until it has been stopped and has drained.
pub async fn run(config: Config, process: Process) -> Result<(), ServiceError> {
    let workers = Handle::current();
    on_own_thread("gateway", move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.map_err(|error| ServiceError(error.to_string()))?.block_on(serve(config, process, workers))
    })
    .await
}

struct Shell {
    gateway: Gateway,
    socket: Batcher,
    tunnels: Tunnels,
    links: Arc<Links>,
    clock: Clock,
    metrics: GatewayMetrics,
}

async fn serve(config: Config, process: Process, workers: Handle) -> Result<(), ServiceError> {
    let Config { socket, public_address, max_clients, web, public_packs, control, secret, transport } = config;
    let public_host = public_address.as_ref().map(|address| address.host().to_owned());
    let mut public_addresses = match public_address {
        Some(address) => Some(address.follow(socket.address()).await?),
        None => None,
    };
    let (id, metrics) = (new_server_id(), GatewayMetrics::new(&process.metrics, &socket, max_clients));
    let mut heartbeat = Heartbeat::new((&process, "gateway"), &control, (&transport, &secret), None)?;
    let (links, mut inbox) = Links::new(id, (&process.metrics, "gateway"), transport.clone(), secret.clone());
    let web_metrics = WebMetrics::new(&process.metrics);
    let Some(first_directory) = heartbeat.join(&process).await? else { return Ok(()) };
    let public_address = public_addresses.as_ref().map_or(heartbeat.reachable(socket.address()), |it| *it.borrow());
    let host = public_host.unwrap_or_else(|| PublicAddress::from(public_address).host().into());
    let web_url = web.as_ref().map(|web| web.public_url.clone().map_or_else(|| web.url_at(&host), |url| url.0));
    let pack_url = public_packs.map(|url| url.0).or(web_url.clone());
    tracing::info!(%id, udp = %socket.address(), public_udp = %public_address, public_web = web_url, "the gateway is up");
    let mut gateway = Gateway::new(GatewayConfig {
        id,
        public_address,
        token_key: secret.token_key(),
        second_token_key: secret.second().map(Secret::token_key),
        pack_url,
        challenge_key: rand::random(),
        max_clients,
    });
    gateway.handle_directory(&first_directory);
    let entrance = web_url.clone().zip(web.as_ref().map(|web| web.certificate.clone()));
    let announce_web = |gateway: &mut Gateway| {
        if let Some((url, certificate)) = &entrance {
            gateway.set_web_address(WebAddress::new(url.clone(), certificate.hashes()));
        }
    };
    announce_web(&mut gateway);
    let ((reports, report), (directory, mut directories)) =
        (watch::channel(gateway.report()), watch::channel(Arc::<Directory>::default()));
    let (mut shelf, tunnels) = (None, Tunnels::new(web_metrics.clone()));
    if let Some((web, url)) = web.zip(web_url) {
        let stocker = Stocker::new(&control, &transport, secret, directories.clone())?;
        let serving = web::serve(web, url, shelf.insert(stocker.shelf()).clone(), tunnels.clone(), web_metrics);
        workers.spawn(async {
            tokio::select! { () = serving => {}, () = stocker.run() => {} }
        });
    }
    let mut shell =
        Shell { gateway, socket: Batcher::new(socket), tunnels, links, clock: heartbeat.clock.clone(), metrics };
    let lease = tokio::spawn(heartbeat.run(report, directory));

    let (mut chores_at, pulse) = (Instant::now(), process.watch("the gateway's main loop"));
    let mut timer = std::pin::pin!(sleep_until(chores_at));
    while !shell.gateway.is_drained(shell.clock.now()) {
        tokio::select! {
            Some((from, message)) = inbox.recv() => shell.gateway.handle_message(shell.clock.now(), from, message),
            Ok(()) = directories.changed() => {
                let directory = directories.borrow_and_update().clone();
                shell.gateway.handle_directory(&directory);
                shell.links.follow(&directory, |_| true);
                process.set_ready(directory.gateways.iter().any(|gateway| gateway.id == id) || process.is_ready());
            }
            () = &mut timer => {
                let (now, interval) = (Instant::now(), shell.read());
                timer.as_mut().reset(now + interval);
                if now >= chores_at {
                    chores_at = now + CHORE_INTERVAL;
                    pulse.beat();
                    if let Some(addresses) = &mut public_addresses
                        && addresses.has_changed().unwrap_or(false)
                    {
                        shell.gateway.set_public_address(*addresses.borrow_and_update());
                    }
                    announce_web(&mut shell.gateway);
                    if process.stop.is_cancelled() {
                        shell.gateway.drain(shell.clock.now());
                    }
                    shell.gateway.handle_time(shell.clock.now());
                    let directory = directories.borrow().clone();
                    if shelf.as_ref().is_none_or(|shelf| shelf.is_stocked_for(&directory)) {
                        shell.gateway.note_pack(directory.newest_world());
                    }
                    shell.metrics.take(&mut shell.gateway);
                    reports.send_replace(shell.gateway.report());
                }
                shell.gateway.take_messages().iter().for_each(|(to, message)| shell.links.send(*to, message));
            }
        }
        shell.flush();
    }
    drop(reports);
    _ = lease.await;
    Ok(())
}

impl Shell {
    fn flush(&mut self) {
        self.gateway.flush_datagrams(|datagrams| {
            let mut tunnelled = Traffic::default();
            let mut for_socket = datagrams.filter(|(to, datagram)| {
                let is_tunnel = Tunnels::owns(to.remote);
                if is_tunnel {
                    self.tunnels.send(to.remote, datagram);
                    tunnelled.add(datagram.len());
                }
                !is_tunnel
            });
            self.metrics.count_sent(self.socket.send(&mut for_socket));
            self.metrics.count_sent(tunnelled);
        });
    }

    /// Returns when to read again.
    fn read(&mut self) -> Duration {
        let now = self.clock.now();
        let mut received =
            self.socket.receive(MAX_READS, |from, datagram| self.gateway.handle_datagram(now, from, datagram));
        for (from, mut datagram) in self.tunnels.take_arrivals() {
            received.add(datagram.len());
            self.gateway.handle_datagram(now, from, &mut datagram);
        }
        self.metrics.count_received(received);
        match received.datagrams {
            MAX_READS.. => Duration::ZERO,
            BUSY_DATAGRAMS.. => BUSY_INTERVAL,
            0 if self.gateway.is_idle() => IDLE_INTERVAL,
            _ => UPSTREAM_INTERVAL,
        }
    }
}

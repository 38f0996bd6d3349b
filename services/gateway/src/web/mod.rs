//! The gateway's public HTTP side: packs, WebSocket and WebTransport. It runs on the process's workers, so no datagram
//! waits for it.

mod allowances;
mod certificates;
mod dialer;
mod http;
mod metrics;
mod origins;
mod packs;
mod public_url;
mod session;
mod shelf;
mod tunnels;
mod websocket;
mod webtransport;

use std::net::{SocketAddr, TcpListener, UdpSocket};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tickmesh_service::{ServiceError, bind_tcp};

use self::allowances::{Allowances, Visitor};
pub use self::certificates::Certificate;
pub use self::dialer::{Dialer, Line};
use self::http::refusal;
use self::metrics::Fault;
pub(crate) use self::metrics::WebMetrics;
pub use self::origins::Origin;
use self::origins::Origins;
pub use self::public_url::PublicUrl;
pub(crate) use self::shelf::{Shelf, Stocker};
pub(crate) use self::tunnels::Tunnels;
use crate::socket::bind_udp;

/// For each step: TLS or QUIC, the request, and a valid token. Also how long an idle HTTP connection is kept.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);

/// What a tunnel is made of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
#[allow(missing_docs, reason = "the names say it")]
pub enum Carrier {
    WebSocket,
    WebTransport,
}

/// A TCP port, and the UDP port of the same number.
pub struct WebPort {
    listener: TcpListener,
    socket: UdpSocket,
    address: SocketAddr,
}

impl WebPort {
    /// Binds both.
    pub fn bind(wanted: SocketAddr) -> Result<Self, ServiceError> {
        // A free TCP port's number may be taken for UDP.
        let mut retries = if wanted.port() == 0 { 20 } else { 0 };
        loop {
            let listener = bind_tcp("--web", wanted)?;
            let address = listener.local_addr().map_err(|error| ServiceError::bind("--web", wanted, &error))?;
            match bind_udp(address) {
                Ok(socket) => return Ok(Self { listener, socket: socket.into(), address }),
                Err(_) if retries > 0 => retries -= 1,
                Err(error) => {
                    return Err(ServiceError::bind("--web, which takes WebTransport over UDP at", address, &error));
                }
            }
        }
    }

    /// Where it is bound.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

/// How to run the HTTP side.
pub struct WebConfig {
    /// Where.
    pub port: WebPort,
    /// Where clients reach that, if not at the gateway's public host.
    pub public_url: Option<PublicUrl>,
    /// With one from files, the TCP port has TLS too.
    pub certificate: Arc<Certificate>,
    /// The pages that may connect, beside those on loopback and on the gateway's host.
    pub origins: Vec<Origin>,
    /// What one address may download in a minute. Zero is no limit.
    pub bytes_per_minute: u64,
}

impl WebConfig {
    /// The URL of its port at a host.
    pub fn url_at(&self, host: &str) -> String {
        let scheme = if self.certificate.is_from_files() { "https" } else { "http" };
        format!("{scheme}://{host}:{}", self.port.address.port())
    }
}

/// What every connection needs.
#[derive(Clone)]
struct Site {
    allowances: Allowances,
    origins: Arc<Origins>,
    tunnels: Tunnels,
    metrics: WebMetrics,
}

impl Site {
    fn admit(&self, from: SocketAddr) -> Option<Arc<Visitor>> {
        let visitor = self.allowances.admit(Instant::now(), from.ip());
        if visitor.is_none() {
            self.metrics.count(Fault::Limit);
        }
        visitor.map(Arc::new)
    }
}

/// Serves for as long as it is polled. Clients reach it at `url`.
pub(crate) async fn serve(config: WebConfig, url: String, shelf: Shelf, tunnels: Tunnels, metrics: WebMetrics) {
    let WebConfig { port, certificate, origins, bytes_per_minute, .. } = config;
    let origins = Origins::new(origins, &url).into();
    let site = Site { allowances: Allowances::new(bytes_per_minute), origins, tunnels, metrics };
    let tls = certificate.is_from_files().then(|| certificate.tls());
    let outcome = tokio::select! {
        outcome = http::serve(port.listener, tls, shelf, site.clone()) => outcome,
        outcome = webtransport::serve(port.socket, certificate.tls(), site) => outcome,
        () = certificate.clone().keep_renewing() => Ok(()),
    };
    if let Err(error) = outcome {
        tracing::error!(%error, "the HTTP side has stopped");
    }
}

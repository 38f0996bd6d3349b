//! Carries datagrams over WebTransport.

use std::any::Any;
use std::net::UdpSocket;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::FutureExt;
use tickmesh_wire::MAX_DATAGRAM_BYTES;
use tickmesh_wire::netcode::TUNNEL_PATH;
use tokio::io::AsyncReadExt;
use tokio::task::JoinSet;
use tokio::time::timeout;
use wtransport::endpoint::IncomingSession;
use wtransport::error::SendDatagramError;
use wtransport::quinn::congestion::{Controller, ControllerFactory};
use wtransport::quinn::{TransportConfig, VarInt};
use wtransport::{Connection, Endpoint, RecvStream, ServerConfig};

use super::allowances::Visitor;
use super::metrics::Fault;
use super::tunnels::Tunnel;
use super::{Carrier, HANDSHAKE_TIMEOUT, Site};

/// Streams at once, each way. HTTP/3 keeps three of its own.
const MAX_STREAMS: u8 = 16;
/// Of datagrams that wait, each way. Past it the oldest are dropped.
const BUFFER_BYTES: u32 = 32 << 10;
/// Longer than the gateway waits for a silent client.
const IDLE_TIMEOUT_MS: u32 = 20_000;
/// For a datagram on a stream. After that it is of no use.
const STREAM_TIMEOUT: Duration = Duration::from_secs(2);

/// Leaves the rate to the game's protocol, which fits it to the link as it does over UDP. QUIC's own controllers take
/// random loss for congestion, and would hold snapshots back.
#[derive(Clone, Copy)]
struct FixedWindow;

impl ControllerFactory for FixedWindow {
    fn build(self: Arc<Self>, _: Instant, _: u16) -> Box<dyn Controller> {
        Box::new(Self)
    }
}

impl Controller for FixedWindow {
    fn on_congestion_event(&mut self, _: Instant, _: Instant, _: bool, _: u64) {}

    fn on_mtu_update(&mut self, _: u16) {}

    fn window(&self) -> u64 {
        128 << 10
    }

    fn initial_window(&self) -> u64 {
        self.window()
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(Self)
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}

pub(super) fn transport() -> TransportConfig {
    let mut config = TransportConfig::default();
    config.congestion_controller_factory(Arc::new(FixedWindow));
    config.max_concurrent_bidi_streams(2u8.into()).max_concurrent_uni_streams(MAX_STREAMS.into());
    config.receive_window(BUFFER_BYTES.into()).stream_receive_window(BUFFER_BYTES.into());
    config.datagram_receive_buffer_size(Some(BUFFER_BYTES as usize)).datagram_send_buffer_size(BUFFER_BYTES as usize);
    config.max_idle_timeout(Some(VarInt::from_u32(IDLE_TIMEOUT_MS).into()));
    config
}

/// Serves for as long as it is polled.
pub(super) async fn serve(socket: UdpSocket, mut tls: rustls::ServerConfig, site: Site) -> std::io::Result<()> {
    tls.alpn_protocols = vec![wtransport::tls::WEBTRANSPORT_ALPN.into()];
    let config = ServerConfig::builder().with_bind_socket(socket).with_custom_tls_and_transport(tls, transport());
    let endpoint = Endpoint::server(config.build())?;
    loop {
        let incoming = endpoint.accept().await;
        // It costs a round trip, but then nobody can use up the share of an address that is not theirs.
        if !incoming.remote_address_validated() {
            incoming.retry();
        } else if let Some(visitor) = site.admit(incoming.remote_address()) {
            let site = site.clone();
            tokio::spawn(
                async move { host(incoming, visitor, &site).await.map_err(|fault| site.metrics.count(fault)) },
            );
        } else {
            incoming.refuse();
        }
    }
}

async fn host(incoming: IncomingSession, visitor: Arc<Visitor>, site: &Site) -> Result<(), Fault> {
    let accept = async {
        let request = incoming.await.or(Err(Fault::Handshake))?;
        if !site.origins.allows(request.origin()) {
            request.forbidden().await;
            Err(Fault::Origin)
        } else if request.path() != TUNNEL_PATH {
            request.not_found().await;
            Err(Fault::Malformed)
        } else {
            request.accept().await.or(Err(Fault::Handshake))
        }
    };
    let session = Session::new(timeout(HANDSHAKE_TIMEOUT, accept).await.or(Err(Fault::Handshake))??);
    carry(session, site.tunnels.open(Carrier::WebTransport, visitor)).await
}

async fn carry(mut session: Session, mut tunnel: Tunnel) -> Result<(), Fault> {
    loop {
        tokio::select! {
            datagram = session.receive() => match datagram {
                Some(datagram) => tunnel.pass_up(&datagram)?,
                None => return Ok(()),
            },
            datagram = tunnel.next_down() => match datagram? {
                Some(datagram) => session.send(datagram),
                None => return Ok(()),
            },
        }
    }
}

/// Either end. A datagram that is too large for one of QUIC's goes on a stream of its own.
pub(super) struct Session {
    connection: Connection,
    reads: JoinSet<Option<Bytes>>,
}

impl Session {
    pub(super) fn new(connection: Connection) -> Self {
        Self { connection, reads: JoinSet::new() }
    }

    pub(super) fn send(&self, datagram: Bytes) {
        if self.connection.send_datagram(&datagram) == Err(SendDatagramError::TooLarge)
            && let Some(Ok(opening)) = self.connection.open_uni().now_or_never()
        {
            tokio::spawn(timeout(STREAM_TIMEOUT, async move {
                let mut stream = opening.await.ok()?;
                stream.write_all(&datagram).await.ok()?;
                stream.finish().await.ok()
            }));
        }
    }

    /// Gives nothing once the connection has ended.
    pub(super) async fn receive(&mut self) -> Option<Bytes> {
        loop {
            tokio::select! {
                biased;
                Some(read) = self.reads.join_next() => {
                    if let Ok(Some(datagram)) = read {
                        return Some(datagram);
                    }
                }
                datagram = self.connection.receive_datagram() => return Some(datagram.ok()?.payload()),
                stream = self.connection.accept_uni() => drop(self.reads.spawn(read_stream(stream.ok()?))),
            }
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.connection.close(0u32.into(), b"");
    }
}

/// It reads one byte more than a datagram may have, so that a longer one shows as too long.
async fn read_stream(stream: RecvStream) -> Option<Bytes> {
    let mut bytes = Vec::new();
    timeout(STREAM_TIMEOUT, stream.take(MAX_DATAGRAM_BYTES as u64 + 1).read_to_end(&mut bytes)).await.ok()?.ok()?;
    Some(bytes.into())
}

//! Carries datagrams over WebTransport.

use std::any::Any;
use std::net::UdpSocket;
use std::sync::Arc;
use std::time::Instant;

use tickmesh_wire::netcode::TUNNEL_PATH;
use tokio::time::timeout;
use wtransport::proto::session::{SessionRequest, SessionResponse};
use wtransport::quinn::congestion::{Controller, ControllerFactory};
use wtransport::quinn::crypto::rustls::QuicServerConfig;
use wtransport::quinn::{Endpoint, EndpointConfig, Incoming, ServerConfig, TokioRuntime, TransportConfig, VarInt};

use super::allowances::Visitor;
use super::metrics::Fault;
use super::session::Session;
use super::tunnels::Tunnel;
use super::{Carrier, HANDSHAKE_TIMEOUT, Site};

/// Streams at once, each way. HTTP/3 keeps three of its own.
const MAX_STREAMS: u8 = 16;
/// Of datagrams that wait, each way. Past it the oldest are dropped.
const BUFFER_BYTES: u32 = 32 << 10;
/// Longer than the gateway waits for a silent client.
const IDLE_TIMEOUT_MS: u32 = 20_000;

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
    config.max_concurrent_bidi_streams(1u8.into()).max_concurrent_uni_streams(MAX_STREAMS.into());
    config.receive_window(BUFFER_BYTES.into()).stream_receive_window(BUFFER_BYTES.into());
    config.datagram_receive_buffer_size(Some(BUFFER_BYTES as usize)).datagram_send_buffer_size(BUFFER_BYTES as usize);
    config.max_idle_timeout(Some(VarInt::from_u32(IDLE_TIMEOUT_MS).into()));
    config
}

/// Serves for as long as it is polled.
pub(super) async fn serve(socket: UdpSocket, mut tls: rustls::ServerConfig, site: Site) -> std::io::Result<()> {
    tls.alpn_protocols = vec![wtransport::tls::WEBTRANSPORT_ALPN.into()];
    let mut config =
        ServerConfig::with_crypto(Arc::new(QuicServerConfig::try_from(tls).map_err(std::io::Error::other)?));
    config.transport_config(transport().into());
    let endpoint = Endpoint::new(EndpointConfig::default(), Some(config), socket, Arc::new(TokioRuntime))?;
    while let Some(incoming) = endpoint.accept().await {
        // It costs a round trip, but then nobody can use up the share of an address that is not theirs.
        if !incoming.remote_address_validated() {
            _ = incoming.retry();
        } else if let Some(visitor) = site.admit(incoming.remote_address()) {
            let site = site.clone();
            tokio::spawn(
                async move { host(incoming, visitor, &site).await.map_err(|fault| site.metrics.count(fault)) },
            );
        } else {
            incoming.refuse();
        }
    }
    Ok(())
}

async fn host(incoming: Incoming, visitor: Arc<Visitor>, site: &Site) -> Result<(), Fault> {
    let session = timeout(HANDSHAKE_TIMEOUT, accept(incoming, site)).await.or(Err(Fault::Handshake))??;
    carry(session, site.tunnels.open(Carrier::WebTransport, visitor)).await
}

async fn accept(incoming: Incoming, site: &Site) -> Result<Session, Fault> {
    let mut session = Session::start(incoming.await.or(Err(Fault::Handshake))?).await.ok_or(Fault::Handshake)?;
    let headers = session.await_request().await.ok_or(Fault::Handshake)?;
    let request = SessionRequest::try_from(headers).or(Err(Fault::Malformed))?;
    let (refusal, fault) = if !site.origins.allows(request.origin()) {
        (SessionResponse::forbidden(), Fault::Origin)
    } else if request.path() != TUNNEL_PATH {
        (SessionResponse::not_found(), Fault::Malformed)
    } else {
        return session.answer(SessionResponse::ok().headers()).await.map(|()| session).ok_or(Fault::Handshake);
    };
    session.answer(refusal.headers()).await;
    session.finish().await;
    Err(fault)
}

async fn carry(mut session: Session, mut tunnel: Tunnel) -> Result<(), Fault> {
    loop {
        tokio::select! {
            datagram = session.receive() => match datagram {
                Some(datagram) => tunnel.pass_up(&datagram)?,
                None => return Ok(()),
            },
            datagram = tunnel.next_down() => match datagram? {
                Some(datagram) => session.send(&datagram),
                None => return Ok(()),
            },
        }
    }
}

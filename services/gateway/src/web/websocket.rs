//! Carries datagrams as WebSocket messages.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use tickmesh_wire::MAX_DATAGRAM_BYTES;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::error::ProtocolError;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message};

use super::allowances::Visitor;
use super::metrics::Fault;
use super::tunnels::Tunnel;
use super::{Carrier, Site, refusal};

/// From a pong to the next ping.
const PING_INTERVAL: Duration = Duration::from_millis(250);
/// A pong that is this much later than the quickest shows a queue on the way.
const STALL: Duration = Duration::from_millis(300);
/// Until the first pong.
const ASSUMED_ROUND_TRIP: Duration = Duration::from_secs(1);
/// Pings and pongs from a client, beyond the pongs that were asked for. Browsers send few or none.
const MAX_STRAY_FRAMES: u32 = 1_000;

pub(super) fn config() -> WebSocketConfig {
    let config = WebSocketConfig::default().read_buffer_size(2 << 10).max_write_buffer_size(256 << 10);
    config.max_frame_size(Some(MAX_DATAGRAM_BYTES)).max_message_size(Some(MAX_DATAGRAM_BYTES))
}

/// A browser hides from its page why a connection failed, so a plain request gets the same refusals, which it can read.
pub(super) async fn accept(
    State(site): State<Site>,
    Extension(visitor): Extension<Arc<Visitor>>,
    mut request: Request,
) -> Response {
    let (upgrade, headers) = (request.extensions_mut().remove::<OnUpgrade>(), request.headers());
    let origin = headers.get(header::ORIGIN).map(|origin| origin.to_str().unwrap_or_default());
    if !site.origins.allows(origin) {
        site.metrics.count(Fault::Origin);
        let why = "this gateway takes no players from the page's origin; give it that with --web-origin";
        return ([(header::CONNECTION, "close")], refusal(StatusCode::FORBIDDEN, why)).into_response();
    }
    let is_websocket = headers.get(header::UPGRADE).is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"websocket"));
    let Some((upgrade, key)) = upgrade.zip(headers.get(header::SEC_WEBSOCKET_KEY)).filter(|_| is_websocket) else {
        return refusal(StatusCode::UPGRADE_REQUIRED, "this is for WebSocket and WebTransport");
    };
    tokio::spawn(async move {
        let Ok(stream) = upgrade.await else { return };
        let socket = WebSocketStream::from_raw_socket(TokioIo::new(stream), Role::Server, Some(config())).await;
        if let Err(fault) = carry(socket, site.tunnels.open(Carrier::WebSocket, visitor)).await {
            site.metrics.count(fault);
        }
    });
    let answer = derive_accept_key(key.as_bytes());
    let headers =
        [(header::CONNECTION, "upgrade"), (header::UPGRADE, "websocket"), (header::SEC_WEBSOCKET_ACCEPT, &answer)];
    (StatusCode::SWITCHING_PROTOCOLS, headers).into_response()
}

async fn carry(mut socket: WebSocketStream<TokioIo<Upgraded>>, mut tunnel: Tunnel) -> Result<(), Fault> {
    let (mut probe, mut strays) = (Probe::new(Instant::now()), 0);
    loop {
        tokio::select! {
            message = socket.next() => match message {
                Some(Ok(Message::Binary(datagram))) => tunnel.pass_up(&datagram)?,
                Some(Ok(Message::Pong(_))) if probe.handle_pong(Instant::now()) => strays = 0,
                Some(Ok(Message::Ping(_) | Message::Pong(_))) if strays < MAX_STRAY_FRAMES => strays += 1,
                Some(Ok(Message::Close(_))) => return Ok(_ = socket.flush().await),
                None | Some(Err(Error::Io(_) | Error::Protocol(ProtocolError::ResetWithoutClosingHandshake))) => return Ok(()),
                Some(Err(Error::Capacity(_))) => return Err(Fault::Oversized),
                Some(_) => return Err(Fault::Malformed),
            },
            datagram = tunnel.next_down() => {
                let (Some(datagram), now) = (datagram?, Instant::now()) else { return Ok(()) };
                if probe.is_stalled(now) {
                    tunnel.count_stale();
                    continue;
                }
                let is_fed = !probe.poll_ping(now) || socket.feed(Message::Ping(Bytes::new())).await.is_ok();
                if !is_fed || socket.send(Message::Binary(datagram)).await.is_err() {
                    return Ok(());
                }
            }
        }
    }
}

/// Tells when a connection has stalled. Only the far end can: kernels and proxies on the way would take minutes of
/// snapshots before a write blocked.
struct Probe {
    /// When the ping went out that has yet to be answered.
    sent_at: Option<Instant>,
    due_at: Instant,
    quickest: Option<Duration>,
}

impl Probe {
    fn new(now: Instant) -> Self {
        Self { sent_at: None, due_at: now, quickest: None }
    }

    fn poll_ping(&mut self, now: Instant) -> bool {
        let is_due = self.sent_at.is_none() && now >= self.due_at;
        if is_due {
            self.sent_at = Some(now);
        }
        is_due
    }

    /// Returns whether one was awaited.
    fn handle_pong(&mut self, now: Instant) -> bool {
        let Some(round_trip) = self.sent_at.take().map(|at| now - at) else { return false };
        // It creeps up, so that a route which has become longer stops counting as a stall.
        self.quickest = Some(self.quickest.map_or(round_trip, |quickest| round_trip.min(quickest + STALL / 30)));
        self.due_at = now + PING_INTERVAL;
        true
    }

    fn is_stalled(&self, now: Instant) -> bool {
        self.sent_at.is_some_and(|at| now > at + self.quickest.unwrap_or(ASSUMED_ROUND_TRIP) + STALL)
    }
}

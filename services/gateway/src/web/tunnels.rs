//! Joins WebSocket and WebTransport connections to the gateway's loop, to which each is one more sender of datagrams.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use bytes::Bytes;
use prometheus::IntGauge;
use tickmesh_wire::{MAX_DATAGRAM_BYTES, RateLimit};
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::allowances::Visitor;
use super::metrics::{Fault, WebMetrics};
use super::{Carrier, HANDSHAKE_TIMEOUT};

/// `100::/64`, which no network routes. A tunnel's address is its number in that.
const PREFIX: u128 = 0x100 << 112;
/// Twice what the gateway takes from a client, which it checks only once it has decrypted a datagram.
const DATAGRAMS_PER_S: u32 = 600;
/// The same before it has shown a valid token.
const HANDSHAKE_DATAGRAMS_PER_S: u32 = 30;
/// Dropped datagrams past which it is closed. A stalled connection can deliver a few hundred at once.
const MAX_EXCESS: u32 = 2_000;
/// In all. It stands for the UDP socket's receive buffer.
const MAX_ARRIVALS: usize = 16_384;
/// For one connection's task, which takes them as soon as it runs.
const MAX_DEPARTURES: usize = 64;

#[derive(Default)]
struct Table {
    last_number: u64,
    departures: HashMap<SocketAddr, mpsc::Sender<Bytes>>,
    arrivals: Vec<(SocketAddr, Vec<u8>)>,
}

/// All the open ones.
#[derive(Clone)]
pub(crate) struct Tunnels {
    table: Arc<Mutex<Table>>,
    metrics: WebMetrics,
}

impl Tunnels {
    pub(crate) fn new(metrics: WebMetrics) -> Self {
        Self { table: Arc::default(), metrics }
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock().expect("no holder panics")
    }

    /// Whether an address is a tunnel's.
    pub(crate) fn owns(address: SocketAddr) -> bool {
        matches!(address.ip(), IpAddr::V6(ip) if ip.to_bits() >> 64 == PREFIX >> 64)
    }

    /// Returns whether there was room.
    fn arrive(&self, from: SocketAddr, datagram: &[u8]) -> bool {
        let (arrival, arrivals) = ((from, datagram.into()), &mut self.table().arrivals);
        let has_room = arrivals.len() < MAX_ARRIVALS;
        if has_room {
            arrivals.push(arrival);
        }
        has_room
    }

    pub(crate) fn take_arrivals(&self) -> Vec<(SocketAddr, Vec<u8>)> {
        std::mem::take(&mut self.table().arrivals)
    }

    pub(crate) fn send(&self, to: SocketAddr, datagram: &[u8]) {
        if self.table().departures.get(&to).is_some_and(|it| it.try_send(Bytes::copy_from_slice(datagram)).is_err()) {
            self.metrics.stale.inc();
        }
    }

    pub(super) fn open(&self, carrier: Carrier, visitor: Arc<Visitor>) -> Tunnel {
        let (sender, departures) = mpsc::channel(MAX_DEPARTURES);
        let mut table = self.table();
        table.last_number += 1;
        let address = (Ipv6Addr::from_bits(PREFIX | u128::from(table.last_number)), 0).into();
        table.departures.insert(address, sender);
        let now = Instant::now();
        let gauge = self.metrics.tunnels(carrier);
        gauge.inc();
        Tunnel {
            tunnels: self.clone(),
            address,
            departures,
            visitor: Some(visitor),
            limit: RateLimit::default(),
            excess: RateLimit::default(),
            opened_at: now,
            silence: Box::pin(tokio::time::sleep_until(now + HANDSHAKE_TIMEOUT)),
            gauge,
        }
    }
}

/// One connection's end.
pub(super) struct Tunnel {
    tunnels: Tunnels,
    address: SocketAddr,
    departures: mpsc::Receiver<Bytes>,
    /// It counts against its address until the gateway answers, which that does only for a valid token.
    visitor: Option<Arc<Visitor>>,
    limit: RateLimit,
    excess: RateLimit,
    opened_at: Instant,
    silence: std::pin::Pin<Box<tokio::time::Sleep>>,
    gauge: IntGauge,
}

impl Tunnel {
    pub(super) fn pass_up(&mut self, datagram: &[u8]) -> Result<(), Fault> {
        if datagram.len() > MAX_DATAGRAM_BYTES {
            return Err(Fault::Oversized);
        }
        let per_s = if self.visitor.is_some() { HANDSHAKE_DATAGRAMS_PER_S } else { DATAGRAMS_PER_S };
        let age = self.opened_at.elapsed();
        if self.limit.allow(age, per_s, per_s / 4) && self.tunnels.arrive(self.address, datagram) {
            return Ok(());
        }
        self.tunnels.metrics.flooded.inc();
        if !self.excess.allow(age, DATAGRAMS_PER_S, MAX_EXCESS) {
            return Err(Fault::Flood);
        }
        Ok(())
    }

    /// The gateway speaks to a client ten times a second, so after a silence there is no more.
    pub(super) async fn next_down(&mut self) -> Result<Option<Bytes>, Fault> {
        /// Longer than a gateway is ever held up and still has its clients.
        const SILENCE: Duration = Duration::from_secs(5);
        tokio::select! {
            biased;
            datagram = self.departures.recv() => {
                if self.visitor.take().is_some() {
                    self.limit = RateLimit::default();
                }
                self.silence.as_mut().reset(Instant::now() + SILENCE);
                Ok(datagram)
            }
            () = &mut self.silence => if self.visitor.is_some() { Err(Fault::Handshake) } else { Ok(None) },
        }
    }

    pub(super) fn count_stale(&self) {
        self.tunnels.metrics.stale.inc();
    }
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        self.tunnels.table().departures.remove(&self.address);
        self.gauge.dec();
    }
}

#[cfg(test)]
mod tests {
    use tickmesh_service::Process;
    use tokio::time::advance;

    use super::*;
    use crate::web::allowances::Allowances;

    fn open() -> Tunnel {
        let visitor = Allowances::new(0).admit(Instant::now().into_std(), [127, 0, 0, 1].into()).unwrap();
        Tunnels::new(WebMetrics::new(&Process::default().metrics)).open(Carrier::WebSocket, Arc::new(visitor))
    }

    async fn accept_token(tunnel: &mut Tunnel) {
        tunnel.tunnels.send(tunnel.address, &[0]);
        assert!(tunnel.next_down().await.unwrap().is_some());
    }

    /// Sends so many datagrams at once, and returns how many reach the gateway.
    fn burst(tunnel: &mut Tunnel, datagrams: usize) -> usize {
        for _ in 0..datagrams {
            tunnel.pass_up(&[0]).unwrap();
        }
        tunnel.tunnels.take_arrivals().len()
    }

    /// Sends 1,000 datagrams in a second, and returns how many reach the gateway.
    async fn stream(tunnel: &mut Tunnel) -> usize {
        let mut arrived = 0;
        for _ in 0..1_000 {
            advance(Duration::from_millis(1)).await;
            arrived += burst(tunnel, 1);
        }
        arrived
    }

    #[tokio::test(start_paused = true)]
    async fn datagrams_past_30_a_second_are_dropped_and_past_600_once_the_token_is_accepted() {
        let mut tunnel = open();
        assert_eq!(burst(&mut tunnel, 200), 7);
        assert_eq!(stream(&mut tunnel).await, 30);

        accept_token(&mut tunnel).await;
        assert_eq!(burst(&mut tunnel, 200), 150);
        assert_eq!(stream(&mut tunnel).await, 600);
        assert_eq!(tunnel.tunnels.metrics.flooded.get(), 193 + 970 + 50 + 400);
    }

    #[tokio::test(start_paused = true)]
    async fn a_tunnel_is_closed_past_2_000_dropped_datagrams_of_which_600_a_second_are_forgiven() {
        let mut tunnel = open();
        accept_token(&mut tunnel).await;
        assert_eq!(burst(&mut tunnel, 150 + 2_000), 150);

        advance(Duration::from_secs(1)).await;
        assert_eq!(burst(&mut tunnel, 150 + 600), 150);
        assert!(matches!(tunnel.pass_up(&[0]), Err(Fault::Flood)));
    }
}

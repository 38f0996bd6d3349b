//! The metrics of the public HTTP side.

use prometheus::{IntCounter, IntCounterVec, IntGauge, IntGaugeVec};
use tickmesh_service::Metrics;

use super::Carrier;

const STATUSES: [&str; 10] = ["101", "200", "206", "304", "403", "404", "405", "416", "426", "429"];

/// Why the gateway closed a connection.
#[derive(Debug, Clone, Copy, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Fault {
    /// It was one too many, for its address or in all.
    Limit,
    /// A page from elsewhere opened it.
    Origin,
    /// It did not get as far as a request, or as a valid token.
    Handshake,
    Oversized,
    /// It went on sending far too fast.
    Flood,
    /// It sent text, or broke the rules of its protocol.
    Malformed,
}

#[derive(Clone)]
pub(crate) struct WebMetrics {
    pub(super) requests: IntCounterVec,
    pub(super) bytes: IntCounter,
    pub(super) stale: IntCounter,
    pub(super) flooded: IntCounter,
    closed: IntCounterVec,
    tunnels: IntGaugeVec,
}

impl WebMetrics {
    pub(crate) fn new(metrics: &Metrics) -> Self {
        let dropped = metrics.counters(
            "gateway_tunnel_dropped_total",
            "Datagrams that were dropped: up since they came too fast, and down since a connection had stalled.",
            "direction",
            ["up", "down"],
        );
        let carriers = [Carrier::WebSocket, Carrier::WebTransport].map(<&str>::from);
        Self {
            requests: metrics.counters(
                "gateway_web_requests_total",
                "Requests to the public HTTP port.",
                "status",
                STATUSES,
            ),
            bytes: metrics.counter("gateway_pack_bytes_total", "Bytes of packs that were asked for."),
            flooded: dropped.with_label_values(&["up"]),
            stale: dropped.with_label_values(&["down"]),
            closed: metrics.counters_by::<Fault>(
                "gateway_web_closed_total",
                "Connections that were closed for a fault.",
                "reason",
            ),
            tunnels: metrics.gauges(
                "gateway_tunnels",
                "Open WebSocket and WebTransport connections.",
                "transport",
                carriers,
            ),
        }
    }

    pub(super) fn count(&self, fault: Fault) {
        self.closed.with_label_values(&[<&str>::from(fault)]).inc();
    }

    pub(super) fn tunnels(&self, carrier: Carrier) -> IntGauge {
        self.tunnels.with_label_values(&[<&str>::from(carrier)])
    }
}

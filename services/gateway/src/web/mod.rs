//! The gateway's public HTTP side. It runs on the process's workers, so no datagram waits for it.

mod allowances;
mod packs;
mod public_url;
mod shelf;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::serve::Listener;
use axum::{Extension, Router};
use hyper::body::Body;
use hyper::server::conn::http1::Builder;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use prometheus::{IntCounter, IntCounterVec};
use tickmesh_service::Metrics;
use tokio_io_timeout::TimeoutWriter;

use self::allowances::{Allowances, Visitor};
pub use self::public_url::PublicUrl;
pub(crate) use self::shelf::{Shelf, Stocker};

/// Also how long an idle connection is kept.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
/// The least that hyper allows.
const MAX_HEADER_BYTES: usize = 8 << 10;
/// For a client that has stopped reading.
const WRITE_TIMEOUT: Duration = Duration::from_secs(20);
/// One that reads a byte now and then must ask again, for the rest.
const LIFETIME: Duration = Duration::from_secs(600);
const STATUSES: [&str; 7] = ["200", "206", "304", "404", "405", "416", "429"];

/// How to run the HTTP side.
pub struct WebConfig {
    /// Its port.
    pub listener: TcpListener,
    /// What one address may download in a minute. Zero lifts every limit on an address.
    pub bytes_per_minute: u64,
}

#[derive(Clone)]
pub(crate) struct WebMetrics {
    requests: IntCounterVec,
    bytes: IntCounter,
    refused: IntCounter,
}

impl WebMetrics {
    pub(crate) fn new(metrics: &Metrics) -> Self {
        Self {
            requests: metrics.counters(
                "gateway_web_requests_total",
                "Requests to the public HTTP port.",
                "status",
                STATUSES,
            ),
            bytes: metrics.counter("gateway_web_bytes_total", "Bytes of packs that were asked for."),
            refused: metrics.counter(
                "gateway_web_refused_connections_total",
                "Connections that were one too many, for their address or in all.",
            ),
        }
    }
}

/// Serves for as long as it is polled.
pub(crate) async fn serve(config: WebConfig, shelf: Shelf, metrics: WebMetrics) -> std::io::Result<()> {
    let routes = Router::new()
        .route("/worlds/{name}", get(packs::get))
        .fallback(async || refusal(StatusCode::NOT_FOUND, "this port serves only packs"))
        .with_state(shelf)
        .layer(middleware::from_fn_with_state(metrics.clone(), charge));
    let mut builder = Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT).max_buf_size(MAX_HEADER_BYTES);
    let allowances = Allowances::new(config.bytes_per_minute);
    let mut listener = tokio::net::TcpListener::from_std(config.listener)?;
    loop {
        let (stream, from): (_, SocketAddr) = Listener::accept(&mut listener).await;
        let Some(visitor) = allowances.admit(Instant::now(), from.ip()) else {
            metrics.refused.inc();
            continue;
        };
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(WRITE_TIMEOUT));
        let service = TowerToHyperService::new(routes.clone().layer(Extension(Arc::new(visitor))));
        tokio::spawn(tokio::time::timeout(LIFETIME, builder.serve_connection(TokioIo::new(Box::pin(stream)), service)));
    }
}

/// Counts an answer against its address, or refuses a request from one that has had its share.
async fn charge(
    State(metrics): State<WebMetrics>,
    Extension(visitor): Extension<Arc<Visitor>>,
    request: Request,
    next: Next,
) -> Response {
    let response = match visitor.wait(Instant::now()) {
        Some(wait) => {
            let retry = [(header::RETRY_AFTER, wait.as_secs() + 1)];
            (retry, refusal(StatusCode::TOO_MANY_REQUESTS, "this address has had its share for now")).into_response()
        }
        None => {
            let response = next.run(request).await;
            let bytes = response.body().size_hint().lower();
            visitor.charge(Instant::now(), bytes);
            metrics.bytes.inc_by(if response.status().is_success() { bytes } else { 0 });
            response
        }
    };
    metrics.requests.with_label_values(&[response.status().as_str()]).inc();
    response
}

/// No CDN may keep it, since a pack that is missing now may be there in a moment.
fn refusal(status: StatusCode, why: &str) -> Response {
    let headers = [(header::CACHE_CONTROL, "no-store"), (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*")];
    (status, headers, format!("{why}\n")).into_response()
}

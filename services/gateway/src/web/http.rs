//! The TCP port of the HTTP side.

use std::net::TcpListener;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::serve::Listener;
use axum::{Extension, Router};
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1::Builder;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tickmesh_wire::netcode::TUNNEL_PATH;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::timeout;
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::TlsAcceptor;

use super::allowances::Visitor;
use super::metrics::{Fault, WebMetrics};
use super::{HANDSHAKE_TIMEOUT, Shelf, Site, packs, websocket};

/// The least that hyper allows.
const MAX_HEADER_BYTES: usize = 8 << 10;
/// For a client that has stopped reading.
const WRITE_TIMEOUT: Duration = Duration::from_secs(20);
/// One that reads a byte now and then must ask again, for the rest. It does not bind a WebSocket.
const LIFETIME: Duration = Duration::from_secs(600);

/// Serves for as long as it is polled.
pub(super) async fn serve(
    listener: TcpListener,
    tls: Option<rustls::ServerConfig>,
    shelf: Shelf,
    site: Site,
) -> std::io::Result<()> {
    let routes = Router::new()
        .route("/worlds/{name}", get(packs::get).with_state(shelf))
        .route(TUNNEL_PATH, get(websocket::accept).with_state(site.clone()))
        .fallback(async || refusal(StatusCode::NOT_FOUND, "this port serves only packs and players"))
        .layer(middleware::from_fn_with_state(site.metrics.clone(), charge));
    let (mut listener, tls) =
        (tokio::net::TcpListener::from_std(listener)?, tls.map(|it| TlsAcceptor::from(Arc::new(it))));
    loop {
        let (stream, from) = Listener::accept(&mut listener).await;
        let Some(visitor) = site.admit(from) else { continue };
        _ = stream.set_nodelay(true);
        let stream = with_write_timeout(stream);
        let (routes, tls, metrics) = (routes.clone(), tls.clone(), site.metrics.clone());
        tokio::spawn(async move {
            let outcome = match tls {
                None => converse(stream, routes, visitor).await,
                Some(tls) => match timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)).await {
                    Ok(Ok(stream)) => converse(stream, routes, visitor).await,
                    _ => Err(Fault::Handshake),
                },
            };
            outcome.map_err(|fault| metrics.count(fault))
        });
    }
}

fn with_write_timeout<S: AsyncWrite>(stream: S) -> Pin<Box<TimeoutWriter<S>>> {
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(WRITE_TIMEOUT));
    Box::pin(stream)
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    routes: Router,
    visitor: Arc<Visitor>,
) -> Result<(), Fault> {
    let (routes, has_asked) = (TowerToHyperService::new(routes), AtomicBool::new(false));
    let service = service_fn(|mut request: Request<Incoming>| {
        has_asked.store(true, Ordering::Relaxed);
        request.extensions_mut().insert(visitor.clone());
        routes.call(request)
    });
    let mut builder = Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HANDSHAKE_TIMEOUT).max_buf_size(MAX_HEADER_BYTES);
    match timeout(LIFETIME, builder.serve_connection(TokioIo::new(stream), service).with_upgrades()).await {
        Ok(Err(error)) if error.is_parse_too_large() => Err(Fault::Oversized),
        Ok(Err(error)) if error.is_parse() => Err(Fault::Malformed),
        Ok(Err(error)) if error.is_timeout() && !has_asked.load(Ordering::Relaxed) => Err(Fault::Handshake),
        _ => Ok(()),
    }
}

/// Counts an answer against its address, or refuses a request from one that has had its share. Players still get in.
async fn charge(
    State(metrics): State<WebMetrics>,
    Extension(visitor): Extension<Arc<Visitor>>,
    request: Request,
    next: Next,
) -> Response {
    let is_player = request.uri().path() == TUNNEL_PATH && request.headers().contains_key(header::SEC_WEBSOCKET_KEY);
    let is_head = request.method() == Method::HEAD;
    let response = match visitor.wait(Instant::now()).filter(|_| !is_player) {
        Some(wait) => {
            let retry = [(header::RETRY_AFTER, wait.as_secs() + 1)];
            (retry, refusal(StatusCode::TOO_MANY_REQUESTS, "this address has had its share for now")).into_response()
        }
        None => next.run(request).await,
    };
    let (status, bytes) = (response.status(), if is_head { 0 } else { response.body().size_hint().lower() });
    if ![StatusCode::SWITCHING_PROTOCOLS, StatusCode::TOO_MANY_REQUESTS].contains(&status) {
        visitor.charge(Instant::now(), bytes);
    }
    metrics.bytes.inc_by(if status.is_success() { bytes } else { 0 });
    metrics.requests.with_label_values(&[status.as_str()]).inc();
    response
}

/// No CDN may keep it, since a pack that is missing now may be there in a moment.
pub(super) fn refusal(status: StatusCode, why: &str) -> Response {
    let headers = [(header::CACHE_CONTROL, "no-store"), (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*")];
    (status, headers, format!("{why}\n")).into_response()
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;
    use crate::web::allowances::Allowances;

    #[tokio::test(start_paused = true)]
    async fn a_slow_reader_is_served_until_it_reads_nothing_for_20_seconds() {
        const BUFFER_BYTES: usize = 1 << 10;
        let routes = Router::new().route("/", get(async || vec![7u8; 64 * BUFFER_BYTES]));
        let visitor = Allowances::new(0).admit(Instant::now(), [127, 0, 0, 1].into()).unwrap();
        let (mut client, server) = tokio::io::duplex(BUFFER_BYTES);
        let connection = tokio::spawn(converse(with_write_timeout(server), routes, Arc::new(visitor)));
        client.write_all(b"GET / HTTP/1.1\r\nhost: localhost\r\n\r\n").await.unwrap();
        for _ in 0..3 {
            tokio::time::sleep(Duration::from_secs(19)).await;
            client.read_exact(&mut [0; BUFFER_BYTES]).await.expect("it was closed while it still read");
        }

        let stopped_at = tokio::time::Instant::now();
        connection.await.unwrap().unwrap();
        assert_eq!(stopped_at.elapsed().as_secs(), 20);
        let mut rest = Vec::new();
        client.read_to_end(&mut rest).await.unwrap();
        assert_eq!(rest, [7; BUFFER_BYTES], "the answer was not cut at a full buffer");
    }
}

//! The client's end of a tunnel, for bots.

use std::error::Error;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::Uri;
use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tickmesh_service::ServiceError;
use tickmesh_wire::netcode::WebAddress;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_rustls::TlsConnector;
use tokio_tungstenite::tungstenite::Message;
use wtransport::proto::session::SessionRequest;
use wtransport::quinn;
use wtransport::quinn::crypto::rustls::QuicClientConfig;
use wtransport::tls::client::ServerHashVerification;
use wtransport::tls::{Sha256Digest, WEBTRANSPORT_ALPN};

use super::certificates::provider;
use super::session::Session;
use super::webtransport::transport;
use super::{Carrier, websocket};

/// Under what a gateway allows one address, until it has seen their tokens.
const CONNECTING_AT_ONCE: usize = 32;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Datagrams that wait, each way.
const QUEUE: usize = 256;

type Outcome = Result<(), Box<dyn Error + Send + Sync>>;

/// Opens tunnels to gateways.
#[derive(Clone)]
pub struct Dialer {
    runtime: Handle,
    carrier: Carrier,
    tls: ClientConfig,
    turns: Arc<Semaphore>,
    last_failure: Arc<Mutex<Option<String>>>,
}

/// One tunnel. It closes when this is dropped, once it has sent what waits.
pub struct Line {
    up: mpsc::Sender<Bytes>,
    down: mpsc::Receiver<(Instant, Bytes)>,
}

impl Line {
    /// Sends a datagram, or drops it.
    pub fn send(&self, datagram: Vec<u8>) {
        _ = self.up.try_send(datagram.into());
    }

    /// The next datagram, and when it came.
    pub fn receive(&mut self) -> Option<(Instant, Bytes)> {
        self.down.try_recv().ok()
    }
}

/// The far end of a [`Line`].
struct Worker {
    up: mpsc::Receiver<Bytes>,
    down: mpsc::Sender<(Instant, Bytes)>,
    turn: Option<OwnedSemaphorePermit>,
}

impl Dialer {
    /// `authority` is a PEM file to trust in place of the public ones. Call it within a runtime.
    pub fn new(carrier: Carrier, authority: Option<&Path>) -> Result<Self, ServiceError> {
        let mut roots = RootCertStore::empty();
        match authority {
            Some(path) => {
                let read: Result<Vec<_>, _> = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
                let fault = |error| ServiceError(format!("--web-ca {}: {error}; give a PEM file", path.display()));
                roots.add_parsable_certificates(read.map_err(fault)?);
            }
            None => roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned()),
        }
        let builder = ClientConfig::builder_with_provider(provider().into());
        let builder = builder.with_safe_default_protocol_versions().expect("ring has them");
        let (tls, turns) =
            (builder.with_root_certificates(roots).with_no_client_auth(), Semaphore::new(CONNECTING_AT_ONCE));
        Ok(Self { runtime: Handle::current(), carrier, tls, turns: turns.into(), last_failure: Arc::default() })
    }

    /// Why the last tunnel failed, if any has.
    pub fn last_failure(&self) -> Option<String> {
        self.last_failure.lock().expect("no holder panics").clone()
    }

    /// It connects in the background. A tunnel that fails is silent, as a dead UDP flow is.
    pub fn dial(&self, address: Option<WebAddress>) -> Line {
        let ((up, from_line), (to_line, down), this) = (mpsc::channel(QUEUE), mpsc::channel(QUEUE), self.clone());
        self.runtime.spawn(async move {
            let worker = Worker { up: from_line, down: to_line, turn: this.turns.clone().acquire_owned().await.ok() };
            let outcome = match (address, this.carrier) {
                _ if worker.down.is_closed() => Ok(()),
                (None, _) => Err("the gateway has no --web".into()),
                (Some(address), Carrier::WebSocket) => this.run_websocket(&address.websocket_url(), worker).await,
                (Some(address), Carrier::WebTransport) => this.run_webtransport(&address, worker).await,
            };
            if let Err(error) = outcome {
                *this.last_failure.lock().expect("no holder panics") = Some(format!("{:?}: {error}", this.carrier));
            }
        });
        Line { up, down }
    }

    async fn run_websocket(&self, url: &str, worker: Worker) -> Outcome {
        let is_secure = url.starts_with("wss:");
        let (host, port) = split_url(url, if is_secure { 443 } else { 80 })?;
        let stream = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect((&*host, port))).await??;
        stream.set_nodelay(true)?;
        if !is_secure {
            return worker.carry_messages(url, stream).await;
        }
        let secured = TlsConnector::from(Arc::new(self.tls.clone())).connect(ServerName::try_from(host)?, stream);
        worker.carry_messages(url, tokio::time::timeout(CONNECT_TIMEOUT, secured).await??).await
    }

    async fn run_webtransport(&self, address: &WebAddress, worker: Worker) -> Outcome {
        let (url, mut tls) = (address.webtransport_url(), self.tls.clone());
        tls.alpn_protocols = vec![WEBTRANSPORT_ALPN.into()];
        if !address.certificate_hashes().is_empty() {
            let hashes = address.certificate_hashes().iter().map(|&hash| Sha256Digest::new(hash));
            tls.dangerous().set_certificate_verifier(Arc::new(ServerHashVerification::new(hashes)));
        }
        let (host, port) = split_url(&url, 443)?;
        let server = tokio::net::lookup_host((&*host, port)).await?.next().ok_or("its name does not resolve")?;
        let own: IpAddr = match server.ip() {
            ip if ip.is_loopback() => ip,
            IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
            IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
        };
        let mut config = quinn::ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls)?));
        config.transport_config(transport().into());
        let connecting = quinn::Endpoint::client(SocketAddr::new(own, 0))?.connect_with(config, server, &host)?;
        let connection = tokio::time::timeout(CONNECT_TIMEOUT, connecting).await??;
        let mut session = Session::start(connection).await.ok_or("the gateway closed the connection")?;
        let answer =
            tokio::time::timeout(CONNECT_TIMEOUT, session.request(SessionRequest::new(url)?.headers())).await?;
        answer.filter(|answer| answer.get(":status") == Some("200")).ok_or("the gateway refused the session")?;
        worker.carry_datagrams(session).await;
        Ok(())
    }
}

fn split_url(url: &str, usual_port: u16) -> Result<(String, u16), axum::http::uri::InvalidUri> {
    let uri: Uri = url.parse()?;
    Ok((uri.host().unwrap_or_default().trim_matches(['[', ']']).into(), uri.port_u16().unwrap_or(usual_port)))
}

impl Worker {
    fn deliver(&mut self, datagram: Bytes) {
        self.turn = None;
        _ = self.down.try_send((Instant::now(), datagram));
    }

    async fn carry_messages(mut self, url: &str, stream: impl AsyncRead + AsyncWrite + Unpin) -> Outcome {
        let upgrade = tokio_tungstenite::client_async_with_config(url, stream, Some(websocket::config()));
        let (mut socket, _) = tokio::time::timeout(CONNECT_TIMEOUT, upgrade).await??;
        loop {
            tokio::select! {
                message = socket.next() => match message {
                    Some(Ok(Message::Binary(datagram))) => self.deliver(datagram),
                    Some(Ok(_)) => {}
                    None | Some(Err(_)) => return Ok(()),
                },
                datagram = self.up.recv() => match datagram {
                    Some(datagram) => socket.send(Message::Binary(datagram)).await?,
                    None => return Ok(socket.close(None).await?),
                },
            }
        }
    }

    async fn carry_datagrams(mut self, mut session: Session) {
        /// Closing would drop the last datagrams, which are a logout's.
        const LINGER: Duration = Duration::from_millis(100);
        loop {
            tokio::select! {
                datagram = session.receive() => match datagram {
                    Some(datagram) => self.deliver(datagram),
                    None => return,
                },
                datagram = self.up.recv() => match datagram {
                    Some(datagram) => session.send(&datagram),
                    None => return tokio::time::sleep(LINGER).await,
                },
            }
        }
    }
}

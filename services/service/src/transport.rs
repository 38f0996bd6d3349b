//! How gRPC is set up and secured: TLS and keep-alives.

use std::path::PathBuf;
use std::time::Duration;

use tonic::Status;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity, Server, ServerTlsConfig, Uri};

use crate::ServiceError;

/// A peer that is dead or frozen is noticed after both of these.
const PING_INTERVAL: Duration = Duration::from_secs(2);
const PING_TIMEOUT: Duration = Duration::from_secs(4);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// For TLS. tonic's own limit on connecting covers only TCP, which a frozen peer's kernel still answers.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(6);
/// Room for a few ticks of a large zone's packets, or for a migration, without waiting for a window update.
const WINDOW_BYTES: u32 = 16 << 20;
const FRAME_BYTES: u32 = 1 << 20;

/// The flags for TLS.
#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "TLS")]
pub struct Tls {
    /// Serve gRPC over TLS, with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Trust this PEM authority for https:// peers, in place of the public ones
    #[arg(long, value_name = "FILE")]
    tls_ca: Option<PathBuf>,
    /// The name to expect in every peer's certificate, in place of its host
    #[arg(long, value_name = "NAME")]
    tls_name: Option<String>,
}

/// Makes gRPC servers and clients.
#[derive(Clone)]
pub struct Transport {
    identity: Option<Identity>,
    client: ClientTlsConfig,
}

/// An error with its causes, since tonic's own say only "transport error".
pub fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    root.downcast_ref::<Status>().map_or_else(|| root.to_string(), |status| status.message().into())
}

impl Tls {
    /// Reads the files.
    pub fn load(&self) -> Result<Transport, ServiceError> {
        let read = |flag: &str, path: &Option<PathBuf>| {
            let unreadable =
                |path: &PathBuf, error| ServiceError(format!("{flag} {}: {error}; check the path", path.display()));
            path.as_ref().map(|path| std::fs::read(path).map_err(|error| unreadable(path, error))).transpose()
        };
        let pair = read("--tls-cert", &self.tls_cert)?.zip(read("--tls-key", &self.tls_key)?);
        let client = match read("--tls-ca", &self.tls_ca)? {
            Some(authority) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(authority)),
            None => ClientTlsConfig::new().with_webpki_roots(),
        };
        let client = self.tls_name.iter().fold(client.timeout(HANDSHAKE_TIMEOUT), ClientTlsConfig::domain_name);
        let transport = Transport { identity: pair.map(|(cert, key)| Identity::from_pem(cert, key)), client };
        transport.server().map(|_| transport)
    }
}

impl Transport {
    /// Whether this process serves over TLS.
    pub fn is_secure(&self) -> bool {
        self.identity.is_some()
    }

    /// The URL of this process's own gRPC server.
    pub fn url(&self, address: std::net::SocketAddr) -> String {
        format!("{}://{address}", if self.identity.is_some() { "https" } else { "http" })
    }

    /// A server.
    pub fn server(&self) -> Result<Server, ServiceError> {
        let server = Server::builder()
            .http2_keepalive_interval(Some(PING_INTERVAL))
            .http2_keepalive_timeout(Some(PING_TIMEOUT))
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES)
            .max_frame_size(FRAME_BYTES);
        let Some(identity) = self.identity.clone() else { return Ok(server) };
        let unusable = |error| {
            ServiceError(format!("--tls-cert and --tls-key: {}; give a matching pair in PEM", describe(&error)))
        };
        server.tls_config(ServerTlsConfig::new().identity(identity).timeout(HANDSHAKE_TIMEOUT)).map_err(unusable)
    }

    /// The way to a server. A URL with no scheme is `http://`.
    pub fn endpoint(&self, url: &str) -> Result<Endpoint, ServiceError> {
        let whole = if url.contains("://") { url.trim().to_owned() } else { format!("http://{}", url.trim()) };
        let uri = whole.parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
        let uri = uri
            .ok_or_else(|| ServiceError(format!("{url:?} is no gRPC address; give one like http://127.0.0.1:7700")))?;
        let endpoint = Endpoint::from(uri)
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_TIMEOUT)
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES);
        if endpoint.uri().scheme_str() == Some("http") {
            return Ok(endpoint);
        }
        endpoint
            .tls_config(self.client.clone())
            .map_err(|error| ServiceError(format!("--tls-ca or --tls-name: {}", describe(&error))))
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_tcp_connection_that_gets_no_answer_fails_after_two_seconds() {
        // Linux ignores new connections while a listener's queue is full.
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        socket2::SockRef::from(&listener).listen(0).unwrap();
        let address = listener.local_addr().unwrap();
        let connect = |_| std::net::TcpStream::connect_timeout(&address, Duration::from_millis(300)).ok();
        let _queued = Vec::from_iter((0..16).map_while(connect));

        let endpoint = Tls::default().load().unwrap().endpoint(&address.to_string()).unwrap();
        let start = std::time::Instant::now();
        let outcome = tokio::time::timeout(Duration::from_secs(30), endpoint.connect()).await;
        assert!(outcome.expect("it went on waiting").is_err() && start.elapsed() >= Duration::from_secs(2));
    }
}

//! The certificate that the HTTP side shows: the operator's, or else one of its own for WebTransport alone.

use std::path::{Path, PathBuf};
use std::sync::{Arc, RwLock};
use std::time::{Duration, SystemTime};

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use sha2::{Digest, Sha256};
use tickmesh_service::ServiceError;

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
const DAY: Duration = Duration::from_secs(86_400);
/// A browser takes a certificate by its hash only if that lasts under two weeks. Each of the gateway's own is announced
/// for one term and shown for the next, so that no token names only an old one.
const TERM: Duration = Duration::from_secs(5 * 86_400);

#[derive(Debug)]
enum Source {
    Files { chain: PathBuf, key: PathBuf },
    Own { next: Arc<CertifiedKey>, since: SystemTime },
}

#[derive(Debug)]
struct State {
    shown: Arc<CertifiedKey>,
    source: Source,
}

/// It keeps itself up to date while it is served.
#[derive(Debug)]
pub struct Certificate(RwLock<State>);

pub(super) fn provider() -> CryptoProvider {
    #[allow(deprecated, reason = "ring needs only a C compiler, and the datagrams are encrypted by themselves")]
    rustls::crypto::ring::default_provider()
}

fn read(chain: &Path, key: &Path) -> Result<Arc<CertifiedKey>, String> {
    let fault = |flag, path: &Path, error| format!("{flag} {}: {error}; give a PEM file", path.display());
    let chain = CertificateDer::pem_file_iter(chain)
        .and_then(Iterator::collect)
        .map_err(|error| fault("--web-cert", chain, error))?;
    let key = PrivateKeyDer::from_pem_file(key).map_err(|error| fault("--web-key", key, error))?;
    let pair = CertifiedKey::from_der(chain, key, &provider());
    pair.map(Arc::new).map_err(|error| format!("--web-cert and --web-key: {error}; give a matching pair in PEM"))
}

fn generate(now: SystemTime) -> Arc<CertifiedKey> {
    let mut params = rcgen::CertificateParams::new(["localhost".into()]).expect("it is a name");
    // A player's clock may be a day off.
    params.not_before = (now - DAY).into();
    params.not_after = (now + 2 * TERM + 2 * DAY).into();
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).expect("the system has randomness");
    let chain = vec![params.self_signed(&key).expect("its parameters are fixed").into()];
    CertifiedKey::from_der(chain, key.into(), &provider()).expect("they are a pair").into()
}

impl Certificate {
    /// A PEM chain and its key. They are read again whenever they change.
    pub fn from_files(chain: PathBuf, key: PathBuf) -> Result<Self, ServiceError> {
        let shown = read(&chain, &key).map_err(ServiceError)?;
        Ok(Self(State { shown, source: Source::Files { chain, key } }.into()))
    }

    /// One that browsers accept by its hash, which tokens tell them.
    pub fn self_signed() -> Self {
        let now = SystemTime::now();
        Self(State { shown: generate(now), source: Source::Own { next: generate(now), since: now } }.into())
    }

    fn state(&self) -> std::sync::RwLockReadGuard<'_, State> {
        self.0.read().expect("no holder panics")
    }

    pub(super) fn is_from_files(&self) -> bool {
        matches!(self.state().source, Source::Files { .. })
    }

    /// Of its own, the one that is shown and the next.
    pub(crate) fn hashes(&self) -> Vec<[u8; 32]> {
        let State { shown, source: Source::Own { next, .. } } = &*self.state() else { return Vec::new() };
        [shown, next].map(|it| Sha256::digest(&it.cert[0]).into()).into()
    }

    pub(super) fn tls(self: &Arc<Self>) -> rustls::ServerConfig {
        let builder = rustls::ServerConfig::builder_with_provider(provider().into());
        let builder = builder.with_safe_default_protocol_versions().expect("ring has them");
        builder.with_no_client_auth().with_cert_resolver(self.clone())
    }

    fn renew(&self, now: SystemTime) -> Result<(), String> {
        let renewed = match &*self.state() {
            State { shown, source: Source::Files { chain, key } } => {
                let source = Source::Files { chain: chain.clone(), key: key.clone() };
                Some(read(chain, key)?).filter(|read| read.cert != shown.cert).map(|shown| State { shown, source })
            }
            State { source: Source::Own { next, since }, .. } => match now.duration_since(*since).unwrap_or_default() {
                age if age < TERM => None,
                // A machine that has slept may have let the next one expire too.
                age => Some(State {
                    shown: if age < TERM + DAY { next.clone() } else { generate(now) },
                    source: Source::Own { next: generate(now), since: now },
                }),
            },
        };
        if let Some(renewed) = renewed {
            *self.0.write().expect("no holder panics") = renewed;
            tracing::info!("the HTTP side has a new certificate");
        }
        Ok(())
    }

    pub(super) async fn keep_renewing(self: Arc<Self>) {
        let mut last_failure = None;
        loop {
            tokio::time::sleep(CHECK_INTERVAL).await;
            let this = self.clone();
            let failure = tokio::task::spawn_blocking(move || this.renew(SystemTime::now()).err()).await.ok().flatten();
            if let Some(why) = failure.as_ref().filter(|_| failure != last_failure) {
                tracing::warn!(why, "the certificate's files do not read, so the last good one stays");
            }
            last_failure = failure;
        }
    }
}

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        Some(self.state().shown.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gateways_own_is_announced_for_a_term_before_it_is_shown() {
        let (certificate, start) = (Certificate::self_signed(), SystemTime::now());
        let [first, early, due, slept] = [0, 4, 5, 30].map(|days| {
            certificate.renew(start + DAY * days).unwrap();
            certificate.hashes()
        });
        assert!(early == first && due[0] == first[1] && !first.contains(&due[1]) && !due.contains(&slept[0]));
    }
}

//! The address that a gateway puts in its tokens, which may be given by name.

use std::net::SocketAddr;
use std::str::FromStr;
use std::time::Duration;

use tickmesh_service::ServiceError;
use tokio::sync::watch;

/// A load balancer's addresses change, and its records last about a minute.
const REFRESH: Duration = Duration::from_secs(30);

/// An IP address or a host's name, with a port.
#[derive(Debug, Clone)]
pub struct PublicAddress(String);

impl FromStr for PublicAddress {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let is_valid = match (text.parse::<SocketAddr>(), text.rsplit_once(':')) {
            (Ok(address), _) => address.port() != 0 && !address.ip().is_unspecified(),
            (Err(_), Some((host, port))) => is_host_name(host) && port.parse::<u16>().is_ok_and(|port| port != 0),
            (Err(_), None) => false,
        };
        let hint = "give the IP:PORT or HOST:PORT that others send to, such as 203.0.113.7:7777";
        is_valid.then(|| Self(text.into())).ok_or(hint)
    }
}

impl From<SocketAddr> for PublicAddress {
    fn from(address: SocketAddr) -> Self {
        Self(address.to_string())
    }
}

fn is_host_name(host: &str) -> bool {
    let is_allowed = |it: char| it.is_ascii_alphanumeric() || "-._".contains(it);
    host.chars().all(is_allowed) && host.chars().any(|it| it.is_ascii_alphabetic())
}

impl PublicAddress {
    pub(crate) fn host(&self) -> &str {
        self.0.rsplit_once(':').map_or("", |(host, _)| host)
    }

    /// Resolves it now, and again and again for as long as the receiver lasts. `bound` is the socket's address.
    pub(crate) async fn follow(self, bound: SocketAddr) -> Result<watch::Receiver<SocketAddr>, ServiceError> {
        let first = self.resolve(bound, None).await.map_err(|error| {
            ServiceError(format!("--public-udp {}: {error}; check the name, or wait until it resolves", self.0))
        })?;
        let (sender, receiver) = watch::channel(first);
        tokio::spawn(async move {
            let mut address = first;
            while tokio::time::timeout(REFRESH, sender.closed()).await.is_err() {
                match self.resolve(bound, Some(address)).await {
                    Ok(found) if found == address => {}
                    Ok(found) => {
                        tracing::info!(name = self.0, moved_to = %found, "the public address has changed");
                        address = found;
                        sender.send_replace(found);
                    }
                    Err(error) => tracing::warn!(name = self.0, %error, "the public address does not resolve"),
                }
            }
        });
        Ok(receiver)
    }

    async fn resolve(&self, bound: SocketAddr, current: Option<SocketAddr>) -> std::io::Result<SocketAddr> {
        let found = tokio::net::lookup_host(&self.0).await?;
        choose(found, bound, current).ok_or_else(|| std::io::Error::other("it has no address"))
    }
}

/// The address in use while the name still has it, and otherwise IPv4, which every player reaches, if the socket takes it.
fn choose(
    found: impl Iterator<Item = SocketAddr>,
    bound: SocketAddr,
    current: Option<SocketAddr>,
) -> Option<SocketAddr> {
    let wants_ipv4 = bound.is_ipv4() || bound.ip().is_unspecified();
    let usable = found.filter(|address| !address.ip().is_unspecified());
    usable.min_by_key(|&address| (Some(address) != current, address.is_ipv4() != wants_ipv4))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_keeps_its_address_while_it_has_it_and_prefers_what_the_socket_takes() {
        let [six, one, two] = ["[2001:db8::1]:7", "192.0.2.1:7", "192.0.2.2:7"].map(|it| it.parse().unwrap());
        let choice =
            |found: &[SocketAddr], bound: &str, current| choose(found.iter().copied(), bound.parse().unwrap(), current);
        assert_eq!(choice(&[six, one, two], "[::]:7", None), Some(one));
        assert_eq!(choice(&[one, six], "[::1]:7", None), Some(six));
        assert_eq!(choice(&[six, one, two], "0.0.0.0:7", Some(two)), Some(two));
        assert_eq!(choice(&[six, one], "0.0.0.0:7", Some(two)), Some(one));
    }
}

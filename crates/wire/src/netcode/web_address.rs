//! How a browser reaches the gateway that a token names. It is written in the token's padding.

use bytes::{Buf, BufMut};
use serde::{Deserialize, Serialize};

/// Where a gateway takes WebSocket and WebTransport connections.
pub const TUNNEL_PATH: &str = "/connect";
/// In a token that has no web address, the padding's first zero stands here.
const TAG: u8 = 1;

/// A gateway's public HTTP side.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WebAddress {
    url: String,
    certificate_hashes: Vec<[u8; 32]>,
}

impl WebAddress {
    /// `url` is `http://` or `https://`, has at most 255 bytes, and does not end with a slash.
    #[doc(hidden)]
    pub fn new(url: String, certificate_hashes: Vec<[u8; 32]>) -> Self {
        Self { url, certificate_hashes }
    }

    /// A `ws://` or `wss://` URL. Each binary message is one datagram.
    pub fn websocket_url(&self) -> String {
        format!("{}{TUNNEL_PATH}", self.url.replacen("http", "ws", 1))
    }

    /// An `https://` URL. Each datagram is one of the game's, and so is each unidirectional stream.
    pub fn webtransport_url(&self) -> String {
        let (scheme, rest) = self.url.split_once("://").unwrap_or_default();
        let authority = rest.split('/').next().unwrap_or_default();
        let has_port = authority.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
        format!("https://{authority}{}{TUNNEL_PATH}", if scheme == "http" && !has_port { ":80" } else { "" })
    }

    /// The SHA-256 of each certificate that WebTransport may show. With none, it shows one from an authority.
    pub fn certificate_hashes(&self) -> &[[u8; 32]] {
        &self.certificate_hashes
    }

    pub(super) fn write(&self, bytes: &mut Vec<u8>) {
        bytes.put_slice(&[TAG, self.url.len() as u8]);
        bytes.put_slice(self.url.as_bytes());
        bytes.put_u8(self.certificate_hashes.len() as u8);
        bytes.put_slice(self.certificate_hashes.as_flattened());
    }

    /// The standard has a reader ignore the padding, so nothing in it is an error.
    pub(super) fn read(mut padding: &[u8]) -> Option<Self> {
        padding.try_get_u8().ok().filter(|&tag| tag == TAG)?;
        let length = padding.try_get_u8().ok()?;
        let url = str::from_utf8(padding.split_off(..usize::from(length))?).ok()?;
        let count = padding.try_get_u8().ok()?;
        let hashes = padding.as_chunks().0.get(..usize::from(count))?;
        Some(Self::new(url.into(), hashes.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_transports_are_at_the_urls_host_and_port() {
        for (url, websocket, webtransport) in [
            ("http://10.0.0.1:7778", "ws://10.0.0.1:7778/connect", "https://10.0.0.1:7778/connect"),
            ("https://a.example/one", "wss://a.example/one/connect", "https://a.example/connect"),
            ("http://[::1]", "ws://[::1]/connect", "https://[::1]:80/connect"),
        ] {
            let address = WebAddress::new(url.into(), Vec::new());
            assert_eq!((&*address.websocket_url(), &*address.webtransport_url()), (websocket, webtransport));
        }
    }

    #[test]
    fn only_a_whole_one_is_read() {
        let (address, mut bytes) = (WebAddress::new("http://a".into(), vec![[1; 32], [2; 32]]), Vec::new());
        address.write(&mut bytes);
        assert!((0..bytes.len()).all(|length| WebAddress::read(&bytes[..length]).is_none()));
        bytes.resize(900, 0);
        assert_eq!((WebAddress::read(&bytes), WebAddress::read(&[0; 900])), (Some(address), None));
    }
}

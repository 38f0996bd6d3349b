//! Connect tokens: the public part that a client reads, and the private part that only servers can.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use bytes::{Buf, BufMut};
use chacha20poly1305::{AeadInOut, KeyInit, XChaCha20Poly1305};
use rand::{CryptoRng, RngExt};

use super::{PROTOCOL_ID, TAG_BYTES, VERSION_INFO, WebAddress};
use crate::DropReason;

/// A ChaCha20 key.
pub type Key = [u8; 32];
/// The size of a connect token.
pub const TOKEN_BYTES: usize = 2048;
/// The size of what a token says to the server.
pub const USER_DATA_BYTES: usize = 256;
/// What a token says to the server.
pub type UserData = [u8; USER_DATA_BYTES];

const PRIVATE_BYTES: usize = 1024;
const NONCE_BYTES: usize = 24;
const MAX_ADDRESSES: u32 = 32;
pub(super) const REQUEST_BYTES: usize = 1 + VERSION_INFO.len() + 8 + 8 + NONCE_BYTES + PRIVATE_BYTES;

/// What is wrong with a token.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("this is not a usable connect token: {0}")]
pub struct InvalidToken(&'static str);

#[doc(hidden)]
impl From<bytes::TryGetError> for InvalidToken {
    fn from(_: bytes::TryGetError) -> Self {
        Self("it is cut short")
    }
}

/// What both parts of a token say.
#[derive(Clone)]
pub(super) struct Route {
    pub(super) timeout_s: i32,
    pub(super) addresses: Vec<SocketAddr>,
    pub(super) to_server: Key,
    pub(super) to_client: Key,
}

impl Route {
    fn write(&self, bytes: &mut Vec<u8>) {
        bytes.put_i32_le(self.timeout_s);
        bytes.put_u32_le(self.addresses.len() as u32);
        for address in &self.addresses {
            match address.ip() {
                IpAddr::V4(ip) => {
                    bytes.put_u8(1);
                    bytes.put_slice(&ip.octets());
                }
                IpAddr::V6(ip) => {
                    bytes.put_u8(2);
                    ip.segments().into_iter().for_each(|segment| bytes.put_u16_le(segment));
                }
            }
            bytes.put_u16_le(address.port());
        }
        bytes.put_slice(&self.to_server);
        bytes.put_slice(&self.to_client);
    }

    fn read(rest: &mut &[u8]) -> Result<Self, InvalidToken> {
        let (timeout_s, count) = (rest.try_get_i32_le()?, rest.try_get_u32_le()?);
        if !(1..=MAX_ADDRESSES).contains(&count) {
            return Err(InvalidToken("it must name 1 to 32 addresses"));
        }
        let mut addresses = Vec::new();
        for _ in 0..count {
            let ip = match rest.try_get_u8()? {
                1 => IpAddr::from(take::<4>(rest)?),
                2 => {
                    let mut segments = [0; 8];
                    for segment in &mut segments {
                        *segment = rest.try_get_u16_le()?;
                    }
                    Ipv6Addr::from(segments).into()
                }
                _ => return Err(InvalidToken("an address is neither IPv4 nor IPv6")),
            };
            addresses.push(SocketAddr::new(ip, rest.try_get_u16_le()?));
        }
        Ok(Self { timeout_s, addresses, to_server: take(rest)?, to_client: take(rest)? })
    }
}

fn take<const N: usize>(rest: &mut &[u8]) -> Result<[u8; N], bytes::TryGetError> {
    let mut bytes = [0; N];
    rest.try_copy_to_slice(&mut bytes).map(|()| bytes)
}

fn associated_data(expires_s: u64) -> Vec<u8> {
    [&VERSION_INFO[..], &PROTOCOL_ID.to_le_bytes(), &expires_s.to_le_bytes()].concat()
}

/// What to put in a new token.
#[derive(Debug, Clone)]
pub struct TokenRequest {
    /// The server's public address.
    pub address: SocketAddr,
    /// The present, in Unix seconds.
    pub now_s: u64,
    /// How long the token can be used for.
    pub lifetime_s: u64,
    /// How long either side waits for a silent peer.
    pub timeout_s: i32,
    /// What the server is told.
    pub user_data: UserData,
}

/// A connect token, as a client holds it.
#[derive(Clone)]
pub struct ConnectToken {
    pub(super) protocol_id: u64,
    pub(super) created_s: u64,
    pub(super) expires_s: u64,
    nonce: [u8; NONCE_BYTES],
    private: Box<[u8; PRIVATE_BYTES]>,
    pub(super) route: Route,
    pub(super) web: Option<WebAddress>,
}

impl std::fmt::Debug for ConnectToken {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("ConnectToken").field("addresses", &self.route.addresses).finish_non_exhaustive()
    }
}

impl ConnectToken {
    /// Makes a token with a random client id and keys.
    pub fn generate(request: &TokenRequest, key: &Key, rng: &mut impl CryptoRng) -> Self {
        let addresses = vec![request.address];
        let route = Route { timeout_s: request.timeout_s, addresses, to_server: rng.random(), to_client: rng.random() };
        let (nonce, expires_s) = (rng.random::<[u8; NONCE_BYTES]>(), request.now_s.saturating_add(request.lifetime_s));
        let mut private = rng.random::<u64>().to_le_bytes().to_vec();
        route.write(&mut private);
        private.put_slice(&request.user_data);
        private.resize(PRIVATE_BYTES - TAG_BYTES, 0);
        let tag = XChaCha20Poly1305::new(key.into())
            .encrypt_inout_detached(&nonce.into(), &associated_data(expires_s), private.as_mut_slice().into())
            .expect("the cipher takes a kilobyte");
        private.put_slice(&tag);
        let private = private.try_into().expect("it was padded to size");
        Self { protocol_id: PROTOCOL_ID, created_s: request.now_s, expires_s, nonce, private, route, web: None }
    }

    /// The same token, which also tells a browser the way.
    pub fn with_web_address(self, web: Option<WebAddress>) -> Self {
        Self { web, ..self }
    }

    /// Parses a token, with or without its padding.
    pub fn parse(mut bytes: &[u8]) -> Result<Self, InvalidToken> {
        let rest = &mut bytes;
        if &take(rest)? != VERSION_INFO {
            return Err(InvalidToken("it does not start with \"NETCODE 1.02\"; pass its bytes, not their base64"));
        }
        let token = Self {
            protocol_id: rest.try_get_u64_le()?,
            created_s: rest.try_get_u64_le()?,
            expires_s: rest.try_get_u64_le()?,
            nonce: take(rest)?,
            private: Box::new(take(rest)?),
            route: Route::read(rest)?,
            web: WebAddress::read(rest),
        };
        if token.created_s > token.expires_s { Err(InvalidToken("it expired before it was made")) } else { Ok(token) }
    }

    /// The token without the zeros that pad it.
    pub fn to_unpadded(&self) -> Vec<u8> {
        let mut bytes = VERSION_INFO.to_vec();
        [self.protocol_id, self.created_s, self.expires_s].into_iter().for_each(|number| bytes.put_u64_le(number));
        bytes.put_slice(&self.nonce);
        bytes.put_slice(&self.private[..]);
        self.route.write(&mut bytes);
        if let Some(web) = &self.web {
            web.write(&mut bytes);
        }
        bytes
    }

    /// The token as the standard gives it: [`TOKEN_BYTES`] long.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = self.to_unpadded();
        bytes.resize(TOKEN_BYTES, 0);
        bytes
    }

    /// The first server that it names.
    pub fn address(&self) -> SocketAddr {
        self.route.addresses[0]
    }

    pub(super) fn request_packet(&self) -> Vec<u8> {
        let (protocol, expires) = (self.protocol_id.to_le_bytes(), self.expires_s.to_le_bytes());
        [&[0][..], VERSION_INFO, &protocol, &expires, &self.nonce, &self.private[..]].concat()
    }
}

/// A connection request that has passed the checks that cost nothing.
pub(super) struct Request<'a> {
    pub(super) expires_s: u64,
    rest: &'a [u8],
}

/// What tells one token from every other. Client ids do not: the standard lets a client keep its id.
pub(super) type Tag = [u8; TAG_BYTES];

/// The private part of a token.
pub(super) struct PrivateToken {
    pub(super) tag: Tag,
    pub(super) client_id: u64,
    pub(super) route: Route,
    pub(super) user_data: UserData,
}

impl<'a> Request<'a> {
    pub(super) fn parse(datagram: &'a [u8], now_s: u64) -> Result<Self, DropReason> {
        if datagram.len() != REQUEST_BYTES {
            return Err(DropReason::WrongSize);
        }
        let (version, mut rest) = datagram[1..].split_at(VERSION_INFO.len());
        if version != VERSION_INFO || rest.get_u64_le() != PROTOCOL_ID {
            return Err(DropReason::WrongProtocol);
        }
        let expires_s = rest.get_u64_le();
        if expires_s <= now_s { Err(DropReason::TokenExpired) } else { Ok(Self { expires_s, rest }) }
    }

    pub(super) fn open(&self, key: &Key) -> Option<PrivateToken> {
        let sealed = &mut &*self.rest;
        let nonce: [u8; NONCE_BYTES] = take(sealed).ok()?;
        let mut private: [u8; PRIVATE_BYTES - TAG_BYTES] = take(sealed).ok()?;
        let tag: Tag = take(sealed).ok()?;
        let data = associated_data(self.expires_s);
        XChaCha20Poly1305::new(key.into())
            .decrypt_inout_detached(&nonce.into(), &data, private.as_mut_slice().into(), &tag.into())
            .ok()?;
        let rest = &mut &private[..];
        let client_id = rest.get_u64_le();
        Some(PrivateToken { tag, client_id, route: Route::read(rest).ok()?, user_data: take(rest).ok()? })
    }
}

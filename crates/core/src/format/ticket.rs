//! What tickmesh writes in a connect token, and the keys that come from the cluster's secret.

use std::time::Duration;

use bytes::{Buf, BufMut};
use rand::CryptoRng;
use ring::hmac;
use serde::{Deserialize, Serialize};
use tickmesh_wire::netcode::{ConnectToken, Key, TokenRequest, USER_DATA_BYTES, UserData};
use tickmesh_wire::{EntityId, ServerId, ZoneId};

use super::directory::GatewayInfo;

/// How long a login's token can be used for.
pub const TOKEN_LIFETIME: Duration = Duration::from_secs(60);
/// Long enough for a client that freezes for a loading screen.
const CONNECTION_TIMEOUT_S: i32 = 15;

/// One login of one character, until it logs out or is replaced. Never zero.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct SessionId(pub u64);

impl SessionId {
    /// A new one. It fits a database's signed column.
    pub fn random(rng: &mut impl CryptoRng) -> Self {
        Self(rng.next_u64() >> 1 | 1)
    }
}

/// A key for one purpose. None of them says anything of the secret or of each other.
pub fn derive_key(secret: &str, purpose: &str) -> Key {
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), purpose.as_bytes());
    tag.as_ref().try_into().expect("SHA-256 has 32 bytes")
}

/// The right to play one character.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    /// Who.
    pub character: EntityId,
    /// The session that it starts or resumes.
    pub session: SessionId,
    /// Whether it can only go on with that session, and not start it.
    pub resume: bool,
    /// Where to look for the character first.
    pub zone: ZoneId,
}

impl Ticket {
    /// What the user data of every token for a gateway starts with.
    pub fn prefix(gateway: ServerId) -> Vec<u8> {
        gateway.0.to_le_bytes().into()
    }

    /// Seals the ticket in a token for one gateway.
    pub fn seal(
        &self,
        gateway: &GatewayInfo,
        now: Duration,
        lifetime: Duration,
        key: &Key,
        rng: &mut impl CryptoRng,
    ) -> ConnectToken {
        let mut user_data = [0; USER_DATA_BYTES];
        let mut rest = &mut user_data[..];
        rest.put_slice(&Self::prefix(gateway.id));
        for number in [self.character.0, self.session.0, self.zone.0, self.resume.into()] {
            rest.put_u64_le(number);
        }
        let (now_s, lifetime_s) = (now.as_secs(), lifetime.as_secs());
        let request =
            TokenRequest { address: gateway.address, now_s, lifetime_s, timeout_s: CONNECTION_TIMEOUT_S, user_data };
        ConnectToken::generate(&request, key, rng).with_web_address(gateway.web.clone())
    }

    pub(crate) fn read(user_data: &UserData) -> Self {
        let mut rest = &user_data[8..];
        let mut next = || rest.get_u64_le();
        Self { character: EntityId(next()), session: SessionId(next()), zone: ZoneId(next()), resume: next() != 0 }
    }
}

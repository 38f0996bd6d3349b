//! What a client and its gateway say outside any stream. This layout never changes, so that two releases that share
//! nothing else can still tell each other so.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Capabilities, DropReason, ServerId, ZoneId};

/// What a client must have in common with the server to predict exactly.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Versions {
    /// [`crate::PROTOCOL_VERSION`].
    pub protocol: u16,
    /// The version of the movement function.
    pub movement: u64,
    /// A hash of all that can be collided with.
    pub level: u64,
}

impl Versions {
    /// Why a client with these versions cannot play on a server with those.
    pub fn mismatch(&self, server: &Self) -> Option<Reason> {
        [
            (self.protocol != server.protocol, Reason::ProtocolMismatch),
            (self.movement != server.movement, Reason::MovementMismatch),
            (self.level != server.level, Reason::LevelMismatch),
        ]
        .into_iter()
        .find_map(|(differs, reason)| differs.then_some(reason))
    }
}

/// Why a session ended or never began.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    thiserror::Error,
    strum::EnumIter,
    strum::FromRepr,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
#[repr(u8)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says it")]
pub enum Reason {
    #[error("the server gave a reason that this client does not know")]
    Unknown,
    #[error("the player left")]
    Left,
    #[error("the server did not answer in time")]
    TimedOut,
    #[error("the client speaks another protocol version than the server; update it")]
    ProtocolMismatch,
    #[error("the client has another movement version than the server; update it")]
    MovementMismatch,
    #[error("the client has another level than the server; load the server's world, or update the client")]
    LevelMismatch,
    #[error("the character logged in from elsewhere")]
    Replaced,
    #[error("the session has ended; log in again")]
    SessionEnded,
    #[error("the world is full; try again later")]
    Full,
    #[error("the server cannot log anyone in just now; try again later")]
    Unavailable,
    #[error("the server is shutting down")]
    ShuttingDown,
    #[error("the player was kicked")]
    Kicked,
    #[error("the account is banned")]
    Banned,
    #[error("the world is closed for maintenance")]
    Maintenance,
    #[error("the character does not exist")]
    NoSuchCharacter,
    #[error("the character's saved state cannot be read")]
    UnreadableCharacter,
    #[error("the peer broke the protocol")]
    Violation,
    #[error("the client took its reliable messages too slowly")]
    TooSlow,
    #[error("the connect token expired before it was used")]
    TokenExpired,
}

/// The end of a session, as the client is told it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Goodbye {
    /// Why.
    pub reason: Reason,
    /// When another try may succeed, in whole seconds.
    pub retry_after: Option<Duration>,
    /// Words from the server, such as an operator's reason; at most [`Self::MAX_DETAIL_BYTES`].
    pub detail: String,
}

impl Goodbye {
    /// Keeps a goodbye smaller than the handshake packet that it may answer.
    pub const MAX_DETAIL_BYTES: usize = 256;

    /// Adds words.
    pub fn detail(self, detail: &str) -> Self {
        Self { detail: Self::cut(detail).into(), ..self }
    }

    fn cut(detail: &str) -> &str {
        &detail[..detail.floor_char_boundary(Self::MAX_DETAIL_BYTES)]
    }
}

impl From<Reason> for Goodbye {
    fn from(reason: Reason) -> Self {
        let retry_s = match reason {
            Reason::Full | Reason::ShuttingDown => Some(15),
            Reason::Unavailable => Some(3),
            Reason::Maintenance => Some(60),
            _ => None,
        };
        Self { reason, retry_after: retry_s.map(Duration::from_secs), detail: String::new() }
    }
}

impl std::fmt::Display for Goodbye {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.reason.fmt(formatter)?;
        if self.detail.is_empty() { Ok(()) } else { write!(formatter, " ({:?})", self.detail) }
    }
}

/// A client's request to play, repeated until its zone answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Hello {
    /// What the client was built with.
    pub versions: Versions,
    /// Counts the session's paths. The zone answers on the highest.
    pub path: u32,
    /// The zone that the client was last in, if it is resuming.
    pub zone: Option<ZoneId>,
    /// What the client can do. Release 1 leaves it out.
    pub capabilities: Capabilities,
}

/// A payload outside any stream.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Notice {
    /// From the client.
    Hello(Hello),
    /// From the gateway, until the client says hello: the server's versions.
    Greeting(Versions),
    /// From the gateway: the session is over.
    Goodbye(Goodbye),
    /// From this gateway, which is stopping: resume through another.
    Move(ServerId),
}

impl Notice {
    /// Whether a payload is a notice and not a stream's packet.
    pub fn is_notice(payload: &[u8]) -> bool {
        payload.first() == Some(&0)
    }

    /// As a payload.
    pub fn encode(&self) -> Vec<u8> {
        let versions =
            |v: &Versions| [&v.protocol.to_le_bytes()[..], &v.movement.to_le_bytes(), &v.level.to_le_bytes()].concat();
        match self {
            Self::Hello(hello) => {
                let zone = hello.zone.map_or(u64::MAX, |zone| zone.0);
                let (path, capabilities) = (hello.path.to_le_bytes(), hello.capabilities.0.to_le_bytes());
                [&[0, 0][..], &versions(&hello.versions), &path, &zone.to_le_bytes(), &capabilities].concat()
            }
            Self::Greeting(server) => [&[0, 1][..], &versions(server)].concat(),
            Self::Goodbye(goodbye) => {
                let retry_s = goodbye.retry_after.map_or(0, |after| after.as_secs() as u32);
                let detail = Goodbye::cut(&goodbye.detail);
                [&[0, 2, goodbye.reason as u8][..], &retry_s.to_le_bytes(), detail.as_bytes()].concat()
            }
            Self::Move(gateway) => [&[0, 3][..], &gateway.0.to_le_bytes()].concat(),
        }
    }

    /// Parses a payload. Bytes after the known fields are ignored, for later releases to use.
    pub fn decode(payload: &[u8]) -> Result<Self, DropReason> {
        Self::parse(payload).or(Err(DropReason::Malformed))?.ok_or(DropReason::WrongType)
    }

    fn parse(mut rest: &[u8]) -> Result<Option<Self>, bytes::TryGetError> {
        use bytes::Buf;
        let versions = |rest: &mut &[u8]| -> Result<Versions, bytes::TryGetError> {
            Ok(Versions {
                protocol: rest.try_get_u16_le()?,
                movement: rest.try_get_u64_le()?,
                level: rest.try_get_u64_le()?,
            })
        };
        Ok(Some(match rest.try_get_u16()? {
            0 => Self::Hello(Hello {
                versions: versions(&mut rest)?,
                path: rest.try_get_u32_le()?,
                zone: Some(rest.try_get_u64_le()?).filter(|&zone| zone != u64::MAX).map(ZoneId),
                capabilities: Capabilities(rest.try_get_u32_le().unwrap_or(0)),
            }),
            1 => Self::Greeting(versions(&mut rest)?),
            2 => Self::Goodbye(Goodbye {
                reason: Reason::from_repr(rest.try_get_u8()?).unwrap_or(Reason::Unknown),
                retry_after: Some(Duration::from_secs(rest.try_get_u32_le()?.into())).filter(|after| !after.is_zero()),
                detail: Goodbye::cut(&String::from_utf8_lossy(rest)).into(),
            }),
            3 => Self::Move(ServerId(rest.try_get_u64_le()?)),
            _ => return Ok(None),
        }))
    }
}

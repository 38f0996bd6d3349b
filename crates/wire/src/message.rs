//! What travels on the channels: a game's own bytes, or one of tickmesh's messages as MessagePack with named fields.

use std::sync::Arc;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::ability::Catalog;
use crate::course::Courses;
use crate::schema::KindInfo;
use crate::worlds::{WorldNumber, WorldOffers};
use crate::{DropReason, EntityId, ServerId, Tick, TickRate, Tuning, ZoneId};

/// A channel's message.
#[derive(Debug, Clone, PartialEq)]
pub enum Message<T> {
    /// A command or an event, which only the game understands.
    Game(Bytes),
    /// [`ToClient`] or [`ToServer`].
    System(T),
}

impl<T: Serialize + DeserializeOwned> Message<T> {
    /// As bytes for a channel.
    pub fn encode(&self) -> Bytes {
        match self {
            Self::Game(bytes) => [&[0], &bytes[..]].concat().into(),
            Self::System(message) => {
                let mut bytes = vec![1];
                rmp_serde::encode::write_named(&mut bytes, message).expect("plain data always encodes");
                bytes.into()
            }
        }
    }

    /// Parses a channel's bytes. A caller skips what fails, since a later release may have sent it.
    pub fn decode(bytes: Bytes) -> Result<Self, DropReason> {
        match bytes.split_first() {
            Some((0, _)) => Ok(Self::Game(bytes.slice(1..))),
            Some((1, rest)) => {
                let mut decoder = rmp_serde::Deserializer::from_read_ref(rest);
                decoder.set_max_depth(32);
                T::deserialize(&mut decoder).map(Self::System).or(Err(DropReason::Malformed))
            }
            _ => Err(DropReason::WrongType),
        }
    }
}

/// The first message of every stream.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Welcome {
    /// The player's own entity.
    pub you: EntityId,
    /// The world's tick rate.
    pub rate: TickRate,
    /// The world's tick when this was sent.
    pub tick: Tick,
    /// How characters move.
    pub tuning: Tuning,
    /// The game's kinds of entity.
    pub kinds: Vec<KindInfo>,
}

/// A token with which a client can resume its session.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Spare {
    /// Its number in this stream.
    pub number: u32,
    /// The gateway that it is for.
    pub gateway: ServerId,
    /// A netcode connect token, without the zeros that pad it.
    pub token: Bytes,
}

/// tickmesh's own messages to a client.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum ToClient {
    /// How to read this stream.
    Welcome(Welcome),
    /// The zone that now runs the player.
    Zone(ZoneId),
    /// A new spare token.
    Spare(Spare),
    /// The spare with this number is of no more use.
    Revoke(u32),
    /// An operator's words for everyone.
    Broadcast(String),
    /// The game's abilities, resources and modifiers, in place of any sent before.
    Catalog(Arc<Catalog>),
    /// Where the rules have sent platforms.
    Courses {
        /// The map that they are on.
        map: u16,
        /// Whether these are all, and replace those sent before.
        is_whole: bool,
        /// Those that have changed.
        courses: Courses,
    },
    /// What to download.
    Worlds(WorldOffers),
}

/// tickmesh's own messages to a zone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum ToServer {
    /// The spare with this number was tried, and needs replacing.
    Spent(u32),
    /// Corrections since the last report.
    Corrections {
        /// How many.
        count: u16,
        /// Their sizes added up.
        total_mm: u32,
    },
    /// The client is ready to play in this world.
    HasWorld(WorldNumber),
}

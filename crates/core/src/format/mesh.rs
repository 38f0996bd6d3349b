//! What servers send each other. Any of it may be lost, repeated or late.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tickmesh_wire::notice::Goodbye;
use tickmesh_wire::worlds::WorldNumber;
use tickmesh_wire::{Capabilities, EntityId, ZoneId};

use super::actor::Address;
use super::effect::Post;
use super::news::News;
use super::peer::PeerMessage;
use super::player::Link;
use super::ticket::Ticket;
use super::{Epoch, storage};

/// Servers with different versions refuse each other.
pub const VERSION: u32 = 1;
/// A message is passed on at most this often, so that stale routes cannot keep it circling.
pub(crate) const MAX_HOPS: u8 = 16;
/// A gateway refuses a login that no zone has answered by now.
pub(crate) const LOGIN_LIMIT: Duration = Duration::from_secs(10);

/// From one server to another.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum Message {
    /// A message for a zone, which has been passed on `hops` times.
    ToZone {
        zone: ZoneId,
        hops: u8,
        #[serde(rename = "letter")]
        message: ZoneMessage,
    },
    /// The sender would move this zone to the receiver, if that is awake and not stopping. `at` is the sender's time,
    /// and `world` is what it runs.
    #[serde(rename = "Knock")]
    MigrationOffer {
        zone: ZoneId,
        at: Duration,
        #[serde(default, skip_serializing_if = "super::is_default")]
        world: WorldNumber,
    },
    /// The answer to an offer, with its time and world.
    #[serde(rename = "Invite")]
    MigrationAccept {
        zone: ZoneId,
        at: Duration,
        #[serde(default, skip_serializing_if = "super::is_default")]
        world: WorldNumber,
    },
    /// A running zone, for the receiver to go on with at this epoch.
    #[serde(rename = "Shipment")]
    Migration {
        zone: ZoneId,
        epoch: Epoch,
        #[serde(rename = "cargo")]
        image: Bytes,
    },
    /// The sender now runs this zone.
    Located { zone: ZoneId, epoch: Epoch },
    /// A zone's packets for a gateway's clients, as [`super::packets::DownPacket`]s.
    Packets {
        zone: ZoneId,
        epoch: Epoch,
        #[serde(rename = "frames")]
        packets: Bytes,
    },
    /// A zone ends a connection. With no goodbye the session goes on over another.
    Close { zone: ZoneId, epoch: Epoch, client: u64, goodbye: Option<Goodbye> },
    /// Messages have been stored for these actors, which are at home on the receiver.
    Wake(Vec<Address>),
    /// For every zone of the receiver.
    News(Arc<News>),
}

/// Something for a zone, wherever it runs.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum ZoneMessage {
    /// Clients' packets, as [`super::packets::UpPacket`]s, and how many zones have passed them on.
    Packets(Bytes, u8),
    /// A connection wants its character. The gateway repeats this until packets come.
    Attach(Attach),
    /// A connection is gone. If it `left`, the client said so.
    Detach { character: EntityId, client: u64, left: bool, hops: u8 },
    /// From another zone.
    Peer(Box<PeerMessage>),
    /// The database's answer to request `id` of that generation of the zone; `None` if the outcome is unknown.
    Stored { generation: u32, id: u64, reply: Option<Box<storage::Reply>> },
    /// Something for an entity, such as the result of a call to the studio's backend.
    Post(EntityId, Post),
}

/// How far the search for a character has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Search {
    /// Following its trail from the gateway's guess.
    FromGuess,
    /// Following its trail from the zone that its saved row names.
    FromRow,
    /// It is live nowhere; load it in the zone that its row names.
    Over,
}

/// A connection that wants its character.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Attach {
    pub(crate) ticket: Ticket,
    pub(crate) link: Link,
    pub(crate) search: Search,
    pub(crate) hops: u8,
    /// When the gateway sent it.
    #[serde(default)]
    pub(crate) sent_at: Option<Duration>,
    /// How long the gateway had heard from no zone by then.
    #[serde(default)]
    pub(crate) waited: Duration,
    /// Whether zones pass it on by way of the gateway, since they may not reach each other.
    #[serde(default)]
    pub(crate) via_gateway: bool,
    /// Its client's.
    #[serde(default, skip_serializing_if = "Capabilities::is_empty")]
    pub(crate) capabilities: Capabilities,
    /// The level version of its client's world.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub(crate) level: Option<u64>,
}

impl Attach {
    /// The start of a search.
    pub(crate) fn new(ticket: Ticket, link: Link, capabilities: Capabilities) -> Self {
        let search = Search::FromGuess;
        Self {
            ticket,
            link,
            search,
            hops: 0,
            sent_at: None,
            waited: Duration::ZERO,
            via_gateway: false,
            capabilities,
            level: None,
        }
    }
}

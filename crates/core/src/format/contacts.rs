//! What an entity knows of its dealings with shared actors and topics.

use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tickmesh_wire::EntityId;

use super::actor::Address;
use super::news::TopicId;

/// It is saved, so that logging in again escapes nothing.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Standing {
    /// The time of its last message. The database takes none that is not later than the last that it took.
    pub(crate) last_sent_us: i64,
    pub(crate) muted_until: Duration,
    pub(crate) ignored: Vec<EntityId>,
    /// When its allowance in each topic that it has lately spoken in is whole again.
    pub(crate) rested_at: Vec<(TopicId, Duration)>,
}

/// It moves with its entity.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Contacts {
    pub(crate) standing: Standing,
    pub(crate) topics: Vec<TopicId>,
    pub(crate) watched: Vec<Watched>,
    /// The news that the zones which it has just left had for it, each with when to forget that.
    pub(crate) heard: Vec<(u64, Duration)>,
}

/// An actor that a player watches, and the last view of it that the player was sent.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Watched {
    pub(crate) address: Address,
    pub(crate) version: Option<i64>,
    pub(crate) hash: u64,
}

/// What the rules can do with an entity's contacts, from any zone.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum ContactChange {
    Tell(Address, Bytes),
    Watch(Address, bool),
    Subscribe(TopicId, bool),
    /// Until this world time.
    Mute(Duration),
    Ignore(EntityId, bool),
}

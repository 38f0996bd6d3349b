//! What every zone of every server is told at once. None of it is stored, and any of it may be lost.

use std::fmt;

use bytes::Bytes;
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use tickmesh_wire::EntityId;

use super::actor::Address;
use super::ledger::Balance;

/// One line of a topic, as JSON.
pub(crate) const MAX_LINE_BYTES: usize = 2_048;

/// A topic with its key, such as the chat of one guild.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct TopicId(u64);

impl TopicId {
    pub(crate) fn new(topic: &str, key: impl fmt::Display) -> Self {
        // A strong hash, since players may choose keys.
        let hash = digest(&SHA256, format!("{topic}\0{key}").as_bytes());
        Self(u64::from_le_bytes(*hash.as_ref().first_chunk().expect("SHA-256 has 32 bytes")))
    }
}

/// What an actor's watchers are sent.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct View {
    /// The actor's.
    pub(crate) version: i64,
    /// An event of the game's, unless the actor shows nothing.
    pub(crate) json: Option<Bytes>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum NewsItem {
    Line {
        topic: TopicId,
        speaker: Option<EntityId>,
        json: Bytes,
    },
    Event(EntityId, Bytes),
    Balances(EntityId, Vec<Balance>),
    UniquesMoved(EntityId),
    View(Address, View),
    /// A stored message waits for this entity.
    MessageWaits(EntityId),
}

impl NewsItem {
    /// About how much room it takes.
    pub(crate) fn size(&self) -> usize {
        if let Self::Line { json, .. } | Self::Event(_, json) = self { json.len() } else { 0 }
    }
}

/// What one pass of a zone has published, or one commit of an actor.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct News {
    /// Random.
    pub(crate) id: u64,
    pub(crate) items: Vec<NewsItem>,
}

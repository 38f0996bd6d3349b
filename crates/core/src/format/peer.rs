//! What zones say to each other: mail, which arrives once and in order while both generations last, and news, which
//! may be lost because it is repeated anyway.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tickmesh_wire::course::Courses;
use tickmesh_wire::worlds::WorldNumber;
use tickmesh_wire::{EntityId, ZoneId};

use super::Epoch;
use super::audience::Audience;
use super::effect::{Announcement, Post};
use super::entity::EntityImage;
use super::player::PlayerImage;
use super::records::Records;
use super::storage::Row;

/// All that one zone has for another after a pass.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct PeerMessage {
    pub(crate) from: ZoneId,
    pub(crate) from_generation: u32,
    pub(crate) to_generation: u32,
    /// How much of the receiver's mail the sender has.
    pub(crate) received: u64,
    /// The number of `mail[0]`.
    pub(crate) first: u64,
    pub(crate) mail: Vec<Mail>,
    pub(crate) ghosts: GhostNews,
    pub(crate) status: Option<Status>,
    /// Players that the sender is looking for, and those that it has in answer.
    pub(crate) sought: Vec<EntityId>,
    pub(crate) found: Vec<EntityId>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Mail {
    Post(EntityId, Post),
    #[serde(rename = "Parcel")]
    Handoff(Handoff),
    /// A door, and whether to open it.
    Door(u16, bool),
    /// The same by name, once worlds are published and two zones may differ in theirs.
    NamedDoor(String, bool),
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(crate) struct Status {
    pub(crate) is_running: bool,
    pub(crate) has_room: bool,
    pub(crate) open_doors: Vec<u16>,
    pub(crate) wants_reply: bool,
    /// All that the sender knows of its map's platforms.
    #[serde(default, skip_serializing_if = "Courses::is_empty")]
    pub(crate) courses: Courses,
    /// The sender's, by which its doors and platforms are numbered.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub(crate) world: WorldNumber,
    /// The revision of its zone's layout that the sender has, or zero if that is not split.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub(crate) layout: u64,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(crate) struct GhostNews {
    pub(crate) seen: Vec<Sighting>,
    pub(crate) gone: Vec<(EntityId, Epoch)>,
    /// Of those that were seen and have one. They travel apart, since release 1 reads no longer sighting.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) audiences: BTreeMap<EntityId, Arc<Audience>>,
    /// Unreliable events in a crowd, of which each player hears the nearest.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) clamour: Vec<Announcement>,
}

/// An entity near a border, with its latest records.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(from = "SentSighting")]
#[serde(into = "SentSighting")]
pub(crate) struct Sighting {
    pub(crate) id: EntityId,
    pub(crate) kind: u16,
    pub(crate) epoch: Epoch,
    pub(crate) owner: Option<EntityId>,
    pub(crate) records: Records,
}

/// Without names, since they would be most of it.
#[derive(Serialize, Deserialize)]
struct SentSighting(EntityId, u16, (u32, u32), Option<EntityId>, Records);

impl From<Sighting> for SentSighting {
    fn from(Sighting { id, kind, epoch, owner, records }: Sighting) -> Self {
        Self(id, kind, (epoch.generation, epoch.hop), owner, records)
    }
}

impl From<SentSighting> for Sighting {
    fn from(SentSighting(id, kind, (generation, hop), owner, records): SentSighting) -> Self {
        Self { id, kind, epoch: Epoch { generation, hop }, owner, records }
    }
}

/// One entity, or a player and its ship, between two zones.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Handoff {
    /// Zero if its sender has taken back what was in it.
    pub(crate) id: EntityId,
    /// What to save for it meanwhile.
    pub(crate) rows: Vec<Row>,
    /// [`Travellers`], encoded apart, so that a zone which cannot read them can still send them back.
    pub(crate) contents: Bytes,
    /// How many times it has been sent. The second time it is coming back, and cannot be refused.
    pub(crate) sendings: u8,
    #[serde(default)]
    pub(crate) sent_at: Duration,
}

/// The first entity is the player's, if there is a player.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Travellers {
    pub(crate) entities: Vec<EntityImage>,
    #[serde(rename = "seat")]
    pub(crate) player: Option<PlayerImage>,
    /// The one that they left.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub(crate) world: WorldNumber,
}

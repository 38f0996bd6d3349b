//! An entity between two zones, and in the database.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use glam::{IVec3, Vec3};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tickmesh_wire::ability::Status;
use tickmesh_wire::input::Input;
use tickmesh_wire::motion::{Angles, Motion};
use tickmesh_wire::schema::Value;
use tickmesh_wire::{EntityId, Tick, ZoneId};

use super::Epoch;
use super::audience::{Audience, SavedAudience};
use super::contacts::{Contacts, Standing};
use super::intent::Intent;
use super::ledger::Receipt;
use super::payment::Pending;
use super::placement::Placed;
use super::records::Records;
use super::status::SavedStatus;
use super::travel::Place;

/// An entity's private state as it was saved: MessagePack with named fields.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Saved {
    version: u32,
    bytes: Bytes,
}

impl Saved {
    pub(crate) fn new(version: u32, state: &impl Serialize) -> Self {
        Self { version, bytes: super::encode(state) }
    }

    /// The game's `STATE_VERSION` that wrote it.
    pub fn version(&self) -> u32 {
        self.version
    }

    pub(crate) fn size(&self) -> usize {
        self.bytes.len()
    }

    /// Reads it as the type that the state had at that version.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, String> {
        super::decode(&self.bytes)
            .map_err(|error| format!("its state of version {} does not decode: {error}", self.version))
    }
}

/// An entity as the database holds it. Kinds, fields and maps go by name, so a row outlasts changes to their order.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedEntity {
    pub(crate) kind: String,
    pub(crate) place: Place,
    pub(crate) angles: Angles,
    pub(crate) custom: u32,
    pub(crate) fields: Vec<(String, Value)>,
    pub(crate) owner: Option<EntityId>,
    pub(crate) timers: Vec<(Duration, Bytes)>,
    pub(crate) state: Saved,
    /// Where a character entered its instance.
    pub(crate) exit: Option<Place>,
    /// The version of the level that it stood in.
    #[serde(default)]
    pub(crate) level: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) receipts: Vec<Receipt>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) pending: Vec<Pending>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) placed: Option<Box<Placed>>,
    /// Set if it is saved only until nothing is pending for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_despawned: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) status: Option<SavedStatus>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) audience: Option<SavedAudience>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) ride: Option<SavedRide>,
    /// It may have no room to stand.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_crouching: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) intent: Option<Intent>,
    /// Set while it waits to respawn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) returns_at: Option<Duration>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) standing: Option<Standing>,
    /// Set if a character's session has ended through no choice of its player's or an operator's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) was_cut_off: bool,
}

/// A place on a platform, which is elsewhere by the time that the row is read.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedRide {
    pub(crate) platform: String,
    pub(crate) position: IVec3,
}

/// The private state in a row's bytes.
pub fn saved_state(row: &[u8]) -> Result<Saved, String> {
    Ok(super::decode::<SavedEntity>(row)?.state)
}

/// Whether a row's bytes are of a character that left the world because its connection was lost.
pub fn was_cut_off(row: &[u8]) -> bool {
    super::decode::<SavedEntity>(row).is_ok_and(|saved| saved.was_cut_off)
}

/// One entity's row in a file, for a test to load.
#[derive(Serialize, Deserialize)]
pub struct Export {
    /// Whether it is a player's character.
    pub is_character: bool,
    /// The world time at which it was saved.
    pub time: Duration,
    /// As the database had it.
    pub saved: Bytes,
}

/// All of a running entity, for a handoff or a migration.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct EntityImage {
    pub(crate) id: EntityId,
    pub(crate) kind: u16,
    pub(crate) epoch: Epoch,
    pub(crate) ghost: Option<Ghost>,
    pub(crate) motion: Motion,
    pub(crate) spin: Vec3,
    pub(crate) fields: Fields,
    pub(crate) owner: Option<EntityId>,
    pub(crate) pilot: Option<EntityId>,
    pub(crate) steering: Input,
    pub(crate) timers: Vec<(Duration, Bytes)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) receipts: Vec<Receipt>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) pending: Vec<Pending>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) placed: Option<Box<Placed>>,
    pub(crate) row_tick: Tick,
    /// A ghost has none.
    #[serde(rename = "packed")]
    pub(crate) state: Option<Saved>,
    pub(crate) track: Records,
    pub(crate) previous: IVec3,
    pub(crate) warp: u8,
    pub(crate) touched: bool,
    pub(crate) changed: Tick,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) status: Option<Arc<Status>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) audience: Option<Arc<Audience>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) watchers: Vec<(ZoneId, Tick)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) flown: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) intent: Option<Intent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) returns_at: Option<Duration>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) areas: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) contacts: Option<Box<Contacts>>,
}

/// An entity's replicated fields, as its owner sees them and as everyone else does.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(crate) struct Fields {
    pub(crate) all: Arc<Vec<Value>>,
    pub(crate) public: Arc<Vec<Value>>,
}

/// Marks a read-only copy of another zone's entity.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Ghost {
    pub(crate) zone: ZoneId,
    pub(crate) heard: Tick,
}

//! What a game master asks of the one zone that can answer it.

use glam::Vec3;
use serde::{Deserialize, Serialize};
use tickmesh_wire::{EntityId, ZoneId};

/// It goes to every zone, and only the one that it concerns answers.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum Question {
    /// Runs `Game::administer` for an entity, with a command in JSON.
    CommandEntity(EntityId, String),
    /// The same for a zone.
    CommandZone(ZoneId, String),
    /// Shows an entity with its private state.
    Entity(EntityId),
    /// Lists a zone's entities after an id, in order of id: those of one kind, or all.
    Entities { zone: ZoneId, kind: Option<String>, after: EntityId, limit: usize },
}

/// What the zone says.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Answer {
    /// To a command: the rules' JSON, or why they refused.
    Command(Result<String, String>),
    /// To the others.
    Entities(Vec<EntityReport>),
}

/// One entity, as a zone has it or as it was saved.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct EntityReport {
    /// Which.
    pub id: EntityId,
    /// The name of its kind.
    pub kind: String,
    /// Its zone.
    pub zone: ZoneId,
    /// The name of its map. It is empty for a character that has not played yet.
    pub map: String,
    /// Where it is.
    pub position: Vec3,
    /// Its replicated fields, as a JSON object.
    pub fields: String,
    /// Its private state as JSON, or why JSON cannot hold that. A list leaves it out.
    pub state: Option<Result<String, String>>,
}

//! A character's abilities and modifiers by name, which outlasts changes to their order and to the tick rate.

use std::time::Duration;

use glam::{Vec2, Vec3};
use serde::{Deserialize, Serialize};

/// What the rules can do to a character, in whichever zone it is.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum StatusChange {
    Grant(String),
    Revoke(String),
    AddResource(String, f32),
    Modify(String, Duration),
    RemoveModifier(String),
    /// At a velocity.
    Push(Vec3, Duration),
    /// To a place.
    Pull(Vec3, Duration),
}

/// A cast, and a move of the character's own, end when it leaves the world.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SavedStatus {
    pub(crate) abilities: Vec<SavedAbility>,
    /// Those that are not full, with their amounts.
    pub(crate) resources: Vec<(String, f32)>,
    /// With how long each has left.
    pub(crate) modifiers: Vec<(String, Duration)>,
    /// Its velocity along X and Z, and how long it has left.
    pub(crate) push: Option<(Vec2, Duration)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedAbility {
    pub(crate) name: String,
    /// Charges that have yet to come back.
    pub(crate) spent: u8,
    /// Until the next of them does.
    pub(crate) wait: Duration,
}

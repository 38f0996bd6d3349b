//! Where the rules have sent a platform: the few values from which every machine computes its pose.

use std::collections::BTreeMap;

use glam::IVec3;
use serde::{Deserialize, Serialize};

use crate::{Tick, ZoneId};

/// A place of a platform.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Berth {
    /// On the grid of [`crate::motion::Motion::position`].
    pub position: IVec3,
    /// In 1/65,536 of a turn. It does not wrap, so that a platform can be sent round and round.
    pub yaw: i32,
}

/// A move at an even pace, which lasts until it arrives or the next begins.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Leg {
    pub start: Tick,
    pub ticks: u32,
    pub from: Berth,
    pub to: Berth,
}

/// One platform's latest legs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Course {
    /// When and where it was set. Of two courses, the one with the greater of this holds.
    pub issued: (Tick, ZoneId),
    /// In order of start.
    pub legs: Vec<Leg>,
}

/// By the platform's place among its map's.
pub type Courses = BTreeMap<u16, Course>;

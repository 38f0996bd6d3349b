//! Water and ladders.

use glam::{DVec3, Vec3};
use serde::{Deserialize, Serialize};

/// A box in which characters swim or climb.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Volume {
    /// The least corner.
    pub min: Vec3,
    /// The greatest corner. Its height is that of the water's surface, or of the ladder's top.
    pub max: Vec3,
}

impl Volume {
    /// Whether a point is in it, or on its surface.
    pub fn contains(&self, point: DVec3) -> bool {
        point.cmpge(self.min.as_dvec3()).all() && point.cmple(self.max.as_dvec3()).all()
    }
}

//! Which entity stands at which marker.

use glam::Vec3;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use tickmesh_wire::EntityId;

/// One marker that has ever had an entity. The database keeps a list of them, and none is removed with its marker.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Placement {
    pub(crate) map: String,
    /// The marker's name, which is the entity's kind.
    pub(crate) kind: String,
    pub(crate) marker: String,
    pub(crate) entity: EntityId,
    /// Where the marker was when it got this entity.
    pub(crate) position: Vec3,
    /// Whether the world file gave the marker its id.
    pub(crate) has_own_id: bool,
}

/// An entity's marker, as it was when the rules were last told of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Placed {
    pub(crate) marker: String,
    pub(crate) position: Vec3,
    pub(crate) yaw: f32,
    /// Their fingerprint.
    pub(crate) properties: u64,
    /// Whether the rules have yet to be told of the entity at all.
    pub(crate) is_new: bool,
}

/// Which entity stands at which marker of one world, on the maps that always run.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Placements {
    markers: FxHashMap<EntityId, MarkerIndex>,
    retired: FxHashSet<EntityId>,
}

#[derive(Debug, Serialize, Deserialize)]
struct MarkerIndex {
    map: u16,
    marker: usize,
}

impl Placements {
    pub(crate) fn add(&mut self, entity: EntityId, map: u16, marker: usize) {
        self.markers.insert(entity, MarkerIndex { map, marker });
    }

    pub(crate) fn retire(&mut self, entity: EntityId) {
        self.retired.insert(entity);
    }

    pub(crate) fn marker_index(&self, entity: EntityId, map: u16) -> Option<usize> {
        self.markers.get(&entity).filter(|index| index.map == map).map(|index| index.marker)
    }

    /// Whether this world lacks an entity's marker. The entity then waits in the database, in case that comes back.
    pub(crate) fn is_retired(&self, entity: EntityId) -> bool {
        self.retired.contains(&entity)
    }
}

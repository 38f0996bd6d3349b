//! What a designer places for the rules: points and boxes, each with the game's own properties.

use std::collections::BTreeMap;

use glam::{Quat, Vec3};
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::WorldError;
use crate::level::short_hash;

/// A named place, for the rules to use as they like.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Marker {
    /// Unique among its map's markers. If the world file gives none, it is made from the name and the position.
    pub id: String,
    /// Many may share a name.
    pub name: String,
    /// Where it is.
    pub position: Vec3,
    /// The way that it faces, in radians.
    pub yaw: f32,
    /// The game's own.
    pub properties: Properties,
    pub(crate) has_own_id: bool,
}

impl Marker {
    /// With no `id`, it has none until [`give_ids`].
    pub(crate) fn new(id: Option<String>, name: &str, position: Vec3, yaw: f32, properties: Properties) -> Self {
        Self { has_own_id: id.is_some(), id: id.unwrap_or_default(), name: name.into(), position, yaw, properties }
    }

    /// Whether the world file gave its id.
    #[doc(hidden)]
    pub fn has_own_id(&self) -> bool {
        self.has_own_id
    }
}

/// Gives each marker that lacks an id one that does not depend on the order of the file.
pub(crate) fn give_ids(markers: &mut [Marker]) {
    let mut counts = BTreeMap::<_, u32>::new();
    for marker in markers.iter().filter(|marker| marker.has_own_id) {
        counts.insert(marker.id.clone(), 1);
    }
    for marker in markers.iter_mut().filter(|marker| !marker.has_own_id) {
        let Vec3 { x, y, z } = marker.position;
        let id = format!("{}@{x},{y},{z}", marker.name);
        let count = counts.entry(id.clone()).or_default();
        *count += 1;
        marker.id = if *count == 1 { id } else { format!("{id}#{count}") };
    }
}

/// A named box, for the rules to use as they like. Nothing collides with it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Area {
    /// Unique among its map's areas. If the world file gives none, it is the name.
    pub id: String,
    /// Many may share a name.
    pub name: String,
    /// The least corner, before the box is turned.
    pub min: Vec3,
    /// The greatest corner, before the box is turned.
    pub max: Vec3,
    /// The way that it faces, in radians. The box is turned by this about its centre.
    pub yaw: f32,
    /// The game's own.
    pub properties: Properties,
}

impl Area {
    /// Its middle.
    pub fn centre(&self) -> Vec3 {
        self.min.midpoint(self.max)
    }

    /// Whether a position is in it, or on its surface.
    pub fn contains(&self, position: Vec3) -> bool {
        /// A character's feet are on the ground only to within the rounding of positions.
        const SLACK_M: f32 = 0.01;
        let offset = Quat::from_rotation_y(-self.yaw) * (position - self.centre());
        offset.abs().cmple((self.max - self.min) / 2.0 + SLACK_M).all()
    }
}

/// The `properties` table of a marker or an area.
#[derive(Debug, Clone)]
pub struct Properties {
    table: toml::Table,
    /// Has the place in the file, and names the marker or area.
    origin: WorldError,
}

impl PartialEq for Properties {
    fn eq(&self, other: &Self) -> bool {
        self.table == other.table
    }
}

impl Properties {
    pub(crate) fn new(table: toml::Table, origin: WorldError) -> Self {
        Self { table, origin }
    }

    pub(crate) fn to_toml(&self) -> String {
        self.table.to_string()
    }

    /// Reads them as a type of the game's. A key that the type does not have is an error too.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, WorldError> {
        let mut unknown = None;
        let value = serde_ignored::deserialize(self.table.clone(), |path| unknown = Some(path.to_string()));
        match (value, unknown) {
            (_, Some(key)) => Err(self.error(format!("has the property `{key}`, which the game does not know"))),
            (Err(error), None) => {
                let cause = error.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
                Err(self.error(format!("has properties that the game cannot read: {cause}")))
            }
            (Ok(value), None) => Ok(value),
        }
    }

    /// An error with their place in the world file. `problem` goes on from the name of their marker or area.
    pub fn error(&self, problem: impl AsRef<str>) -> WorldError {
        self.origin.followed_by(problem.as_ref())
    }

    /// It changes when they do.
    #[doc(hidden)]
    pub fn fingerprint(&self) -> u64 {
        let mut hash = Sha256::new();
        hash.update(self.to_toml().as_bytes());
        short_hash(hash)
    }
}

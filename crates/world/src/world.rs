//! A loaded world: its maps, their zones, and what is placed on them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use glam::{Vec2, Vec2Swizzles, Vec3, Vec3Swizzles};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tickmesh_wire::notice::Versions;
use tickmesh_wire::schema::Solid;
use tickmesh_wire::{Capabilities, PROTOCOL_VERSION, TickRate, Tuning, ZoneId};

use crate::import::Files;
use crate::level::short_hash;
use crate::{Area, Data, Hull, Level, Marker, Movement, PackId, Platform, Volume, WorldError, builtin, file};

/// A rectangle of the ground, in X and Z.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Rect {
    /// The least corner.
    pub min: Vec2,
    /// The greatest corner.
    pub max: Vec2,
}

impl Rect {
    /// How far a position is outside; zero inside.
    pub fn distance_m(&self, position: Vec3) -> f32 {
        position.xz().distance(position.xz().max(self.min).min(self.max))
    }

    /// How far a position is inside; negative outside.
    pub fn depth_m(&self, position: Vec3) -> f32 {
        (position.xz() - self.min).min(self.max - position.xz()).min_element()
    }

    /// The gap to another rectangle; zero if they touch.
    #[doc(hidden)]
    pub fn gap_m(&self, other: &Self) -> f32 {
        (self.min - other.max).max(other.min - self.max).max(Vec2::ZERO).length()
    }
}

/// The part of a map that one zone runs.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ZoneArea {
    /// It follows from the name, so it survives a reordering of the world file.
    pub id: ZoneId,
    /// Unique in the world.
    pub name: String,
    /// Where it is.
    pub rect: Rect,
}

impl ZoneArea {
    #[doc(hidden)]
    pub fn new(name: &str, rect: Rect) -> Self {
        Self { id: ZoneId(name_hash(&[name]) >> 33), name: name.into(), rect }
    }
}

fn name_hash(parts: &[&str]) -> u64 {
    let mut hash = Sha256::new();
    hash.update(parts.join("\0").as_bytes());
    short_hash(hash)
}

/// Where characters appear.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Spawn {
    /// Where the feet go.
    pub position: Vec3,
    /// The way to face, in radians.
    pub yaw: f32,
}

/// A box that is solid until the rules open it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Door {
    /// What the rules call it.
    pub name: String,
    /// The least corner.
    pub min: Vec3,
    /// The greatest corner.
    pub max: Vec3,
}

impl Door {
    /// Its middle.
    pub fn centre(&self) -> Vec3 {
        self.min.midpoint(self.max)
    }
}

/// One continuous level, and the zones that cover it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Map {
    /// `main` for the first.
    pub name: String,
    /// Whether it runs only as private copies, each of one zone.
    pub instanced: bool,
    /// What can be collided with.
    pub level: Level,
    /// At least one. They and the doors are in order of place, whatever their order in the file.
    pub zones: Vec<ZoneArea>,
    /// At least one.
    pub spawns: Vec<Spawn>,
    /// What the rules can open.
    pub doors: Vec<Door>,
    /// Places for the rules.
    pub markers: Vec<Marker>,
    /// Boxes for the rules.
    pub areas: Vec<Area>,
    /// What moves and carries, in order of name.
    pub platforms: Vec<Platform>,
    /// Where characters swim.
    pub water: Vec<Volume>,
    /// Where they climb.
    pub ladders: Vec<Volume>,
    /// Whether the spawn points are any places to stand on a bare level, of which a server has yet to choose.
    #[doc(hidden)]
    pub has_found_spawns: bool,
}

impl Map {
    /// A platform's place among the map's, by its name.
    pub fn platform_index(&self, name: &str) -> Option<u16> {
        self.platforms.iter().position(|platform| platform.name() == name).map(|index| index as u16)
    }

    #[inline]
    pub(crate) fn has_features(&self) -> bool {
        !self.platforms.is_empty() || !self.water.is_empty() || !self.ladders.is_empty()
    }

    /// The zone that a position is in, or else the nearest.
    pub fn zone_at(&self, position: Vec3) -> &ZoneArea {
        let distance = |zone: &ZoneArea| zone.rect.distance_m(position);
        self.zones.iter().min_by(|a, b| distance(a).total_cmp(&distance(b))).expect("a map has a zone")
    }

    /// The first area of this name that a position is in.
    pub fn area_at(&self, name: &str, position: Vec3) -> Option<&Area> {
        self.areas.iter().find(|area| area.name == name && area.contains(position))
    }

    /// The switch that closes the border of the zone at this index.
    #[doc(hidden)]
    pub fn border_switch(&self, zone_index: usize) -> u16 {
        (self.doors.len() + zone_index) as u16
    }

    /// Whatever falls below this height has left the world.
    pub fn kill_height_m(&self) -> f32 {
        self.level.bounds().0.y - 30.0
    }

    /// The spawn point for a number, such as a character's id. Consecutive numbers get different ones.
    pub fn spawn(&self, number: u64) -> Spawn {
        self.spawns[(number % self.spawns.len() as u64) as usize]
    }

    /// Places to stand that are spread evenly over its ground.
    #[doc(hidden)]
    pub fn find_spawns(&self, tuning: &Tuning) -> Result<Vec<Spawn>, String> {
        crate::spawn::find(self, tuning)
    }

    /// The id of the private copy of this map that has this key.
    #[doc(hidden)]
    pub fn instance_id(&self, key: &str) -> ZoneId {
        ZoneId(name_hash(&[&self.name, key]) >> 12 | 1 << 52)
    }
}

/// Everything that a world file describes.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct World {
    /// Ticks per second.
    pub rate: TickRate,
    /// How far players see each other.
    pub view_radius_m: f32,
    /// How characters move.
    pub tuning: Tuning,
    /// New characters start on the first.
    pub maps: Vec<Map>,
    /// Shapes for the rules to place, by name.
    pub meshes: BTreeMap<String, Hull>,
    /// The studio's own tables.
    pub data: Data,
    pub(crate) pack: Option<PackId>,
    warnings: Vec<String>,
}

impl World {
    /// Loads a built-in (`frontier`, `haven`, `field`, or `field:SIDE` in metres), a world file, a bare level or a pack.
    pub fn load(source: impl AsRef<Path>) -> Result<Self, WorldError> {
        Self::load_listing_files(source.as_ref()).0
    }

    /// The same, with the files that it read or failed to read.
    #[doc(hidden)]
    pub fn load_listing_files(source: &Path) -> (Result<Self, WorldError>, Vec<PathBuf>) {
        let files = Files::default();
        let world = match source.to_str().and_then(builtin::world) {
            Some(world) => world.map_err(|problem| WorldError::new(source, None, problem)),
            None => file::load(source, &files),
        };
        (world, files.into_paths())
    }

    /// Reads a world file's text. Levels are looked for beside `path`.
    pub fn parse(text: &str, path: &Path) -> Result<Self, WorldError> {
        file::parse(text, path, &Files::default())
    }

    /// A world of one level and one zone, with spawn points found on its walkable ground.
    #[doc(hidden)]
    pub fn from_level(level: Level) -> Result<Self, String> {
        let mut map = Map::bare(level);
        map.spawns = map.find_spawns(&Tuning::default())?;
        map.has_found_spawns = true;
        Ok(Self::with_maps(vec![map]))
    }

    pub(crate) fn with_maps(mut maps: Vec<Map>) -> Self {
        maps.iter_mut().for_each(Map::sort_by_place);
        Self {
            rate: TickRate::default(),
            view_radius_m: 50.0,
            tuning: Tuning::default(),
            maps,
            meshes: BTreeMap::new(),
            data: Data::default(),
            pack: None,
            warnings: Vec::new(),
        }
    }

    /// The shape of a solid kind, unless it is wrongly made or names a mesh that this world lacks.
    pub fn hull(&self, solid: &Solid) -> Option<Hull> {
        match solid {
            Solid::Boxes(boxes) if solid.is_valid() => Some(Hull::from_boxes(boxes)),
            Solid::Mesh(name) => self.meshes.get(name).cloned(),
            _ => None,
        }
    }

    /// What a client must be able to do, whatever the game.
    #[doc(hidden)]
    pub fn needs(&self) -> Capabilities {
        let has_features = self.tuning.crouch_height_m > 0.0 || self.maps.iter().any(Map::has_features);
        if has_features { Capabilities::ABILITIES } else { Capabilities::NONE }
    }

    /// What is likely wrong, though the world loaded. Each is a sentence on one line, with the place and the mend.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub(crate) fn warn(&mut self, warning: WorldError) {
        self.warnings.push(warning.to_string());
    }

    /// A map's index, by its name.
    pub fn map_index(&self, name: &str) -> Option<u16> {
        self.maps.iter().position(|map| map.name == name).map(|index| index as u16)
    }

    /// Every zone that always runs, with its map's index.
    pub fn zones(&self) -> impl Iterator<Item = (u16, &ZoneArea)> {
        let shared = (0..).zip(&self.maps).filter(|(_, map)| !map.instanced);
        shared.flat_map(|(index, map)| map.zones.iter().map(move |zone| (index, zone)))
    }

    /// What a client of this world must have in common with the server.
    #[doc(hidden)]
    pub fn versions(&self, movement: &Movement) -> Versions {
        Versions { protocol: PROTOCOL_VERSION, movement: movement.version(), level: self.level_version() }
    }

    /// A hash of all that can be collided with.
    #[doc(hidden)]
    pub fn level_version(&self) -> u64 {
        let mut hash = Sha256::new();
        for map in &self.maps {
            hash.update(map.level.hash().to_le_bytes());
            let doors = map.doors.iter().flat_map(|door| [door.min, door.max]).flat_map(|corner| corner.to_array());
            let zones = map.zones.iter().flat_map(|zone| [zone.rect.min, zone.rect.max]).flat_map(|c| c.to_array());
            doors.chain(zones).for_each(|number| hash.update(number.to_le_bytes()));
            map.hash_features(&mut hash);
        }
        for (name, hull) in &self.meshes {
            hash.update([name_hash(&[name]), hull.mesh().hash()].map(u64::to_le_bytes).as_flattened());
        }
        short_hash(hash)
    }

    /// A hash of all that the servers of one cluster must agree on.
    #[doc(hidden)]
    pub fn fingerprint(&self, movement: &Movement) -> u64 {
        let Versions { movement, level, .. } = self.versions(movement);
        let mut hash = Sha256::new();
        let mut add = |number: u64| hash.update(number.to_le_bytes());
        [movement, level, self.rate.hz().into(), self.view_radius_m.to_bits().into()].into_iter().for_each(&mut add);
        for map in &self.maps {
            [name_hash(&[&map.name]), map.instanced.into()].into_iter().for_each(&mut add);
            map.zones.iter().for_each(|zone| add(zone.id.0));
            map.doors.iter().for_each(|door| add(name_hash(&[&door.name])));
        }
        // Defaults are left out, so that a release with one more key agrees with the release before it.
        for ((key, value, ..), (_, default, ..)) in self.tuning.ranges().into_iter().zip(Tuning::default().ranges()) {
            if value != default {
                [name_hash(&[key]), value.to_bits()].into_iter().for_each(&mut add);
            }
        }
        short_hash(hash)
    }
}

impl Map {
    /// A map that has none adds nothing, and so keeps the version that it had in release 1.
    fn hash_features(&self, hash: &mut Sha256) {
        for platform in &self.platforms {
            hash.update(platform.hull().mesh().hash().to_le_bytes());
            for number in platform.numbers() {
                hash.update((number + 0.0).to_le_bytes());
            }
        }
        for (sort, volumes) in [(b"w", &self.water), (b"l", &self.ladders)] {
            for volume in volumes {
                hash.update(sort);
                for corner in [volume.min, volume.max] {
                    hash.update((corner + 0.0).to_array().map(f32::to_le_bytes).as_flattened());
                }
            }
        }
    }

    /// Clients know zones, doors and platforms by their index, which the order of a file must not change.
    #[doc(hidden)]
    pub fn sort_by_place(&mut self) {
        let zone_key = |zone: &ZoneArea| zone.rect.min.yx().to_array();
        let door_key = |door: &Door| (door.min.zyx().to_array(), door.max.zyx().to_array(), door.name.clone());
        self.zones.sort_by(|a, b| zone_key(a).partial_cmp(&zone_key(b)).expect("places are finite"));
        self.doors.sort_by(|a, b| door_key(a).partial_cmp(&door_key(b)).expect("places are finite"));
        self.platforms.sort_by(|a, b| a.name().cmp(b.name()));
        let volume_key = |volume: &Volume| [volume.min.to_array(), volume.max.to_array()];
        for volumes in [&mut self.water, &mut self.ladders] {
            volumes.sort_by(|a, b| volume_key(a).partial_cmp(&volume_key(b)).expect("places are finite"));
        }
    }

    /// The main map of a level, with one zone over all of it and nothing placed yet.
    pub(crate) fn bare(level: Level) -> Self {
        let (min, max) = level.bounds();
        let zones = vec![ZoneArea::new("main", Rect { min: min.xz(), max: max.xz() })];
        Self {
            name: "main".into(),
            instanced: false,
            level,
            zones,
            spawns: vec![],
            doors: vec![],
            markers: vec![],
            areas: vec![],
            platforms: vec![],
            water: vec![],
            ladders: vec![],
            has_found_spawns: false,
        }
    }
}

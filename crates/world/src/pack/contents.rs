//! What a pack holds, as MessagePack with named fields. A later release may add fields that have defaults.

use std::collections::BTreeMap;
use std::path::Path;

use bytes::Bytes;
use glam::Vec3;
use serde::{Deserialize, Serialize};
use tickmesh_wire::{TickRate, Tuning};

use super::{check, planes};
use crate::index::Layout;
use crate::level::MAX_TRIANGLES;
use crate::platform::Pace;
use crate::{Area, Data, Door, Hull, Level, Map, Marker, Platform, Properties, Rect, Spawn, Stop, Volume};
use crate::{World, WorldError, ZoneArea};

#[derive(Serialize, Deserialize)]
pub(super) struct PackedWorld {
    rate: TickRate,
    view_radius_m: f32,
    tuning: Tuning,
    maps: Vec<PackedMap>,
    meshes: BTreeMap<String, PackedHull>,
    /// As JSON.
    data: String,
}

#[derive(Serialize, Deserialize)]
struct PackedMap {
    name: String,
    instanced: bool,
    level: PackedLevel,
    zones: Vec<(String, Rect)>,
    spawns: Vec<Spawn>,
    has_found_spawns: bool,
    doors: Vec<Door>,
    markers: Vec<PackedMarker>,
    areas: Vec<PackedArea>,
    platforms: Vec<PackedPlatform>,
    water: Vec<Volume>,
    ladders: Vec<Volume>,
}

/// Already sorted, welded, hashed and indexed, which is what makes a pack quick to load.
#[derive(Serialize, Deserialize)]
struct PackedLevel {
    hash: u64,
    vertices: Bytes,
    triangles: Bytes,
    order: Bytes,
    splits: Bytes,
}

#[derive(Serialize, Deserialize)]
enum PackedHull {
    Boxes(Vec<(Vec3, Vec3)>),
    Mesh(PackedLevel),
}

#[derive(Serialize, Deserialize)]
struct PackedPlatform {
    name: String,
    hull: PackedHull,
    stops: Vec<Stop>,
    route: Vec<Stop>,
    pace: Pace,
}

#[derive(Serialize, Deserialize)]
struct PackedMarker {
    id: String,
    has_own_id: bool,
    name: String,
    position: Vec3,
    yaw: f32,
    /// As TOML.
    properties: String,
}

#[derive(Serialize, Deserialize)]
struct PackedArea {
    id: String,
    name: String,
    min: Vec3,
    max: Vec3,
    yaw: f32,
    /// As TOML.
    properties: String,
}

impl PackedWorld {
    pub(super) fn new(world: &World) -> Self {
        Self {
            rate: world.rate,
            view_radius_m: world.view_radius_m,
            tuning: world.tuning,
            maps: world.maps.iter().map(PackedMap::new).collect(),
            meshes: world.meshes.iter().map(|(name, hull)| (name.clone(), PackedHull::new(hull))).collect(),
            data: world.data.to_json(),
        }
    }

    pub(super) fn into_world(self, place: &Path) -> Result<World, String> {
        let mut world = World::with_maps(Vec::new());
        world.rate = self.rate;
        world.view_radius_m = self.view_radius_m;
        world.tuning = self.tuning;
        world.data = Data::new(serde_json::from_str(&self.data).map_err(|error| error.to_string())?, place);
        for map in self.maps {
            world.maps.push(map.into_map(place)?);
        }
        for (name, hull) in self.meshes {
            world.meshes.insert(name, hull.into_hull()?);
        }
        Ok(world)
    }
}

impl PackedMap {
    fn new(map: &Map) -> Self {
        Self {
            name: map.name.clone(),
            instanced: map.instanced,
            level: PackedLevel::new(&map.level),
            zones: map.zones.iter().map(|zone| (zone.name.clone(), zone.rect)).collect(),
            spawns: map.spawns.clone(),
            has_found_spawns: map.has_found_spawns,
            doors: map.doors.clone(),
            markers: map.markers.iter().map(PackedMarker::new).collect(),
            areas: map.areas.iter().map(PackedArea::new).collect(),
            platforms: map.platforms.iter().map(PackedPlatform::new).collect(),
            water: map.water.clone(),
            ladders: map.ladders.clone(),
        }
    }

    fn into_map(self, place: &Path) -> Result<Map, String> {
        Ok(Map {
            name: self.name,
            instanced: self.instanced,
            level: self.level.into_level()?,
            zones: self.zones.iter().map(|(name, rect)| ZoneArea::new(name, *rect)).collect(),
            spawns: self.spawns,
            has_found_spawns: self.has_found_spawns,
            doors: self.doors,
            markers: self.markers.into_iter().map(|marker| marker.into_marker(place)).collect::<Result<_, _>>()?,
            areas: self.areas.into_iter().map(|area| area.into_area(place)).collect::<Result<_, _>>()?,
            platforms: self.platforms.into_iter().map(PackedPlatform::into_platform).collect::<Result<_, _>>()?,
            water: self.water,
            ladders: self.ladders,
        })
    }
}

impl PackedLevel {
    fn new(level: &Level) -> Self {
        let vertices = level.vertices().iter().map(|vertex| vertex.to_array().map(f32::to_bits));
        Self {
            hash: level.hash(),
            vertices: planes::encode(vertices).into(),
            triangles: planes::encode(level.indices().iter().copied()).into(),
            order: planes::encode(level.layout().order.iter().map(|&triangle| [triangle])).into(),
            splits: planes::encode(level.layout().splits.iter().map(|&count| [count])).into(),
        }
    }

    fn into_level(self) -> Result<Level, String> {
        let (vertices, indices) = (planes::decode(&self.vertices), planes::decode(&self.triangles));
        if indices.len() > MAX_TRIANGLES || vertices.len() > 3 * indices.len() {
            return Err(format!("a level has over {MAX_TRIANGLES} triangles, or vertices that none uses"));
        }
        let vertices: Vec<_> = vertices.map(|bits| Vec3::from_array(bits.map(f32::from_bits))).collect();
        let indices: Vec<_> = indices.collect();
        check::places("a vertex", vertices.iter().copied())?;
        if indices.as_flattened().iter().any(|&index| index as usize >= vertices.len()) {
            return Err("a triangle has a corner that is no vertex".into());
        }
        let [order, splits] = [self.order, self.splits].map(|bytes| planes::decode(&bytes).map(|[it]| it).collect());
        let level = Level::from_parts(vertices, indices, Layout { order, splits }, self.hash);
        level.ok_or_else(|| "a level's index is not of its triangles".into())
    }
}

impl PackedHull {
    fn new(hull: &Hull) -> Self {
        if hull.boxes().is_empty() {
            Self::Mesh(PackedLevel::new(hull.mesh()))
        } else {
            Self::Boxes(hull.boxes().into())
        }
    }

    fn into_hull(self) -> Result<Hull, String> {
        match self {
            Self::Mesh(level) => level.into_level().map(Hull::from_mesh),
            Self::Boxes(boxes) => {
                check::count("boxes in a shape", boxes.len(), 1..=check::MAX_LISTED)?;
                check::boxes("a shape", boxes.iter().copied()).map(|()| Hull::from_boxes(&boxes))
            }
        }
    }
}

impl PackedPlatform {
    fn new(platform: &Platform) -> Self {
        Self {
            name: platform.name().into(),
            hull: PackedHull::new(platform.hull()),
            stops: platform.stops().into(),
            route: platform.route(),
            pace: platform.pace(),
        }
    }

    fn into_platform(self) -> Result<Platform, String> {
        check::path(&self.stops, &self.route, self.pace)?;
        Ok(Platform::new(self.name, self.hull.into_hull()?, self.stops, &self.route, self.pace))
    }
}

impl PackedMarker {
    fn new(marker: &Marker) -> Self {
        let Marker { id, name, position, yaw, properties, has_own_id } = marker.clone();
        Self { id, has_own_id, name, position, yaw, properties: properties.to_toml() }
    }

    fn into_marker(self, place: &Path) -> Result<Marker, String> {
        let Self { id, has_own_id, name, position, yaw, properties } = self;
        let properties = read_properties(&properties, place, format!("marker {id:?}"))?;
        Ok(Marker { id, name, position, yaw, properties, has_own_id })
    }
}

impl PackedArea {
    fn new(area: &Area) -> Self {
        let Area { id, name, min, max, yaw, properties } = area.clone();
        Self { id, name, min, max, yaw, properties: properties.to_toml() }
    }

    fn into_area(self, place: &Path) -> Result<Area, String> {
        let Self { id, name, min, max, yaw, properties } = self;
        let properties = read_properties(&properties, place, format!("area {id:?}"))?;
        Ok(Area { id, name, min, max, yaw, properties })
    }
}

fn read_properties(text: &str, place: &Path, subject: String) -> Result<Properties, String> {
    let table = text.parse().map_err(|_| format!("the properties of {subject} are no TOML"))?;
    Ok(Properties::new(table, WorldError::new(place, None, subject)))
}

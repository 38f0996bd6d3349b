//! Reads a world file, and says on which line it is wrong.

mod data;
mod features;
mod markers;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use glam::{Vec2, Vec3};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use tickmesh_wire::{TickRate, Tuning};
use toml::Spanned;

pub(crate) use self::data::to_tables;
pub(crate) use self::features::{MAX_PLATFORMS_PER_MAP, MAX_VOLUMES_PER_MAP};
use self::features::{PlatformTable, VolumeTable};
pub(crate) use self::markers::MAX_AREAS_PER_MAP;
use self::markers::{AreaTable, MarkerTable};
use crate::import::{self, Files, Up};
use crate::level::MAX_EXTENT_M;
use crate::unit::MAX_SCALE;
use crate::{Data, Door, Level, Map, Rect, Spawn, Surroundings, World, WorldError, ZoneArea, builtin, pack, unit};

const MAX_FILE_BYTES: u64 = 16 << 20;
pub(crate) const MAX_ZONES_PER_MAP: usize = 4_096;
pub(crate) const MAX_DOORS_PER_MAP: usize = 1_024;
pub(crate) const MAX_MAPS: usize = 256;
/// A narrower zone could be crossed within the handoff's hysteresis.
const MIN_ZONE_SIDE_M: f32 = 4.0;
/// serde names Rust's types, which the file's author need not know.
const PLAIN_WORDS: [(&str, &str); 5] = [
    ("expected f32", "expected a number"),
    ("expected f64", "expected a number"),
    ("expected i64", "expected a whole number"),
    ("expected struct Tuning", "expected a [movement] table"),
    ("expected a sequence", "expected a list, or a table with [[double brackets]]"),
];

type List<T> = Vec<Spanned<T>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WorldTable {
    tick_rate: Option<TickRate>,
    view_radius_m: Option<Spanned<f32>>,
    movement: Option<Tuning>,
    level: Spanned<LevelTable>,
    #[serde(default)]
    zones: List<ZoneTable>,
    #[serde(default)]
    spawns: List<SpawnTable>,
    doors: Option<List<DoorTable>>,
    markers: Option<List<MarkerTable>>,
    areas: Option<List<AreaTable>>,
    platforms: Option<List<PlatformTable>>,
    water: Option<List<VolumeTable>>,
    ladders: Option<List<VolumeTable>>,
    #[serde(default)]
    maps: BTreeMap<String, MapTable>,
    #[serde(default)]
    meshes: BTreeMap<String, Spanned<LevelTable>>,
    data: Option<Spanned<toml::Table>>,
    #[serde(default)]
    data_files: List<String>,
}

/// The same file again, for the lines on which the tuning's keys are.
#[derive(Deserialize)]
struct TuningKeys {
    movement: Spanned<BTreeMap<Spanned<String>, IgnoredAny>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [maps.NAME] table")]
struct MapTable {
    #[serde(default)]
    instanced: bool,
    level: Spanned<LevelTable>,
    #[serde(default)]
    zones: List<ZoneTable>,
    #[serde(default)]
    spawns: List<SpawnTable>,
    doors: Option<List<DoorTable>>,
    markers: Option<List<MarkerTable>>,
    areas: Option<List<AreaTable>>,
    platforms: Option<List<PlatformTable>>,
    water: Option<List<VolumeTable>>,
    ladders: Option<List<VolumeTable>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [level] table")]
struct LevelTable {
    path: Option<String>,
    builtin: Option<String>,
    scale: Option<Spanned<f32>>,
    up: Option<Up>,
}

/// Places are read as lists, since toml would drop what is too much for an array: the z of a zone given in 3D.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[zones]] table")]
struct ZoneTable {
    name: String,
    min: Vec<f32>,
    max: Vec<f32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[spawns]] table")]
struct SpawnTable {
    position: Vec<f32>,
    #[serde(default)]
    yaw_deg: f32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[doors]] table")]
struct DoorTable {
    name: String,
    min: Vec<f32>,
    max: Vec<f32>,
}

pub(crate) fn load(path: &Path, files: &Files) -> Result<World, WorldError> {
    let whole = |problem| WorldError::new(path, None, problem);
    let extension = import::extension(path);
    if files.starts_with(path, pack::MAGIC) || extension == "pack" {
        return pack::read(&files.read_bytes(path, pack::MAX_PACK_BYTES).map_err(whole)?, path);
    }
    match extension.as_str() {
        "toml" => parse(&files.read_text(path, MAX_FILE_BYTES).map_err(whole)?, path, files),
        "glb" | "gltf" | "obj" => {
            let mut world = World::from_level(import::level(files, path, 1.0, Up::Y)?).map_err(whole)?;
            world.data = Data::of_bare_level(path);
            if let Some(doubt) = unit::doubt(&world.maps[0].level, 1.0, &world.tuning, "level") {
                world.warn(whole(doubt));
            }
            Ok(world)
        }
        _ => Err(whole(
            "this is no world; give frontier, haven, field, a .toml world file, a .glb, .gltf or .obj level, or a pack"
                .into(),
        )),
    }
}

pub(crate) fn parse(text: &str, path: &Path, files: &Files) -> Result<World, WorldError> {
    let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
    let source = Source { text, path, files, line_ends };
    let table: WorldTable = source.read()?;
    let mut world = World::with_maps(Vec::new());
    world.rate = table.tick_rate.unwrap_or_default();
    if let Some(radius) = &table.view_radius_m {
        world.view_radius_m = source.within(radius.span(), "view_radius_m", *radius.get_ref(), 1.0, 2_000.0)?;
    }
    if let Some(tuning) = table.movement {
        world.tuning = source.tuning(tuning)?;
    }
    for (name, mesh) in &table.meshes {
        world.meshes.insert(name.clone(), source.mesh(name, mesh)?);
    }
    world.data = source.data(table.data, &table.data_files)?;
    let WorldTable { level, zones, spawns, doors, markers, areas, platforms, water, ladders, maps, .. } = table;
    let main = MapTable { instanced: false, level, zones, spawns, doors, markers, areas, platforms, water, ladders };
    for (name, table) in std::iter::once(("main".to_owned(), main)).chain(maps) {
        if world.map_index(&name).is_some() || world.maps.len() == MAX_MAPS {
            let problem =
                format!("map {name:?} is one too many: the first map is \"main\", and the limit is {MAX_MAPS}");
            return Err(source.error(table.level.span(), problem));
        }
        let map = source.map(source.name(table.level.span(), &name)?, &table, &world)?;
        if let Some(doubt) = unit_doubt(&map, table.level.get_ref(), &world.tuning) {
            world.warn(source.error(table.level.span(), doubt));
        }
        if table.markers.is_some() {
            for doubt in map.markers.iter().filter_map(|marker| markers::height_doubt(marker, &map.level)) {
                world.warn(doubt);
            }
        }
        world.maps.push(map);
    }
    Ok(world)
}

fn unit_doubt(map: &Map, table: &LevelTable, tuning: &Tuning) -> Option<String> {
    if table.builtin.is_some() {
        return None;
    }
    let scale = table.scale.as_ref().map_or(1.0, |scale| *scale.get_ref());
    let table_name = if map.name == "main" { "level".to_owned() } else { format!("maps.{}.level", map.name) };
    unit::doubt(&map.level, scale, tuning, &table_name)
}

struct Source<'a> {
    text: &'a str,
    path: &'a Path,
    files: &'a Files,
    line_ends: Vec<usize>,
}

impl Source<'_> {
    fn error(&self, span: Range<usize>, problem: impl Into<String>) -> WorldError {
        let line = self.line_ends.partition_point(|&end| end < span.start) + 1;
        WorldError::new(self.path, Some(line), problem)
    }

    /// Where toml gives only the cause, this adds the mend.
    fn read<T: DeserializeOwned>(&self) -> Result<T, WorldError> {
        toml::from_str(self.text).map_err(|error| {
            let span = error.span().unwrap_or(0..0);
            let cause =
                PLAIN_WORDS.iter().fold(error.message().to_owned(), |cause, (from, to)| cause.replace(from, to));
            let is_pasted = |letter: char| letter.is_whitespace() && !letter.is_ascii() || "“”‘’".contains(letter);
            let mend = match cause.as_str() {
                _ if self.text.get(span.clone()).is_some_and(|found| found.contains(is_pasted)) => {
                    "; it has a no-break space or a curly quote, so type that part again"
                }
                "missing field `level`" => "; add a [level] table with a `path` or a `builtin`",
                cause if cause.starts_with("missing field") => "; add it",
                cause if cause.starts_with("duplicate key") => "; keep only one",
                cause if cause.contains("escape") || cause.contains("unicode") => "; in a path, write / for \\",
                cause if cause.contains("expected") || cause.contains("; ") => "",
                _ => "; mend the TOML there",
            };
            self.error(span, cause + mend)
        })
    }

    fn name(&self, span: Range<usize>, name: &str) -> Result<String, WorldError> {
        let problem = || self.error(span, format!("{name:?} is no name; give one that is not blank, on one line"));
        (!name.trim().is_empty() && !name.contains(char::is_control)).then(|| name.to_owned()).ok_or_else(problem)
    }

    fn within(&self, span: Range<usize>, key: &str, value: f32, low: f32, high: f32) -> Result<f32, WorldError> {
        let problem = || self.error(span, format!("{key} is {value}; give a number from {low} to {high}"));
        (low..=high).contains(&value).then_some(value).ok_or_else(problem)
    }

    fn place<const N: usize>(&self, span: Range<usize>, key: &str, values: &[f32]) -> Result<[f32; N], WorldError> {
        let form = if N == 2 { "[x, z]" } else { "[x, y, z]" };
        let miscounted = |_| self.error(span.clone(), format!("{key} has {} numbers; give {form}", values.len()));
        let values: [f32; N] = values.try_into().map_err(miscounted)?;
        for value in values {
            self.within(span.clone(), &format!("a part of {key}"), value, -MAX_EXTENT_M, MAX_EXTENT_M)?;
        }
        Ok(values)
    }

    /// Unknown keys are refused here and not by `Tuning`, since a client must skip those of a later release.
    fn tuning(&self, tuning: Tuning) -> Result<Tuning, WorldError> {
        let (TuningKeys { movement }, known) = (self.read()?, tuning.ranges().map(|(key, ..)| key));
        if let Some(key) = movement.get_ref().keys().find(|key| !known.contains(&key.get_ref().as_str())) {
            let problem = format!("unknown field `{}`, expected one of `{}`", key.get_ref(), known.join("`, `"));
            return Err(self.error(key.span(), problem));
        }
        tuning.check().map(|()| tuning).map_err(|(key, problem)| {
            // A default can be out of range too, when another value has moved the range.
            self.error(movement.get_ref().get_key_value(key).map_or(movement.span(), |(key, _)| key.span()), problem)
        })
    }

    /// The file that a path in the world file names.
    fn beside(&self, span: Range<usize>, path: &str) -> Result<PathBuf, WorldError> {
        if path.contains(char::is_control) {
            return Err(self.error(span, format!("path {path:?} has an escape in it; write / for \\")));
        }
        Ok(self.path.with_file_name("").join(path.replace('\\', "/")))
    }

    fn level(&self, table: &Spanned<LevelTable>) -> Result<Map, WorldError> {
        let LevelTable { path, builtin, scale, up } = table.get_ref();
        let scale = scale
            .as_ref()
            .map(|scale| self.within(scale.span(), "scale", *scale.get_ref(), 1e-6, MAX_SCALE))
            .transpose()?;
        let level = |path: &str| -> Result<Level, WorldError> {
            import::level(self.files, &self.beside(table.span(), path)?, scale.unwrap_or(1.0), up.unwrap_or(Up::Y))
                .map_err(|e| self.error(table.span(), e.to_string()))
        };
        match (path, builtin, scale.is_some() || up.is_some()) {
            (Some(path), None, _) => level(path).map(Map::bare),
            (None, Some(name), false) => builtin::world(name)
                .unwrap_or_else(|| Err(format!("there is no built-in {name:?}; give frontier, haven or field")))
                .map(|mut world| world.maps.swap_remove(0))
                .map_err(|problem| self.error(table.span(), problem)),
            _ => Err(self.error(table.span(), "give either `path` (with `scale` and `up`, if needed) or `builtin`")),
        }
    }

    /// A built-in brings all that is on its map. Each list that the file has replaces the built-in's.
    fn map(&self, name: String, table: &MapTable, world: &World) -> Result<Map, WorldError> {
        let mut map = self.level(&table.level)?;
        if table.instanced || name != "main" {
            map.zones = Map::bare(map.level.clone()).zones.iter().map(|zone| ZoneArea::new(&name, zone.rect)).collect();
        }
        (map.name, map.instanced) = (name, table.instanced);
        if let Some(zone) = table.zones.get(if table.instanced { 0 } else { MAX_ZONES_PER_MAP }) {
            let problem =
                format!("too many zones: a map has at most {MAX_ZONES_PER_MAP}, and an instanced map lists none");
            return Err(self.error(zone.span(), problem));
        } else if !table.zones.is_empty() {
            map.zones = self.zones(&table.zones)?;
        }
        for (index, zone) in map.zones.iter().enumerate() {
            let mut earlier = world.maps.iter().flat_map(|map| &map.zones).chain(&map.zones[..index]);
            if let Some(other) = earlier.find(|other| other.id == zone.id) {
                let span = table.zones.get(index).map_or(table.level.span(), Spanned::span);
                let clash = if zone.name == other.name { "name" } else { "id" };
                let problem = format!("zone {:?} has the {clash} of zone {:?}; rename one", zone.name, other.name);
                return Err(self.error(span, problem));
            }
        }
        if let Some(doors) = &table.doors {
            map.doors = self.doors(doors)?;
        }
        if let Some(platforms) = &table.platforms {
            map.platforms = self.platforms(platforms, &map)?;
        }
        if let Some(water) = &table.water {
            map.water = self.volumes(water, "water")?;
        }
        if let Some(ladders) = &table.ladders {
            map.ladders = self.volumes(ladders, "ladder")?;
        }
        map.sort_by_place();
        if let Some(markers) = &table.markers {
            map.markers = self.markers(markers, &map, &world.tuning)?;
        }
        if let Some(areas) = &table.areas {
            map.areas = self.areas(areas)?;
        }
        if world.tuning != Tuning::default() {
            let (spawns, surroundings) = (&map.spawns, Surroundings::new(&map, &world.tuning, world.rate, &[]));
            let refit =
                |spawn: &Spawn| Some(Spawn { position: surroundings.standing_place(spawn.position)?, ..*spawn });
            map.spawns = spawns.iter().filter_map(refit).collect();
        }
        if !table.spawns.is_empty() {
            map.spawns =
                table.spawns.iter().map(|entry| self.spawn(entry, &map, &world.tuning)).collect::<Result<_, _>>()?;
        } else if map.spawns.is_empty() || !table.zones.is_empty() {
            let problem = |problem| self.error(table.level.span(), format!("the level cannot be played: {problem}"));
            map.spawns = map.find_spawns(&world.tuning).map_err(problem)?;
            map.has_found_spawns = table.level.get_ref().path.is_some();
        }
        Ok(map)
    }

    fn zones(&self, entries: &List<ZoneTable>) -> Result<Vec<ZoneArea>, WorldError> {
        let mut zones: Vec<ZoneArea> = Vec::new();
        for entry in entries {
            let (ZoneTable { name, min, max }, span) = (entry.get_ref(), entry.span());
            let (min, max) = (
                Vec2::from_array(self.place(span.clone(), "min", min)?),
                Vec2::from_array(self.place(span.clone(), "max", max)?),
            );
            if (max - min).min_element() < MIN_ZONE_SIDE_M {
                return Err(self.error(
                    span,
                    format!("zone {name:?} needs max at least {MIN_ZONE_SIDE_M} m past min, in x and in z"),
                ));
            }
            for other in &zones {
                let (low, high) = (min.max(other.rect.min), max.min(other.rect.max));
                if low.cmplt(high).all() {
                    let between = format!("x = {} and x = {}, z = {} and z = {}", low.x, high.x, low.y, high.y);
                    let problem =
                        format!("zone {name:?} overlaps zone {:?} between {between}; move an edge", other.name);
                    return Err(self.error(span, problem));
                }
            }
            zones.push(ZoneArea::new(&self.name(span, name)?, Rect { min, max }));
        }
        Ok(zones)
    }

    fn doors(&self, entries: &List<DoorTable>) -> Result<Vec<Door>, WorldError> {
        let mut doors: Vec<Door> = Vec::new();
        for entry in entries {
            let (DoorTable { name, min, max }, span) = (entry.get_ref(), entry.span());
            let (min, max) = (
                Vec3::from_array(self.place(span.clone(), "min", min)?),
                Vec3::from_array(self.place(span.clone(), "max", max)?),
            );
            if !min.cmplt(max).all() {
                return Err(self.error(span, format!("door {name:?} needs max past min on every axis")));
            } else if doors.iter().any(|door| door.name == *name) {
                return Err(self.error(span, format!("there are two doors named {name:?}; rename one")));
            } else if doors.len() == MAX_DOORS_PER_MAP {
                return Err(self.error(span, format!("too many doors: a map has at most {MAX_DOORS_PER_MAP}")));
            }
            doors.push(Door { name: self.name(span, name)?, min, max });
        }
        Ok(doors)
    }

    /// A spawn point may be given in the air or a little under the ground. It is put on the ground there.
    fn spawn(&self, entry: &Spanned<SpawnTable>, map: &Map, tuning: &Tuning) -> Result<Spawn, WorldError> {
        let given = Vec3::from_array(self.place(entry.span(), "position", &entry.get_ref().position)?);
        let yaw = self.within(entry.span(), "yaw_deg", entry.get_ref().yaw_deg, -360.0, 360.0)?.to_radians();
        let surroundings = Surroundings::new(map, tuning, TickRate::default(), &[]);
        let above = given + Vec3::Y * tuning.radius_m as f32;
        let ground =
            surroundings.cast_ray(above, Vec3::NEG_Y, 2.0 * MAX_EXTENT_M).map(|drop_m| above - Vec3::Y * drop_m);
        let problem = match ground.and_then(|ground| surroundings.standing_place(ground)) {
            Some(position) if map.zone_at(position).rect.distance_m(position) == 0.0 => {
                return Ok(Spawn { position, yaw });
            }
            Some(_) => "is in no zone; move it, or widen a zone",
            None => "has no walkable ground with room to stand under it; move it",
        };
        Err(self.error(entry.span(), format!("the spawn point at {given} {problem}")))
    }
}

//! Reads a world file's platforms, water, ladders and meshes.

use std::ops::Range;

use glam::Vec3;
use serde::Deserialize;
use toml::Spanned;

use super::{LevelTable, List, Source};
use crate::platform::{MAX_PLATFORM_SPEED_M_S, Pace};
use crate::{Hull, Map, Platform, Stop, Volume, WorldError};

/// A step tests every platform and volume of its map, though cheaply.
pub(crate) const MAX_PLATFORMS_PER_MAP: usize = 256;
pub(crate) const MAX_VOLUMES_PER_MAP: usize = 1_024;
const MAX_STOPS: usize = 256;
const MAX_PLATFORM_RADIUS_M: f32 = 200.0;
/// As for a solid that is made of boxes.
const MAX_MESH_RADIUS_M: f32 = 30.0;
/// A ladder's box must hold a character's middle, which a wall keeps a radius away.
const MIN_VOLUME_SIDE_M: f32 = 0.1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[platforms]] table")]
pub(super) struct PlatformTable {
    name: String,
    size: Option<Vec<f32>>,
    mesh: Option<Spanned<LevelTable>>,
    stops: List<StopTable>,
    speed_m_s: Option<f32>,
    #[serde(default)]
    loops: bool,
    #[serde(default)]
    turn_deg_s: f32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a stop, such as { position = [0, 0, 0], wait_s = 2 }")]
struct StopTable {
    position: Vec<f32>,
    #[serde(default)]
    yaw_deg: f32,
    #[serde(default)]
    wait_s: f32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[water]] or [[ladders]] table")]
pub(super) struct VolumeTable {
    min: Vec<f32>,
    max: Vec<f32>,
}

impl Source<'_> {
    pub(super) fn volumes(&self, entries: &List<VolumeTable>, sort: &str) -> Result<Vec<Volume>, WorldError> {
        if let Some(entry) = entries.get(MAX_VOLUMES_PER_MAP) {
            return Err(self
                .error(entry.span(), format!("this {sort} is one too many: a map has at most {MAX_VOLUMES_PER_MAP}")));
        }
        let mut volumes = Vec::new();
        for entry in entries {
            let min = Vec3::from_array(self.place(entry.span(), "min", &entry.get_ref().min)?);
            let max = Vec3::from_array(self.place(entry.span(), "max", &entry.get_ref().max)?);
            // 5.1 less 5 is under 0.1 in these numbers.
            if (max - min).min_element() < MIN_VOLUME_SIDE_M - 0.001 {
                let problem = format!("this {sort} needs max at least {MIN_VOLUME_SIDE_M} m past min on every axis");
                return Err(self.error(entry.span(), problem));
            }
            volumes.push(Volume { min, max });
        }
        Ok(volumes)
    }

    /// A mesh for the rules to place.
    pub(super) fn mesh(&self, name: &str, table: &Spanned<LevelTable>) -> Result<Hull, WorldError> {
        self.name(table.span(), name)?;
        self.hull(table, &format!("mesh {name:?}"), MAX_MESH_RADIUS_M)
    }

    fn hull(&self, table: &Spanned<LevelTable>, subject: &str, limit_m: f32) -> Result<Hull, WorldError> {
        if table.get_ref().path.is_none() {
            return Err(self.error(table.span(), format!("{subject} needs the `path` of a .glb, .gltf or .obj file")));
        }
        let hull = Hull::from_mesh(self.level(table)?.level);
        let (min, max) = hull.bounds();
        let reach_m = hull.radius_m().max(-min.y).max(max.y);
        if reach_m > limit_m {
            let problem = format!(
                "{subject} reaches {reach_m:.0} m from its origin, and the limit is {limit_m} m; \
                 export it about the origin, or set its `scale`"
            );
            return Err(self.error(table.span(), problem));
        }
        Ok(hull)
    }

    pub(super) fn platforms(&self, entries: &List<PlatformTable>, map: &Map) -> Result<Vec<Platform>, WorldError> {
        let mut platforms: Vec<Platform> = Vec::new();
        for entry in entries {
            let name = &entry.get_ref().name;
            if platforms.iter().any(|platform| platform.name() == name) {
                return Err(self.error(entry.span(), format!("there are two platforms named {name:?}; rename one")));
            } else if platforms.len() == MAX_PLATFORMS_PER_MAP {
                let problem = format!("too many platforms: a map has at most {MAX_PLATFORMS_PER_MAP}");
                return Err(self.error(entry.span(), problem));
            }
            platforms.push(self.platform(entry.span(), entry.get_ref(), map)?);
        }
        Ok(platforms)
    }

    fn platform(&self, span: Range<usize>, table: &PlatformTable, map: &Map) -> Result<Platform, WorldError> {
        let name = self.name(span.clone(), &table.name)?;
        let fault = |problem: String| self.error(span.clone(), format!("platform {name:?} {problem}"));
        let hull = match (&table.size, &table.mesh) {
            (Some(size), None) => {
                let size = Vec3::from_array(self.place(span.clone(), "size", size)?);
                for side_m in size.to_array() {
                    self.within(span.clone(), "a part of size", side_m, 0.05, MAX_PLATFORM_RADIUS_M)?;
                }
                Hull::from_boxes(&[(-(size / 2.0).with_y(size.y), (size / 2.0).with_y(0.0))])
            }
            (None, Some(mesh)) => self.hull(mesh, &format!("platform {name:?}"), MAX_PLATFORM_RADIUS_M)?,
            _ => return Err(fault("needs either a `size` or a `mesh`".into())),
        };
        if !(1..=MAX_STOPS).contains(&table.stops.len()) {
            return Err(fault(format!("has {} stops; give 1 to {MAX_STOPS}", table.stops.len())));
        }
        let stops = self.stops(&name, table, map)?;
        let speed_m_s = match table.speed_m_s {
            Some(speed_m_s) => self.within(span.clone(), "speed_m_s", speed_m_s, 0.01, MAX_PLATFORM_SPEED_M_S)?,
            None if stops.len() > 1 => return Err(fault("has a path, and needs a `speed_m_s`".into())),
            None => MAX_PLATFORM_SPEED_M_S,
        };
        let fastest_deg_s = (MAX_PLATFORM_SPEED_M_S / hull.radius_m()).to_degrees().min(360.0).floor();
        let turn_deg_s = self.within(span.clone(), "turn_deg_s", table.turn_deg_s, -fastest_deg_s, fastest_deg_s)?;
        let way_back = stops.iter().skip(1).rev().skip(1).filter(|_| !table.loops);
        let route: Vec<_> = stops.iter().chain(way_back).copied().collect();
        Ok(Platform::new(name, hull, stops, &route, Pace { speed_m_s, turn_deg_s }))
    }

    fn stops(&self, name: &str, table: &PlatformTable, map: &Map) -> Result<Vec<Stop>, WorldError> {
        let mut stops: Vec<Stop> = Vec::new();
        for (number, entry) in (1..).zip(&table.stops) {
            let StopTable { position, yaw_deg, wait_s } = entry.get_ref();
            let stop = Stop {
                position: Vec3::from_array(self.place(entry.span(), "position", position)?),
                yaw: self.within(entry.span(), "yaw_deg", *yaw_deg, -360.0, 360.0)?.to_radians(),
                wait_s: self.within(entry.span(), "wait_s", *wait_s, 0.0, 86_400.0)?,
            };
            let is_like =
                |other: &Stop| other.position.distance(stop.position) < 0.01 && (other.yaw - stop.yaw).abs() < 0.01;
            let closes_loop = table.loops && number == table.stops.len();
            let problem = if map.zone_at(stop.position).rect.distance_m(stop.position) > 0.0 {
                "is in no zone; move it"
            } else if stops.last().is_some_and(is_like) {
                "is where the one before it is; remove it, and give that one a `wait_s`"
            } else if closes_loop && stops.first().is_some_and(is_like) {
                "is where the first is; remove it, since a loop returns there by itself"
            } else {
                stops.push(stop);
                continue;
            };
            return Err(self.error(entry.span(), format!("stop {number} of platform {name:?} {problem}")));
        }
        Ok(stops)
    }
}

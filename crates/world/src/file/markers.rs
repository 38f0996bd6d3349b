//! Reads a world file's markers and areas.

use std::collections::BTreeSet;
use std::ops::Range;

use glam::Vec3;
use serde::Deserialize;
use tickmesh_wire::Tuning;

use super::{List, Source};
use crate::level::MAX_EXTENT_M;
use crate::marker::give_ids;
use crate::{Area, Level, Map, Marker, Properties, WorldError, spawn};

/// An id may go into the name of a ledger's holder, which has room for twice as much.
const MAX_ID_BYTES: usize = 100;
/// Each takes about 300 bytes in every process, and a row in the database if it places an entity.
const MAX_MARKERS_PER_MAP: usize = 1_000_000;
/// A rule may test every area of its map, for every player.
pub(crate) const MAX_AREAS_PER_MAP: usize = 4_096;
/// Higher than a designer would drop something from.
const FAR_ABOVE_M: f32 = 20.0;
const FAR_BELOW_M: f32 = 2.0;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[markers]] table")]
pub(super) struct MarkerTable {
    id: Option<String>,
    name: String,
    position: Vec<f32>,
    #[serde(default)]
    yaw_deg: f32,
    count: Option<i64>,
    #[serde(default)]
    spread_m: f32,
    #[serde(default)]
    properties: toml::Table,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an [[areas]] table")]
pub(super) struct AreaTable {
    id: Option<String>,
    name: String,
    min: Vec<f32>,
    max: Vec<f32>,
    #[serde(default)]
    yaw_deg: f32,
    #[serde(default)]
    properties: toml::Table,
}

impl Source<'_> {
    pub(super) fn markers(
        &self,
        entries: &List<MarkerTable>,
        map: &Map,
        tuning: &Tuning,
    ) -> Result<Vec<Marker>, WorldError> {
        let mut markers = Vec::new();
        let mut ids = BTreeSet::new();
        for entry in entries {
            let MarkerTable { id, name, position, yaw_deg, count, spread_m, properties } = entry.get_ref();
            let position = Vec3::from_array(self.place(entry.span(), "position", position)?);
            if map.zone_at(position).rect.distance_m(position) > 0.0 {
                return Err(self.error(entry.span(), format!("marker {name:?} at {position} is in no zone; move it")));
            }
            let (count, room) = (count.unwrap_or(1), MAX_MARKERS_PER_MAP - markers.len());
            if !(1..=room as i64).contains(&count) {
                let problem =
                    format!("count is {count}; give 1 or more, and at most {MAX_MARKERS_PER_MAP} markers to a map");
                return Err(self.error(entry.span(), problem));
            }
            let spread_m = self.within(entry.span(), "spread_m", *spread_m, 0.0, MAX_EXTENT_M)?;
            let origin = self.error(entry.span(), format!("marker {:?}", id.as_ref().unwrap_or(name)));
            let properties = Properties::new(properties.clone(), origin);
            let (name, yaw) = (self.name(entry.span(), name)?, self.yaw(entry.span(), *yaw_deg)?);
            for index in 0..count as u32 {
                // The first keeps the id, so that a count can change with no other loss.
                let id = id.as_ref().map(|id| if index == 0 { id.clone() } else { format!("{id}/{}", index + 1) });
                let id = id.map(|id| self.id(entry.span(), &id, "markers", &mut ids)).transpose()?;
                let place = spawn::scatter(map, tuning, position, spread_m, index);
                markers.push(Marker::new(id, &name, place, yaw, properties.clone()));
            }
        }
        give_ids(&mut markers);
        Ok(markers)
    }

    pub(super) fn areas(&self, entries: &List<AreaTable>) -> Result<Vec<Area>, WorldError> {
        if let Some(entry) = entries.get(MAX_AREAS_PER_MAP) {
            return Err(self.error(entry.span(), format!("too many areas: a map has at most {MAX_AREAS_PER_MAP}")));
        }
        let mut areas = Vec::new();
        let mut ids = BTreeSet::new();
        for entry in entries {
            let AreaTable { id, name, min, max, yaw_deg, properties } = entry.get_ref();
            let name = self.name(entry.span(), name)?;
            let id = self.id(entry.span(), id.as_ref().unwrap_or(&name), "areas", &mut ids)?;
            let min = Vec3::from_array(self.place(entry.span(), "min", min)?);
            let max = Vec3::from_array(self.place(entry.span(), "max", max)?);
            let origin = self.error(entry.span(), format!("area {id:?}"));
            if !min.cmplt(max).all() {
                return Err(origin.followed_by("needs max past min on every axis"));
            }
            let yaw = self.yaw(entry.span(), *yaw_deg)?;
            areas.push(Area { id, name, min, max, yaw, properties: Properties::new(properties.clone(), origin) });
        }
        Ok(areas)
    }

    fn id(&self, span: Range<usize>, id: &str, of: &str, taken: &mut BTreeSet<String>) -> Result<String, WorldError> {
        let id = self.name(span.clone(), id)?;
        if id.len() > MAX_ID_BYTES {
            Err(self.error(span, format!("an id has {} bytes; give one of at most {MAX_ID_BYTES}", id.len())))
        } else if !taken.insert(id.clone()) {
            Err(self.error(span, format!("two {of} have the id {id:?}; give this one an `id` of its own")))
        } else {
            Ok(id)
        }
    }

    fn yaw(&self, span: Range<usize>, yaw_deg: f32) -> Result<f32, WorldError> {
        Ok(self.within(span, "yaw_deg", yaw_deg, -360.0, 360.0)?.to_radians())
    }
}

/// A warning if a marker is far from the ground, as when its y and z are swapped.
pub(super) fn height_doubt(marker: &Marker, level: &Level) -> Option<WorldError> {
    let position = marker.position;
    let (lowest, highest) = level.bounds();
    let drop_m = level.cast_ray(position + Vec3::Y * FAR_BELOW_M, Vec3::NEG_Y, f32::MAX).map(|m| m - FAR_BELOW_M);
    let above_m = drop_m.unwrap_or(position.y - highest.y);
    let below_m = level.cast_ray(position, Vec3::Y, f32::MAX).unwrap_or(lowest.y - position.y);
    let (distance_m, side) = match drop_m {
        _ if above_m > FAR_ABOVE_M => (above_m, "above"),
        None if below_m > FAR_BELOW_M => (below_m, "below"),
        _ => return None,
    };
    Some(
        marker
            .properties
            .error(format!("at {position} is {distance_m:.0} m {side} the level; its height is the second number")),
    )
}

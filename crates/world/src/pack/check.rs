//! Refuses what `world pack` cannot have written, since anybody can give a file a checksum.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use glam::Vec3;

use crate::file::{MAX_AREAS_PER_MAP, MAX_DOORS_PER_MAP, MAX_MAPS, MAX_PLATFORMS_PER_MAP};
use crate::file::{MAX_VOLUMES_PER_MAP, MAX_ZONES_PER_MAP};
use crate::level::MAX_EXTENT_M;
use crate::platform::Pace;
use crate::{MAX_PLATFORM_SPEED_M_S, Map, Stop, World};

/// The boxes of a shape, and the stops of a round trip.
pub(super) const MAX_LISTED: usize = 512;

pub(super) fn world(world: &World) -> Result<(), String> {
    world.tuning.check().map_err(|(_, problem)| problem)?;
    demand((1.0..=2_000.0).contains(&world.view_radius_m), "the view radius is out of range")?;
    count("maps", world.maps.len(), 1..=MAX_MAPS)?;
    demand(world.maps[0].name == "main" && !world.maps[0].instanced, "the first map is not \"main\"")?;
    unique("maps", world.maps.iter().map(|map| &map.name))?;
    unique("zones", world.maps.iter().flat_map(|map| &map.zones).map(|zone| zone.id))?;
    world.maps.iter().try_for_each(map)
}

fn map(map: &Map) -> Result<(), String> {
    count("zones on a map", map.zones.len(), 1..=MAX_ZONES_PER_MAP)?;
    count("spawn points on a map", map.spawns.len(), 1..=usize::MAX)?;
    count("doors on a map", map.doors.len(), 0..=MAX_DOORS_PER_MAP)?;
    count("areas on a map", map.areas.len(), 0..=MAX_AREAS_PER_MAP)?;
    count("platforms on a map", map.platforms.len(), 0..=MAX_PLATFORMS_PER_MAP)?;
    count("volumes on a map", map.water.len().max(map.ladders.len()), 0..=MAX_VOLUMES_PER_MAP)?;
    unique("doors", map.doors.iter().map(|door| &door.name))?;
    unique("markers", map.markers.iter().map(|marker| &marker.id))?;
    boxes("a zone", map.zones.iter().map(|zone| (zone.rect.min.extend(0.0), zone.rect.max.extend(0.0))))?;
    boxes("a door", map.doors.iter().map(|door| (door.min, door.max)))?;
    boxes("an area", map.areas.iter().map(|area| (area.min, area.max)))?;
    boxes("a volume", map.water.iter().chain(&map.ladders).map(|volume| (volume.min, volume.max)))?;
    places("a spawn point", map.spawns.iter().map(|spawn| spawn.position))?;
    places("a marker", map.markers.iter().map(|marker| marker.position))?;
    let turns = map.spawns.iter().map(|spawn| spawn.yaw).chain(map.markers.iter().map(|marker| marker.yaw));
    demand(turns.chain(map.areas.iter().map(|area| area.yaw)).all(f32::is_finite), "a yaw is no number")?;
    for (index, zone) in map.zones.iter().enumerate() {
        let mut others = map.zones[..index].iter().map(|other| other.rect);
        let overlaps = others.any(|other| zone.rect.min.max(other.min).cmplt(zone.rect.max.min(other.max)).all());
        demand(!overlaps, "two zones overlap")?;
    }
    Ok(())
}

pub(super) fn path(stops: &[Stop], route: &[Stop], pace: Pace) -> Result<(), String> {
    count("stops of a platform", stops.len(), 1..=MAX_LISTED)?;
    count("stops of a platform", route.len(), 0..=MAX_LISTED)?;
    places("a stop", stops.iter().chain(route).map(|stop| stop.position))?;
    let is_sound = |stop: &Stop| stop.yaw.abs() <= 7.0 && (0.0..=86_400.0).contains(&stop.wait_s);
    let is_paced = (0.01..=MAX_PLATFORM_SPEED_M_S).contains(&pace.speed_m_s) && pace.turn_deg_s.abs() <= 360.0;
    demand(is_paced && stops.iter().chain(route).all(is_sound), "a platform's turn, wait or speed is out of range")?;
    let mut legs = route.iter().zip(route.iter().cycle().skip(1));
    demand(legs.all(|(from, to)| from.position != to.position || from.yaw != to.yaw), "a platform goes nowhere")
}

pub(super) fn places(subject: &str, mut places: impl Iterator<Item = Vec3>) -> Result<(), String> {
    // A spawn point may stand a little above the highest vertex.
    let is_near = |place: Vec3| place.abs().cmple(Vec3::splat(MAX_EXTENT_M + 100.0)).all();
    demand(places.all(is_near), &format!("{subject} is over {MAX_EXTENT_M} m from the origin"))
}

pub(super) fn boxes(subject: &str, mut boxes: impl Iterator<Item = (Vec3, Vec3)> + Clone) -> Result<(), String> {
    places(subject, boxes.clone().flat_map(<[Vec3; 2]>::from))?;
    demand(boxes.all(|(min, max)| min.cmple(max).all()), &format!("{subject} is inside out"))
}

pub(super) fn count(subjects: &str, count: usize, range: RangeInclusive<usize>) -> Result<(), String> {
    demand(range.contains(&count), &format!("it has {count} {subjects}"))
}

fn unique<T: Ord>(subjects: &str, mut names: impl Iterator<Item = T>) -> Result<(), String> {
    let mut seen = BTreeSet::new();
    demand(names.all(|name| seen.insert(name)), &format!("two {subjects} have one name"))
}

fn demand(holds: bool, problem: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem.into()) }
}

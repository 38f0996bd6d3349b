//! Where a zone is in its world.

use std::sync::Arc;
use std::time::Duration;

use glam::{Vec3, Vec3Swizzles};
use tickmesh_wire::worlds::WorldNumber;
use tickmesh_wire::{EntityId, TickRate, ZoneId};
use tickmesh_world::{Map, Marker, Rect, Surroundings, World};

use super::Entity;
use super::mistakes::hint;
use crate::format::placement::Placements;
use crate::format::travel::{Destination, Journey, Place};
use crate::frame::LEAVE_MARGIN_M;
use crate::hosting::LoadedWorld;

/// An entity changes zone only when it is this far over the border, so that one on the line does not flap.
const HANDOFF_MARGIN_M: f32 = 2.0;
/// How far a fast ship gets beyond that before it is handed off.
const OVERSHOOT_M: f32 = 6.0;
/// A portal that has led nowhere for this long is given up.
const JOURNEY_LIMIT: Duration = Duration::from_secs(10);

pub(crate) struct Neighbour {
    pub(crate) id: ZoneId,
    pub(crate) rect: Rect,
    /// The switch that makes its border a wall.
    pub(crate) switch: u16,
}

#[derive(Clone, Copy, PartialEq)]
enum Sort {
    /// One of the world's zones.
    Fixed,
    Instance,
    /// The world no longer has it, or its map. It passes on what it has, and closes.
    Retired,
}

pub(crate) struct Site {
    number: WorldNumber,
    world: Arc<World>,
    level: u64,
    placements: Arc<Placements>,
    id: ZoneId,
    map: u16,
    rect: Rect,
    sort: Sort,
    neighbours: Vec<Neighbour>,
}

impl Site {
    /// A zone that the world does not have is on `other_map`, or failing that on the first.
    pub(crate) fn new(loaded: LoadedWorld, id: ZoneId, other_map: Option<u16>) -> Self {
        let LoadedWorld { number, world, placements } = loaded;
        let other = other_map.and_then(|index| Some((index, world.maps.get(usize::from(index))?)));
        let (map, rect, sort) = match (world.zones().find(|(_, area)| area.id == id), other) {
            (Some((index, area)), _) => (index, area.rect, Sort::Fixed),
            (None, Some((index, map))) if map.instanced => (index, map.zones[0].rect, Sort::Instance),
            (None, other) => {
                let (index, map) = other.unwrap_or((0, &world.maps[0]));
                let (min, max) = map.level.bounds();
                (index, Rect { min: min.xz(), max: max.xz() }, Sort::Retired)
            }
        };
        let neighbours = if sort == Sort::Fixed { find_neighbours(&world, map, id, rect) } else { Vec::new() };
        Self { number, level: world.level_version(), world, placements, id, map, rect, sort, neighbours }
    }

    pub(crate) fn number(&self) -> WorldNumber {
        self.number
    }

    /// The world's level version.
    pub(crate) fn level(&self) -> u64 {
        self.level
    }

    pub(crate) fn shared_world(&self) -> &Arc<World> {
        &self.world
    }

    pub(crate) fn is_retired(&self) -> bool {
        self.sort == Sort::Retired
    }

    pub(crate) fn id(&self) -> ZoneId {
        self.id
    }

    pub(crate) fn world(&self) -> &World {
        &self.world
    }

    pub(crate) fn rate(&self) -> TickRate {
        self.world.rate
    }

    pub(crate) fn map(&self) -> &Map {
        &self.world.maps[usize::from(self.map)]
    }

    pub(crate) fn map_index(&self) -> u16 {
        self.map
    }

    pub(crate) fn placements(&self) -> &Placements {
        &self.placements
    }

    /// The marker that an entity or a ghost was placed at.
    pub(crate) fn marker_of(&self, entity: &Entity) -> Option<&Marker> {
        let markers = &self.map().markers;
        if self.is_instance() {
            let placed = entity.placed.as_ref()?;
            markers.iter().find(|marker| marker.id == placed.marker)
        } else {
            markers.get(self.placements.marker_index(entity.id, self.map)?)
        }
    }

    pub(crate) fn is_instance(&self) -> bool {
        self.sort == Sort::Instance
    }

    pub(crate) fn neighbours(&self) -> &[Neighbour] {
        &self.neighbours
    }

    /// All that its players can see.
    pub(super) fn sight_bounds(&self) -> Rect {
        Rect { min: self.rect.min - self.sight_m(), max: self.rect.max + self.sight_m() }
    }

    /// Whatever is this close to a zone may be in view of one of its players.
    pub(crate) fn sight_m(&self) -> f32 {
        sight_m(&self.world)
    }

    pub(super) fn surroundings<'a>(&'a self, switches: &'a [u16]) -> Surroundings<'a> {
        Surroundings::new(self.map(), &self.world.tuning, self.world.rate, switches)
    }

    /// The zone of this map that a position belongs to.
    pub(super) fn zone_at(&self, position: Vec3) -> ZoneId {
        if self.is_instance() { self.id } else { self.map().zone_at(position).id }
    }

    /// The zone that takes over an entity at a position, if that is well over a border.
    #[inline]
    pub(crate) fn next_owner(&self, position: Vec3) -> Option<ZoneId> {
        if self.is_retired() {
            return Some(self.map().zone_at(position).id);
        }
        let outside_m = self.rect.distance_m(position);
        let area = (outside_m > HANDOFF_MARGIN_M && !self.is_instance()).then(|| self.map().zone_at(position))?;
        (outside_m > area.rect.distance_m(position) + HANDOFF_MARGIN_M).then_some(area.id)
    }

    pub(crate) fn door_owner(&self, door: u16) -> Option<ZoneId> {
        Some(self.zone_at(self.map().doors.get(usize::from(door))?.centre()))
    }

    /// The doors of its map that this zone opens and closes.
    pub(crate) fn own_doors(&self) -> impl Iterator<Item = u16> {
        (0..self.map().doors.len() as u16).filter(|&door| self.door_owner(door) == Some(self.id))
    }

    /// Whether every player in a circle is this zone's own or a ghost here.
    pub(super) fn sees_all_within(&self, centre: Vec3, radius_m: f32) -> bool {
        let reach_m = self.rect.distance_m(centre) + radius_m - self.rect.depth_m(centre).max(0.0);
        self.is_instance() || reach_m <= self.world.view_radius_m + HANDOFF_MARGIN_M
    }

    /// Whether all that is near a place is this zone's own or a ghost here.
    pub(super) fn knows_all_at(&self, position: Vec3) -> bool {
        let margin_m = (self.world.view_radius_m / 2.0).max(HANDOFF_MARGIN_M + OVERSHOOT_M);
        let outside_m = self.rect.distance_m(position);
        outside_m <= margin_m || outside_m <= self.map().zone_at(position).rect.distance_m(position) + margin_m
    }

    /// The other zones of the map that may have a player in a circle.
    pub(crate) fn others_within(&self, centre: Vec3, radius_m: f32) -> impl Iterator<Item = ZoneId> {
        let reach_m = radius_m + HANDOFF_MARGIN_M + OVERSHOOT_M;
        let zones = self.map().zones.iter().filter(move |area| area.rect.distance_m(centre) <= reach_m);
        zones.map(|area| area.id).filter(|&zone| zone != self.id)
    }

    /// Says why a destination leads nowhere.
    pub(super) fn explain_no_map(&self, destination: &Destination) -> String {
        let (name, sort) = match destination {
            Destination::Map { map, .. } => (map.as_str(), "that always runs"),
            Destination::Instance { map, .. } => (map.as_str(), "that is instanced"),
            Destination::Exit => ("main", "that always runs"),
        };
        let others = self.world.maps.iter().map(|map| map.name.as_str()).filter(|other| *other != name);
        format!("the rules sent a player to {name:?}, but there is no such map {sort}{}", hint(name, others))
    }

    /// Finds the zone and the place that a destination means for a player, unless the world has no such map.
    pub(super) fn plan_journey(
        &self,
        now: Duration,
        player: EntityId,
        destination: &Destination,
        exit: Option<&Place>,
    ) -> Option<Journey> {
        let plan = |name: &str, instance: Option<&str>, position: Option<Vec3>| {
            let index = self.world.map_index(name)?;
            let map = &self.world.maps[usize::from(index)];
            if map.instanced != instance.is_some() {
                return None;
            }
            let position = position.filter(|position| position.is_finite()).unwrap_or(map.spawn(player.0).position);
            let zone = instance.map_or_else(|| map.zone_at(position).id, |key| map.instance_id(key));
            let destination = Some(destination.clone());
            Some(Journey { zone, map: index, position, until: now + JOURNEY_LIMIT, open_at: now, destination })
        };
        match destination {
            Destination::Map { map, position } => plan(map, None, *position),
            Destination::Instance { map, key } => plan(map, Some(key), None),
            Destination::Exit => {
                exit.and_then(|exit| plan(&exit.map, None, Some(exit.position))).or_else(|| plan("main", None, None))
            }
        }
    }
}

fn find_neighbours(world: &World, map: u16, id: ZoneId, rect: Rect) -> Vec<Neighbour> {
    let map = &world.maps[usize::from(map)];
    let mut neighbours = Vec::new();
    for (at, other) in map.zones.iter().enumerate() {
        if other.id != id && other.rect.gap_m(&rect) <= sight_m(world) + HANDOFF_MARGIN_M {
            neighbours.push(Neighbour { id: other.id, rect: other.rect, switch: map.border_switch(at) });
        }
    }
    neighbours
}

fn sight_m(world: &World) -> f32 {
    world.view_radius_m + LEAVE_MARGIN_M + HANDOFF_MARGIN_M + OVERSHOOT_M
}

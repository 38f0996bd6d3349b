//! Where a zone is in its world.

use std::sync::Arc;
use std::time::Duration;

use glam::{Vec3, Vec3Swizzles};
use tickmesh_wire::worlds::WorldNumber;
use tickmesh_wire::{EntityId, TickRate, ZoneId};
use tickmesh_world::{Map, Marker, Rect, Surroundings, World};

use super::mistakes::hint;
use super::{Entity, Territory};
use crate::format::layout::home_of;
use crate::format::placement::Placements;
use crate::format::travel::{Destination, Journey, Place};
use crate::frame::LEAVE_MARGIN_M;
use crate::hosting::LoadedWorld;

/// An entity changes zone only when it is this far over the border, so that one on the line does not flap.
pub(super) const HANDOFF_MARGIN_M: f32 = 2.0;
/// How far a fast ship gets beyond that before it is handed off.
pub(super) const OVERSHOOT_M: f32 = 6.0;
/// A portal that has led nowhere for this long is given up.
const JOURNEY_LIMIT: Duration = Duration::from_secs(10);

/// Another zone of the world, within sight.
pub(super) struct Adjoining {
    pub(super) id: ZoneId,
    pub(super) rect: Rect,
    /// The switch that makes its border a wall.
    pub(super) switch: u16,
}

#[derive(Clone, Copy, PartialEq)]
enum Sort {
    /// One of the world's zones, or a part of one.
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
    /// Of the whole zone, however that is split.
    rect: Rect,
    sort: Sort,
    adjoining: Vec<Adjoining>,
}

impl Site {
    /// A zone that the world does not have is on `other_map`, or failing that on the first.
    pub(crate) fn new(loaded: LoadedWorld, id: ZoneId, other_map: Option<u16>) -> Self {
        let LoadedWorld { number, world, placements } = loaded;
        let other = other_map.and_then(|index| Some((index, world.maps.get(usize::from(index))?)));
        let (map, rect, sort) = match (world.zones().find(|(_, area)| area.id == home_of(id)), other) {
            (Some((index, area)), _) => (index, area.rect, Sort::Fixed),
            (None, Some((index, map))) if map.instanced && id == home_of(id) => {
                (index, map.zones[0].rect, Sort::Instance)
            }
            (None, other) => {
                let (index, map) = other.unwrap_or((0, &world.maps[0]));
                let (min, max) = map.level.bounds();
                (index, Rect { min: min.xz(), max: max.xz() }, Sort::Retired)
            }
        };
        let adjoining = if sort == Sort::Fixed { find_adjoining(&world, map, home_of(id), rect) } else { Vec::new() };
        Self { number, level: world.level_version(), world, placements, id, map, rect, sort, adjoining }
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

    pub(super) fn rect(&self) -> Rect {
        self.rect
    }

    pub(super) fn adjoining(&self) -> &[Adjoining] {
        &self.adjoining
    }

    pub(super) fn adjoins(&self, one: &Rect, other: &Rect) -> bool {
        adjoins(&self.world, one, other)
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

    /// A door stays with its zone's first part wherever the cuts are, so it never changes hands.
    pub(crate) fn door_owner(&self, door: u16) -> Option<ZoneId> {
        let centre = self.map().doors.get(usize::from(door))?.centre();
        Some(if self.is_instance() { self.id } else { self.map().zone_at(centre).id })
    }

    /// The doors of its map that this zone opens and closes.
    pub(crate) fn own_doors(&self) -> impl Iterator<Item = u16> {
        (0..self.map().doors.len() as u16).filter(|&door| self.door_owner(door) == Some(self.id))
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
        territory: &Territory,
    ) -> Option<Journey> {
        let plan = |name: &str, instance: Option<&str>, position: Option<Vec3>| {
            let index = self.world.map_index(name)?;
            let map = &self.world.maps[usize::from(index)];
            if map.instanced != instance.is_some() {
                return None;
            }
            let position = position.filter(|position| position.is_finite()).unwrap_or(map.spawn(player.0).position);
            let zone = instance.map_or_else(|| territory.destination(map, position), |key| map.instance_id(key));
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

fn find_adjoining(world: &World, map: u16, id: ZoneId, rect: Rect) -> Vec<Adjoining> {
    let map = &world.maps[usize::from(map)];
    let near = map.zones.iter().enumerate().filter(|(_, other)| other.id != id && adjoins(world, &rect, &other.rect));
    near.map(|(at, other)| Adjoining { id: other.id, rect: other.rect, switch: map.border_switch(at) }).collect()
}

fn adjoins(world: &World, one: &Rect, other: &Rect) -> bool {
    one.gap_m(other) <= sight_m(world) + HANDOFF_MARGIN_M
}

fn sight_m(world: &World) -> f32 {
    world.view_radius_m + LEAVE_MARGIN_M + HANDOFF_MARGIN_M + OVERSHOOT_M
}

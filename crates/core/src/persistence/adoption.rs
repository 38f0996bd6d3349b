//! Decides what becomes of a saved entity that is live nowhere. One that has no place is left unharmed.

use glam::Vec3;
use tickmesh_wire::ZoneId;
use tickmesh_world::{Map, World};

use super::by_name;
use super::rows::{self, Stored, has_ground};
use crate::format::storage::Row;
use crate::simulation::rules::{Motor, Rules};
use crate::simulation::{Entity, Simulation};

pub(super) enum Adoption {
    /// It came over a border while its row waited, and what is here is the newer state.
    Here,
    Admit {
        entity: Box<Entity>,
        is_from_other_level: bool,
    },
    /// It is of another map, and a changed world has left it here.
    PassOn(ZoneId),
    /// It was despawned, and its payments had yet to end.
    Despawned(Box<Entity>),
    /// The world no longer has its marker.
    Retired,
    Unreadable(String),
    Homeless(String),
}

pub(super) fn consider(row: &Row, simulation: &Simulation) -> Adoption {
    let own = simulation.scene().own(row.id);
    if own.is_some_and(|entity| entity.epoch.generation.checked_add(1) == Some(row.epoch.generation)) {
        return Adoption::Here;
    }
    let (site, rules) = (simulation.site(), simulation.rules());
    if site.placements().is_retired(row.id) {
        return Adoption::Retired;
    }
    let Stored { mut entity, place, level: saved_level, is_despawned, ride, .. } =
        match rows::from_row(row, rules, site.rate(), simulation.tick()) {
            Ok(stored) => stored,
            Err(why) => return Adoption::Unreadable(why),
        };
    if is_despawned {
        return Adoption::Despawned(Box::new(entity));
    }
    if place.map != site.map().name {
        return match site.world().maps.iter().find(|map| map.name == place.map && !map.instanced) {
            Some(map) => Adoption::PassOn(map.zone_at(place.position).id),
            None => Adoption::Homeless(format!("the world has no map {:?}", place.map)),
        };
    }
    entity.board(ride.and_then(|ride| by_name::load_ride(&ride, site.map())));
    let is_from_other_level = saved_level != Some(site.level());
    if !is_from_other_level
        || entity.motion.ride.is_some()
        || find_footing(&mut entity, site.world(), site.map(), rules)
    {
        Adoption::Admit { entity: Box::new(entity), is_from_other_level }
    } else if let Some(marker) = site.marker_of(&entity) {
        entity.jump_to(marker.position);
        Adoption::Admit { entity: Box::new(entity), is_from_other_level }
    } else {
        Adoption::Homeless(format!("this level has no ground at {:.1}, where it was saved", place.position))
    }
}

/// Returns false if an entity from another level would fall out of this one. One that is buried is put on top.
pub(super) fn find_footing(entity: &mut Entity, world: &World, map: &Map, rules: &Rules) -> bool {
    let position = entity.position();
    let falls = rules.kind(entity.kind).motor != Motor::None;
    if !falls && position.y >= map.kill_height_m() || has_ground(world, map, position) {
        return true;
    }
    let sky = position.with_y(map.level.bounds().1.y + 1.0);
    let Some(drop_m) = map.level.cast_ray(sky, Vec3::NEG_Y, f32::MAX) else { return false };
    entity.jump_to(sky + Vec3::Y * (1.0 - drop_m));
    true
}

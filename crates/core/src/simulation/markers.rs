//! Keeps placed entities at their markers.

use rustc_hash::FxHashSet;
use tickmesh_wire::EntityId;
use tickmesh_wire::motion::{Angles, Motion};
use tickmesh_world::{Map, Marker};

use super::Simulation;
use super::rules::{Hook, Motor};
use crate::format::effect::Effect;
use crate::format::placement::Placed;

pub(crate) fn describe(marker: &Marker, is_new: bool) -> Box<Placed> {
    let Marker { id, position, yaw, properties, .. } = marker;
    Box::new(Placed {
        marker: id.clone(),
        position: *position,
        yaw: *yaw,
        properties: properties.fingerprint(),
        is_new,
    })
}

pub(crate) fn motion_at(marker: &Marker) -> Motion {
    let mut motion = Motion::at(marker.position);
    motion.angles = Angles::from_radians(marker.yaw, 0.0, 0.0);
    motion
}

/// Gives an instance its entities. They end with it, so the database keeps no list of them.
pub(super) fn furnish_instance(simulation: &mut Simulation) {
    let site = simulation.site.clone();
    for marker in &site.map().markers {
        furnish(simulation, marker);
    }
}

fn furnish(simulation: &mut Simulation, marker: &Marker) {
    if let Some(kind) = simulation.rules.placed_kind(&marker.name)
        && let Some(id) = simulation.spawn(kind, motion_at(marker), simulation.rules.default_state())
        && let Some(entity) = simulation.scene.own_mut(id)
    {
        entity.placed = Some(describe(marker, true));
    }
}

/// If this is an instance, ends the entities of the markers that its map has lost, and gives the new ones theirs.
pub(super) fn refurnish_instance(simulation: &mut Simulation, before: &Map) {
    let site = simulation.site.clone();
    if !site.is_instance() {
        return;
    }
    let strays = simulation.scene.iter_all_own().filter(|it| it.placed.is_some() && site.marker_of(it).is_none());
    for id in strays.map(|entity| entity.id).collect::<Vec<_>>() {
        if let Some(entity) = simulation.scene.own_mut(id) {
            entity.placed = None;
        }
        simulation.affect(id, Effect::Despawn);
    }
    let known: FxHashSet<_> = before.markers.iter().map(|marker| &marker.id).collect();
    for marker in site.map().markers.iter().filter(|marker| !known.contains(&marker.id)) {
        furnish(simulation, marker);
    }
}

/// Moves an own entity after its marker and tells the rules, if it is new or the marker has changed.
pub(crate) fn follow_marker(simulation: &mut Simulation, id: EntityId) {
    let site = simulation.site.clone();
    let Some(entity) = simulation.scene.own(id) else { return };
    let Some(marker) = site.marker_of(entity) else { return };
    let placed = describe(marker, false);
    let (is_new, has_moved) = match &entity.placed {
        Some(before) if *before == placed => return,
        Some(before) => (before.is_new, before.position != placed.position || before.yaw != placed.yaw),
        // It is older than the list of placements, and may have walked or been pushed since.
        None => (false, simulation.rules.kind(entity.kind).motor == Motor::None),
    };
    let Some(entity) = simulation.scene.own_mut(id) else { return };
    entity.placed = Some(placed);
    if entity.returns_at.is_some() {
        return;
    }
    if has_moved {
        simulation.affect(id, Effect::Teleport(marker.position, Some(motion_at(marker).angles)));
    }
    simulation.run(Hook::Placed(id, is_new));
}

pub(crate) fn follow_markers(simulation: &mut Simulation) {
    let ids: Vec<_> = simulation.scene.iter_all_own().map(|entity| entity.id).collect();
    for id in ids {
        follow_marker(simulation, id);
    }
}

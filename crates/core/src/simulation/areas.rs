//! Tells the rules when an entity enters or leaves an area.

use glam::{UVec2, Vec3, Vec3Swizzles};
use serde::{Deserialize, Serialize};
use tickmesh_wire::EntityId;
use tickmesh_world::{Map, Rect};

use super::rules::Hook;
use super::{Entity, Simulation};

/// Cells on each side of a map.
const SIDE: u32 = 64;

/// A map's areas by place.
pub(super) struct Areas {
    bounds: Rect,
    /// By cell, the indices of the areas that may reach into it.
    cells: Vec<Vec<u16>>,
    /// Of entities that sleep, or have gone from the map.
    changes: Vec<Change>,
}

/// The ids of the areas that an entity was in, and is in.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Change {
    entity: EntityId,
    before: Vec<String>,
    now: Vec<String>,
}

impl Areas {
    pub(super) fn new(map: &Map) -> Self {
        let (min, max) = map.level.bounds();
        let bounds = Rect { min: min.xz(), max: max.xz() };
        let mut areas = Self { bounds, cells: vec![Vec::new(); (SIDE * SIDE) as usize], changes: Vec::new() };
        for (index, area) in (0..).zip(&map.areas) {
            // It may be turned.
            let reach_m = (area.max - area.min).xz().length() / 2.0 + 0.1;
            let (low, high) = (areas.cell(area.centre() - reach_m), areas.cell(area.centre() + reach_m));
            for cell in (low.y..=high.y).flat_map(|z| (low.x..=high.x).map(move |x| z * SIDE + x)) {
                areas.cells[cell as usize].push(index);
            }
        }
        areas
    }

    /// What the rules have yet to be told.
    pub(super) fn changes_mut(&mut self) -> &mut Vec<Change> {
        &mut self.changes
    }

    fn cell(&self, position: Vec3) -> UVec2 {
        let share = (position.xz() - self.bounds.min) / (self.bounds.max - self.bounds.min);
        (share * SIDE as f32).as_uvec2().min(UVec2::splat(SIDE - 1))
    }

    /// The ids of those that a position is in, in the map's order.
    fn at<'a>(&'a self, map: &'a Map, position: Vec3) -> impl Iterator<Item = &'a String> {
        let cell = self.cell(position);
        let near = self.cells[(cell.y * SIDE + cell.x) as usize].iter().map(|&index| &map.areas[usize::from(index)]);
        near.filter(move |area| area.contains(position)).map(|area| &area.id)
    }

    fn follow(&mut self, map: &Map, entity: &mut Entity) {
        if self.at(map, entity.position()).ne(&entity.areas) {
            let now: Vec<_> = self.at(map, entity.position()).cloned().collect();
            let before = std::mem::replace(&mut entity.areas, now.clone());
            self.changes.push(Change { entity: entity.id, before, now });
        }
    }
}

/// For an own entity that is about to go from the map. The rules are told in the next tick.
pub(super) fn leave_all(simulation: &mut Simulation, id: EntityId) {
    if let Some(areas) = &mut simulation.areas
        && let Some(entity) = simulation.scene.own_mut(id).filter(|entity| !entity.areas.is_empty())
    {
        areas.changes.push(Change { entity: id, before: std::mem::take(&mut entity.areas), now: Vec::new() });
    }
}

/// For a sleeper that is new, or that the rules may have moved.
pub(super) fn note_sleeper(simulation: &mut Simulation, id: EntityId) {
    let Simulation { areas: Some(areas), scene, rules, site, .. } = simulation else { return };
    let reports = |entity: &&mut Entity| entity.returns_at.is_none() && rules.kind(entity.kind).reports_areas;
    if let Some(entity) = scene.get_mut(id).filter(reports) {
        areas.follow(site.map(), entity);
    }
}

pub(super) fn report(simulation: &mut Simulation) {
    let Simulation { areas: Some(areas), scene, rules, site, .. } = simulation else { return };
    for entity in scene.all_own_in_scenery().0.filter(|it| it.touched && rules.kind(it.kind).reports_areas) {
        areas.follow(site.map(), entity);
    }
    let (changes, site) = (std::mem::take(&mut areas.changes), site.clone());
    for Change { entity: id, before, now } in changes {
        for (these, others, is_inside) in [(&before, &now, false), (&now, &before, true)] {
            for area in site.map().areas.iter().filter(|area| these.contains(&area.id) && !others.contains(&area.id)) {
                simulation.run(Hook::Crossed(id, area, is_inside));
            }
        }
    }
}

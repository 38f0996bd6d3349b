//! Tells the rules when an entity enters or leaves an area.

use glam::{UVec2, Vec3, Vec3Swizzles};
use tickmesh_wire::EntityId;
use tickmesh_world::{Map, Rect};

use super::Simulation;
use super::rules::Hook;

/// Cells on each side of a map.
const SIDE: u32 = 64;

/// A map's areas by place.
pub(super) struct Areas {
    bounds: Rect,
    /// By cell, the indices of the areas that may reach into it.
    cells: Vec<Vec<u16>>,
    /// The entities that have gone from the map, each with the ids of the areas that it was in.
    leavers: Vec<(EntityId, Vec<String>)>,
}

impl Areas {
    pub(super) fn new(map: &Map) -> Self {
        let (min, max) = map.level.bounds();
        let bounds = Rect { min: min.xz(), max: max.xz() };
        let mut areas = Self { bounds, cells: vec![Vec::new(); (SIDE * SIDE) as usize], leavers: Vec::new() };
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
}

/// For an own entity that is about to go from the map. The rules are told in the next tick.
pub(super) fn leave_all(simulation: &mut Simulation, id: EntityId) {
    if let Some(areas) = &mut simulation.areas
        && let Some(entity) = simulation.scene.own_mut(id).filter(|entity| !entity.areas.is_empty())
    {
        areas.leavers.push((id, std::mem::take(&mut entity.areas)));
    }
}

pub(super) fn report(simulation: &mut Simulation) {
    let Simulation { areas: Some(areas), scene, rules, site, .. } = simulation else { return };
    let mut changes: Vec<_> = areas.leavers.drain(..).map(|(id, before)| (id, before, Vec::new())).collect();
    for entity in scene.all_own_in_scenery().0.filter(|it| it.touched && rules.kind(it.kind).reports_areas) {
        if areas.at(site.map(), entity.position()).ne(&entity.areas) {
            let now: Vec<_> = areas.at(site.map(), entity.position()).cloned().collect();
            changes.push((entity.id, std::mem::replace(&mut entity.areas, now.clone()), now));
        }
    }
    let site = simulation.site.clone();
    for (id, before, now) in changes {
        for (these, others, is_inside) in [(&before, &now, false), (&now, &before, true)] {
            for area in site.map().areas.iter().filter(|area| these.contains(&area.id) && !others.contains(&area.id)) {
                simulation.run(Hook::Crossed(id, area, is_inside));
            }
        }
    }
}

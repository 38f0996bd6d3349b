//! Keeps a zone's navigation meshes in step with its doors and colliders, and answers the rules' questions of them.

use std::f32::consts::TAU;

use glam::{Vec2, Vec3};
use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};
use tickmesh_nav::{Changes, Outcome, Search, Ways};
use tickmesh_wire::Tuning;
use tickmesh_world::{Map, Surroundings};

use crate::simulation::rules::Rules;
use crate::simulation::{Simulation, Site};
use crate::tally::Count;

/// Each takes a millisecond or two.
pub(super) const TILES_PER_TICK: usize = 2;
/// A question is answered at once, so it has limits of its own.
const TILES_PER_QUERY: usize = 8;
const STEPS_PER_QUERY: u32 = 10_000;

#[derive(Default)]
pub(in crate::simulation) struct Navigator {
    /// For each size of body that has been asked for.
    sizes: Vec<(Tuning, Ways)>,
    /// For each kind, its place among those.
    by_kind: Vec<Option<usize>>,
    open_doors: Vec<u16>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct NavigatorCopy(Vec<(Tuning, Changes)>, Vec<Option<usize>>, Vec<u16>);

impl Navigator {
    pub(super) fn copy(&self) -> NavigatorCopy {
        let sizes = self.sizes.iter().map(|(tuning, ways)| (*tuning, ways.changes())).collect();
        NavigatorCopy(sizes, self.by_kind.clone(), self.open_doors.clone())
    }

    pub(super) fn from_copy(
        NavigatorCopy(sizes, by_kind, open_doors): NavigatorCopy,
        site: &Site,
        rules: &Rules,
    ) -> Self {
        let ways = |(tuning, changes)| (tuning, Ways::with_changes(rules.meshes().get(site.map(), &tuning), changes));
        Self { sizes: sizes.into_iter().map(ways).collect(), by_kind, open_doors }
    }

    /// Of a kind that has been [`prepare`]d.
    pub(super) fn ways(&self, kind: u16) -> &Ways {
        &self.sizes[self.by_kind[usize::from(kind)].expect("the kind was prepared")].1
    }
}

/// The level as a body of one size meets it.
pub(in crate::simulation) fn sized<'a>(mut surroundings: Surroundings<'a>, tuning: &'a Tuning) -> Surroundings<'a> {
    surroundings.tuning = tuning;
    surroundings
}

/// The bed under a position that is in water, since the mesh is there. Any other position stays.
pub(super) fn sunk(map: &Map, position: Vec3) -> Vec3 {
    let is_wet = map.water.iter().any(|water| water.contains(position.as_dvec3()));
    let depth_m = is_wet.then(|| map.level.cast_ray(position + Vec3::Y * 0.1, Vec3::NEG_Y, f32::MAX)).flatten();
    position - Vec3::Y * depth_m.map_or(0.0, |depth_m| depth_m - 0.1)
}

/// Gets the mesh of a kind, unless the zone has it.
pub(super) fn prepare(simulation: &mut Simulation, kind: u16) {
    if simulation.creatures.navigator.by_kind.get(usize::from(kind)).is_some_and(Option::is_some) {
        return;
    }
    let Simulation { creatures, rules, site, scene, .. } = simulation;
    let Navigator { sizes, by_kind, open_doors } = &mut creatures.navigator;
    let tuning = rules.kind(kind).tuning(&site.world().tuning);
    let index = sizes.iter().position(|(known, _)| *known == tuning).unwrap_or_else(|| {
        let (mut ways, level) = (Ways::new(rules.meshes().get(site.map(), &tuning)), site.surroundings(&[]));
        let doors = open_doors.iter().map(|&door| &site.map().doors[usize::from(door)]).map(|it| (it.min, it.max));
        for bounds in doors.chain(scene.scenery().bounds()) {
            ways.note_change(&sized(level, &tuning), bounds);
        }
        sizes.push((tuning, ways));
        sizes.len() - 1
    });
    by_kind.resize(rules.kinds().len(), None);
    by_kind[usize::from(kind)] = Some(index);
}

/// Notes the tiles that doors and colliders have changed.
pub(super) fn follow_changes(simulation: &mut Simulation) {
    let Simulation { creatures, site, scene, doors, .. } = simulation;
    let Navigator { sizes, open_doors, .. } = &mut creatures.navigator;
    let (mut changes, all) = (scene.take_changed_solids(), &site.map().doors);
    let now = &doors.switches()[..doors.switches().partition_point(|&switch| usize::from(switch) < all.len())];
    if now != open_doors {
        let moved = now.iter().chain(&*open_doors).filter(|door| now.contains(door) != open_doors.contains(door));
        changes.extend(moved.map(|&door| &all[usize::from(door)]).map(|door| (door.min, door.max)));
        *open_doors = now.to_vec();
    }
    for (tuning, ways) in sizes {
        for &bounds in &changes {
            ways.note_change(&sized(site.surroundings(&[]), tuning), bounds);
        }
    }
}

/// Builds up to so many of those again.
pub(super) fn refresh(simulation: &mut Simulation, mut tiles: usize) {
    let Simulation { creatures, site, scene, doors, tally, tick, .. } = simulation;
    let surroundings = site.surroundings(doors.switches()).with_scenery(scene.scenery(), 0.0);
    let sizes = &mut creatures.navigator.sizes;
    // Each size is first in its turn, so that a collider which moves all the time starves none.
    let first = tick.0 as usize % sizes.len().max(1);
    let (later, sooner) = sizes.split_at_mut(first);
    for (tuning, ways) in sooner.iter_mut().chain(later) {
        let built = ways.refresh(&sized(surroundings, tuning), tiles);
        tally.add(Count::RebuiltTiles, built as u64);
        tiles -= built;
    }
}

/// A place that is spread evenly over a circle about the origin.
pub(super) fn in_circle(rng: &mut impl Rng, radius_m: f32) -> Vec2 {
    Vec2::from_angle(rng.random_range(0.0..TAU)) * rng.random::<f32>().sqrt() * radius_m
}

impl Navigator {
    fn update(simulation: &mut Simulation, kind: u16) {
        follow_changes(simulation);
        prepare(simulation, kind);
        refresh(simulation, TILES_PER_QUERY);
    }

    pub(in crate::simulation) fn path_length_m(
        simulation: &mut Simulation,
        kind: u16,
        from: Vec3,
        to: Vec3,
    ) -> Option<f32> {
        Self::update(simulation, kind);
        let ways = simulation.creatures.navigator.ways(kind);
        let [from, to] = [from, to].map(|place| ways.graph().locate(sunk(simulation.site.map(), place)));
        let mut search = Search::new(ways, from?, to?);
        let outcome = search.run(ways, STEPS_PER_QUERY);
        simulation.tally.add(Count::PathSearches, 1);
        simulation.tally.add(Count::PathSearchSteps, search.spent().into());
        if let Outcome::Found(route) = outcome? { Some(route.length_m()) } else { None }
    }

    pub(in crate::simulation) fn reachable_near(
        simulation: &mut Simulation,
        kind: u16,
        from: Vec3,
        radius_m: f32,
    ) -> Option<Vec3> {
        Self::update(simulation, kind);
        let way = Some(in_circle(&mut simulation.rng, radius_m)).filter(|way| way.is_finite())?;
        let ways = simulation.creatures.navigator.ways(kind);
        let start = ways.graph().locate(sunk(simulation.site.map(), from))?;
        let spot = ways.graph().trace(start, start.point + way / ways.graph().cell_m());
        let tuning = simulation.rules.kind(kind).tuning(&simulation.site.world().tuning);
        Some(ways.ground(&sized(simulation.surroundings(simulation.tick.0 as f64), &tuning), spot))
    }
}

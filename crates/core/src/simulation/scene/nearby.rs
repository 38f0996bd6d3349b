//! Finds the entities that are near a place.

use glam::Vec3;
use tickmesh_wire::EntityId;

use super::Scene;
use crate::simulation::Entity;

impl Scene {
    /// The entities with a place that may be in a ball now, some of them twice.
    fn places_near(&self, centre: Vec3, radius_m: f32) -> impl Iterator<Item = &Entity> {
        /// More than anything but a teleport moves between two frames.
        const SLACK_M: f32 = 32.0;
        let mut places = self.fresh.clone();
        self.frame.scan(centre, radius_m + SLACK_M, |place, _| places.push(place as usize));
        places.into_iter().filter_map(|place| self.entities.get(place))
    }

    /// The entities that are in a ball now, nearest first.
    pub(in crate::simulation) fn near(&self, centre: Vec3, radius_m: f32) -> Vec<EntityId> {
        let sleepers = self.sleepers.cells().near(centre, radius_m).filter_map(|(_, id)| self.sleepers.get(id));
        nearest_first(self.places_near(centre, radius_m).chain(sleepers), centre, radius_m)
    }

    pub(in crate::simulation) fn players_near(&self, centre: Vec3, radius_m: f32) -> Vec<EntityId> {
        let awake = self.places_near(centre, radius_m).filter(|entity| entity.id.is_character());
        nearest_first(awake, centre, radius_m)
    }
}

/// Those of some entities that are in a ball.
fn nearest_first<'a>(entities: impl Iterator<Item = &'a Entity>, centre: Vec3, radius_m: f32) -> Vec<EntityId> {
    let distances = entities.map(|entity| (entity.position().distance(centre), entity.id));
    let mut found: Vec<_> = distances.filter(|&(distance_m, _)| distance_m <= radius_m).collect();
    found.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    found.dedup();
    found.into_iter().map(|(_, id)| id).collect()
}

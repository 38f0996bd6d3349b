//! Finds the entities that are near a place.

use glam::Vec3;
use tickmesh_wire::EntityId;

use super::Scene;
use crate::simulation::Entity;

/// A ball in a scene, as that is now.
pub(in crate::simulation) struct Nearby<'a> {
    scene: &'a Scene,
    centre: Vec3,
    radius_m: f32,
}

impl<'a> Nearby<'a> {
    pub(super) fn new(scene: &'a Scene, centre: Vec3, radius_m: f32) -> Self {
        Self { scene, centre, radius_m }
    }

    /// The entities with a place that may be in it, some of them twice.
    fn awake(&self) -> impl Iterator<Item = &'a Entity> {
        /// More than anything but a teleport moves between two frames.
        const SLACK_M: f32 = 32.0;
        let mut places = self.scene.writer.fresh().to_vec();
        self.scene.writer.frame().scan(self.centre, self.radius_m + SLACK_M, |place, _| places.push(place as usize));
        places.into_iter().filter_map(|place| self.scene.entities.get(place))
    }

    /// Nearest first.
    pub(in crate::simulation) fn entities(&self) -> Vec<EntityId> {
        let Self { scene: Scene { sleepers, .. }, centre, radius_m } = *self;
        let sleeping = sleepers.cells().near(centre, radius_m).filter_map(|(_, id)| sleepers.get(id));
        nearest_first(self.awake().chain(sleeping), centre, radius_m)
    }

    /// Nearest first.
    pub(in crate::simulation) fn players(&self) -> Vec<EntityId> {
        nearest_first(self.awake().filter(|entity| entity.id.is_character()), self.centre, self.radius_m)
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

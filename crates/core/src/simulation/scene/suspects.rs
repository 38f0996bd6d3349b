//! Finds, in a crowd, the few entities that can have been near a place at a recent tick.

use glam::Vec3;

use super::Scene;
use crate::simulation::Entity;
use crate::simulation::rewind::size_m;

/// Faster than a dodge. An entity that has lately been faster is tried for every query, and so is a larger one.
const ORDINARY_SPEED_M_S: f32 = 16.0;
const ORDINARY_SIZE_M: f32 = 2.5;
/// A ghost can have records that the frame does not show yet.
const SLACK_TICKS: f64 = 2.0;

pub(in crate::simulation) struct Suspects<'a> {
    scene: &'a Scene,
    /// How far from its place in the frame an ordinary entity's hit box can have reached.
    reach_m: f32,
}

impl<'a> Suspects<'a> {
    pub(super) fn new(scene: &'a Scene, tick: f64) -> Self {
        let apart_s = ((scene.writer.frame().tick().0 as f64 - tick).abs() + SLACK_TICKS) * scene.site.rate().seconds();
        Self { scene, reach_m: ORDINARY_SIZE_M + ORDINARY_SPEED_M_S * apart_s as f32 }
    }

    /// Those that [`Self::near`] may miss.
    pub(in crate::simulation) fn anywhere(&self) -> impl Iterator<Item = &'a Entity> + use<'a> {
        let Scene { entities, site, rules, outliers, writer, .. } = self.scene;
        let is_outlier = |entity: &Entity| {
            entity.track.longest_step_m() > ORDINARY_SPEED_M_S * site.rate().seconds() as f32
                || entity.motion.ride.is_some()
                || size_m(&rules.kind(entity.kind).info, &site.world().tuning) > ORDINARY_SIZE_M
        };
        let find = || entities.iter().filter(|(_, entity)| is_outlier(entity)).map(|(place, _)| place).collect();
        outliers.get_or_init(find).iter().chain(writer.fresh()).filter_map(|&place| entities.get(place))
    }

    /// The ordinary entities that may have touched a ball.
    pub(in crate::simulation) fn near(&self, centre: Vec3, radius_m: f32) -> Vec<&'a Entity> {
        let mut found = Vec::new();
        self.scene.writer.frame().tree().search(centre, (radius_m + self.reach_m).powi(2), |place, _, _| {
            found.extend(self.scene.entities.get(place as usize));
        });
        found
    }
}

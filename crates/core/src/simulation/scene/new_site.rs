//! Rebuilds what a scene has derived from its world.

use std::sync::Arc;

use tickmesh_wire::EntityId;
use tickmesh_wire::course::Courses;
use tickmesh_world::Scenery;

use super::{Scene, hulls};
use crate::simulation::{Entity, Site};

impl Scene {
    /// `convert` is given each own entity that is awake. Returns the players for which it said true.
    pub(in crate::simulation) fn set_site(
        &mut self,
        site: Arc<Site>,
        courses: Courses,
        mut convert: impl FnMut(&mut Entity) -> bool,
    ) -> Vec<EntityId> {
        self.writer.set_site(&site);
        self.hulls = hulls(&site, &self.rules);
        self.site = site;
        self.physics = None;
        self.scenery = Scenery::default();
        self.scenery.set_courses(Arc::new(courses));
        let (mut ids, mut converted) = (Vec::new(), Vec::new());
        for (_, entity) in &mut self.entities {
            entity.body = None;
            if let Some(mind) = &mut entity.mind {
                mind.forget_way();
            }
            if entity.ghost.is_none() && convert(entity) && entity.id.is_character() {
                converted.push(entity.id);
            }
            ids.push(entity.id);
        }
        for id in ids {
            self.sync_body(id);
        }
        self.changed_solids.clear();
        self.carry(self.carried_to);
        converted
    }

    /// Has an own entity find its footing and its areas again. A sleeper wakes if it has cause to.
    pub(in crate::simulation) fn stir(&mut self, id: EntityId) {
        match self.place_of(id) {
            Some(place) => _ = self.own_in_scenery(place),
            None => self.sleepers.stir(id),
        }
    }
}

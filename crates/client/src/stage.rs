//! All that the player collides with, as the server has told it: the map, its doors, platforms and placed colliders.

use std::collections::BTreeMap;
use std::sync::Arc;

use tickmesh_wire::course::Courses;
use tickmesh_wire::entity::Transform;
use tickmesh_wire::message::Welcome;
use tickmesh_wire::{EntityId, TickRate, Tuning};
use tickmesh_world::{Hull, Scenery, Surroundings, World};

use crate::others::Others;

#[derive(Clone)]
pub(crate) struct Stage {
    world: Arc<World>,
    tuning: Tuning,
    rate: TickRate,
    map: u16,
    switches: Vec<u16>,
    scenery: Scenery,
    /// By kind.
    hulls: Vec<Option<Hull>>,
    /// The state that each collider was placed by.
    placed: BTreeMap<EntityId, Transform>,
    /// The map that the last courses were of. They can come before the snap that leads there.
    course_map: u16,
    courses: Arc<Courses>,
}

impl Stage {
    pub(crate) fn new(world: Arc<World>, welcome: &Welcome) -> Self {
        Self {
            hulls: welcome.kinds.iter().map(|kind| world.hull(kind.solid.as_ref()?)).collect(),
            world,
            tuning: welcome.tuning,
            rate: welcome.rate,
            map: 0,
            switches: Vec::new(),
            scenery: Scenery::default(),
            placed: BTreeMap::new(),
            course_map: 0,
            courses: Arc::default(),
        }
    }

    /// The same place in another world. The next snapshot brings its switches and colliders.
    pub(crate) fn in_world(&self, world: Arc<World>, welcome: &Welcome, is_first: bool) -> Self {
        let before = &self.world.maps[usize::from(self.map)];
        let mut stage = Self::new(world, welcome);
        let map = stage.world.map_index(&before.name).unwrap_or(0);
        // Otherwise they are of other platforms. The server sends them again once it has heard of the change.
        if is_first || stage.world.maps[usize::from(map)].platforms == before.platforms {
            stage.course_map = if is_first { self.course_map } else { map };
            stage.courses = self.courses.clone();
        }
        stage.set_map(map);
        stage
    }

    /// Takes a world with the same geometry.
    pub(crate) fn set_world(&mut self, world: Arc<World>) {
        self.world = world;
    }

    /// With the platforms as at a world tick.
    pub(crate) fn at(&self, tick: f64) -> Surroundings<'_> {
        let map = &self.world.maps[usize::from(self.map)];
        Surroundings::new(map, &self.tuning, self.rate, &self.switches).with_scenery(&self.scenery, tick)
    }

    pub(crate) fn has_map(&self, map: u16) -> bool {
        usize::from(map) < self.world.maps.len()
    }

    /// Whether a teleport to a map may have led away from all that was in view, whatever its coordinates.
    pub(crate) fn is_elsewhere(&self, map: u16) -> bool {
        map != self.map || self.world.maps.get(usize::from(map)).is_none_or(|map| map.instanced)
    }

    pub(crate) fn set_map(&mut self, map: u16) {
        self.map = map;
        self.scenery.set_courses(if map == self.course_map { self.courses.clone() } else { Arc::default() });
    }

    pub(crate) fn set_switches(&mut self, switches: Vec<u16>) {
        self.switches = switches;
    }

    pub(crate) fn handle_courses(&mut self, map: u16, is_whole: bool, courses: Courses) {
        if is_whole {
            self.courses = Arc::default();
        }
        self.course_map = map;
        Arc::make_mut(&mut self.courses).extend(courses);
        self.set_map(self.map);
    }

    /// Has the colliders be those of the solid entities in view.
    pub(crate) fn follow(&mut self, others: &Others) {
        for (id, _) in self.placed.extract_if(.., |&id, _| others.find(id).is_none()) {
            self.scenery.remove(id);
        }
        for slot in others.solids() {
            if let (Some(Some(hull)), Some(newest)) = (self.hulls.get(usize::from(slot.kind)), slot.history.newest())
                && self.placed.insert(slot.id, newest.transform) != Some(newest.transform)
            {
                self.scenery.place(slot.id, hull, &newest.transform);
            }
        }
    }
}

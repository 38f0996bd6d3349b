//! Copies a scene for a recording, and makes it again.
//!
//! A replay has to go on exactly as the zone does. What depends on a scene's whole past, such as rapier's contacts and
//! the order of free places, is therefore not copied: both build it afresh from the same entities.

use std::collections::BTreeSet;
use std::sync::Arc;

use glam::Vec3;
use serde::{Deserialize, Serialize};
use tickmesh_wire::course::Courses;
use tickmesh_wire::{EntityId, Tick};
use tickmesh_world::Scenery;

use super::Scene;
use crate::simulation::Entity;
use crate::simulation::physics::{BodyCopy, Physics};
use crate::simulation::step::MAX_ENTITIES;

/// All of a scene but its entities.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::simulation) struct SceneCopy {
    /// Of those that are awake, which come first.
    places: Vec<u32>,
    end: u32,
    has_creatures: bool,
    /// By place, unless it has never had any.
    bodies: Option<Vec<(u32, BodyCopy)>>,
    courses: Arc<Courses>,
    changed_solids: Vec<(Vec3, Vec3)>,
    carried: BTreeSet<usize>,
    carried_to: Tick,
    stirred: Vec<EntityId>,
}

impl SceneCopy {
    /// Refuses one that would take memory without end.
    pub(in crate::simulation) fn check(&self) -> Result<(), String> {
        let fits = self.end as usize <= 4 * MAX_ENTITIES && self.places.iter().all(|&place| place < self.end);
        if fits { Ok(()) } else { Err("an entity's place is out of range".into()) }
    }
}

/// Empties a scene that has just been published.
pub(in crate::simulation) fn take(scene: &mut Scene) -> (SceneCopy, Vec<Entity>) {
    let bodies = |physics: Box<Physics>| {
        let bodies = scene.entities.iter().filter_map(|(place, entity)| Some((place as u32, entity.body?)));
        bodies.map(|(place, body)| (place, physics.copy_body(body))).collect()
    };
    let copy = SceneCopy {
        places: scene.entities.iter().map(|(place, _)| place as u32).collect(),
        end: scene.end as u32,
        has_creatures: scene.has_creatures,
        bodies: scene.physics.take().map(bodies),
        courses: scene.scenery.courses().clone(),
        changed_solids: std::mem::take(&mut scene.changed_solids),
        carried: std::mem::take(&mut scene.carried),
        carried_to: scene.carried_to,
        stirred: std::mem::take(scene.sleepers.stirred_mut()),
    };
    (copy, scene.drain().collect())
}

/// Fills an empty scene, which then has to be published.
pub(in crate::simulation) fn fill(scene: &mut Scene, copy: SceneCopy, entities: Vec<Entity>) {
    let (mut entities, places) = (entities.into_iter(), copy.places.iter().map(|&place| place as usize));
    scene.entities = places.zip(entities.by_ref()).collect();
    for entity in entities {
        scene.sleepers.insert(entity);
    }
    *scene.sleepers.stirred_mut() = copy.stirred;
    scene.places = scene.entities.iter().map(|(place, entity)| (entity.id, place)).collect();
    scene.characters = scene.places.keys().filter(|id| id.is_character()).count();
    let awake: Vec<usize> = scene.entities.iter().map(|(place, _)| place).collect();
    scene.writer.set_changed(awake.clone());
    scene.end = copy.end as usize;
    scene.has_creatures = copy.has_creatures;
    scene.carried = copy.carried;
    scene.carried_to = copy.carried_to;
    scene.outliers.take();
    scene.scenery = Scenery::default();
    scene.scenery.set_courses(copy.courses);
    scene.physics = copy.bodies.is_some().then(|| Box::new(Physics::new(&scene.site, &scene.scenery)));
    for place in awake {
        scene.entities[place].body = None;
        scene.sync_body(scene.entities[place].id);
    }
    scene.changed_solids = copy.changed_solids;
    let Some(physics) = &mut scene.physics else { return };
    physics.move_platforms(&scene.site.surroundings(&[]).with_scenery(&scene.scenery, copy.carried_to.0 as f64));
    let with_handle = |(place, body): (u32, BodyCopy)| Some((scene.entities.get(place as usize)?.body?, body));
    physics.set_bodies(&Vec::from_iter(copy.bodies.into_iter().flatten().filter_map(with_handle)));
}

//! Packs a simulation for a migration, and unpacks it.

use std::collections::{BTreeSet, VecDeque};

use tickmesh_wire::course::Courses;
use tickmesh_wire::{EntityId, Tick};

use super::calls::Calls;
use super::doors::Doors;
use super::{Entity, Simulation, courses, switch, travel};
use crate::format::effect::Post;
use crate::format::entity::EntityImage;
use crate::format::player::AvatarImage;
use crate::format::ticket::SessionId;
use crate::format::zone::CallsImage;

/// All of a simulation, for a migration.
pub(crate) struct SimulationImage {
    pub(crate) tick: Tick,
    pub(crate) last_entity: u32,
    pub(crate) last_call: u64,
    pub(crate) entities: Vec<EntityImage>,
    pub(crate) players: Vec<(EntityId, SessionId, AvatarImage)>,
    pub(crate) open_doors: BTreeSet<u16>,
    pub(crate) posts: VecDeque<(EntityId, Post)>,
    pub(crate) calls: Option<CallsImage>,
    pub(crate) instance_key: Option<String>,
    pub(crate) courses: Courses,
    pub(crate) news: Vec<u64>,
    pub(crate) is_resettling: bool,
}

/// Empties a simulation.
pub(crate) fn take(simulation: &mut Simulation) -> SimulationImage {
    courses::issue_drives(simulation);
    let calls = std::mem::take(&mut simulation.calls);
    SimulationImage {
        tick: simulation.tick,
        last_entity: simulation.last_entity,
        last_call: calls.last_request(),
        entities: simulation
            .scene
            .drain()
            .map(|entity| entity.to_image(&simulation.rules, simulation.site.rate()))
            .collect(),
        players: simulation.players.drain(),
        open_doors: simulation.doors.open().clone(),
        posts: simulation.posts.take_all(),
        calls: Some(calls.into_image()),
        instance_key: simulation.instance_key.take(),
        courses: Courses::clone(simulation.scene.scenery().courses()),
        news: simulation.newsroom.take_image(),
        is_resettling: simulation.switch.is_resettling(),
    }
}

/// Fills a new simulation. After an error it is of no use.
pub(crate) fn load(simulation: &mut Simulation, image: SimulationImage) -> Result<(), String> {
    simulation.tick = image.tick;
    simulation.last_entity = image.last_entity;
    simulation.doors = Doors::new(image.open_doors);
    simulation.instance_key = image.instance_key;
    simulation.newsroom.load_image(image.news);
    courses::learn(simulation, &image.courses);
    simulation.scene.carry(image.tick);
    simulation.calls = Calls::from_image(image.calls, image.last_call);
    for entity in image.entities {
        if entity.ghost.is_none() {
            simulation.admit(Entity::from_image(entity, &simulation.rules, simulation.site.rate())?);
        } else if simulation.scene.get(entity.id).is_none() {
            simulation.scene.insert(Entity::ghost_from_image(entity, simulation.site.rate()));
        }
    }
    for (id, session, avatar) in image.players {
        let is_behind = avatar.world.named != Some(simulation.site.number());
        travel::seat(simulation, id, session, avatar);
        if is_behind {
            switch::welcome(simulation, id);
        }
    }
    if image.is_resettling {
        switch::resettle_all(simulation);
    }
    for (to, post) in image.posts {
        simulation.posts.push(to, post);
    }
    simulation.scene.publish(simulation.tick, &simulation.players, simulation.doors.switches());
    Ok(())
}

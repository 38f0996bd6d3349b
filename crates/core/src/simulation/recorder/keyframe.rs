//! The state that a recording starts from.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};
use tickmesh_wire::worlds::WorldNumber;
use tickmesh_wire::{Tick, ZoneId};

use super::MAX_ENTITIES;
use crate::format;
use crate::format::layout::Layouts;
use crate::hosting::LoadedWorld;
use crate::simulation::areas;
use crate::simulation::creatures::{Creatures, CreaturesCopy};
use crate::simulation::entity::EntityCopy;
use crate::simulation::rules::Rules;
use crate::simulation::scene::copy::{self, SceneCopy};
use crate::simulation::{Entity, Simulation, Site, Territory};

/// Encoding so many takes about a millisecond.
const ENTITIES_PER_PASS: usize = 96;

type Seeds = [[u8; 32]; 2];
pub(super) type Settled = (SceneCopy, Seeds);

/// Where a simulation is.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Whereabouts {
    pub(crate) world: WorldNumber,
    zone: ZoneId,
    map: u16,
}

impl Whereabouts {
    pub(super) fn of(site: &Site) -> Self {
        Self { world: site.number(), zone: site.id(), map: site.map_index() }
    }

    pub(super) fn site(self, worlds: &BTreeMap<WorldNumber, LoadedWorld>) -> Result<Arc<Site>, String> {
        let world = worlds.get(&self.world).ok_or("it lacks one of its worlds")?;
        Ok(Arc::new(Site::new(world.clone(), self.zone, Some(self.map))))
    }
}

/// All but the entities.
#[derive(Serialize, Deserialize)]
struct Head {
    whereabouts: Whereabouts,
    generation: u32,
    tick: Tick,
    last_entity: u32,
    seeds: Seeds,
    layouts: (Arc<Layouts>, Duration),
    scene: SceneCopy,
    creatures: CreaturesCopy,
    areas: Vec<areas::Change>,
    is_ledger_busy: bool,
    instance_key: Option<String>,
    /// The parts that are copied as they are.
    others: Bytes,
}

/// Has a simulation that has just stepped forget what no keyframe holds, so that a replay from one goes on alike.
pub(super) fn settle(simulation: &mut Simulation) -> Settled {
    let (scene, entities) = copy::take(&mut simulation.scene);
    let seeds = [simulation.rng.random(), simulation.unique_ids.random()];
    simulation.creatures.settle();
    resume(simulation, scene.clone(), entities, seeds);
    (scene, seeds)
}

fn resume(simulation: &mut Simulation, scene: SceneCopy, entities: Vec<Entity>, seeds: Seeds) {
    [simulation.rng, simulation.unique_ids] = seeds.map(Xoshiro256PlusPlus::from_seed);
    copy::fill(&mut simulation.scene, scene, entities);
    simulation.scene.set_open_doors(simulation.doors.switches());
    simulation.scene.publish(simulation.tick, &simulation.players, simulation.doors.switches());
}

/// Its entities are copied at once, and encoded over the next passes.
pub(super) struct Keyframe {
    head: Bytes,
    copied: VecDeque<EntityCopy>,
    encoded: Vec<Bytes>,
}

impl Keyframe {
    /// Of a simulation that has just been [settled](settle).
    pub(super) fn take(simulation: &mut Simulation, (scene, seeds): Settled) -> Self {
        let Simulation { players, aims, doors, timers, posts, calls, watches, newsroom, views, drives, switch, .. } =
            &*simulation;
        let others = (players, aims, doors, timers, posts, calls, watches, newsroom, views, drives, switch);
        let head = Head {
            others: format::encode(&others),
            whereabouts: Whereabouts::of(&simulation.site),
            generation: simulation.generation,
            tick: simulation.tick,
            last_entity: simulation.last_entity,
            seeds,
            layouts: (simulation.territory.layouts().clone(), simulation.territory.now()),
            scene,
            creatures: simulation.creatures.copy(),
            areas: simulation.areas.as_mut().map(|areas| areas.changes_mut().clone()).unwrap_or_default(),
            is_ledger_busy: simulation.is_ledger_busy,
            instance_key: simulation.instance_key.clone(),
        };
        let entities = simulation.scene.iter().chain(simulation.scene.sleepers().iter());
        let copied = entities.map(|entity| entity.copy(&simulation.rules)).collect();
        Self { head: format::encode(&head), copied, encoded: Vec::new() }
    }

    pub(super) fn encode_some(&mut self) {
        if !self.copied.is_empty() {
            let some: Vec<_> = self.copied.drain(..self.copied.len().min(ENTITIES_PER_PASS)).collect();
            self.encoded.push(Bytes::copy_from_slice(&format::encode(&some)));
            if self.copied.is_empty() {
                self.copied = VecDeque::new();
            }
        }
    }

    pub(super) fn is_encoded(&self) -> bool {
        self.copied.is_empty()
    }

    /// Of what has been encoded.
    pub(super) fn bytes(&self) -> usize {
        self.head.len() + self.encoded.iter().map(Bytes::len).sum::<usize>()
    }

    /// Its head, and its entities in batches.
    pub(super) fn pieces(&mut self) -> (Bytes, Vec<Bytes>) {
        while !self.copied.is_empty() {
            self.encode_some();
        }
        (self.head.clone(), self.encoded.clone())
    }
}

/// Makes a simulation of the pieces of a keyframe.
pub(crate) fn restore(
    head: &[u8],
    batches: &[Bytes],
    worlds: &BTreeMap<WorldNumber, LoadedWorld>,
    rules: &Arc<Rules>,
) -> Result<Simulation, String> {
    let head: Head = format::decode(head)?;
    let mut entities = Vec::new();
    for batch in batches {
        for copy in format::decode::<Vec<EntityCopy>>(batch)? {
            entities.push(Entity::from_copy(copy, rules)?);
        }
        if entities.len() > MAX_ENTITIES {
            return Err(format!("it has over {MAX_ENTITIES} entities"));
        }
    }
    let (site, unused) = (head.whereabouts.site(worlds)?, &mut Xoshiro256PlusPlus::seed_from_u64(0));
    let mut it = Simulation::new(site.clone(), rules.clone(), head.generation, head.tick, unused);
    (
        it.players,
        it.aims,
        it.doors,
        it.timers,
        it.posts,
        it.calls,
        it.watches,
        it.newsroom,
        it.views,
        it.drives,
        it.switch,
    ) = format::decode(&head.others)?;
    it.last_entity = head.last_entity;
    it.creatures = Creatures::from_copy(head.creatures, &site, rules);
    it.territory = Territory::new(site, head.layouts.0, head.layouts.1);
    it.is_ledger_busy = head.is_ledger_busy;
    it.instance_key = head.instance_key;
    if let Some(areas) = &mut it.areas {
        *areas.changes_mut() = head.areas;
    }
    head.scene.check()?;
    resume(&mut it, head.scene, entities, head.seeds);
    Ok(it)
}

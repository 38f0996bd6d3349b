//! The own entities that no tick looks at: creatures with no player near, and those that wait to respawn.

use std::collections::BTreeSet;
use std::time::Duration;

use glam::Vec3;
use rustc_hash::FxHashMap;
use slab::Slab;
use tickmesh_wire::{EntityId, Tick};

use super::Entity;
use super::cells::Cells;

/// Waking reads about five of these by five.
const CELL_M: f32 = 32.0;

struct Sleeper {
    entity: Entity,
    /// Where it is among the cells. One that waits to respawn is nowhere.
    filed_at: Option<Vec3>,
}

pub(super) struct Sleepers {
    all: Slab<Sleeper>,
    /// Each one's `edited`, by its place in `all`, so that a checkpoint need not read every entity.
    edited: Vec<Tick>,
    places: FxHashMap<EntityId, usize>,
    cells: Cells<EntityId>,
    returns: BTreeSet<(Duration, EntityId)>,
    /// Those that are new or have changed, and may have to wake.
    stirred: Vec<EntityId>,
}

impl Default for Sleepers {
    fn default() -> Self {
        let (all, edited, places, returns, stirred) = Default::default();
        Self { all, edited, places, cells: Cells::new(CELL_M), returns, stirred }
    }
}

impl Sleepers {
    pub(super) fn len(&self) -> usize {
        self.all.len()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Entity> {
        self.all.iter().map(|(_, sleeper)| &sleeper.entity)
    }

    pub(super) fn edited_since(&self, tick: Tick) -> impl Iterator<Item = &Entity> {
        let places = self.edited.iter().enumerate().filter(move |&(_, &edited)| edited >= tick);
        places.filter_map(|(place, _)| Some(&self.all.get(place)?.entity))
    }

    pub(super) fn get(&self, id: EntityId) -> Option<&Entity> {
        Some(&self.all[*self.places.get(&id)?].entity)
    }

    /// For what need not be saved.
    pub(super) fn get_mut(&mut self, id: EntityId) -> Option<&mut Entity> {
        Some(&mut self.all[*self.places.get(&id)?].entity)
    }

    pub(super) fn edit(&mut self, id: EntityId, now: Tick) -> Option<&mut Entity> {
        let place = *self.places.get(&id)?;
        self.edited[place] = now;
        self.stir(id);
        let entity = &mut self.all[place].entity;
        entity.edited = now;
        Some(entity)
    }

    pub(super) fn stir(&mut self, id: EntityId) {
        if self.stirred.last() != Some(&id) {
            self.stirred.push(id);
        }
    }

    pub(super) fn insert(&mut self, entity: Entity) {
        let (id, edited) = (entity.id, entity.edited);
        let filed_at = entity.returns_at.is_none().then(|| entity.position());
        match entity.returns_at {
            Some(time) => _ = self.returns.insert((time, id)),
            None => self.cells.insert(entity.position(), id),
        }
        let place = self.all.insert(Sleeper { entity, filed_at });
        self.places.insert(id, place);
        self.edited.resize(self.edited.len().max(place + 1), Tick(0));
        self.edited[place] = edited;
    }

    pub(super) fn remove(&mut self, id: EntityId) -> Option<Entity> {
        let Sleeper { entity, filed_at } = self.all.remove(self.places.remove(&id)?);
        if let Some(position) = filed_at {
            self.cells.remove(position, id);
        }
        if let Some(time) = entity.returns_at {
            self.returns.remove(&(time, id));
        }
        Some(entity)
    }

    pub(super) fn drain(&mut self) -> impl Iterator<Item = Entity> + use<> {
        std::mem::take(self).all.into_iter().map(|(_, sleeper)| sleeper.entity)
    }

    pub(super) fn stirred_mut(&mut self) -> &mut Vec<EntityId> {
        &mut self.stirred
    }

    /// Files those that the rules have moved under their new places, and returns all that may have to wake.
    pub(super) fn take_stirred(&mut self) -> Vec<EntityId> {
        let mut stirred = std::mem::take(&mut self.stirred);
        stirred.retain(|id| {
            let Some(Sleeper { entity, filed_at }) = self.places.get(id).map(|&place| &mut self.all[place]) else {
                return false;
            };
            if let Some(before) = filed_at.filter(|&before| before != entity.position()) {
                self.cells.remove(before, *id);
                self.cells.insert(*filed_at.insert(entity.position()), *id);
            }
            filed_at.is_some()
        });
        stirred
    }

    pub(super) fn cells(&self) -> &Cells<EntityId> {
        &self.cells
    }

    /// The first of those whose time to respawn has come.
    pub(super) fn next_return(&self, now: Duration) -> Option<EntityId> {
        self.returns.first().filter(|&&(time, _)| time <= now).map(|&(_, id)| id)
    }
}

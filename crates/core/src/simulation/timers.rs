//! Finds the timers that are due. The timers themselves are in their entities, and move and are saved with them.

use std::collections::BTreeSet;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tickmesh_wire::EntityId;

use super::entity::Entity;
use super::scene::Scene;

/// Timers of one entity. Past it, a new one is refused.
const MAX_TIMERS: usize = 256;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Timers(BTreeSet<(Duration, EntityId)>);

impl Timers {
    /// Returns false if the entity has too many.
    pub(super) fn set(&mut self, entity: &mut Entity, due: Duration, message: Bytes) -> bool {
        if entity.timers.len() >= MAX_TIMERS {
            return false;
        }
        entity.timers.push((due, message));
        self.0.insert((due, entity.id));
        true
    }

    /// Removes the timers that are chosen, and returns how many.
    pub(super) fn cancel(&mut self, entity: &mut Entity, mut is_chosen: impl FnMut(&[u8]) -> bool) -> usize {
        let before = entity.timers.len();
        self.remove_entity(entity);
        entity.timers.retain(|(_, message)| !is_chosen(message));
        self.add_entity(entity);
        before - entity.timers.len()
    }

    pub(super) fn add_entity(&mut self, entity: &Entity) {
        self.0.extend(entity.timers.iter().map(|&(due, _)| (due, entity.id)));
    }

    pub(super) fn remove_entity(&mut self, entity: &Entity) {
        for &(due, _) in &entity.timers {
            self.0.remove(&(due, entity.id));
        }
    }

    /// The earliest that are due, up to a limit.
    pub(super) fn due(&self, now: Duration, limit: usize) -> Vec<(Duration, EntityId)> {
        self.0.range(..=(now, EntityId(u64::MAX))).take(limit).copied().collect()
    }

    /// Takes an entity's messages for one time.
    pub(super) fn take(&mut self, due: Duration, id: EntityId, scene: &mut Scene) -> Vec<Bytes> {
        self.0.remove(&(due, id));
        let Some(entity) = scene.own_mut(id) else { return Vec::new() };
        entity.timers.extract_if(.., |(at, _)| *at == due).map(|(_, message)| message).collect()
    }
}

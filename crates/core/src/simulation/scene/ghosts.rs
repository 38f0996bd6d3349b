//! Keeps a scene's ghosts as the zones that own their entities last told of them.

use std::sync::Arc;
use std::time::Duration;

use tickmesh_wire::{EntityId, Tick};

use super::Scene;
use crate::format::audience::Audience;
use crate::format::entity::Ghost;
use crate::format::peer::Sighting;
use crate::simulation::Entity;

/// A ghost that has not been told of for this long is out of sight, or its zone is down.
const GHOST_LIFETIME: Duration = Duration::from_millis(1_800);

/// Makes or updates a ghost. No own entity has its id.
pub(in crate::simulation) fn update(
    scene: &mut Scene,
    ghost: Ghost,
    sighting: Sighting,
    audience: Option<&Arc<Audience>>,
) {
    let Sighting { id, kind, epoch, owner, records } = sighting;
    let place = *scene.places.entry(id).or_insert_with(|| {
        scene.characters += usize::from(id.is_character());
        scene.entities.insert(Entity::new_ghost(id, kind, ghost))
    });
    scene.end = scene.end.max(place + 1);
    let entity = &mut scene.entities[place];
    let tick = entity.track.latest().map(|record| record.tick);
    let warp = entity.track.latest().map(|record| record.state.transform.warp);
    entity.epoch = epoch;
    entity.ghost = Some(ghost);
    entity.owner = owner;
    entity.track.extend(records, scene.site.rate());
    entity.follow_track();
    let revision = |audience: &Arc<Audience>| audience.revision;
    if audience.map(revision) > entity.audience.as_ref().map(revision) {
        entity.audience = audience.cloned();
        scene.writer.note_fresh(place);
    }
    scene.writer.note_changed(place);
    scene.locate(place);
    let Some(latest) = scene.entities[place].track.latest() else { return };
    if warp != Some(latest.state.transform.warp) {
        scene.writer.note_fresh(place);
    }
    if tick != Some(latest.tick) {
        scene.sync_body(id);
    }
}

pub(in crate::simulation) fn stale(scene: &Scene, now: Tick) -> Vec<EntityId> {
    let oldest = now - scene.site.rate().ticks_in(GHOST_LIFETIME);
    scene.iter().filter(|it| it.ghost.is_some_and(|ghost| ghost.heard < oldest)).map(|it| it.id).collect()
}

//! Changes who sees what, and gets ghosts of the entities that players keep in view from afar.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tickmesh_wire::{EntityId, Tick, ZoneId};

use super::Simulation;
use crate::format::audience::{Audience, Visibility};
use crate::format::effect::Effect;

/// The longest that each list of an audience can be.
const MAX_ENTRIES: usize = 64;
/// How often a zone asks to go on hearing of an entity.
const RENEWAL: Duration = Duration::from_secs(1);
/// How often it asks for one that it has not found. Such a search goes to every zone.
const RETRY: Duration = Duration::from_secs(4);
/// How long the owner tells it after each request.
const LEASE: Duration = Duration::from_secs(3);

/// Changes an own entity's audience. Returns false if it is not this zone's, or if a list would be too long.
pub(super) fn change(simulation: &mut Simulation, id: EntityId, edit: impl FnOnce(&mut Audience)) -> bool {
    let Some(entity) = simulation.scene.own(id) else { return false };
    let before = entity.audience.as_deref().cloned().unwrap_or_default();
    let mut audience = before.clone();
    edit(&mut audience);
    let listed = match &audience.visibility {
        Visibility::Everyone => 0,
        Visibility::Only(groups) | Visibility::Except(groups) => groups.len(),
    };
    let is_solid = simulation.rules.kind(entity.kind).info.solid.is_some();
    if [listed, audience.shown.len(), audience.groups.len(), audience.kept.len()].iter().any(|&len| len > MAX_ENTRIES) {
        simulation
            .mistakes
            .note(format!("the rules gave an entity over {MAX_ENTRIES} groups, or entities to keep in view"));
        return false;
    } else if is_solid && audience.visibility != Visibility::Everyone {
        simulation.mistakes.note("the rules hid a solid entity, which clients must see in order to predict".into());
        return false;
    } else if audience != before {
        simulation.scene.set_audience(id, Audience { revision: before.revision.saturating_add(1), ..audience });
    }
    true
}

/// Adds something to a list that lacks it, or takes it out.
pub(super) fn set_listed<T: PartialEq>(list: &mut Vec<T>, item: T, is_listed: bool) {
    if !is_listed {
        list.retain(|other| *other != item);
    } else if !list.contains(&item) {
        list.push(item);
    }
}

#[derive(Default)]
pub(super) struct Watches {
    /// For each entity that is kept in view here, when its owner was last asked for it.
    asked: BTreeMap<EntityId, Duration>,
    /// The own entities that other zones may have asked for.
    watched: BTreeSet<EntityId>,
}

impl Watches {
    pub(super) fn add_watched(&mut self, id: EntityId) {
        self.watched.insert(id);
    }

    pub(super) fn watched(&self) -> impl Iterator<Item = EntityId> {
        self.watched.iter().copied()
    }
}

/// Has an own entity's ghost sent to a zone of the same map for a while.
pub(super) fn handle_watch(simulation: &mut Simulation, id: EntityId, zone: ZoneId) {
    let (site, until) = (&simulation.site, simulation.tick + simulation.site.rate().ticks_in(LEASE));
    let is_of_map = !site.is_instance() && zone != site.id() && site.map().zones.iter().any(|area| area.id == zone);
    if let Some(watchers) = simulation.scene.watchers_mut(id).filter(|_| is_of_map) {
        watchers.retain(|&(other, _)| other != zone);
        watchers.push((zone, until));
        simulation.watches.add_watched(id);
    }
}

/// Asks for what this zone's players keep in view, and forgets the requests of others that have run out.
pub(super) fn tend_watches(simulation: &mut Simulation) {
    let now = simulation.time();
    let Simulation { scene, watches, players, site, tick, .. } = simulation;
    let is_current = |&(_, until): &(ZoneId, Tick)| until > *tick;
    watches.watched.retain(|&id| {
        scene.watchers_mut(id).is_some_and(|watchers| {
            watchers.retain(is_current);
            !watchers.is_empty()
        })
    });
    if site.is_instance() || site.map().zones.len() == 1 {
        return;
    }
    let audiences = players.iter().filter_map(|(id, _)| scene.get(id)?.audience.as_ref());
    let wanted: BTreeSet<_> =
        audiences.flat_map(|it| &it.kept).filter(|&&id| scene.own(id).is_none()).copied().collect();
    watches.asked.retain(|id, _| wanted.contains(id));
    let zone = site.id();
    for id in wanted {
        let interval = if simulation.scene.get(id).is_some() { RENEWAL } else { RETRY };
        if simulation.watches.asked.get(&id).is_none_or(|&asked| now >= asked + interval) {
            simulation.watches.asked.insert(id, now);
            simulation.post(id, Effect::Watch(zone));
        }
    }
}

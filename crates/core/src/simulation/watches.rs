//! Gets ghosts of the entities that players keep in view from afar.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tickmesh_wire::{EntityId, Tick, ZoneId};

use super::Simulation;
use crate::format::effect::Effect;
use crate::format::layout::home_of;

/// How often a zone asks to go on hearing of an entity.
const RENEWAL: Duration = Duration::from_secs(1);
/// The search for one that it has not found goes to every zone, so each waits twice as long as the last, up to this.
const MAX_RETRY: Duration = Duration::from_secs(16);
/// How long the owner tells it after each request.
const LEASE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct Watches {
    /// For each entity that is kept in view here.
    asked: BTreeMap<EntityId, Request>,
    /// The own entities that other zones may have asked for.
    watched: BTreeSet<EntityId>,
}

#[derive(Default)]
struct Request {
    sent_at: Duration,
    /// Until the next, if the entity has not been found.
    wait: Duration,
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
pub(super) fn handle_request(simulation: &mut Simulation, id: EntityId, zone: ZoneId) {
    let (site, until) = (&simulation.site, simulation.tick + simulation.site.rate().ticks_in(LEASE));
    let is_of_map =
        !site.is_instance() && zone != site.id() && site.map().zones.iter().any(|area| area.id == home_of(zone));
    if let Some(watchers) = simulation.scene.watchers_mut(id).filter(|_| is_of_map) {
        watchers.retain(|&(other, _)| other != zone);
        watchers.push((zone, until));
        simulation.watches.add_watched(id);
    }
}

/// Asks for what this zone's players keep in view, and forgets the requests of others that have run out.
pub(super) fn tend(simulation: &mut Simulation) {
    let now = simulation.time();
    let Simulation { scene, watches, players, site, territory, tick, .. } = simulation;
    let is_current = |&(_, until): &(ZoneId, Tick)| until > *tick;
    watches.watched.retain(|&id| {
        scene.watchers_mut(id).is_some_and(|watchers| {
            watchers.retain(is_current);
            !watchers.is_empty()
        })
    });
    let audiences = players.iter().filter_map(|(id, _)| scene.get(id)?.audience.as_ref());
    let mut wanted: BTreeSet<_> = audiences.flat_map(|it| &it.kept).copied().collect();
    for id in wanted.extract_if(.., |&id| scene.own(id).is_some()).collect::<Vec<_>>() {
        scene.keep_awake(id, *tick + site.rate().ticks_in(LEASE));
    }
    if territory.is_whole_map() {
        return;
    }
    watches.asked.retain(|id, _| wanted.contains(id));
    let zone = site.id();
    for id in wanted {
        let request = simulation.watches.asked.entry(id).or_default();
        if simulation.scene.get(id).is_some() {
            request.wait = RENEWAL;
        }
        if now >= request.sent_at + request.wait {
            *request = Request { sent_at: now, wait: (2 * request.wait).clamp(RENEWAL, MAX_RETRY) };
            simulation.post(id, Effect::Watch(zone));
        }
    }
}

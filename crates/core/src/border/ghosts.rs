//! Chooses what other zones are told of this one's entities: those near their borders, and those that they ask for.

use std::time::Duration;

use tickmesh_wire::entity::Transform;
use tickmesh_world::Rect;

use crate::format::peer::{GhostNews, Sighting};
use crate::frame::Ticks;
use crate::simulation::{Entity, Simulation};

/// A resting entity is told of again this often, so that lost news is made good.
const REPEAT: Duration = Duration::from_millis(500);

/// What one pass has to tell.
pub(super) struct Teller<'a> {
    simulation: &'a Simulation,
    ticks: Ticks,
    period: u64,
}

impl<'a> Teller<'a> {
    pub(super) fn new(simulation: &'a Simulation, ticks: Ticks) -> Self {
        Self { simulation, ticks, period: simulation.site().rate().ticks_in(REPEAT) as u64 }
    }

    pub(super) fn is_due(&self, entity: &Entity) -> bool {
        entity.changed >= self.ticks.first
            || self.ticks.last.0.wrapping_add(entity.id.0) % self.period < self.ticks.count()
    }

    pub(super) fn tell_neighbour(&self, neighbour: Rect, news: &mut GhostNews) {
        let sight_m = self.simulation.site().sight_m();
        let is_near = |position| neighbour.distance_m(position) <= sight_m;
        for entity in self.simulation.scene().iter_own().filter(|entity| self.is_due(entity)) {
            // The place before counts too, so that the neighbour sees a teleport away.
            let was_near = |before: &Transform| match before.platform() {
                Some(_) => entity.motion.ride.is_none(),
                None => is_near(before.position_m()),
            };
            if is_near(entity.position())
                || entity.changed >= self.ticks.first && entity.track.previous().is_some_and(was_near)
            {
                self.tell(entity, news);
            }
        }
    }

    pub(super) fn tell(&self, entity: &Entity, news: &mut GhostNews) {
        let Entity { id, kind, epoch, owner, .. } = *entity;
        news.seen.push(Sighting { id, kind, epoch, owner, records: entity.track.since(self.ticks.first - 1) });
        if let Some(audience) = &entity.audience {
            news.audiences.insert(id, audience.clone());
        }
    }
}

//! Brings a placed entity back to its marker some time after it was despawned.
//!
//! It stays one entity with one row meanwhile, out of everyone's sight. So no crash or border can double it.

use std::time::Duration;

use tickmesh_wire::EntityId;

use super::rules::Hook;
use super::{Output, Simulation, areas, markers};
use crate::tally::Count;

/// Those that come back in one tick. The others are late.
const MAX_PER_TICK: usize = 256;

/// Takes an own entity out of the world until a time has passed. It keeps its state, and what it awaits of the ledger.
pub(super) fn withdraw(simulation: &mut Simulation, id: EntityId, delay: Duration) {
    if simulation.scene.own(id).is_none_or(|entity| entity.returns_at.is_some()) {
        return;
    }
    areas::leave_all(simulation, id);
    let Some(mut entity) = simulation.discard(id) else { return };
    simulation.outputs.push(Output::Removed(id, entity.epoch));
    entity.forget_life(&simulation.rules);
    entity.returns_at = Some(simulation.time().saturating_add(delay));
    simulation.scene.insert(entity);
}

pub(super) fn bring_back(simulation: &mut Simulation) {
    for _ in 0..MAX_PER_TICK {
        let Some(id) = simulation.scene.sleepers().next_return(simulation.time()) else { return };
        let mut entity = simulation.discard(id).expect("it is among the sleepers");
        // The rules may have changed it since, as in the hook of its last payment.
        entity.forget_life(&simulation.rules);
        entity.returns_at = None;
        if let Some(marker) = simulation.site.marker_of(&entity) {
            entity.motion = markers::motion_at(marker);
            entity.note_warp();
        }
        simulation.scene.insert(entity);
        simulation.tally.add(Count::Respawns, 1);
        simulation.run(Hook::Placed(id, true));
    }
}

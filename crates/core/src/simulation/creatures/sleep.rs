//! Decides which creatures are awake.

use tickmesh_wire::EntityId;

use crate::frame::LEAVE_MARGIN_M;
use crate::simulation::{Entity, Simulation, areas};

/// A creature wakes this far beyond the edge of a player's view, and farther before a fast one. Across a border it
/// cannot be more, since the player is no ghost yet.
const WAKE_MARGIN_M: f32 = LEAVE_MARGIN_M + 4.0;
const WAKE_AHEAD_S: f32 = 0.3;
/// It sleeps only this much farther out, so that it does not do both by turns.
const SLEEP_MARGIN_M: f32 = 6.0;

fn wake_radius_m(simulation: &Simulation) -> f32 {
    simulation.site.world().view_radius_m + WAKE_MARGIN_M
}

/// Notes where the players are, and wakes what they are about to see.
pub(super) fn wake_near_players(simulation: &mut Simulation) {
    let radius_m = wake_radius_m(simulation);
    let Simulation { scene, creatures, .. } = simulation;
    let mut woken = Vec::new();
    creatures.players.clear();
    for player in scene.iter().filter(|entity| entity.id.is_character()) {
        creatures.players.insert(player.position(), player.id);
        let ahead_m = player.motion.velocity_m_s().length() as f32 * WAKE_AHEAD_S;
        woken.extend(scene.sleepers().cells().near(player.position(), radius_m + ahead_m).map(|(_, id)| id));
    }
    for id in woken {
        scene.wake(id);
    }
}

fn has_cause_to_wake(simulation: &Simulation, creature: &Entity, radius_m: f32) -> bool {
    let position = creature.position();
    creature.mind.as_ref().is_some_and(|mind| mind.is_busy(simulation.tick))
        || !creature.watchers.is_empty()
        || creature.status.as_ref().is_some_and(|status| status.is_counting())
        || creature.motion.ride.is_some()
        || simulation.territory.next_owner(position).is_some()
        || simulation.creatures.players.near(position, radius_m).next().is_some()
}

/// Wakes those that are new or that the rules have changed, if there is cause.
pub(super) fn wake_stirred(simulation: &mut Simulation) {
    let radius_m = wake_radius_m(simulation);
    for id in simulation.scene.take_stirred() {
        if simulation.scene.sleepers().get(id).is_some_and(|it| has_cause_to_wake(simulation, it, radius_m)) {
            simulation.scene.wake(id);
        } else {
            areas::note_sleeper(simulation, id);
        }
    }
}

pub(super) fn consider(simulation: &mut Simulation, id: EntityId) {
    let radius_m = wake_radius_m(simulation) + SLEEP_MARGIN_M;
    if simulation.scene.own(id).is_some_and(|creature| !has_cause_to_wake(simulation, creature, radius_m)) {
        simulation.scene.put_to_sleep(id);
    }
}

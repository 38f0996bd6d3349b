//! Tells the rules when a player comes within a creature's range, and when it has left that.

use smallvec::SmallVec;
use tickmesh_wire::EntityId;

use crate::simulation::Simulation;
use crate::simulation::rules::Hook;

/// Players that one creature senses. It takes on the nearest first, so that a crowd does not cost the square of its size.
const MAX_SENSED: usize = 16;
/// One leaves the range this much farther out than it came in, so that one at the edge does not do both by turns.
const LEAVE_MARGIN_M: f32 = 1.0;

pub(super) fn read(simulation: &mut Simulation, place: usize) {
    let Simulation { scene, creatures, rules, site, .. } = &*simulation;
    let Some((creature, mind)) = scene.at(place).and_then(|it| Some((it, it.mind.as_ref()?))) else { return };
    let Some(range_m) = rules.kind(creature.kind).sense_range_m else { return };
    // Farther off, it would be asleep.
    let range_m = range_m.min(site.world().view_radius_m);
    let (id, position, sensed) = (creature.id, creature.position(), &mind.intent.sensed);
    let distance_m = |player: EntityId| scene.get(player).map_or(f32::MAX, |it| it.position().distance(position));
    let gone = sensed.iter().copied().filter(|&player| distance_m(player) > range_m + LEAVE_MARGIN_M);
    let mut changes: SmallVec<[_; 4]> = gone.map(|player| (player, false)).collect();
    let room = MAX_SENSED.saturating_sub(sensed.len() - changes.len());
    if room > 0 {
        let near = creatures.players.near(position, range_m + LEAVE_MARGIN_M).filter(|(_, it)| !sensed.contains(it));
        let mut new: Vec<_> = near.map(|(_, it)| (distance_m(it), it)).filter(|&(m, _)| m <= range_m).collect();
        new.sort_by(|a, b| a.0.total_cmp(&b.0));
        changes.extend(new.into_iter().take(room).map(|(_, player)| (player, true)));
    }
    for (player, is_in_range) in changes {
        // A hook may have despawned it.
        let creature = simulation.scene.at_mut(place).filter(|creature| creature.id == id);
        let Some(mind) = creature.and_then(|creature| creature.mind.as_mut()) else { return };
        mind.intent.sensed.retain(|&other| other != player);
        if is_in_range {
            mind.intent.sensed.push(player);
        }
        simulation.run(Hook::Sensed(id, player, is_in_range));
    }
}

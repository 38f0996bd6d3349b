//! Checks what players in a crowd say that they had in their sights.

use glam::Vec3;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tickmesh_wire::motion::STEPS_PER_M;
use tickmesh_wire::{EntityId, InputNumber, Tick};

use super::{Entity, Simulation};
use crate::frame::Aiming;
use crate::tally::Count;

/// An entity where a player drew it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Drawn {
    pub(super) entity: EntityId,
    pub(super) position: Vec3,
    /// When it really was nearest to there.
    pub(super) tick: f64,
    /// The earliest that it, and so whatever is nearer, can have been drawn at.
    pub(super) oldest: f64,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Aims {
    /// For the inputs of this pass.
    #[serde(skip)]
    claims: FxHashMap<(EntityId, InputNumber), Aiming>,
    /// For each player's latest input.
    accepted: FxHashMap<EntityId, Drawn>,
}

impl Aims {
    pub(super) fn begin_pass(&mut self, claims: Vec<(EntityId, InputNumber, Aiming)>) {
        self.claims = claims.into_iter().map(|(player, number, aiming)| ((player, number), aiming)).collect();
    }

    pub(super) fn of(&self, player: EntityId) -> Option<Drawn> {
        self.accepted.get(&player).copied()
    }

    pub(super) fn forget(&mut self, player: EntityId) {
        self.accepted.remove(&player);
    }
}

/// Takes the aim of a player's input, if it has one. `seen` is the tick at which it drew the near tier.
pub(super) fn note_input(simulation: &mut Simulation, player: EntityId, number: InputNumber, seen: f64) {
    simulation.aims.forget(player);
    let Some(aiming) = simulation.aims.claims.remove(&(player, number)) else { return };
    // One that has gone or hidden meanwhile is no false claim.
    let is_shown = |target: &&Entity| simulation.scene.access(player, target.id).is_some();
    let Some(target) = simulation.scene.present(aiming.aim.entity).filter(is_shown) else { return };
    match find_on_way(simulation, target, aiming, seen) {
        Some(drawn) => _ = simulation.aims.accepted.insert(player, drawn),
        None => simulation.tally.add(Count::RefusedAims, 1),
    }
}

fn find_on_way(simulation: &Simulation, target: &Entity, aiming: Aiming, seen: f64) -> Option<Drawn> {
    let position = (aiming.aim.position.as_dvec3() / STEPS_PER_M).as_vec3();
    let (surroundings, oldest) = (simulation.surroundings(seen), seen - f64::from(aiming.max_lag_ticks));
    let records = target.track.records_from(Tick(oldest as u64)).enumerate();
    let gaps =
        records.take_while(|(index, it)| *index == 0 || it.tick.0 as f64 <= seen + 1.0).map(|(index, record)| {
            let (state, tick) = (&record.state.transform, record.tick.0 as f64);
            let point = state.position_m();
            let place = state.platform().map_or(point, |platform| surroundings.point_on(platform, point));
            // It passed the places between two records, and before the first it can have come from any side.
            let unknown_ticks = if index == 0 { (tick - oldest).max(0.5) } else { 0.5 };
            let slack_m = state.velocity_m_s().length() * (unknown_ticks * surroundings.rate.seconds()) as f32;
            (place.distance(position) - slack_m, tick)
        });
    let (gap_m, tick) = gaps.min_by(|a, b| a.0.total_cmp(&b.0))?;
    (gap_m <= aiming.tolerance_m).then_some(Drawn { entity: target.id, position, tick, oldest })
}

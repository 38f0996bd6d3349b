//! Brings a harness to a tick of a recording.

use std::sync::Arc;

use tickmesh_wire::Tick;

use crate::hosting::LoadedWorld;
use crate::memory_store::MemoryStore;
use crate::replay::{Pass, Replay};
use crate::simulation::Simulation;
use crate::simulation::rules::Rules;
use crate::zone::Env;

/// What a zone needs in order to take over a simulation.
pub(super) fn stage(simulation: &Simulation, rules: Arc<Rules>) -> (Env, LoadedWorld, MemoryStore) {
    let (site, mut store) = (simulation.site(), MemoryStore::default());
    store.add_populated_zone(site.id(), site.map_index(), simulation.territory().layouts());
    let LoadedWorld { world, placements, .. } = site.loaded();
    (Env { world, rules, placements, token_key: [0; 32], threads: 1 }, site.loaded(), store)
}

/// A zone that was late ran several ticks at once, so this may go a few past.
pub(super) fn run_to(replay: &mut Replay, tick: Tick, mut take: impl FnMut(Pass)) {
    assert!(replay.tick() <= tick, "the recording is at tick {} already", replay.tick().0);
    while replay.tick() < tick {
        match (replay.next_pass().unwrap_or_else(|why| panic!("{why}")), replay.panic()) {
            (Some(pass), _) => take(pass),
            (None, Some(panic)) if panic.is_repeated => {
                panic!("the rules panicked at tick {}: {}", panic.tick.0, panic.message)
            }
            (None, _) => assert!(replay.tick() >= tick, "the recording ends at tick {}", replay.tick().0),
        }
    }
}

//! Gives each happening that is due to the server, the bot or the database that it is for.

use std::time::Duration;

use tickmesh_core::cluster::worlds::{WorldOutcome, WorldTask};
use tickmesh_wire::ServerId;

use super::Sim;
use super::invariants::Subject;
use super::network::{Happening, Input};
use super::stopwatch::Job;

const STORE_RETRY: Duration = Duration::from_millis(500);

pub(super) fn handle(sim: &mut Sim, happening: Happening) {
    match happening {
        Happening::At(id, input) => deliver(sim, id, input),
        Happening::Bot(index) => wake_bot(sim, index),
        Happening::Store(from, fence, id, request) => sim.network.answer(&mut sim.store, from, fence, id, request),
        Happening::LateCommit(fence, request) => _ = sim.store.execute(fence, request),
        Happening::ActorStore(from, id, request) => sim.network.answer_actors(&mut sim.store, from, id, request),
        Happening::LateActorCommit(request) => _ = sim.store.execute_for_actors(request),
        Happening::WorldTask(server, task) => do_world_task(sim, server, task),
        Happening::Plan => {
            let world = sim.world();
            let Sim { control, network, store, records, settings, .. } = sim;
            records.stopwatch.time(Job::Rounds, || control.plan(network, store, &world, *settings));
            check_invariants(sim);
        }
    }
}

fn do_world_task(sim: &mut Sim, server: ServerId, task: WorldTask) {
    let now = sim.now();
    if sim.processes.frozen_until(server).is_none() {
        return;
    } else if !sim.network.faults().has_store(now) {
        return sim.network.schedule(now + STORE_RETRY, Happening::WorldTask(server, task));
    }
    let (number, outcome) = match task {
        WorldTask::Load(offer) => match sim.worlds.open(offer.pack) {
            Ok(world) => (offer.number, WorldOutcome::Loaded(world)),
            Err(error) => (offer.number, WorldOutcome::Failed(error.to_string())),
        },
        WorldTask::Place(number, world) => {
            let placements = sim.store.place(&world, &sim.env.rules);
            (number, WorldOutcome::Placed(world, placements))
        }
    };
    sim.network.schedule(now, Happening::At(server, Input::World(number, outcome)));
}

fn deliver(sim: &mut Sim, id: ServerId, input: Input) {
    let Sim { network, processes, control, store, bots, records, .. } = sim;
    let Some(until) = processes.frozen_until(id) else { return };
    if until > network.now() {
        // A process that wakes reads what has waited before it catches up.
        let at = if matches!(input, Input::Wake) { until + Duration::from_micros(1) } else { until };
        network.schedule(at, Happening::At(id, input));
    } else if matches!(input, Input::Heartbeat) {
        records.stopwatch.time(Job::Heartbeats, || control.heartbeat(network, store, processes, id));
    } else {
        processes.handle_input(network, store, bots, records, id, input);
    }
}

fn wake_bot(sim: &mut Sim, index: usize) {
    let now = sim.now();
    if !sim.bots.take_wake(now, index) {
        return;
    }
    let character = sim.bots.character(index);
    sim.bots.serve_download(now, index, &sim.worlds);
    let bot = sim.bots.get_mut(index);
    if bot.update(now) {
        sim.records.note_frame(index, bot);
        if let Err(what) = sim.invariants.check_broadcasts(character, std::mem::take(&mut bot.broadcasts)) {
            sim.fail(what);
        }
    }
    if sim.bots.get_mut(index).wants_token(now) {
        let world = sim.world();
        let token = sim.control.issue_token(&mut sim.network, &sim.store, &world, character);
        sim.bots.get_mut(index).handle_token(now, token.as_deref());
    }
    sim.bots.transmit(&mut sim.network, index);
}

fn check_invariants(sim: &mut Sim) {
    let Sim { network, processes, store, bots, worlds, invariants, records, .. } = sim;
    let cluster = Subject { network, processes, store, bots, worlds };
    if let Err(what) = invariants.check(cluster, records.take_setbacks()) {
        sim.fail(what);
    }
    if sim.checks_replays
        && let world = sim.world()
        && let Err(what) = sim.replays.check(sim.processes.awake_zones(sim.network.now()), &world, &sim.env.rules)
    {
        sim.fail(what);
    }
    sim.invariants.send_numbered_messages(sim.network.now(), &mut sim.processes);
}

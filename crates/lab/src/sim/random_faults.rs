//! Breaks a cluster at random, heals it, and demands that it recovers.

use std::time::Duration;

use rand::RngExt;
use rand::seq::IteratorRandom;
use tickmesh_wire::ServerId;

use super::{Broken, Sim};

/// The longest that one random fault lasts.
const LONGEST_FAULT: Duration = Duration::from_secs(12);
/// After the last fault: time for a grace period to pass, a lease to end, and a client to give up and log in again.
const HEALING: Duration = Duration::from_secs(150);

pub(super) fn run(sim: &mut Sim, span: Duration) -> Result<(), Broken> {
    let end = sim.now() + span;
    let zone_servers = sim.zone_servers().len();
    let gateways = sim.gateways().len();
    sim.invariants.set_numbers_messages(true);
    sim.network.faults_mut().set_fails_firsts(true);
    sim.skew_clocks();
    while sim.now() < end {
        let pause = Duration::from_millis(sim.network.rng().random_range(50..5_000));
        sim.run(pause.min(end - sim.now()))?;
        sim.start_missing(zone_servers, gateways);
        break_something(sim);
        publish_something(sim);
        reshape_something(sim);
    }
    sim.set_mishaps(0.0);
    sim.network.faults_mut().set_fails_firsts(false);
    sim.run(LONGEST_FAULT)?;
    sim.start_missing(zone_servers, gateways);
    sim.invariants.set_numbers_messages(false);
    sim.demand_recovery(HEALING)
}

/// The next faults then fall on its steps. A world that is refused is no fault of the cluster's.
fn publish_something(sim: &mut Sim) {
    if sim.fault_worlds.is_empty() || !sim.network.faults().has_control(sim.now()) || sim.network.rng().random_bool(0.6)
    {
        return;
    }
    let world = sim.fault_worlds[sim.network.rng().random_range(0..sim.fault_worlds.len())].clone();
    _ = sim.publish_world(&world);
    for bot in sim.bots.iter_mut() {
        bot.download_time = LONGEST_FAULT.mul_f64(sim.network.rng().random::<f64>().powi(8));
    }
}

/// As an operator would, who is often refused.
fn reshape_something(sim: &mut Sim) {
    if !sim.env.rules.is_elastic() || !sim.network.faults().has_control(sim.now()) || sim.network.rng().random_bool(0.4)
    {
        return;
    }
    if let Some(part) = sim.store.cluster().zones.keys().copied().choose(sim.network.rng()) {
        _ = if sim.network.rng().random_bool(0.55) { sim.split(part) } else { sim.merge(part) };
    }
}

fn break_something(sim: &mut Sim) {
    let span = LONGEST_FAULT.mul_f64(sim.network.rng().random::<f64>().powi(2));
    let mut pick = || sim.processes.ids().choose(sim.network.rng());
    let (Some(one), Some(other)) = (pick(), pick()) else { return };
    match sim.network.rng().random_range(0..12) {
        0 => sim.kill(one),
        // With its machine, so that no connection closes.
        1 => sim.processes.kill(one),
        2 => sim.terminate(one),
        3 | 4 => sim.freeze(one, span),
        5 => sim.part(one, None, span),
        6 => sim.part(one, Some(if other == one { ServerId(0) } else { other }), span),
        7 => sim.stop_store(span),
        8 => sim.stop_control(span),
        9 => {
            let chance = [0.0, 0.0, 0.01, 0.1][sim.network.rng().random_range(0..4)];
            sim.set_mishaps(chance);
        }
        10 => {
            if let Some(bot) = sim.bots.iter_mut().choose(sim.network.rng()) {
                bot.kill_flows();
            }
        }
        _ => {
            let zone = sim.store.cluster().zones.keys().copied().choose(sim.network.rng());
            let to = sim.zone_servers().into_iter().choose(sim.network.rng());
            if let (Some(zone), Some(to)) = (zone, to) {
                sim.move_zone(zone, to);
            }
        }
    }
}

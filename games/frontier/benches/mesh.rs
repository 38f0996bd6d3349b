//! What control does for a large cluster, in simulated time. Each argument is a number of zone servers, which get 20
//! zones each, and a gateway for every four. One of them is killed during the measurement.
#![allow(clippy::disallowed_methods, reason = "a benchmark reads the clock")]

use std::path::Path;
use std::time::{Duration, Instant};

use tickmesh_client::World;
use tickmesh_core::cluster::placement::PLAN_INTERVAL;
use tickmesh_frontier::Frontier;
use tickmesh_lab::{Inspect, Setup, Sim};

const ZONES_PER_SERVER: usize = 20;
const ZONE_M: usize = 200;
const ROUNDS: u32 = 30;

fn grid(zones: usize) -> World {
    let columns = (1..=zones.isqrt()).rev().find(|&columns| zones.is_multiple_of(columns)).unwrap_or(1);
    let half_m = (zones / columns * ZONE_M / 2).min(7_500) as f32;
    let size_m = [columns, zones / columns].map(|count| 2.0 * half_m / count as f32);
    let corner =
        |x: usize, z: usize| [(x as f32 * size_m[0] - half_m).round(), (z as f32 * size_m[1] - half_m).round()];
    let zone = |index: usize| {
        let (x, z) = (index % columns, index / columns);
        format!("{{ name = 'z{index}', min = {:?}, max = {:?} }}", corner(x, z), corner(x + 1, z + 1))
    };
    let zones: Vec<_> = (0..zones).map(zone).collect();
    let text = format!("level.builtin = 'field:{}'\nzones = [{}]", 2.0 * half_m, zones.join(","));
    World::parse(&text, Path::new("grid.toml")).unwrap()
}

fn measure(servers: usize) {
    let mut setup = Setup::new(grid(servers * ZONES_PER_SERVER), Frontier, 1);
    (setup.zone_servers, setup.gateways) = (servers, servers.div_ceil(4));
    let mut sim = Sim::new(setup);
    sim.run(Duration::from_secs(2)).unwrap();
    let (start, bytes, links) = (Instant::now(), sim.control_bytes(), sim.zone_links());
    sim.time_servers(move || start.elapsed());
    sim.kill(sim.zone_servers()[0]);
    let mut longest = Duration::ZERO;
    for _ in 0..ROUNDS {
        let before = sim.control_time().0;
        sim.run(PLAN_INTERVAL).unwrap();
        longest = longest.max(sim.control_time().0 - before);
    }
    assert_eq!(sim.zones().count(), servers * ZONES_PER_SERVER);
    let ((rounds, heartbeats), span_s) = (sim.control_time(), (PLAN_INTERVAL * ROUNDS).as_secs_f64());
    println!(
        "{servers} zone servers, {} zones: {:.0} kB/s of heartbeats; {:.1} ms of CPU a second; a round takes {:.2} ms, \
         and the longest {:.2} ms; {links} of {} pairs of zone servers are linked",
        servers * ZONES_PER_SERVER,
        (sim.control_bytes() - bytes) as f64 / 1e3 / span_s,
        (rounds + heartbeats).as_secs_f64() * 1e3 / span_s,
        (rounds / ROUNDS).as_secs_f64() * 1e3,
        longest.as_secs_f64() * 1e3,
        servers * (servers - 1) / 2,
    );
}

fn main() {
    let sizes: Vec<_> = std::env::args().filter_map(|argument| argument.parse().ok()).collect();
    for servers in if sizes.is_empty() { vec![50, 100, 200] } else { sizes } {
        measure(servers);
    }
}

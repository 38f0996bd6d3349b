//! What a chasing wolf costs in a tick: all of a zone's work with 5,000 of them, less that with none.
#![allow(clippy::disallowed_methods, reason = "a benchmark reads the clock")]

use std::time::Instant;

use tickmesh_core::game::{Angles, Buttons, Harness, Input, Vec3, World};
use tickmesh_frontier::{Frontier, WOLF};

const PLAYERS: u32 = 200;
const PACK: u32 = 25;
const TICKS: u32 = 900;

/// The mean time of a tick in microseconds, and the share of wolves that are running at the end.
fn run(level: &str, spacing_m: f32, pack: u32) -> (f64, f64) {
    let mut world = World::load(level).unwrap();
    let den = |n: u32| {
        let sky = Vec3::new((n % 15) as f32 - 7.0, 0.0, (n / 15) as f32 - 7.0) * spacing_m + Vec3::Y * 100.0;
        sky - Vec3::Y * world.maps[0].level.cast_ray(sky, Vec3::NEG_Y, 200.0).unwrap()
    };
    let dens: Vec<_> = (0..PLAYERS).map(den).collect();
    let marker = |den: &Vec3| format!("{{ name = 'wolf', position = {den}, count = {pack}, spread_m = 8 }},");
    let markers: String = dens.iter().filter(|_| pack > 0).map(marker).collect();
    world = World::parse(&format!("level.builtin = '{level}'\nmarkers = [{markers}]"), "bench.toml".as_ref()).unwrap();
    let mut game = Harness::new(Frontier, world);
    let players: Vec<_> = (0..PLAYERS).map(|n| game.join(&n.to_string())).collect();
    for (&player, &den) in players.iter().zip(&dens) {
        game.cx().teleport(player, den + Vec3::Y, None);
    }
    // Each runs in circles of 8 m, a little faster than its wolves.
    let mut run = |ticks: std::ops::Range<u32>| {
        let start = Instant::now();
        for tick in ticks {
            for &player in &players {
                game.hold(
                    player,
                    Input::new(Buttons::SPRINT, [0, 110], Angles::from_radians(tick as f32 / 35.0, 0.0, 0.0)),
                );
            }
            game.run_ticks(1);
        }
        players.iter().for_each(|&player| _ = game.events(player));
        start.elapsed().as_secs_f64() * 1e6
    };
    run(0..300);
    let tick_us = run(300..300 + TICKS) / f64::from(TICKS);
    let wolves = game.cx().entities(WOLF);
    let running = wolves.iter().filter(|&&wolf| game.cx().motion(wolf).unwrap().velocity_m_s().length() > 1.6).count();
    (tick_us, running as f64 / wolves.len() as f64)
}

fn main() {
    for (level, spacing_m) in [("field:1000", 60.0), ("frontier", 19.0)] {
        let [(without_us, _), (with_us, running)] = [0, PACK].map(|pack| run(level, spacing_m, pack));
        let (each_us, percent) = ((with_us - without_us) / f64::from(PLAYERS * PACK), running * 100.0);
        println!("{level}: {each_us:.2} µs for each wolf, {with_us:.0} µs a tick; {percent:.0}% of them are running");
    }
}

//! Crowds that are all in sight of each other, in simulated time. Arguments are `PLAYERS` or `PLAYERS:CASE`, where a
//! case is `border` for two zones that meet in the middle, or `battle` for every player shooting once a second.
#![allow(clippy::disallowed_methods, reason = "a benchmark reads the clock")]

use std::f32::consts::TAU;
use std::path::Path;
use std::time::{Duration, Instant};

use rand::RngExt;
use tickmesh_client::{Angles, Controls, EntityId, Figure, Vec3, World};
use tickmesh_core::tally::Count;
use tickmesh_frontier::{Event, Frontier, SHOOT};
use tickmesh_lab::{Frame, Inspect, Script, Setup, Sim, Walk};

/// As in the sample's binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const WATCHERS: u32 = 2;
const MARKSMEN: u32 = 14;
const WARM_UP: Duration = Duration::from_secs(5);
const MEASURED: Duration = Duration::from_secs(5);

/// Walks, and shoots one of the nearest 32 where it is drawn, if nobody is in the way.
#[derive(Default)]
struct Marksman {
    walk: Walk,
    shoot_at: Duration,
    pending: Vec<(u16, EntityId)>,
}

impl Script for Marksman {
    fn frame(&mut self, frame: &mut Frame) -> Controls {
        let walk = self.walk.frame(frame);
        let (Some(motion), Some(input), true) =
            (frame.client.predicted(), frame.client.next_input(), frame.now >= self.shoot_at)
        else {
            return walk;
        };
        let feet = motion.position_m().as_vec3();
        let mut near: Vec<_> = frame.client.figures().filter(|it| it.pose.position.distance(feet) < 20.0).collect();
        near.sort_by(|a, b| a.pose.position.distance(feet).total_cmp(&b.pose.position.distance(feet)));
        let Some(target) = near.get(frame.rng.random_range(0..32)) else { return walk };
        let way = target.pose.position - feet;
        let blocks = |other: &Figure| {
            let place = other.pose.position - feet;
            other.id != target.id && place.distance(way * (place.dot(way) / way.length_squared()).clamp(0.0, 1.0)) < 0.4
        };
        if near.iter().any(blocks) {
            return walk;
        }
        self.shoot_at = frame.now + Duration::from_millis(150);
        self.pending.push((input, target.id));
        let [yaw, pitch, _] = Angles::facing(way - Vec3::Y * 0.5).radians();
        Controls::walking([(yaw - walk.yaw).sin(), (yaw - walk.yaw).cos()], yaw, pitch).pressing(SHOOT)
    }

    fn event(&mut self, frame: &mut Frame, event: &tickmesh_client::Event) {
        if let tickmesh_client::Event::Game(json) = event
            && let Ok(Event::Attacked { input, met, .. }) = serde_json::from_slice(json)
            && let Some((_, target)) = self.pending.iter().find(|(number, _)| *number == input)
        {
            frame.score.shots += 1;
            frame.score.hits += u64::from(met.contains(target));
        }
    }
}

/// Walks, and shoots straight ahead about once a second.
#[derive(Default)]
struct Rioter(Walk);

impl Script for Rioter {
    fn frame(&mut self, frame: &mut Frame) -> Controls {
        let controls = self.0.frame(frame);
        if frame.rng.random_bool(1.0 / 30.0) { controls.pressing(SHOOT) } else { controls }
    }
}

fn start(players: u32, case: &str) -> Sim {
    // Its corners are 99 m from its middle.
    let mut text = String::from("view_radius_m = 200\nlevel = { builtin = 'field:140' }\n");
    if case == "border" {
        text +=
            "zones = [{ name = 'w', min = [-70, -70], max = [0, 70] }, { name = 'e', min = [0, -70], max = [70, 70] }]";
    }
    let mut sim = Sim::new(Setup::new(World::parse(&text, Path::new("crowd.toml")).unwrap(), Frontier, 1));
    for index in 0..players {
        let mut bot = sim.bot_setup().with_script(match index {
            _ if (WATCHERS..WATCHERS + MARKSMEN).contains(&index) => || Box::<Marksman>::default(),
            _ if index >= WATCHERS && case == "battle" => || Box::<Rioter>::default(),
            _ => || Box::<Walk>::default(),
        });
        bot.is_observer = index < WATCHERS + MARKSMEN;
        bot.link = "rtt=40ms".parse().unwrap();
        sim.add_bot(bot);
        if index % 1_000 == 999 {
            sim.run(Duration::from_millis(100)).unwrap();
        }
    }
    sim.run(WARM_UP).unwrap();
    sim
}

/// The mean and the longest time of `Client::update` with the trigger held, and the mean of copying every pose.
fn time_client(sim: &mut Sim) -> [f64; 3] {
    let (mut updates_ms, mut copy_ms, mut poses) = (Vec::new(), 0.0, Vec::new());
    let client = sim.bot_mut(0).client_mut().unwrap();
    for frame in 0..12 {
        let controls = Controls::walking([0.0; 2], frame as f32 / 12.0 * TAU, 0.0).pressing(SHOOT);
        let start = Instant::now();
        client.update(client.next_update_at() + Duration::from_micros(10), &controls);
        updates_ms.push(start.elapsed().as_secs_f64() * 1e3);
        let start = Instant::now();
        poses.clear();
        poses.extend(client.figures());
        copy_ms += start.elapsed().as_secs_f64() * 1e3 / 12.0;
    }
    [updates_ms.iter().sum::<f64>() / 12.0, updates_ms.into_iter().fold(0.0, f64::max), copy_ms]
}

fn main() {
    let mut cases: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    if cases.is_empty() {
        cases = ["1000", "10000"].map(String::from).into();
    }
    for name in cases {
        let (players, case) = name.split_once(':').unwrap_or((&name, ""));
        let mut sim = start(players.parse().expect("give a number of players"), case);
        let bytes = |sim: &Sim| sim.bots().map(|bot| bot.client().unwrap().stats().bytes_down).collect::<Vec<_>>();
        let (tally, bytes_before, origin) = (sim.tally().clone(), bytes(&sim), Instant::now());
        sim.time_servers(move || origin.elapsed());
        let (mut fewest, mut zone_ms) = (usize::MAX, Vec::new());
        for _ in 0..MEASURED.as_millis() * 30 / 1_000 {
            let before = sim.zone_time();
            sim.run(Duration::from_secs(1) / 30).unwrap();
            zone_ms.push((sim.zone_time() - before).as_secs_f64() * 1e3 / sim.zones().count() as f64);
            fewest = fewest.min(sim.bot(0).client().unwrap().figures().count());
        }
        let player_ticks = sim.tally().get(Count::PlayerTicks) - tally.get(Count::PlayerTicks);
        let kbit_s = |(after, before): (u64, u64)| (after - before) as f64 / 125.0 / MEASURED.as_secs_f64();
        let down: Vec<_> = bytes(&sim).into_iter().zip(bytes_before).map(kbit_s).collect();
        let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
        let most = |values: &[f64]| values.iter().copied().fold(0.0, f64::max);
        let (report, sighting) = (sim.report(), sim.sighting());
        println!(
            "{name}: {} players, {} corrections, {} handoffs",
            report.connected, report.corrections, report.handoffs
        );
        println!("  in view     at least {fewest}");
        println!(
            "  nearest 32  {:.2} ticks old; {} of {} shots hit",
            report.near_age_ticks, report.score.hits, report.score.shots
        );
        println!("  all         p99 age {} ms; p99 drawn {:.2} m off", report.far_age_ms, sighting.p99_drawn_error_m);
        println!("              no update over {:.2} m off", sighting.max_update_error_m);
        println!("  down        {:.0} kbit/s, and at most {:.0}", mean(&down), most(&down));
        println!("  servers     {:.1} µs a player-tick", sim.server_time().as_secs_f64() * 1e6 / player_ticks as f64);
        println!("  zone        {:.1} ms a tick, and at most {:.1}", mean(&zone_ms), most(&zone_ms));
        let [update_ms, longest_ms, copy_ms] = time_client(&mut sim);
        println!("  client      update {update_ms:.2} ms, and at most {longest_ms:.2}; all poses {copy_ms:.2} ms");
    }
}

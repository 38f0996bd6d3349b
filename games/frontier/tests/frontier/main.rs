//! frontier's rules alone, and played by bots in the simulator.

mod abilities;
mod haven;
mod limits;
mod market;
mod publishing;
mod rules;
mod ships;
mod shots;
mod social;
mod wolves;

use std::time::Duration;

use tickmesh_client::{Client, Delivery, World};
use tickmesh_core::game::Holder;
use tickmesh_frontier::{Command, Event, Frontier};
use tickmesh_lab::{MakeScript, Setup, Sim};
use tickmesh_world::Vec3;

fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

fn start(world: World) -> Sim {
    let mut setup = Setup::new(world, Frontier, 1);
    (setup.zone_servers, setup.gateways) = (2, 1);
    Sim::new(setup)
}

fn crowd(sim: &mut Sim, count: usize, script: MakeScript, link: &str) {
    let mut setup = sim.bot_setup().with_script(script);
    setup.link = link.parse().unwrap();
    (0..count).for_each(|_| _ = sim.add_bot(setup.clone()));
}

fn teleport(sim: &mut Sim, bot: usize, place: Vec3) {
    assert!(sim.teleport(sim.character(bot), "main", place));
}

/// Adds a bot that the test leads.
fn join_at(sim: &mut Sim, link: &str, place: Vec3) -> usize {
    let mut setup = sim.bot_setup();
    setup.link = link.parse().unwrap();
    let bot = sim.add_bot(setup);
    sim.run_until(ms(20_000), |sim| sim.bot(bot).client().is_some_and(Client::is_in_control)).unwrap();
    teleport(sim, bot, place);
    sim.run(ms(4_000)).unwrap();
    bot
}

fn client(sim: &Sim, bot: usize) -> &Client {
    sim.bot(bot).client().unwrap()
}

fn say(sim: &mut Sim, bot: usize, command: &Command) {
    sim.bot_mut(bot)
        .client_mut()
        .unwrap()
        .send_command(Delivery::Reliable, serde_json::to_vec(command).unwrap())
        .unwrap();
}

fn take_events(sim: &mut Sim, bot: usize) -> Vec<Event> {
    let decode =
        |event| if let tickmesh_client::Event::Game(json) = event { serde_json::from_slice(&json).ok() } else { None };
    std::mem::take(&mut sim.bot_mut(bot).events).into_iter().filter_map(decode).collect()
}

#[test]
fn nobody_can_talk_another_off_a_thin_link() {
    let mut sim = start(World::load("field:40").unwrap());
    let (talker, listener) = (join_at(&mut sim, "", Vec3::ZERO), join_at(&mut sim, "rate=24kbit", Vec3::X));
    for _ in 0..2_000 {
        let whisper = Command::Whisper { to: sim.character(listener), text: "x".repeat(950) };
        say(&mut sim, talker, &whisper);
        sim.run(ms(100)).unwrap();
    }
    assert!(sim.bot(listener).is_playing() && (150..210).contains(&take_events(&mut sim, listener).len()));
}

#[test]
fn every_script_at_once_survives_random_faults() {
    for seed in 1..=3 {
        let mut setup = Setup::new(World::load("frontier").unwrap(), Frontier, seed);
        (setup.zone_servers, setup.gateways) = (3, 2);
        let mut sim = Sim::new(setup);
        let mut bot = sim.bot_setup();
        bot.rejoins = true;
        for (_, script) in tickmesh_frontier::scripts::ALL.into_iter().cycle().take(16) {
            sim.add_bot(bot.clone().with_script(script));
        }
        sim.run_with_faults(ms(90_000)).unwrap();
        let score = sim.report().score;
        assert!(score.trades > 0 && score.takeoffs > 0 && score.shots > 0, "{score:?}");
        let gold = (0..16).map(|bot| sim.balance(&Holder::Character(sim.character(bot)), "gold"));
        assert_eq!(gold.sum::<i64>(), 16_000);
    }
}

//! How much, and how often, a player may command and speak.

use tickmesh_client::{Delivery, World};
use tickmesh_core::game::Harness;
use tickmesh_frontier::{Command, Event, Frontier};
use tickmesh_lab::Inspect;
use tickmesh_wire::DropReason;
use tickmesh_world::Vec3;

use crate::{join_at, ms, say, start, take_events};

#[test]
fn a_command_past_1024_bytes_is_dropped() {
    let mut sim = start(World::load("field:40").unwrap());
    let bot = join_at(&mut sim, "", Vec3::ZERO);
    for bytes in [1_025, 1_024] {
        let mut json = serde_json::to_vec(&Command::Say { text: bytes.to_string() }).unwrap();
        json.resize(bytes, b' ');
        sim.bot_mut(bot).client_mut().unwrap().send_command(Delivery::Reliable, json).unwrap();
    }
    sim.run(ms(5_000)).unwrap();
    let text = |event| if let Event::Said { text, .. } = event { Some(text) } else { None };
    assert_eq!(take_events(&mut sim, bot).into_iter().filter_map(text).collect::<Vec<_>>(), ["1024"]);
    assert_eq!(sim.tally().dropped[&DropReason::CommandTooLarge], 1);
}

#[test]
fn commands_past_a_burst_of_20_and_10_a_second_are_dropped() {
    let mut sim = start(World::load("field:40").unwrap());
    let bot = join_at(&mut sim, "", Vec3::ZERO);
    for _ in 0..100 {
        (0..3).for_each(|_| say(&mut sim, bot, &Command::Hostile(true)));
        sim.run(ms(100)).unwrap();
    }
    sim.run(ms(1_000)).unwrap();
    let taken = 300 - sim.tally().dropped[&DropReason::CommandTooOften];
    assert!((116..=123).contains(&taken), "{taken} were taken in 10 s");
}

#[test]
fn saying_and_whispering_share_one_allowance_of_a_burst_and_then_one_a_second() {
    let mut game = Harness::new(Frontier, World::load("field:40").unwrap());
    let [speaker, to] = ["a", "b"].map(|name| game.join(name));
    [speaker, to].into_iter().for_each(|player| game.cx().teleport(player, Vec3::ZERO, None));
    let mut heard_after = |pause, pairs| {
        game.run(pause);
        for _ in 0..pairs {
            game.command(speaker, &Command::Say { text: "hi".into() });
            game.command(speaker, &Command::Whisper { to, text: "hi".into() });
        }
        game.events(to).iter().filter(|event| matches!(event, Event::Said { .. } | Event::Whispered { .. })).count()
    };
    // The ninth of the burst is what the ticks between the first eight earned.
    assert_eq!([heard_after(ms(200), 6), heard_after(ms(1_000), 2)], [9, 1]);
}

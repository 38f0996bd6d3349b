//! What clients are told of other entities, and the channels.

use tickmesh_client::{Delivery, Reason, SendError, Vec3};
use tickmesh_lab::Inspect;
use tickmesh_wire::DropReason;

use crate::probe::{Command, Event, SECRET};
use crate::world::*;

fn grid(count: u32, step_m: f32) -> Vec<Vec3> {
    (0..count).map(|n| at((n % 32) as f32, (n / 32) as f32) * step_m).collect()
}

#[test]
fn a_thousand_events_and_despawns_in_one_tick_all_arrive() {
    let mut sim = start(field(100, 30));
    sim.settings.crowd_limit = 1_024;
    let bot = sim.join_at("rtt=100ms,loss=10%", Vec3::ZERO);
    sim.say(bot, Command::Beacons(grid(1_000, 1.0)));
    sim.wait(secs(20), |sim| sim.sees(bot, "beacon").len() == 1_000);
    sim.say(bot, Command::Burst(1_000));
    sim.say(bot, Command::ClearBeacons);
    sim.wait(secs(20), |sim| sim.sees(bot, "beacon").is_empty() && sim.heard(bot).len() >= 1_000);
    assert_eq!(sim.heard(bot), (0..1_000).map(Event::Number).collect::<Vec<_>>());
    assert!(sim.stats(bot).max_datagram_bytes <= 1_200);
}

#[test]
fn the_view_converges_after_lost_first_states_missing_acks_and_reordering() {
    for hz in RATES {
        for (up, down) in
            [("", "loss=100%"), ("loss=100%", ""), ("reorder=30%", "rtt=200ms,jitter=90ms,reorder=30%,dup=10%")]
        {
            let mut sim = start(field(60, hz));
            let (watcher, mover) = (sim.join_at("", Vec3::ZERO), sim.join_at("", at(-20.0, 5.0)));
            sim.relink(watcher, up, down);
            sim.say(mover, Command::Beacons(grid(20, 0.5)));
            sim.bot_mut(mover).controls = east();
            sim.pass(secs(4));
            sim.bot_mut(mover).controls = Default::default();
            sim.pass(ms(500));
            sim.relink(watcher, "", "");
            let is_true = |sim: &_| {
                Story::sees(sim, watcher, "player").iter().any(|it| it.distance(Story::position(sim, mover)) < 0.01)
            };
            sim.wait(secs(3), |sim| is_true(sim) && sim.sees(watcher, "beacon").len() == 20);
        }
    }
}

#[test]
fn a_resting_player_who_leaves_during_an_outage_goes_and_stays_gone() {
    // With no acks the player is sent whole, which needs no baseline and so could bring it back.
    for up in ["", "loss=100%"] {
        let mut sim = start(field(200, 30));
        let (watcher, leaver) = (sim.join_at("", Vec3::ZERO), sim.join_at("", at(90.0, 90.0)));
        sim.relink(watcher, up, "");
        sim.say(leaver, Command::Teleport(at(2.0, 2.0)));
        sim.wait(secs(1), |sim| sim.sees(watcher, "player").len() == 1);
        // These snapshots, which have the player in them, arrive after those that say it has gone.
        sim.relink(watcher, "loss=100%", "rtt=1800ms");
        sim.say(leaver, Command::Teleport(at(1.0, 1.0)));
        sim.pass(ms(200));
        sim.relink(watcher, "loss=100%", "loss=100%");
        sim.bot_mut(leaver).client_mut().unwrap().disconnect();
        sim.pass(ms(200));
        sim.relink(watcher, "", "");
        sim.wait(ms(400), |sim| sim.sees(watcher, "player").is_empty());
        for _ in 0..600 {
            sim.pass(ms(5));
            assert!(sim.sees(watcher, "player").is_empty(), "it came back");
        }
    }
}

#[test]
fn a_late_ack_of_an_entitys_arrival_is_not_taken_for_one_of_its_leaving() {
    let mut sim = start(field(100, 30));
    let (watcher, maker) = (sim.join_at("", Vec3::ZERO), sim.join(""));
    sim.relink(watcher, "rtt=600ms", "");
    sim.say(maker, Command::Beacons(vec![at(5.0, 5.0)]));
    sim.wait(secs(1), |sim| sim.sees(watcher, "beacon").len() == 1);
    sim.relink(watcher, "rtt=600ms", "loss=100%");
    sim.say(maker, Command::ClearBeacons);
    sim.pass(ms(400));
    assert_eq!(sim.sees(watcher, "beacon").len(), 1, "its leaving was not lost");
    sim.relink(watcher, "", "");
    sim.wait(secs(3), |sim| sim.sees(watcher, "beacon").is_empty());
}

#[test]
fn flickering_at_the_edge_and_living_for_one_tick_leave_no_orphan() {
    let mut sim = start(field(200, 30));
    let bot = sim.join_at("rtt=100ms,jitter=30ms,loss=20%", Vec3::ZERO);
    sim.say(bot, Command::Beacons(vec![at(49.0, 0.0)]));
    for step in 0..200 {
        sim.say(bot, Command::MoveBeacons(at([48.0, 54.0, 51.0][step % 3], 0.0)));
        sim.say(bot, Command::Flash(ms(30) * (step % 4) as u32));
        sim.pass(ms(130));
    }
    sim.say(bot, Command::MoveBeacons(at(45.0, 0.0)));
    sim.wait(secs(3), |sim| sim.sees(bot, "beacon") == [at(45.0, 0.0)]);
    sim.say(bot, Command::MoveBeacons(at(51.0, 0.0)));
    sim.pass(secs(3));
    assert_eq!(sim.sees(bot, "beacon"), [at(51.0, 0.0)], "it left without hysteresis");
    sim.say(bot, Command::MoveBeacons(at(53.0, 0.0)));
    sim.wait(secs(3), |sim| sim.sees(bot, "beacon").is_empty());
}

#[test]
fn a_crowd_limit_keeps_the_nearest_and_as_many_again_in_the_middle_tier() {
    let mut sim = start(field(100, 30));
    sim.settings.crowd_limit = 10;
    let bot = sim.join_at("", Vec3::ZERO);
    sim.say(bot, Command::Beacons((1..=40).rev().map(|x| at(x as f32, 0.0)).collect()));
    sim.pass(secs(2));
    let mut seen: Vec<_> = sim.sees(bot, "beacon").iter().map(|it| it.x as u32).collect();
    seen.sort_unstable();
    assert_eq!(seen, (1..=20).collect::<Vec<_>>());
}

#[test]
fn in_a_crowd_that_does_not_fit_a_snapshot_the_nearest_32_are_in_each_and_the_rest_take_turns() {
    let mut sim = start(field(60, 30));
    (sim.settings.snapshot_bytes, sim.settings.crowd_limit) = (220, 200);
    sim.crowd(200, WALK, "");
    let bot = sim.join_at("", Vec3::ZERO);
    sim.pass(ms(3_000));
    let (mut near, mut waiting) = (0, 0);
    for _ in 0..100 {
        let snapshots = sim.client(bot).stats().snapshots;
        sim.run_until(ms(100), |sim| sim.bot(bot).client().unwrap().stats().snapshots > snapshots).unwrap();
        let mut all: Vec<_> =
            sim.zones().flat_map(|(_, zone)| zone.owned()).filter(|it| it.id != sim.character(bot)).collect();
        all.sort_by(|a, b| a.position.length().total_cmp(&b.position.length()));
        let client = sim.client(bot);
        let tick = client.entities().map(|it| it.newest_tick).max().unwrap();
        for (rank, truth) in all.iter().enumerate() {
            let Some(seen) = client.entity(truth.id) else {
                assert!(rank >= 32, "number {rank} is not in view");
                continue;
            };
            let is_current = seen.newest_position.distance(truth.position) < 0.01;
            assert!(is_current || rank >= 32 && tick - seen.newest_tick < 30, "number {rank} is out of date");
            near += u32::from(rank < 32 && seen.newest_tick == tick);
            waiting += u32::from(!is_current);
        }
    }
    assert!(near > 3_000 && waiting > 1_000, "{near} moved nearby, and {waiting} had to wait");
}

#[test]
fn an_owner_only_field_reaches_nobody_else_on_either_side_of_a_border() {
    let mut sim = cluster();
    let [owner, near, across] = [-5.0, -8.0, 5.0].map(|x| sim.join_at("rtt=50ms,loss=10%", at(x, -20.0)));
    let secret =
        |sim: &tickmesh_lab::Sim, bot| sim.client(bot).entity(sim.character(owner)).unwrap().get(SECRET).unwrap();
    sim.bot_mut(owner).controls = east();
    for value in 1..40 {
        sim.say(owner, Command::Secret(value));
        sim.pass(ms(100));
        assert_eq!((secret(&sim, near), secret(&sim, across)), (0, 0));
    }
    sim.wait(secs(2), |sim| secret(sim, owner) == 39);
    assert!(sim.position(owner).x > 5.0);
}

#[test]
fn an_owner_only_field_that_does_not_change_follows_its_owner_across_a_border() {
    let mut sim = cluster();
    let bots @ [giver, near, across] = [-5.0, -8.0, 5.0].map(|x| sim.join_at("rtt=50ms,loss=10%", at(x, -20.0)));
    sim.say(giver, Command::Secret(7));
    for owner in [Some(giver), Some(near), Some(across), None, Some(giver)] {
        sim.say(giver, Command::Owner(owner.map(|bot| sim.character(bot))));
        sim.pass(secs(2));
        let secrets = bots.map(|bot| sim.client(bot).entity(sim.character(giver)).unwrap().get(SECRET).unwrap());
        assert_eq!(secrets, bots.map(|bot| if owner == Some(bot) { 7 } else { 0 }), "owned by bot {owner:?}");
    }
}

#[test]
fn the_largest_message_goes_both_ways_through_loss() {
    let mut sim = start(field(100, 30));
    let (bot, text) = (sim.join("rtt=100ms,jitter=20ms,loss=20%,dup=5%"), "ü".repeat(131_000));
    sim.say(bot, Command::Echo(text.clone()));
    sim.say(bot, Command::Echo("after".into()));
    sim.wait(secs(120), |sim| {
        sim.bot(bot).events.iter().filter(|it| matches!(it, tickmesh_client::Event::Game(_))).count() == 2
    });
    assert_eq!(sim.heard(bot), [Event::Text(text), Event::Text("after".into())]);
    assert_eq!((sim.stats(bot).corrections, sim.stats(bot).snaps), (0, 0));
    let too_large = sim.bot_mut(bot).client_mut().unwrap().send_command(Delivery::Reliable, vec![0; 256 * 1024 + 1]);
    assert_eq!(too_large, Err(SendError::TooLarge(256 * 1024)));
}

#[test]
fn unreliable_messages_arrive_at_most_once() {
    let mut sim = start(field(100, 30));
    let bot = sim.join("loss=30%,dup=30%");
    for number in 0..200 {
        let json = serde_json::to_vec(&Command::EchoUnreliably(number.to_string())).unwrap();
        sim.bot_mut(bot).client_mut().unwrap().send_command(Delivery::Unreliable, json).unwrap();
        sim.pass(ms(100));
    }
    let mut heard = sim.heard(bot);
    let count = heard.len();
    heard.dedup();
    assert!((70..130).contains(&count) && heard.len() == count, "{count}");
}

#[test]
fn bad_commands_are_dropped_and_counted() {
    let mut sim = start(field(100, 30));
    let bot = sim.join("");
    for json in [b"{\"Nope\":1}".to_vec(), vec![0xFF], vec![b' '; 256 * 1024]] {
        sim.bot_mut(bot).client_mut().unwrap().send_command(Delivery::Reliable, json).unwrap();
    }
    sim.wait(secs(60), |sim| sim.tally().dropped.contains_key(&DropReason::CommandTooLarge));
    (0..500).for_each(|_| sim.say(bot, Command::Burst(1)));
    sim.pass(secs(2));
    let dropped = &sim.tally().dropped;
    assert_eq!(dropped[&DropReason::CommandInvalid], 2);
    assert!(sim.heard(bot).len() >= 60 && dropped[&DropReason::CommandTooOften] > 350, "{dropped:?}");
}

#[test]
fn a_client_that_cannot_keep_up_with_its_events_is_told_so_and_nobody_else_notices() {
    let mut sim = start(field(60, 30));
    let (slow, other) = (sim.join("rate=64kbit"), sim.join(""));
    sim.say(slow, Command::Burst(50_000));
    sim.wait(secs(5), |sim| sim.bot(slow).goodbye().is_some());
    assert_eq!(sim.bot(slow).goodbye().unwrap().reason, Reason::TooSlow);
    assert!(sim.stats(other).max_snapshot_gap < ms(40));
}

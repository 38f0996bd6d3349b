//! Borders, portals, migration and failover.

use tickmesh_client::{Controls, Vec3};
use tickmesh_core::game::Destination;
use tickmesh_core::tally::Count;
use tickmesh_lab::{Inspect, Sim};

use crate::probe::{Command, Event};
use crate::world::*;

#[test]
fn crossing_borders_is_seen_by_nobody() {
    for link in ["", "rtt=200ms,jitter=20ms,loss=20%"] {
        let mut sim = cluster();
        sim.crowd(24, CROSS, link);
        sim.pass(secs(60));
        let (report, sighting) = (sim.report(), sim.sighting());
        assert!(report.handoffs > 24 * 60 / 5 && sighting.drawn_samples > 5_000, "{report}");
        assert!(report.checks > 10_000, "prediction was hardly compared: {report}");
        assert_eq!((report.corrections, report.snaps, sighting.drawn_vanishings), (0, 0, 0), "{link}");
        assert!(
            !link.is_empty() || report.max_snapshot_gap_ms <= 100 && sighting.drawn_jumps == 0,
            "{report} {sighting:?}"
        );
        assert!(report.player_ticks.abs_diff(sim.tally().get(Count::Inputs)) < 24 * 12, "inputs were lost or doubled");
    }
}

#[test]
fn threads_that_miss_ticks_cost_no_input_and_no_correction_across_borders_and_migrations() {
    let mut sim = cluster();
    sim.crowd(24, CROSS, "rtt=60ms");
    sim.stall_threads(0.05);
    for _ in 0..3 {
        sim.pass(secs(15));
        sim.start_zone_server();
        sim.terminate(sim.zone_servers()[0]);
    }
    sim.pass(secs(10));
    let report = sim.report();
    assert!(report.max_snapshot_gap_ms > 100, "no thread was stalled: {report}");
    assert!(report.handoffs > 200 && report.checks > 10_000 && sim.tally().get(Count::Migrations) >= 3, "{report}");
    assert_eq!((report.corrections, report.snaps, report.disconnects), (0, 0, 0), "{report}");
    assert!(report.player_ticks.abs_diff(sim.tally().get(Count::Inputs)) < 24 * 16, "inputs were lost or doubled");
}

#[test]
fn a_zone_that_spreads_its_players_over_threads_and_then_migrates_corrects_nobody() {
    let mut sim = start(field(300, 30));
    sim.crowd(100, CROSS, "rtt=60ms");
    sim.pass(secs(2));
    sim.crowd(200, CROSS, "rtt=60ms");
    sim.pass(secs(2));
    sim.stall_threads(0.02);
    sim.start_zone_server();
    sim.terminate(sim.zone_servers()[0]);
    sim.pass(secs(5));
    let report = sim.report();
    assert!(report.checks > 30_000 && sim.tally().get(Count::Migrations) == 1, "{report}");
    assert_eq!((report.connected, report.corrections, report.snaps, report.disconnects), (300, 0, 0, 0), "{report}");
}

#[test]
fn servers_whose_clocks_differ_hand_over_without_a_correction() {
    let mut sim = cluster();
    sim.skew_clocks();
    sim.crowd(12, CROSS, "rtt=60ms");
    sim.pass(secs(60));
    let report = sim.report();
    assert!(report.checks > 10_000, "prediction was hardly compared: {report}");
    assert!(report.handoffs > 200 && report.corrections + report.snaps == 0, "{report}");
}

#[test]
fn players_see_each_other_and_a_creature_across_a_corner() {
    let mut sim = cluster();
    let [one, other] = [at(-10.0, -10.0), at(10.0, 10.0)].map(|place| sim.join_at("", place));
    assert_eq!((sim.sees(one, "player"), sim.sees(other, "player")), (vec![at(10.0, 10.0)], vec![at(-10.0, -10.0)]));
    sim.say(one, Command::Walker(at(-6.0, -5.0)));
    sim.wait(secs(1), |sim| sim.sees(other, "walker").len() == 1);
    let mut last = sim.sees(other, "walker")[0];
    while last.x < 10.0 {
        sim.pass(ms(34));
        let [now] = sim.sees(other, "walker")[..] else { panic!("it vanished or doubled") };
        assert!(now.distance(std::mem::replace(&mut last, now)) < 0.4);
    }
}

#[test]
fn messages_reach_a_crossing_player_once_from_anywhere_whatever_is_lost_or_doubled() {
    let mut sim = cluster();
    let (sender, runner) = (sim.join(""), sim.join_at("", at(-1.0, -80.0)));
    sim.say(sender, Command::Travel(Destination::Map { map: "isle".into(), position: None }));
    sim.pass(secs(2));
    sim.set_mishaps(0.1);
    for number in 0..300 {
        let x = sim.position(runner).x;
        if number == 0 || x.abs() > 3.0 {
            sim.bot_mut(runner).controls = Controls::walking([-x.signum(), 0.0], 0.0, 0.0);
        }
        sim.say(sender, Command::Tell(sim.character(runner), number));
        sim.pass(ms(100));
    }
    sim.set_mishaps(0.0);
    sim.pass(secs(3));
    let mut heard = sim.heard(runner);
    heard.sort_by_key(|it| if let Event::Number(number) = it { *number } else { u32::MAX });
    assert!(sim.stats(runner).handoffs > 8, "{:?}", sim.stats(runner));
    assert_eq!(heard, (0..300).map(Event::Number).collect::<Vec<_>>());
    let owners = sim.zones().filter(|(_, zone)| zone.owned().any(|it| it.id == sim.character(runner)));
    assert_eq!(owners.map(|(_, zone)| Some(zone.id())).collect::<Vec<_>>(), [sim.client(runner).zone()]);
    sim.say(sender, Command::Tell(tickmesh_client::EntityId(999), 7));
    sim.wait(secs(3), |sim| sim.heard(sender) == [Event::Undelivered(7)]);
}

#[test]
fn killing_either_side_at_each_step_of_a_handoff_leaves_one_owner_and_the_client_agrees() {
    for (kills_source, delay_ms) in
        [true, false].into_iter().flat_map(|side| (0..160).step_by(11).map(move |ms| (side, ms)))
    {
        let mut sim = Sim::new(setup(quarters(), (5, 1)));
        let (bot, native) = (sim.join_at("", at(0.0, -20.0) - Vec3::X * 3.0), sim.join_at("", at(30.0, -20.0)));
        let hosts = [bot, native].map(|bot| sim.host(sim.client(bot).zone().unwrap()));
        assert_ne!(hosts[0], hosts[1]);
        sim.bot_mut(bot).controls = east();
        sim.wait(secs(2), |sim| sim.position(bot).x > 1.6);
        sim.pass(ms(delay_ms));
        sim.kill(hosts[usize::from(!kills_source)]);
        sim.bot_mut(bot).controls = Controls::default();
        sim.pass(secs(5));
        sim.demand_recovery(secs(3)).unwrap();
        let owner = sim.zones().find(|(_, zone)| zone.owned().any(|it| it.id == sim.character(bot))).unwrap().1;
        assert_eq!((sim.client(bot).zone(), sim.avatars()), (Some(owner.id()), 2), "{kills_source} {delay_ms}");
    }
}

#[test]
fn a_border_to_a_zone_that_is_full_or_down_is_a_wall() {
    for is_down in [false, true] {
        let mut sim = Sim::new(setup(quarters(), (5, 1)));
        let (bot, native) = (sim.join_at("rtt=100ms", at(-10.0, -20.0)), sim.join_at("", at(30.0, -20.0)));
        if is_down {
            sim.stop_control(secs(10));
            sim.kill(sim.host(sim.client(native).zone().unwrap()));
        } else {
            sim.settings.zone_capacity = 1;
        }
        sim.pass(secs(2));
        sim.bot_mut(bot).controls = east();
        sim.pass(secs(5));
        assert!(
            (-0.5..=0.0).contains(&sim.position(bot).x) && sim.stats(bot).corrections == 0,
            "{}",
            sim.position(bot)
        );
        sim.settings.zone_capacity = 10;
        sim.wait(secs(15), |sim| sim.position(bot).x > 5.0 && sim.avatars() == 2);
    }
}

#[test]
fn a_party_shares_an_instance_which_closes_when_empty_and_a_late_login_gets_the_exit() {
    let mut sim = cluster();
    let [one, two, stranger] = [20.0, 21.0, 22.0].map(|x| sim.join_at("rtt=50ms", at(x, 20.0)));
    let zones = sim.store().cluster().zones.len();
    for (bot, party) in [(one, "a"), (two, "a"), (stranger, "b")] {
        sim.say(bot, Command::Travel(Destination::Instance { map: "cave".into(), key: party.into() }));
    }
    sim.pass(secs(3));
    assert_eq!([one, two, stranger].map(|bot| sim.sees(bot, "player").len()), [1, 1, 0]);
    assert_eq!(
        (sim.client(one).surroundings().unwrap().map.name.as_str(), sim.store().cluster().zones.len()),
        ("cave", zones + 2)
    );
    sim.bot_mut(one).client_mut().unwrap().disconnect();
    [two, stranger].into_iter().for_each(|bot| sim.say(bot, Command::Travel(Destination::Exit)));
    sim.wait(secs(15), |sim| sim.store().cluster().zones.len() == zones);
    let again = sim.add_bot_as(sim.bot_setup(), sim.character(one));
    sim.wait(secs(2), |sim| sim.bot(again).is_playing());
    assert_eq!([again, two, stranger].map(|bot| sim.position(bot).x), [20.0, 21.0, 22.0]);
}

#[test]
fn a_new_server_takes_its_share_within_three_seconds_and_nothing_flaps() {
    let mut sim = start(quarters());
    sim.crowd(16, CROSS, "rtt=50ms");
    sim.pass(secs(10));
    let new = sim.start_zone_server();
    sim.wait(secs(3), |sim| sim.zones().filter(|(host, _)| *host == new).count() >= 2);
    sim.pass(secs(1));
    let migrations = sim.tally().get(Count::Migrations);
    sim.pass(secs(180));
    assert_eq!((sim.tally().get(Count::Migrations), sim.report().corrections, sim.report().snaps), (migrations, 0, 0));
}

#[test]
fn replacing_every_process_disconnects_and_corrects_nobody() {
    let mut sim = cluster();
    sim.crowd(16, CROSS, "rtt=100ms,loss=5%");
    sim.pass(secs(10));
    for old in [sim.zone_servers(), sim.gateways()].concat() {
        if sim.gateways().contains(&old) {
            sim.start_gateway()
        } else {
            sim.start_zone_server()
        };
        sim.pass(ms(500));
        sim.terminate(old);
        sim.wait(secs(10), |sim| ![sim.zone_servers(), sim.gateways()].concat().contains(&old));
    }
    sim.pass(secs(5));
    let report = sim.report();
    assert!(report.resumes >= 16 && sim.tally().get(Count::Migrations) >= 5, "{report}");
    assert_eq!((report.disconnects, report.corrections, report.snaps), (0, 0, 0));
}

#[test]
fn a_server_that_stops_while_control_is_away_still_moves_its_zones() {
    let mut sim = cluster();
    sim.crowd(12, CROSS, "");
    sim.pass(secs(10));
    let migrations = sim.tally().get(Count::Migrations);
    sim.stop_control(secs(20));
    sim.terminate(sim.zone_servers()[0]);
    sim.wait(secs(10), |sim| sim.zone_servers().len() == 2);
    let checks = sim.report().checks;
    sim.pass(secs(30));
    assert!(sim.tally().get(Count::Migrations) > migrations, "no zone moved");
    assert!(sim.report().checks > checks + 12 * 600, "play did not go on: {}", sim.report());
    assert_eq!((sim.report().disconnects, sim.report().corrections, sim.report().snaps), (0, 0, 0));
}

#[test]
fn a_dead_or_frozen_server_costs_one_snap_and_its_waking_changes_nothing() {
    for freezes in [false, true] {
        let mut sim = cluster();
        let bot = sim.join_at("rtt=40ms", at(-90.0, -50.0));
        sim.bot_mut(bot).controls = east();
        sim.pass(secs(4));
        let (old, was) = (sim.host(sim.client(bot).zone().unwrap()), sim.position(bot));
        if freezes {
            sim.freeze(old, secs(7))
        } else {
            sim.kill(old)
        }
        sim.wait(secs(5), |sim| sim.stats(bot).snaps == 2 && sim.client(bot).is_in_control());
        assert!(sim.position(bot).distance(was) <= 25.0, "the checkpoint was over 5 s old");
        sim.pass(secs(8));
        let stats = sim.stats(bot);
        assert_eq!((stats.snaps, stats.corrections, sim.tally().get(Count::Logins), sim.avatars()), (2, 0, 1, 1));
    }
}

#[test]
fn play_and_handoffs_go_on_while_control_or_the_database_is_away() {
    for stop in [Sim::stop_control, Sim::stop_store] {
        let mut sim = cluster();
        sim.crowd(12, CROSS, "");
        sim.pass(secs(15));
        let (before, placed) = (sim.report().handoffs, sim.store().cluster().zones.clone());
        stop(&mut sim, secs(60));
        sim.pass(secs(60));
        assert!(sim.report().handoffs > before + 12 * 12);
        let back_at = tickmesh_wire::TickRate::default().tick_at(sim.now());
        sim.pass(secs(8));
        assert!(sim.store().rows().values().all(|row| row.tick > back_at), "saves did not land afterwards");
        assert_eq!((sim.report().corrections, sim.report().snaps, &sim.store().cluster().zones), (0, 0, &placed));
    }
}

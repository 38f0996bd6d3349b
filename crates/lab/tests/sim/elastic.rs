//! Zones that split and merge, failover, and what the mesh carries.

use std::collections::{BTreeMap, BTreeSet};

use tickmesh_client::{Controls, World, ZoneId};
use tickmesh_core::tally::Count;
use tickmesh_lab::{Flock, Inspect, Setup, Sim};

use crate::probe::{CRATE, Command, Event};
use crate::siege::Siege;
use crate::world::*;

fn first_zone(sim: &Sim) -> ZoneId {
    sim.world().maps[0].zones[0].id
}

fn elastic(side_m: u32, split_players: u32) -> (Sim, ZoneId) {
    let mut setup = setup(field(side_m, 30), (3, 2));
    setup.settings.split_players = split_players;
    let sim = Sim::new(setup);
    let zone = first_zone(&sim);
    (sim, zone)
}

/// Waits until a zone is at rest with so many parts, all running.
fn settle(sim: &mut Sim, zone: ZoneId, count: usize) {
    sim.wait(secs(40), |sim| {
        let (parts, cluster) = (sim.parts(zone), sim.store().cluster());
        parts.len() == count && parts.iter().all(|&it| cluster.is_running(it)) && !cluster.layouts[&zone].is_changing()
    });
}

/// The part that has a bot, which its client is not told.
fn part_of(sim: &Sim, bot: usize) -> Option<ZoneId> {
    sim.zones().find(|(_, part)| part.owned().any(|it| it.id == sim.character(bot))).map(|(_, part)| part.id())
}

fn split(sim: &mut Sim, zone: ZoneId, count: usize) {
    assert_eq!(sim.split(zone), Ok(true));
    settle(sim, zone, count);
}

/// Corrections, snaps and disconnects.
fn upsets(sim: &Sim) -> [u64; 3] {
    let report = sim.report();
    [report.corrections, report.snaps, report.disconnects]
}

#[test]
fn a_flock_splits_its_zone_unnoticed_and_the_parts_merge_once_it_has_left() {
    let (mut sim, zone) = elastic(396, 15);
    sim.crowd(60, || Box::<Flock>::default(), "rtt=60ms,loss=2%");
    let mut counts = Vec::new();
    for _ in 0..70 {
        sim.pass(secs(1));
        counts.push(sim.parts(zone).len());
    }
    assert!(counts.is_sorted() && (4..=16).contains(&counts[69]), "{counts:?}");
    let fullest = sim.zones().map(|(_, part)| part.players()).max().unwrap();
    assert!(fullest <= 18, "the cuts did not follow: {fullest}");
    assert!(upsets(&sim) == [0; 3] && sim.report().max_snapshot_gap_ms <= 150, "{:?}", sim.report());
    (0..60).for_each(|bot| sim.bot_mut(bot).client_mut().unwrap().disconnect());
    settle(&mut sim, zone, 1);
}

#[test]
fn no_server_has_much_more_than_its_share_of_an_even_crowd() {
    for split_players in [12, 35, 80] {
        let (mut sim, _) = elastic(396, split_players);
        sim.set_player_cost(ms(1) / 5);
        sim.crowd(99, WALK, "");
        sim.pass(secs(24));
        let mut by_server = BTreeMap::<_, usize>::new();
        sim.zones().for_each(|(server, part)| *by_server.entry(server).or_default() += part.players());
        assert!(by_server.values().all(|&players| players <= 42), "{split_players}: {by_server:?}");
    }
}

#[test]
fn an_operators_split_of_a_busy_zone_does_not_flap() {
    let (mut sim, zone) = elastic(396, 0);
    sim.crowd(17, WALK, "");
    (2..=4).for_each(|count| split(&mut sim, zone, count));
    sim.settings.split_players = 10;
    for _ in 0..30 {
        sim.pass(secs(1));
        assert_eq!(sim.parts(zone).len(), 4);
    }
}

#[test]
fn a_long_tick_splits_a_zone_unless_all_see_each_other_or_no_server_has_time() {
    for (side_m, servers, splits) in [(396, 2, true), (100, 2, false), (396, 1, false)] {
        let mut sim = Sim::new(setup(field(side_m, 30), (servers, 1)));
        sim.crowd(20, WALK, "");
        sim.set_player_cost(ms(4));
        // While the load rises, even one server has time to spare.
        sim.settings.max_parts = 1;
        sim.pass(secs(5));
        sim.settings.max_parts = 16;
        sim.pass(secs(8));
        assert_eq!(sim.parts(first_zone(&sim)).len() > 1, splits, "{side_m} m on {servers}");
    }
}

#[test]
fn zones_are_placed_by_their_time_and_not_by_their_players() {
    for (cost, is_alone) in [(ms(4), true), (ms(1) / 50, false)] {
        let mut sim = Sim::new(setup(quarters(), (2, 1)));
        sim.set_player_cost(cost);
        let bot = sim.join_at("", at(50.0, 50.0));
        sim.pass(secs(65));
        let host = sim.host(sim.client(bot).zone().unwrap());
        assert_eq!(sim.zones().filter(|(server, _)| *server == host).count() == 1, is_alone);
    }
}

#[test]
fn what_rests_stays_in_view_and_messages_arrive_once_while_cuts_pass() {
    let (mut sim, zone) = elastic(200, 0);
    let (west, east) = (sim.join_at("rtt=80ms", at(-10.0, 0.0)), sim.join_at("rtt=80ms", at(20.0, 0.0)));
    sim.say(west, Command::Beacons((-20..40).map(|x| at(x as f32, 5.0)).collect()));
    sim.pass(secs(2));
    let (before, mut sent) = (upsets(&sim), 0);
    for is_split in [true, false, true, false] {
        assert_eq!(if is_split { sim.split(zone) } else { sim.merge(zone) }, Ok(true));
        for _ in 0..150 {
            sim.say(west, Command::Tell(sim.character(east), sent));
            sent += 1;
            sim.pass(ms(35));
            for bot in [west, east] {
                assert_eq!((sim.sees(bot, "beacon").len(), sim.sees(bot, "player").len()), (60, 1));
            }
        }
        assert_eq!(part_of(&sim, west) != part_of(&sim, east), is_split);
        assert_eq!([west, east].map(|bot| sim.client(bot).zone()), [Some(zone); 2]);
    }
    sim.pass(secs(1));
    let mut heard: Vec<_> =
        sim.heard(east).into_iter().map(|it| if let Event::Number(n) = it { n } else { u32::MAX }).collect();
    heard.sort_unstable();
    assert!(heard.into_iter().eq(0..sent) && upsets(&sim) == before);
}

#[test]
fn a_door_is_open_or_shut_for_every_part_and_for_a_neighbours_parts() {
    let text = "level.builtin = 'field:200'
        zones = [{ name = 'w', min = [-100, -100], max = [70, 100] }, { name = 'e', min = [70, -100], max = [100, 100] }]
        doors = [{ name = 'gate', min = [67, 0, 60], max = [68, 3, 90] }]";
    let mut sim = Sim::new(setup(World::parse(text, "test.toml".as_ref()).unwrap(), (3, 1)));
    let zones: Vec<_> = sim.world().maps[0].zones.iter().map(|zone| zone.id).collect();
    split(&mut sim, zones[0], 2);
    let bot = sim.join_at("", at(64.0, 75.0));
    assert_eq!(part_of(&sim, bot), Some(sim.parts(zones[0])[1]));
    for (is_open, passes) in [(false, false), (true, true)] {
        sim.say(bot, Command::Door("gate".into(), is_open));
        sim.pass(secs(1));
        sim.bot_mut(bot).controls = east();
        sim.pass(secs(3));
        sim.bot_mut(bot).controls = Controls::default();
        assert_eq!(sim.position(bot).x > 72.0, passes);
    }
    assert_eq!((sim.client(bot).zone(), sim.stats(bot).corrections), (Some(zones[1]), 0));
}

#[test]
fn a_cut_is_no_wall_while_the_part_behind_it_is_away() {
    let (mut sim, zone) = elastic(200, 0);
    split(&mut sim, zone, 2);
    let (bot, other) = (sim.join_at("", at(-8.0, 0.0)), sim.parts(zone)[1]);
    sim.stop_control(secs(8));
    sim.kill(sim.host(other));
    sim.pass(secs(2));
    sim.bot_mut(bot).controls = east();
    sim.pass(secs(4));
    assert!(sim.position(bot).x > 8.0 && part_of(&sim, bot) == Some(zone));
    sim.wait(secs(15), |sim| part_of(sim, bot) == Some(other));
    assert_eq!(sim.stats(bot).corrections, 0);
}

#[test]
fn every_entity_is_there_once_after_a_restart_of_everything_at_any_moment_of_a_split_or_a_merge() {
    for after_ms in [100, 1_900, 2_300, 4_500, 7_200, 9_100] {
        let (mut sim, zone) = elastic(200, 0);
        let mut bot = sim.bot_setup();
        bot.rejoins = true;
        let bot = sim.add_bot(bot);
        sim.pass(secs(2));
        (-9..=9).for_each(|x| sim.say(bot, Command::Crate(at(x as f32 * 10.0, 3.0))));
        sim.pass(secs(4));
        let crates = sim.entities(CRATE);
        assert_eq!((crates.len(), sim.split(zone)), (19, Ok(true)));
        sim.pass(ms(after_ms.min(5_000)));
        if after_ms > 5_000 {
            assert_eq!(sim.merge(zone), Ok(true));
            sim.pass(ms(after_ms - 5_000));
        }
        sim.stop_control(secs(1));
        sim.zone_servers().into_iter().chain(sim.gateways()).for_each(|server| sim.kill(server));
        _ = [sim.start_zone_server(), sim.start_zone_server(), sim.start_gateway()];
        sim.demand_recovery(secs(90)).unwrap();
        assert_eq!(sim.entities(CRATE), crates, "{after_ms} ms");
    }
}

#[test]
fn a_split_or_a_merge_that_cannot_be_is_refused_with_the_reason() {
    let refusal = |outcome: Result<bool, String>, words: &str| {
        assert!(outcome.as_ref().is_err_and(|why| why.contains(words)), "{outcome:?}");
    };
    let mut rigid = Sim::new(Setup::new(field(200, 30), Siege, 1));
    refusal(rigid.split(first_zone(&rigid)), "Game::ELASTIC");
    let (mut narrow, zone) = elastic(99, 0);
    refusal(narrow.split(zone), "too narrow");
    refusal(narrow.merge(zone), "not split");

    let (mut sim, zone) = elastic(200, 0);
    sim.crowd(10, WALK, "");
    sim.pass(secs(2));
    split(&mut sim, zone, 2);
    sim.settings.max_parts = 2;
    refusal(sim.split(zone), "at most 2 parts");
    sim.settings.zone_capacity = 9;
    refusal(sim.merge(zone), "--zone-capacity is 9");
    (sim.settings.zone_capacity, sim.settings.split_players) = (100, 8);
    refusal(sim.merge(sim.parts(zone)[1]), "--split-players is 8");
    sim.settings.split_players = 0;
    sim.pass(secs(15));
    assert_eq!(sim.parts(zone).len(), 2, "an operator's split was undone");

    let mut old = sim.store().cluster().servers[&sim.gateways()[0]].report.clone();
    (old.id.0, old.worlds, old.draining) = (999, None, true);
    sim.store_mut().heartbeat(old);
    refusal(sim.split(zone), "release 1");
    refusal(sim.merge(zone), "release 1");
    settle(&mut sim, zone, 1);
}

#[test]
fn a_killed_server_costs_a_second_and_one_snap_and_a_stall_moves_nothing() {
    let mut sim = cluster();
    sim.crowd(24, CROSS, "rtt=40ms");
    sim.pass(secs(12));
    let (victim, zones) = (sim.host(first_zone(&sim)), sim.store().cluster().zones.clone());
    let before = upsets(&sim);
    sim.kill(victim);
    sim.pass(secs(5));
    let (report, recoveries) = (sim.report(), sim.tally().get(Count::Recoveries));
    assert!(recoveries > 0 && report.max_snapshot_gap_ms < 1_000, "{report:?}");
    assert_eq!(upsets(&sim), [before[0], before[1] + recoveries, 0]);
    assert_ne!(sim.store().cluster().zones, zones);

    let zones = sim.store().cluster().zones.clone();
    sim.freeze(sim.host(first_zone(&sim)), secs(1));
    sim.pass(secs(6));
    assert_eq!(sim.store().cluster().zones, zones);
}

#[test]
fn heartbeats_carry_no_directory_at_rest_and_only_neighbours_servers_talk() {
    let strip =
        |n: i32| format!("{{ name = 'z{n}', min = [{}, -600], max = [{}, 600] }}", n * 100 - 600, n * 100 - 500);
    let text = format!("level.builtin = 'field:1200'\nzones = [{}]", (0..12).map(strip).collect::<Vec<_>>().join(","));
    let mut sim = Sim::new(setup(World::parse(&text, "test.toml".as_ref()).unwrap(), (12, 1)));
    sim.pass(secs(3));
    assert_eq!(BTreeSet::from_iter(sim.zones().map(|(server, _)| server)).len(), 12);
    let before = sim.control_bytes();
    sim.pass(secs(2));
    let reports = sim.store().cluster().servers.values().map(|row| tickmesh_core::format::encode(&row.report).len());
    assert_eq!(sim.control_bytes() - before, 8 * (reports.sum::<usize>() + 13 * 8));
    assert_eq!(sim.zone_links(), 11);
}

//! The rules API through real clients: bodies, doors, timers, calls, movement, the ledger and panics.

use tickmesh_client::{Movement, Reason, Vec3};
use tickmesh_core::game::{Destination, Harness, Holder, Move, Outcome, Transfer};
use tickmesh_core::tally::Count;
use tickmesh_lab::{Inspect, Setup, Sim};

use crate::probe::{BEACON, Command, Event, Probe};
use crate::world::*;

#[test]
fn crates_fall_stack_and_then_cost_no_bandwidth() {
    let mut sim = start(field(60, 30));
    let bot = sim.join_at("", Vec3::ZERO);
    let traffic = |sim: &mut Sim| {
        let before = sim.stats(bot).bytes_down;
        sim.pass(secs(5));
        sim.stats(bot).bytes_down - before
    };
    let without = traffic(&mut sim);
    [1.0, 2.5, 4.0].into_iter().for_each(|y| sim.say(bot, Command::Crate(Vec3::new(5.0, y, 0.0))));
    sim.pass(secs(8));
    let mut heights: Vec<_> = sim.sees(bot, "crate").iter().map(|it| (it.y * 10.0).round() as u32).collect();
    heights.sort_unstable();
    assert_eq!(heights, [5, 15, 25]);
    assert!(traffic(&mut sim) <= without + without / 50);
}

#[test]
fn a_player_pushes_a_crate_over_a_border_and_is_never_corrected() {
    let mut sim = cluster();
    let bot = sim.join_at("rtt=100ms", at(-8.0, -20.0));
    sim.say(bot, Command::Crate(Vec3::new(-4.0, 0.5, -20.0)));
    sim.pass(secs(2));
    sim.bot_mut(bot).controls = east();
    sim.pass(secs(4));
    assert!(matches!(sim.sees(bot, "crate")[..], [it] if it.x > 3.0), "{:?}", sim.sees(bot, "crate"));
    assert_eq!(sim.stats(bot).corrections, 0);
}

#[test]
fn a_crate_rests_on_one_that_another_zone_owns() {
    let mut sim = cluster();
    let [west, east] = [-10.0, 10.0].map(|x| sim.join_at("", at(x, -20.0)));
    sim.say(west, Command::Crate(Vec3::new(0.0, 0.5, -20.0)));
    sim.pass(secs(3));
    sim.say(east, Command::Crate(Vec3::new(0.1, 2.0, -20.0)));
    sim.pass(secs(10));
    assert!(sim.sees(west, "crate").iter().any(|it| (it.y - 1.5).abs() < 0.05), "{:?}", sim.sees(west, "crate"));
}

#[test]
fn a_door_blocks_until_it_is_opened() {
    let mut sim = cluster();
    let bot = sim.join_at("rtt=100ms", at(-55.0, -90.0));
    sim.bot_mut(bot).controls = east();
    sim.pass(secs(3));
    assert!((-50.5..-50.0).contains(&sim.position(bot).x));
    assert_eq!(sim.stats(bot).corrections, 0);
    sim.say(bot, Command::Door("gate".into(), true));
    sim.wait(secs(2), |sim| sim.position(bot).x > -48.0);
}

#[test]
fn a_games_own_movement_is_predicted_exactly_and_an_old_client_is_told() {
    let movement = Movement::new(7, |surroundings, motion, input| {
        motion.custom += 1;
        (0..=motion.custom % 2).for_each(|_| tickmesh_world::walk(surroundings, motion, input));
    });
    let mut sim = Sim::new(Setup::new(field(200, 30), Probe { movement, ..Probe::default() }, 1));
    sim.crowd(1, WALK, "rtt=200ms,loss=20%");
    let (mut old, mut elsewhere) = (sim.bot_setup(), sim.bot_setup());
    (old.config.movement, elsewhere.config.world) = (Movement::default(), field(201, 30).into());
    let refused = [old, elsewhere].map(|setup| sim.add_bot(setup));
    sim.pass(secs(20));
    assert!(sim.report().checks > 200, "prediction was hardly compared: {}", sim.report());
    assert!(sim.report().mean_distance_m > 115.0 && sim.report().corrections == 0, "{}", sim.report());
    assert_eq!(
        refused.map(|bot| sim.bot(bot).goodbye().unwrap().reason),
        [Reason::MovementMismatch, Reason::LevelMismatch]
    );
}

#[test]
fn a_query_at_the_present_meets_anyone_where_they_are_now() {
    let mut zone = Harness::new(Probe::default(), field(100, 30));
    let player = zone.join("ada");
    for place in [at(5.0, 0.0), at(5.0, 9.0)] {
        zone.cx().teleport(player, place, None);
        zone.run_ticks(1);
    }
    let mut cx = zone.cx();
    let (present, own) = (cx.present(), cx.seen_by(player));
    let mut met = |moment, z| cx.ray(moment, at(0.0, z) + Vec3::Y, Vec3::X, 10.0).and_then(|hit| hit.entity);
    assert_eq!([met(present, 9.0), met(present, 0.0), met(own, 9.0)], [Some(player), None, None]);
    assert_eq!(cx.sphere(present, at(0.0, 9.0) + Vec3::Y, at(4.0, 9.0) + Vec3::Y, 1.0), [player]);
    assert!(!present.was_clamped());
}

#[test]
fn an_aim_of_zero_meets_nothing_and_what_is_not_finite_moves_nothing() {
    let mut zone = Harness::new(Probe::default(), field(100, 30));
    let (player, place) = (zone.join("ada"), at(5.0, 5.0));
    zone.cx().teleport(player, place, None);
    zone.run(secs(1));
    let mut cx = zone.cx();
    // From inside a body, any ray at all meets it.
    let (present, chest, before) = (cx.present(), place + Vec3::Y, cx.motion(player));
    assert_eq!(cx.ray(present, chest, Vec3::X, 10.0).unwrap().entity, Some(player));
    assert_eq!(cx.ray(present, chest, Vec3::ZERO, 10.0), None);
    for bad in [Vec3::NAN, Vec3::INFINITY, Vec3::new(1.0, f32::NEG_INFINITY, 1.0)] {
        cx.teleport(player, bad, None);
        cx.impulse(player, bad);
        assert_eq!(cx.motion(player), before, "{bad}");
        assert_eq!((cx.ray(present, chest, bad, 10.0), cx.spawn(BEACON, bad, String::new())), (None, None), "{bad}");
    }
}

#[test]
fn a_call_answers_on_a_later_tick_and_one_that_panics_fails() {
    let mut sim = start(field(60, 30));
    let bot = sim.join("");
    [true, false].into_iter().for_each(|works| sim.say(bot, Command::Call(works)));
    sim.wait(secs(1), |sim| sim.heard(bot) == [Event::Number(1), Event::Number(2)]);
}

#[test]
fn the_ledger_waits_out_an_outage_and_pays_each_key_once() {
    let mut sim = start(field(60, 30));
    let bot = sim.join("");
    let me = Holder::Character(sim.character(bot));
    let pay = |key: &str, from: &Holder, to: &Holder, amount| {
        Command::Transfer(Transfer::new(
            key,
            vec![Move { from: from.clone(), to: to.clone(), item: "gold".into(), amount }],
        ))
    };
    sim.stop_store(secs(60));
    sim.say(bot, pay("a", &Holder::World, &me, 5));
    sim.pass(secs(59));
    assert_eq!(sim.heard(bot), [], "unknown was reported as something");
    sim.set_mishaps(0.3);
    sim.pass(secs(15));
    sim.set_mishaps(0.0);
    sim.wait(secs(15), |sim| !sim.heard(bot).is_empty());
    for command in [pay("a", &Holder::World, &me, 5), pay("b", &me, &Holder::World, 6), pay("c", &me, &me, 0)] {
        sim.say(bot, command);
        sim.pass(secs(1));
    }
    assert_eq!(
        sim.heard(bot),
        [Outcome::Done, Outcome::AlreadyDone, Outcome::Insufficient, Outcome::Invalid].map(Event::Settled)
    );
    assert_eq!(sim.store().balances().map(|(_, it)| it.amount).collect::<Vec<_>>(), [5]);
}

#[test]
fn a_panic_restarts_only_its_zone_and_saves_nothing_half_done() {
    let mut sim = start(quarters());
    let [victim, other] = [at(-80.0, -80.0), at(80.0, 80.0)].map(|place| sim.join_at("rtt=50ms", place));
    sim.say(victim, Command::Remember("whole".into()));
    sim.pass(secs(5));
    sim.say(victim, Command::Panic);
    sim.wait(secs(3), |sim| sim.stats(victim).snaps == 2 && sim.client(victim).is_in_control());
    sim.say(victim, Command::Recall);
    sim.wait(secs(1), |sim| sim.heard(victim) == [Event::Text("whole".into())]);
    assert_eq!(sim.tally().get(Count::ZonePanics), 1);
    assert!(sim.is_healthy() && sim.stats(other).max_snapshot_gap < ms(70) && sim.warnings()[0].contains("as asked"));
}

#[test]
fn repeated_panics_back_off_and_fail_the_health_check() {
    let mut sim = start(field(60, 30));
    let bot = sim.join("");
    sim.say(bot, Command::PanicForever);
    sim.pass(secs(45));
    let cluster = sim.store().cluster();
    assert!(!cluster.zones.keys().any(|&zone| cluster.is_running(zone)), "it waits to restart");
    sim.pass(secs(15));
    assert!((4..10).contains(&sim.tally().get(Count::ZonePanics)), "{}", sim.tally().get(Count::ZonePanics));
    assert!(!sim.is_healthy() && sim.bot(bot).goodbye().is_none());
}

#[test]
fn an_entity_whose_zone_is_gone_returns_to_its_own_map_or_waits_for_it() {
    let mut sim = start(quarters());
    let (bot, isle) = (sim.join(""), quarters().maps[2].zones[0].id);
    sim.say(bot, Command::Travel(Destination::Map { map: "isle".into(), position: None }));
    sim.pass(secs(3));
    sim.say(bot, Command::Crate(at(5.0, 5.0)));
    sim.pass(secs(5));
    let saved = sim.store().rows().values().find(|row| !row.id.is_character()).unwrap().clone();
    assert_eq!(saved.zone, isle);

    for (world, home) in [(quarters(), Some(isle)), (field(60, 30), None)] {
        let (mut row, first) = (saved.clone(), world.maps[0].zones[0].id);
        (row.zone, row.zone_generation) = (first, 0);
        let mut sim = start(world);
        sim.store_mut().rows_mut().insert(row.id, row);
        sim.pass(secs(10));
        let owner = sim.zones().find(|(_, zone)| zone.owned().any(|it| it.id == saved.id));
        assert_eq!(owner.map(|(_, zone)| zone.id()), home);
        if home.is_none() {
            assert_eq!(sim.store().rows()[&saved.id].saved, saved.saved);
            assert!(matches!(sim.warnings(), [once] if once.contains("no map \"isle\"")), "{:?}", sim.warnings());
        }
    }
}

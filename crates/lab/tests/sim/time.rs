//! Clocks that freeze, drift or cheat, and counters that wrap.

use tickmesh_client::Vec3;

use crate::probe::Command;
use crate::world::*;

#[test]
fn an_entity_that_rests_while_every_counter_wraps_still_moves() {
    let mut sim = start(field(100, 128));
    let bot = sim.join_at("rtt=40ms", Vec3::ZERO);
    sim.say(bot, Command::Beacons(vec![at(5.0, 5.0)]));
    for (rest_s, place) in [(300, at(6.0, 5.0)), (520, at(7.0, 5.0))] {
        sim.pass(secs(rest_s));
        sim.say(bot, Command::MoveBeacons(place));
        sim.wait(secs(1), |sim| sim.sees(bot, "beacon") == [place]);
    }
    assert!(sim.stats(bot).ticks > 100_000);
    // A client that compared nothing after the wrap would have no corrections either.
    let checks = sim.stats(bot).checks;
    sim.wait(secs(1), |sim| sim.stats(bot).checks > checks);
    assert_eq!((sim.stats(bot).corrections, sim.stats(bot).snaps), (0, 1));
}

#[test]
fn a_client_that_froze_is_normal_within_two_seconds_and_gains_nothing() {
    for hz in RATES {
        for freeze in [ms(500), secs(3), secs(8)] {
            let mut sim = start(field(400, hz));
            let bot = sim.join_at("rtt=100ms", at(-150.0, 0.0));
            let (calm, began) = (sim.stats(bot), sim.now());
            sim.bot_mut(bot).controls = east();
            sim.pass(secs(1));
            let until = sim.now() + freeze;
            sim.bot_mut(bot).freeze_until(until);
            sim.pass(freeze - ms(1));
            let before = sim.stats(bot);
            sim.pass(ms(100));
            assert!(sim.stats(bot).ticks - before.ticks <= u64::from(hz) / 10 + 2, "{hz} Hz, {freeze:?}: a burst");
            sim.pass(ms(1_900));
            let (stats, case) = (sim.stats(bot), format!("{hz} Hz, {freeze:?}"));
            assert!(stats.checks > before.checks, "{case}: prediction is no longer compared");
            assert!(sim.client(bot).is_in_control() && stats.corrections == 0, "{case}: {stats:?}");
            assert!(u32::from(stats.buffer_ticks) <= u32::from(calm.buffer_ticks) + 1 + hz / 30, "{case}: {stats:?}");
            assert!(stats.draw_delay < calm.draw_delay + ms(100), "{case}: {stats:?}");
            assert!(sim.position(bot).x + 150.0 <= 5.0 * (sim.now() - began).as_secs_f32(), "{case}");
        }
    }
}

#[test]
fn a_client_that_froze_for_longer_than_its_connection_lasts_resumes_within_a_second() {
    let mut sim = start(field(400, 30));
    let bot = sim.join("rtt=20ms");
    let until = sim.now() + secs(20);
    sim.bot_mut(bot).freeze_until(until);
    sim.pass(secs(20) + ms(10));
    let checks = sim.stats(bot).checks;
    sim.wait(secs(1), |sim| sim.stats(bot).checks > checks);
    assert_eq!((sim.stats(bot).resumes, sim.stats(bot).corrections), (1, 0));
}

#[test]
fn a_client_at_ten_frames_a_second_plays_normally() {
    for hz in RATES {
        let mut sim = start(field(400, hz));
        let bot = sim.join_at("rtt=50ms", at(-150.0, 0.0));
        (sim.bot_mut(bot).frame_time, sim.bot_mut(bot).controls) = (ms(100), east());
        let checks = sim.stats(bot).checks;
        sim.pass(secs(30));
        assert!(sim.stats(bot).checks > checks + 100, "{hz} Hz: prediction was hardly compared");
        assert!((-3.0..=0.0).contains(&sim.position(bot).x), "{hz} Hz: {}", sim.position(bot));
        assert_eq!((sim.stats(bot).corrections, sim.stats(bot).snaps), (0, 1), "{hz} Hz");
    }
}

#[test]
fn a_clock_that_is_one_percent_off_never_starves_or_piles_up() {
    for hz in RATES {
        for clock_rate in [0.99, 1.0, 1.01] {
            let mut sim = start(field(100, hz));
            let bot = sim.add_bot(sim.bot_setup());
            sim.bot_mut(bot).clock_rate = clock_rate;
            sim.pass(secs(5));
            let warm = sim.stats(bot).starved_ticks;
            for _ in 0..60 {
                sim.pass(secs(1));
                let stats = sim.stats(bot);
                assert!((1..=2 + hz / 50).contains(&stats.buffer_ticks.into()), "{hz} Hz at {clock_rate}: {stats:?}");
                assert_eq!(stats.starved_ticks, warm, "{hz} Hz at {clock_rate}");
            }
        }
    }
}

#[test]
fn a_fast_clock_gains_no_distance() {
    for clock_rate in [1.1, 2.0, 20.0] {
        let mut sim = start(field(1_000, 30));
        let bot = sim.add_bot(sim.bot_setup());
        (sim.bot_mut(bot).clock_rate, sim.bot_mut(bot).controls) = (clock_rate, east());
        sim.pass(secs(20));
        let report = sim.report();
        assert!((10.0..=100.0).contains(&report.mean_distance_m), "{clock_rate}: {report}");
    }
}

#[test]
fn inputs_that_are_withheld_and_sent_at_once_gain_nothing_and_lose_nothing() {
    let mut sim = start(field(400, 30));
    let bot = sim.join_at("", at(-150.0, 0.0));
    sim.bot_mut(bot).controls = east();
    sim.relink(bot, "outage=400ms,every=450ms", "");
    let checks = sim.stats(bot).checks;
    sim.pass(secs(30));
    assert!(sim.stats(bot).checks > checks + 30, "prediction was hardly compared");
    assert!((-5.0..=0.5).contains(&sim.position(bot).x), "{}", sim.position(bot));
    assert_eq!((sim.stats(bot).corrections, sim.stats(bot).snaps), (0, 1));
}

#[test]
fn controls_that_are_not_numbers_leave_the_state_finite() {
    let mut sim = start(field(100, 30));
    let bot = sim.join_at("", Vec3::ZERO);
    sim.bot_mut(bot).controls =
        tickmesh_client::Controls::walking([f32::NAN, f32::INFINITY], f32::NAN, f32::NEG_INFINITY);
    sim.pass(secs(2));
    assert!(sim.position(bot).is_finite() && sim.position(bot).length() > 5.0);
    assert_eq!(sim.stats(bot).corrections, 0);
}

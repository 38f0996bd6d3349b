//! The scripts `abilities`, `skirmish` and `ride` on a bad link, and what the sample does with modifiers.

use tickmesh_client::{Angles, Controls, World};
use tickmesh_core::game::{Buttons, Harness, Input, Vec3};
use tickmesh_frontier::*;
use tickmesh_lab::{Bot, MakeScript, Report, Setup, Sim};

use crate::{client, crowd, join_at, ms, start, take_events, teleport};

const BAD: &str = "rtt=200ms,jitter=20ms,loss=40%";

fn haven() -> World {
    World::load("haven").unwrap()
}

/// Two minutes, in which every zone moves to another server.
fn play(script: MakeScript, hz: i64) -> (Report, Sim) {
    let mut world = haven();
    world.rate = hz.try_into().unwrap();
    let zones: Vec<_> = world.zones().map(|(_, zone)| zone.id).collect();
    let mut sim = start(world);
    crowd(&mut sim, 8, script, BAD);
    for zone in zones {
        sim.run(ms(15_000)).unwrap();
        let server = sim.start_zone_server();
        sim.move_zone(zone, server);
        sim.run(ms(15_000)).unwrap();
    }
    let report = sim.report();
    assert!(report.playing_at_end == 8 && report.checks > 5_000 && report.handoffs > 10, "{hz} Hz: {report:?}");
    (report, sim)
}

#[test]
fn abilities_cause_no_correction() {
    for hz in [10, 30, 60] {
        let (report, _) = play(scripts::ABILITIES, hz);
        assert!(report.abilities > 1_000, "{hz} Hz: {report:?}");
        assert_eq!((report.corrections, report.snaps), (0, 0), "{hz} Hz: {:?}", report.desyncs);
    }
}

#[test]
fn rides_cause_no_correction() {
    for hz in [10, 30, 60] {
        let (report, sim) = play(scripts::RIDE, hz);
        let has_ridden = |bot: &Bot| bot.client().is_some_and(|it| it.stats().ridden_ticks > 10 * hz as u64);
        assert!(report.score.counts["rides"] > 25 && sim.bots().all(has_ridden), "{hz} Hz: {report:?}");
        assert_eq!((report.corrections, report.snaps), (0, 0), "{hz} Hz: {:?}", report.desyncs);
    }
}

#[test]
fn a_skirmish_has_at_most_one_correction_for_each_effect() {
    let (report, sim) = play(scripts::SKIRMISH, 30);
    assert!(report.surprises > 100 && sim.counted("fireball_hits") > 20, "{report:?}");
    assert!(sim.bots().all(|bot| bot.client().is_some_and(|it| it.stats().corrections <= it.stats().surprises)));
}

#[test]
fn a_rider_is_drawn_on_its_place_on_the_deck_and_a_shot_at_it_there_hits() {
    let mut sim = start(haven());
    let [rider, shooter] = [0, 1].map(|_| join_at(&mut sim, BAD, Vec3::new(0.0, 0.0, 22.0)));
    let ferry = |sim: &Sim, bot| client(sim, bot).platforms().find(|it| it.0.name() == "ferry").unwrap().1.position();
    sim.run_until(ms(30_000), |sim| ferry(sim, rider).x < -11.5).unwrap();
    teleport(&mut sim, rider, Vec3::new(-11.0, 0.1, 38.0));
    sim.run(ms(3_000)).unwrap();
    let (id, on_deck) = (sim.character(rider), client(&sim, rider).confirmed().unwrap().ride.unwrap().position_m());
    for _ in 0..60 {
        for _ in 0..10 {
            sim.run(ms(50)).unwrap();
            let drawn = client(&sim, shooter).entity(id).unwrap().pose.position;
            assert!((drawn - ferry(&sim, shooter)).distance(on_deck.as_vec3()) < 0.05, "{drawn}");
        }
        let eye = client(&sim, shooter).pose().unwrap().position + Vec3::Y * 1.62;
        let head = client(&sim, shooter).entity(id).unwrap().pose.position + Vec3::Y * 1.4;
        let [yaw, pitch, _] = Angles::facing(head - eye).radians();
        sim.bot_mut(shooter).controls = Controls::walking([0.0; 2], yaw, pitch).pressing(SHOOT);
        sim.run(ms(40)).unwrap();
        sim.bot_mut(shooter).controls.buttons = Buttons::NONE;
    }
    sim.run(ms(2_000)).unwrap();
    let is_hit = |event: &&Event| matches!(event, Event::Attacked { met, .. } if *met == [id]);
    let hits = take_events(&mut sim, shooter).iter().filter(is_hit).count();
    assert!(hits >= 57 && client(&sim, rider).stats().handoffs >= 2, "{hits} of 60");
}

#[test]
fn the_dead_do_not_walk_until_they_are_revived() {
    let mut game = Harness::strict(Frontier, World::load("field").unwrap());
    let ada = game.join("ada");
    game.hold(ada, Input::new(Buttons::NONE, [0, 127], Angles::default()));
    game.command(ada, &Command::Hostile(true));
    game.cx().send(ada, &Message::Hurt { by: ada, damage: 100, push_m_s: Vec3::ZERO });
    game.run_ticks(2);
    let place = game.cx().position(ada);
    game.run(ms(1_500));
    assert_eq!(game.cx().position(ada), place);
    game.run(ms(1_500));
    assert!(game.cx().motion(ada).unwrap().velocity_m_s().length() > 4.0);
}

#[test]
fn a_client_of_release_1_duels_in_frontier_beside_new_ones_and_is_refused_in_haven() {
    for (world, is_admitted) in [("frontier", true), ("haven", false)] {
        let mut sim = Sim::new(Setup::new(World::load(world).unwrap(), Frontier, 1));
        let mut old = sim.bot_setup().with_script(scripts::DUEL);
        old.config.pose_as_release_1();
        let old = sim.add_bot(old);
        crowd(&mut sim, 2, scripts::DUEL, "");
        sim.run(ms(20_000)).unwrap();
        assert_eq!(sim.bot(old).is_playing(), is_admitted);
        assert!(is_admitted || sim.bot(old).goodbye().unwrap().to_string().contains("platforms"));
    }
}

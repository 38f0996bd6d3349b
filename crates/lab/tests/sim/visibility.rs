//! Who is sent what, and the events that tell a client of it.

use tickmesh_client::{Controls, Event};
use tickmesh_lab::Sim;

use crate::arena::{HEALTH, MOOD, Order, arena, enter, order};
use crate::world::{Story, at, east, ms, secs};

const LOSSY: &str = "rtt=100ms,loss=20%";

fn has(sim: &Sim, viewer: usize, other: usize) -> bool {
    sim.client(viewer).entity(sim.character(other)).is_some()
}

#[test]
fn one_who_is_hidden_is_sent_to_its_group_alone_through_borders_migrations_and_crashes() {
    let mut sim = arena("");
    let [thief, friend, west, east_of] = [-6.0, 4.0, -4.0, 8.0].map(|x| enter(&mut sim, LOSSY, at(x, x)));
    order(&mut sim, friend, Order::Join("guild".into(), true));
    order(&mut sim, thief, Order::ShowOnlyTo(Some("guild".into())));
    // Until a checkpoint has it.
    sim.pass(secs(10));
    for round in 0..12 {
        sim.bot_mut(thief).controls = Controls::walking([if round % 2 == 0 { 1.0 } else { -1.0 }, 0.0], 0.0, 0.0);
        let zone = sim.client(thief).zone().unwrap();
        match round {
            3 | 4 => sim.move_zone(zone, sim.zone_servers().into_iter().find(|&it| it != sim.host(zone)).unwrap()),
            7 => sim.kill(sim.host(zone)),
            _ => {}
        }
        for _ in 0..100 {
            sim.pass(ms(30));
            assert!(!has(&sim, west, thief) && !has(&sim, east_of, thief), "round {round}");
            assert!(round >= 7 || has(&sim, friend, thief), "round {round}");
        }
    }
    assert!(sim.stats(thief).handoffs > 6 && has(&sim, friend, thief));
    order(&mut sim, friend, Order::Join("guild".into(), false));
    sim.wait(secs(2), |sim| !has(sim, friend, thief));
    order(&mut sim, thief, Order::ShowOnlyTo(None));
    sim.wait(secs(2), |sim| [friend, west, east_of].iter().all(|&bot| has(sim, bot, thief)));
}

#[test]
fn a_hidden_walker_costs_others_not_a_byte() {
    let bytes = |is_walking| {
        let mut sim = arena("");
        let [thief, guard] = [20.0, 25.0].map(|x| enter(&mut sim, "", at(x, 0.0)));
        order(&mut sim, thief, Order::ShowOnlyTo(Some("nobody".into())));
        sim.pass(secs(3));
        sim.bot_mut(thief).controls = if is_walking { east() } else { Controls::default() };
        sim.pass(secs(5));
        sim.stats(guard).bytes_down
    };
    assert_eq!(bytes(true), bytes(false));
}

#[test]
fn a_field_goes_to_a_party_in_this_zone_and_the_next_and_to_nobody_else() {
    let mut sim = arena("");
    let [hurt, near, over, stranger] = [-5.0, -8.0, 5.0, -3.0].map(|x| enter(&mut sim, LOSSY, at(x, 0.0)));
    let id = sim.character(hurt);
    let seen = |sim: &Sim| [near, over, stranger].map(|bot| sim.client(bot).entity(id).unwrap().get(HEALTH).unwrap());
    order(&mut sim, hurt, Order::Health(7));
    order(&mut sim, hurt, Order::ShowHealthTo("party".into()));
    sim.pass(secs(2));
    assert_eq!(seen(&sim), [100; 3]);
    [near, over].into_iter().for_each(|bot| order(&mut sim, bot, Order::Join("party".into(), true)));
    sim.wait(secs(2), |sim| seen(sim) == [7, 7, 100]);
    order(&mut sim, over, Order::Join("party".into(), false));
    sim.pass(secs(1));
    order(&mut sim, hurt, Order::Health(5));
    sim.wait(secs(2), |sim| seen(sim) == [5, 100, 100]);
}

#[test]
fn one_who_is_kept_in_view_is_seen_three_zones_away_and_as_it_changes_zone() {
    let mut sim = arena("");
    let [viewer, far] = [-390.0, 210.0].map(|x| enter(&mut sim, LOSSY, at(x, 0.0)));
    let id = sim.character(far);
    assert!(!has(&sim, viewer, far));
    order(&mut sim, viewer, Order::Keep(id, true));
    sim.wait(secs(3), |sim| has(sim, viewer, far));
    sim.bot_mut(far).controls = Controls::walking([-1.0, 0.0], 0.0, 0.0);
    for _ in 0..100 {
        sim.pass(ms(100));
        assert!(sim.client(viewer).entity(id).unwrap().pose.position.distance(sim.position(far)) < 4.0);
    }
    assert!(sim.position(far).x < 180.0);
    order(&mut sim, viewer, Order::Keep(id, false));
    sim.wait(secs(3), |sim| !has(sim, viewer, far));
}

#[test]
fn a_client_that_asks_is_told_what_enters_changes_and_leaves() {
    let mut sim = arena("");
    let (other, mut setup) = (enter(&mut sim, "", at(300.0, 0.0)), sim.bot_setup());
    setup.config.entity_events = true;
    let (viewer, id) = (sim.add_bot(setup), sim.character(other));
    sim.pass(secs(4));
    sim.teleport(sim.character(viewer), "main", at(-300.0, 0.0));
    sim.pass(secs(2));
    sim.bot_mut(viewer).events.clear();
    sim.teleport(id, "main", at(-305.0, 0.0));
    sim.pass(secs(2));
    order(&mut sim, other, Order::Mood(3));
    sim.pass(secs(1));
    assert_eq!(sim.client(viewer).entity(id).unwrap().get(MOOD), Some(3));
    sim.teleport(id, "main", at(300.0, 0.0));
    sim.pass(secs(3));
    assert_eq!(sim.bot(viewer).events, [Event::Entered(id), Event::Changed { entity: id, field: 1 }, Event::Left(id)]);
    assert!(!sim.bot(other).events.iter().any(|event| matches!(event, Event::Entered(_))));
}

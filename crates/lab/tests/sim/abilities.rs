//! Abilities, modifiers, projectiles, solids and driven platforms, over bad links and borders.

use tickmesh_client::{Angles, Buttons, Controls, Event, Vec3};
use tickmesh_lab::Sim;
use tickmesh_wire::notice::Reason;

use crate::arena::{DASH, Order, SHOOT, arena, enter, order};
use crate::world::{Story, at, east, ms, secs};

const BAD: &str = "rtt=200ms,jitter=20ms,loss=40%";
const RAFT: &str = "platforms = [{ name = 'raft', size = [10, 0.5, 10], stops = [{ position = [-20, 2, 0] }] }]";

fn facing(way: Vec3, pace: f32) -> Controls {
    Controls::walking([0.0, pace], Angles::facing(way).radians()[0], 0.0)
}

fn use_ability(sim: &mut Sim, bot: usize, name: &str) -> bool {
    sim.bot_mut(bot).client_mut().unwrap().use_ability(name)
}

#[test]
fn an_own_ability_starts_at_once_and_the_client_shows_its_cost_and_cooldown() {
    let mut sim = arena("");
    let bot = enter(&mut sim, "rtt=400ms", at(20.0, 0.0));
    assert!(use_ability(&mut sim, bot, DASH.0));
    sim.pass(ms(100));
    let client = sim.client(bot);
    let dash = client.abilities().find(|it| it.spec.name == DASH.0).unwrap();
    assert!(!dash.is_ready && dash.charges == 0 && (ms(850)..=secs(1)).contains(&dash.cooldown_left), "{dash:?}");
    assert!((95.0..97.0).contains(&client.resources().next().unwrap().amount));
    assert!(client.predicted().unwrap().position_m().z < -0.9 && sim.counted(DASH.0) == 0);
    assert!(sim.bot(bot).events.contains(&Event::Used(DASH.0.into())));
    assert!(!use_ability(&mut sim, bot, DASH.0) && !use_ability(&mut sim, bot, "no such"));
}

#[test]
fn the_rules_get_each_use_once_through_loss_borders_and_migrations() {
    let mut sim = arena("");
    let bot = enter(&mut sim, BAD, at(-2.0, 0.0));
    for round in 0..100 {
        let to_border = if sim.client(bot).predicted().unwrap().position.x < 0 { Vec3::X } else { Vec3::NEG_X };
        sim.bot_mut(bot).controls = facing(to_border, 1.0);
        sim.pass(ms(100));
        assert!(use_ability(&mut sim, bot, DASH.0));
        if round % 10 == 5 {
            let (zone, servers) = (sim.client(bot).zone().unwrap(), sim.zone_servers());
            sim.move_zone(zone, servers.into_iter().find(|&server| server != sim.host(zone)).unwrap());
        }
        sim.pass(ms(1_200));
    }
    sim.pass(secs(2));
    let stats = sim.stats(bot);
    assert!(stats.handoffs > 50, "{stats:?}");
    assert_eq!((sim.counted(DASH.0), stats.abilities, stats.corrections), (100, 100, 0));
}

#[test]
fn an_effect_of_another_is_one_correction_and_none_while_it_lasts_or_ends_in_the_next_zone() {
    let mut sim = arena("");
    let [victim, other] = [at(-8.0, 0.0), at(-8.0, 5.0)].map(|place| enter(&mut sim, BAD, place));
    let id = sim.character(victim);
    let modifiers = ["slow", "root", "stun", "light"].map(|name| Order::Modify(id, name.into(), secs(4)));
    for effect in modifiers.into_iter().chain([Order::Push(id, Vec3::new(4.0, 5.0, 0.0), secs(4))]) {
        sim.teleport(id, "main", at(-8.0, 0.0));
        sim.bot_mut(victim).controls = Controls::default();
        sim.pass(secs(3));
        let before = sim.stats(victim);
        sim.bot_mut(victim).controls = east().pressing(Buttons::JUMP);
        order(&mut sim, other, effect.clone());
        sim.wait(secs(5), |sim| sim.stats(victim).surprises > before.surprises);
        assert_eq!(sim.stats(victim).corrections, before.corrections + 1, "{effect:?}");
        sim.pass(secs(8));
        let after = sim.stats(victim);
        assert_eq!((after.corrections - before.corrections, after.handoffs - before.handoffs), (1, 1), "{effect:?}");
        assert_eq!(sim.client(victim).modifiers().count(), 0);
    }
}

#[test]
fn a_fast_clock_or_a_lag_switch_shortens_a_root_by_no_more_than_the_rewind_limit() {
    for (clock_rate, held_back) in [(1.0, ms(0)), (3.0, ms(0)), (3.0, ms(450)), (3.0, secs(2))] {
        let mut sim = arena("");
        let [cheat, other] = [at(20.0, 0.0), at(20.0, 5.0)].map(|place| enter(&mut sim, "rtt=50ms", place));
        let id = sim.character(cheat);
        sim.relink(cheat, "loss=100%", "");
        sim.pass(held_back);
        order(&mut sim, other, Order::Modify(id, "root".into(), secs(4)));
        sim.pass(ms(100));
        sim.relink(cheat, "", "");
        sim.bot_mut(cheat).controls = east();
        sim.bot_mut(cheat).clock_rate = clock_rate;
        let rooted = sim.wait(secs(10), |sim| sim.position(cheat).x > 20.01) + ms(100);
        assert!((secs(4) - sim.settings.max_rewind..secs(6)).contains(&rooted), "{held_back:?}: {rooted:?}");
    }
}

#[test]
fn a_shooter_sees_its_arrow_at_once_others_see_it_fly_smoothly_and_it_hits_once_over_a_border() {
    let mut sim = arena("");
    let [shooter, target] = [at(-15.0, 0.0), at(15.0, 0.0)].map(|place| enter(&mut sim, BAD, place));
    sim.bot_mut(shooter).controls = facing(Vec3::X, 0.0);
    sim.pass(secs(1));
    for round in 1..=20 {
        assert!(use_ability(&mut sim, shooter, SHOOT.0));
        sim.pass(ms(70));
        assert_eq!(sim.client(shooter).projectiles().count(), 1);
        let mut paths = [Vec::new(), Vec::new()];
        for _ in 0..100 {
            sim.pass(ms(50));
            for (bot, path) in [shooter, target].into_iter().zip(&mut paths) {
                let drawn: Vec<_> = sim.client(bot).projectiles().map(|it| (it.key, it.pose.position.x)).collect();
                assert!(drawn.len() <= 1, "{drawn:?}");
                path.extend(drawn);
            }
        }
        for path in paths {
            assert!(path[0].1 < -13.0 && path.last().unwrap().1 > 13.0, "{path:?}");
            assert!(
                path.windows(2).all(|it| it[0].0 == it[1].0 && (0.0..1.6).contains(&(it[1].1 - it[0].1))),
                "{path:?}"
            );
        }
        assert_eq!((sim.counted("hits"), sim.counted("misses")), (round, 0));
    }
}

#[test]
fn an_arrow_in_flight_costs_no_bytes() {
    let mut sim = arena("");
    let [shooter, watcher] = [at(20.0, 0.0), at(22.0, -25.0)].map(|place| enter(&mut sim, "", place));
    let bytes_in_two_seconds = |sim: &mut Sim| {
        let before = sim.stats(watcher).bytes_down;
        sim.pass(secs(2));
        sim.stats(watcher).bytes_down - before
    };
    let idle = bytes_in_two_seconds(&mut sim);
    for _ in 0..10 {
        use_ability(&mut sim, shooter, SHOOT.0);
        sim.pass(ms(100));
    }
    sim.pass(ms(500));
    let flying = bytes_in_two_seconds(&mut sim);
    assert_eq!(sim.client(watcher).projectiles().count(), 10);
    // Ten arrows in sixty ticks would add a thousand.
    assert!(flying < idle + 200, "{flying} bytes, and {idle} before");
}

#[test]
fn a_client_predicts_against_a_wall_of_the_next_zone_and_through_its_place_once_it_is_gone() {
    let mut sim = arena("");
    let [walker, mason] = [at(-20.0, 0.0), at(10.0, 9.0)].map(|place| enter(&mut sim, BAD, place));
    order(&mut sim, mason, Order::Spawn("wall".into(), at(0.3, 0.0)));
    sim.bot_mut(walker).controls = east();
    sim.pass(secs(8));
    assert!((-0.5..0.1).contains(&sim.position(walker).x), "{}", sim.position(walker));
    sim.bot_mut(walker).controls = Controls::default();
    sim.pass(secs(2));
    order(&mut sim, mason, Order::RemoveWalls);
    sim.pass(secs(4));
    sim.bot_mut(walker).controls = east();
    sim.wait(secs(5), |sim| sim.position(walker).x > 5.0);
    assert_eq!(sim.stats(walker).corrections, 0);
}

#[test]
fn a_driven_platform_carries_a_player_a_creature_and_a_crate_over_a_border_with_no_correction() {
    let mut sim = arena(RAFT);
    let rider = enter(&mut sim, BAD, Vec3::new(-20.0, 2.1, 0.0));
    order(&mut sim, rider, Order::Spawn("creature".into(), Vec3::new(-20.0, 2.1, 2.0)));
    order(&mut sim, rider, Order::Spawn("crate".into(), Vec3::new(-20.0, 2.6, -2.0)));
    sim.pass(secs(3));
    let before = sim.stats(rider);
    order(&mut sim, rider, Order::Drive(Vec3::new(20.0, 6.0, 0.0), secs(20)));
    sim.pass(secs(24));
    let places = [vec![sim.position(rider)], sim.sees(rider, "creature"), sim.sees(rider, "crate")].concat();
    assert!(places.len() == 3 && places.iter().all(|it| it.distance(Vec3::new(20.0, 6.0, 0.0)) < 3.0), "{places:?}");
    let after = sim.stats(rider);
    assert_eq!((after.corrections, after.handoffs), (before.corrections, before.handoffs + 1));
}

#[test]
fn a_client_that_cannot_predict_abilities_is_told_so() {
    let mut sim = arena("");
    let mut setup = sim.bot_setup();
    setup.config.pose_as_release_1();
    let bot = sim.add_bot(setup);
    sim.wait(secs(10), |sim| sim.bot(bot).goodbye().is_some());
    let goodbye = sim.bot(bot).goodbye().unwrap();
    assert!(goodbye.reason == Reason::ProtocolMismatch && goodbye.to_string().contains("abilities"), "{goodbye}");
}

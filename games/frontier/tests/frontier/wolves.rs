//! The sample's wolves, alone and hunted over borders and through faults.

use std::sync::Arc;

use tickmesh_core::game::{EntityId, Harness, Holder, Vec3, World};
use tickmesh_frontier::*;
use tickmesh_lab::{Inspect, Setup, Sim};

use crate::{client, crowd, join_at, ms, start, take_events, teleport};

fn den(zones: &str) -> World {
    let text = format!("level.builtin = 'field:400'\nmarkers = [{{ name = 'wolf', position = [-5, 0, 0] }}]\n{zones}");
    World::parse(&text, "den.toml".as_ref()).unwrap()
}

fn bites(events: Vec<Event>) -> usize {
    events.iter().filter(|event| matches!(event, Event::Bitten { .. })).count()
}

#[test]
fn a_wolf_roams_chases_bites_gives_up_dies_leaves_one_pelt_and_returns() {
    let mut game = Harness::strict(Frontier, den("spawns = [{ position = [40, 0, 0] }]"));
    let (ada, wolf, home) = (game.join("ada"), game.cx().entities(WOLF)[0], Vec3::new(-5.0, 0.0, 0.0));
    let from_home_m = |game: &mut Harness<Frontier>| game.cx().position(wolf).unwrap().distance(home);
    game.run(ms(30_000));
    assert!((0.5..8.5).contains(&from_home_m(&mut game)) && bites(game.events(ada)) == 0);

    game.command(ada, &Command::Hostile(true));
    game.cx().teleport(ada, home, None);
    game.run(ms(5_000));
    assert!(bites(game.events(ada)) >= 3 && game.cx().get(ada, HEALTH) <= Some(91));
    game.cx().teleport(ada, Vec3::X * 45.0, None);
    game.run(ms(7_000));
    assert!(from_home_m(&mut game) > 30.0);
    game.run(ms(10_000));
    assert!(from_home_m(&mut game) < 8.5);

    game.cx().send(wolf, &Message::Hurt { by: ada, damage: 100, push_m_s: Vec3::ZERO });
    game.run(ms(200));
    assert!(game.events(ada).contains(&Event::Killed { wolf }));
    let corpse = game.cx().position(wolf).unwrap();
    game.cx().teleport(ada, corpse, None);
    (0..3).for_each(|_| game.command(ada, &Command::Use));
    game.crash();
    game.run(ms(1_000));
    assert_eq!((game.balance(ada, "pelts"), game.cx().entities(WOLF)), (1, vec![]));
    game.run(ms(20_000));
    assert!(game.cx().get(wolf, HEALTH) > Some(0) && game.cx().state(wolf).unwrap().pelts == 1);
}

#[test]
fn a_chase_goes_on_over_a_border_through_a_migration_and_a_restart_and_is_drawn_without_a_gap() {
    let zones = "zones = [{ name = 'w', min = [-200, -200], max = [0, 200] }, { name = 'e', min = [0, -200], max = [200, 200] }]";
    let mut sim = start(den(zones));
    let (bot, wolf) = (join_at(&mut sim, "", Vec3::X * 2.5), sim.entities(WOLF)[0]);
    let gap_m = |sim: &Sim| {
        client(sim, bot).entity(wolf).map(|it| it.pose.position.distance(client(sim, bot).pose().unwrap().position))
    };
    let host = |sim: &Sim| {
        sim.zones()
            .find(|(_, zone)| zone.owned().any(|it| it.id == wolf))
            .map(|(server, zone)| (server, zone.id()))
            .unwrap()
    };
    sim.run_until(ms(60_000), |sim| gap_m(sim) < Some(2.0)).unwrap();
    for (round, x) in [20.0, -20.0, 20.0, 3.0].into_iter().enumerate() {
        teleport(&mut sim, bot, Vec3::X * x);
        sim.run(ms(1_000)).unwrap();
        let (server, zone) = host(&sim);
        match round {
            2 => sim.move_zone(zone, sim.zone_servers().into_iter().find(|&other| other != server).unwrap()),
            3 => sim.kill(server),
            _ => {}
        }
        take_events(&mut sim, bot);
        for _ in 0..150 {
            sim.run(ms(100)).unwrap();
            assert!(round == 3 || gap_m(&sim).is_some(), "round {round}");
        }
        assert!(gap_m(&sim).unwrap() < 2.1 && bites(take_events(&mut sim, bot)) > 2, "round {round}");
        assert!(round == 3 || Some(host(&sim).1) == client(&sim, bot).zone());
    }
}

#[test]
fn a_wolf_of_the_next_zone_is_in_view_as_soon_as_a_walker_is_near_enough() {
    let zones = "zones = [{ name = 'w', min = [-200, -200], max = [-4, 200] }, { name = 'e', min = [-4, -200], max = [200, 200] }]
        spawns = [{ position = [100, 0, 0] }]";
    let mut sim = start(den(zones));
    let (bot, wolf) = (join_at(&mut sim, "", Vec3::X * 90.0), sim.entities(WOLF)[0]);
    let sleepers = |sim: &Sim| sim.zones().map(|(_, zone)| zone.census().sleepers).sum::<usize>();
    assert_eq!(sleepers(&sim), 1);
    sim.bot_mut(bot).controls = tickmesh_client::Controls::walking([-1.0, 0.0], 0.0, 0.0);
    sim.run_until(ms(20_000), |sim| sleepers(sim) == 0).unwrap();
    assert!(client(&sim, bot).confirmed().unwrap().position_m().x > 48.0 && client(&sim, bot).entity(wolf).is_none());
    sim.run_until(ms(5_000), |sim| client(sim, bot).entity(wolf).is_some()).unwrap();
}

#[test]
fn hunters_kill_are_bitten_and_take_pelts_on_a_bad_link() {
    let mut sim = start(World::load("haven").unwrap());
    crowd(&mut sim, 4, scripts::HUNT, "rtt=200ms,loss=40%");
    sim.run(ms(120_000)).unwrap();
    let score = sim.report().score;
    assert!(score.kills > 15 && score.bites > 15 && score.counts["pelts"] > 15, "{score:?}");
}

/// `TICKMESH_TEST_SEEDS` sets how many runs.
#[test]
fn under_faults_no_wolf_or_pelt_is_lost_or_doubled() {
    let seeds = std::env::var("TICKMESH_TEST_SEEDS").map_or(6, |seeds| seeds.parse().unwrap());
    let (world, mut total) = (Arc::new(World::load("haven").unwrap()), 0);
    for seed in 1..=seeds {
        let mut setup = Setup::new(world.clone(), Frontier, seed);
        (setup.zone_servers, setup.gateways) = (3, 2);
        let mut sim = Sim::new(setup);
        let (wolves, mut bot) = (sim.entities(WOLF), sim.bot_setup().with_script(scripts::HUNT));
        bot.rejoins = true;
        let hunters = [0; 6].map(|_| sim.add_bot(bot.clone())).map(|bot| sim.character(bot));
        sim.run_with_faults(ms(90_000)).unwrap();

        let held = |sim: &Sim| hunters.iter().map(|&it| sim.balance(&Holder::Character(it), "pelts")).sum::<i64>();
        let given = |sim: &Sim| wolves.iter().map(|&it| i64::from(sim.state::<State>(it).unwrap().pelts)).sum::<i64>();
        let owned = |sim: &Sim| {
            let all = sim.zones().flat_map(|(_, zone)| zone.owned());
            let mut ids: Vec<EntityId> = all.filter(|it| it.kind == WOLF).map(|it| it.id).collect();
            ids.sort();
            ids
        };
        // A pelt or a wolf may be on its way just now. One that was lost or doubled would never be made good.
        let settled = sim.run_until(ms(30_000), |sim| held(sim) == given(sim) && owned(sim) == wolves);
        assert!(
            settled.is_ok() && wolves.len() == 12,
            "seed {seed}: {} pelts of {}, {:?}",
            held(&sim),
            given(&sim),
            owned(&sim)
        );
        total += held(&sim);
    }
    println!("{total} pelts");
    assert!(total > 3 * seeds as i64, "only {total} pelts were taken");
}

#[test]
fn a_sleeping_wolf_goes_with_its_ground_through_a_split_and_a_merge() {
    let mut sim = start(
        World::parse(
            "level.builtin = 'field:400'\nmarkers = [{ name = 'wolf', position = [90, 0, 0] }]",
            "den.toml".as_ref(),
        )
        .unwrap(),
    );
    let (zone, wolves) = (sim.world().maps[0].zones[0].id, sim.entities(WOLF));
    for is_split in [true, false] {
        assert_eq!(if is_split { sim.split(zone) } else { sim.merge(zone) }, Ok(true));
        sim.run(ms(6_000)).unwrap();
        let (_, owner) = sim.zones().find(|(_, part)| part.owned().any(|it| it.id == wolves[0])).unwrap();
        assert_eq!((owner.id() != zone, owner.census().sleepers, sim.entities(WOLF)), (is_split, 1, wolves.clone()));
    }
}

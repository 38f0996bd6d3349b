//! Worlds that change while people play in them.

use std::collections::BTreeSet;
use std::path::Path;

use tickmesh_client::{Client, Config, Event, Reason, Vec3, World};
use tickmesh_core::format::worlds::{Pending, Version};
use tickmesh_core::game::Destination;
use tickmesh_lab::{Inspect, Sim, variations};
use tickmesh_wire::EntityId;
use tickmesh_world::{Level, Movement, Triangle, cuboid};

use crate::probe::{CRATE, Command, WALKER};
use crate::world::*;

const BAD_LINK: &str = "rtt=200ms,loss=20%";

fn parse(text: &str) -> World {
    World::parse(&format!("level.builtin = 'field:200'\n{text}"), Path::new("test.toml")).unwrap()
}

/// Strips from west to east, each named by a letter.
fn strips(names: &str, rest: &str) -> World {
    let edge = |index: usize| index * 200 / names.len();
    let zone = |(index, name)| {
        let [west, east] = [index, index + 1].map(|index| edge(index) as i32 - 100);
        format!("{{ name = '{name}', min = [{west}, -100], max = [{east}, 100] }}")
    };
    parse(&format!("zones = [{}]\n{rest}", names.chars().enumerate().map(zone).collect::<Vec<_>>().join(",")))
}

fn with_level(mut world: World, triangles: impl IntoIterator<Item = Triangle>) -> World {
    world.maps[0].level = Level::new(triangles.into_iter().collect()).unwrap();
    world
}

/// With a block 4 m wide and 3 m high.
fn with_block(world: World, foot: Vec3) -> World {
    let block = cuboid(foot - at(2.0, 2.0), foot + Vec3::new(2.0, 3.0, 2.0));
    let triangles: Vec<_> = world.maps[0].level.triangles().chain(block).collect();
    with_level(world, triangles)
}

fn faster(mut world: World) -> World {
    world.tuning.walk_speed_m_s += 1.5;
    world.tuning.jump_speed_m_s += 1.0;
    world
}

#[track_caller]
fn publish(sim: &mut Sim, world: &World) {
    sim.publish_world(world).unwrap();
    sim.wait(secs(30), |sim| !sim.is_publishing());
    sim.pass(secs(3));
}

fn count(sim: &Sim, bot: usize, event: &Event) -> usize {
    sim.bot(bot).events.iter().filter(|other| *other == event).count()
}

/// A client that says nothing of worlds, as one of release 1 does.
fn join_without_following(sim: &mut Sim) -> usize {
    let mut setup = sim.bot_setup();
    setup.config.follows_world = false;
    let bot = sim.add_bot(setup);
    sim.wait(secs(10), |sim| sim.bot(bot).client().is_some_and(Client::is_in_control));
    bot
}

#[test]
fn a_new_level_and_tuning_correct_nobody_whom_they_do_not_touch() {
    for hz in RATES {
        let mut world = quarters();
        world.rate = i64::from(hz).try_into().unwrap();
        let mut sim = Sim::new(setup(world.clone(), (2, 2)));
        sim.crowd(6, CROSS, BAD_LINK);
        sim.crowd(6, WALK, "");
        sim.pass(secs(8));
        let before = sim.report();
        for _ in 0..3 {
            world = with_block(faster(world), at(90.0, 90.0));
            publish(&mut sim, &world);
        }
        let after = sim.report();
        assert_eq!((after.world_changes, after.playing_at_end, after.disconnects), (36, 12, 0), "{hz} Hz");
        assert_eq!(
            (after.corrections, after.snaps),
            (before.corrections, before.snaps),
            "{hz} Hz: {:?}",
            after.desyncs
        );
        assert!(after.checks > before.checks + 500 && after.handoffs > before.handoffs, "{after:?}");
        assert!((6..12).all(|bot| sim.stats(bot).max_snapshot_gap <= ms(50) + secs(2) / hz));
        assert!((0..12).all(|bot| sim.client(bot).world().unwrap().tuning == world.tuning));
    }
}

#[test]
fn a_new_wall_stops_a_player_who_predicts_it_exactly() {
    let mut sim = start(field(200, 30));
    let bot = sim.join_at("rtt=200ms", at(0.0, 0.0));
    publish(&mut sim, &with_block(field(200, 30), at(10.0, 0.0)));
    sim.bot_mut(bot).controls = east();
    sim.pass(secs(5));
    assert!((7.0..8.0).contains(&sim.position(bot).x), "{}", sim.position(bot));
    assert_eq!(sim.stats(bot).corrections, 0);
}

#[test]
fn whoever_is_left_in_a_wall_or_over_a_void_is_moved_to_the_nearest_safe_place() {
    let mut sim = cluster();
    let [walled, stranded, spared] = [at(-21.5, 20.0), at(33.0, 20.0), at(-25.0, 20.0)].map(|it| sim.join_at("", it));
    sim.say(spared, Command::Crate(Vec3::new(-20.0, 0.6, 18.8)));
    sim.pass(secs(2));
    let floor = cuboid(Vec3::new(-100.0, -1.0, -100.0), at(30.0, 100.0));
    publish(&mut sim, &with_block(with_level(quarters(), floor), at(-20.0, 20.0)));

    assert!(sim.position(walled).distance(at(-22.4, 20.0)) < 0.3, "{}", sim.position(walled));
    assert!(sim.position(stranded).distance(at(30.0, 20.0)) < 1.0, "{}", sim.position(stranded));
    assert!(sim.position(spared).distance(at(-25.0, 20.0)) < 0.01);
    let freed = sim.sees(spared, "crate")[0];
    assert!((16.0..17.9).contains(&freed.z) && freed.y > 0.0, "{freed}");
    assert_eq!((sim.stats(spared).corrections, sim.report().disconnects), (0, 0));
}

#[test]
fn zones_are_redrawn_from_four_to_six_and_back_with_no_entity_lost_or_doubled() {
    for six in ["abcdef", "uvwxyz"] {
        let mut sim = Sim::new(setup(strips("abcd", ""), (2, 2)));
        sim.crowd(10, CROSS, "rtt=100ms,loss=5%");
        for x in [-80.0, -40.0, -10.0, 20.0, 45.0, 80.0] {
            let builder = sim.join_at("", at(x, 50.0));
            sim.say(builder, Command::Repeat(5, Command::Walker(at(x, 60.0)).into()));
            sim.say(builder, Command::Crate(Vec3::new(x, 1.0, 70.0)));
        }
        sim.pass(secs(1));
        let owned = |sim: &Sim| {
            let mut ids: Vec<EntityId> = sim.zones().flat_map(|(_, zone)| zone.owned()).map(|it| it.id).collect();
            ids.sort();
            ids
        };
        let (all, snaps) = (owned(&sim), sim.report().snaps);
        assert_eq!((all.len(), sim.entities(WALKER).len(), sim.entities(CRATE).len()), (52, 30, 6));
        for names in [six, "abcd"] {
            let world = strips(names, "");
            publish(&mut sim, &world);
            sim.wait(secs(2), |sim| owned(sim) == all);
            let zones: BTreeSet<_> = world.zones().map(|(_, area)| area.id).collect();
            assert_eq!(BTreeSet::from_iter(sim.zones().map(|(_, zone)| zone.id())), zones);
            for (_, zone) in sim.zones() {
                let rect = world.zones().find(|(_, area)| area.id == zone.id()).unwrap().1.rect;
                assert!(zone.owned().all(|it| rect.distance_m(it.position) < 4.0));
            }
            let report = sim.report();
            assert_eq!((report.disconnects, report.corrections, report.snaps), (0, 0, snaps), "{names}");
        }
        for server in sim.zone_servers() {
            sim.kill(server);
            sim.start_zone_server();
        }
        sim.demand_recovery(secs(60)).unwrap();
        sim.wait(secs(10), |sim| owned(sim) == all);
    }
}

#[test]
fn a_door_stays_open_by_its_name_under_a_new_owner() {
    let door = |name: &str, x: i32| format!("{{ name = '{name}', min = [{x}, 0, -5], max = [{}, 3, 5] }}", x + 1);
    let mut sim = Sim::new(setup(strips("ab", &format!("doors = [{}]", door("gate", 10))), (2, 1)));
    let bot = sim.join_at("", at(5.0, 0.0));
    sim.say(bot, Command::Door("gate".into(), true));
    sim.pass(secs(1));
    publish(
        &mut sim,
        &strips("xyz", &format!("doors = [{}, {}, {}]", door("a", -50), door("new", 20), door("gate", 10))),
    );
    sim.bot_mut(bot).controls = east();
    sim.pass(secs(6));
    assert!((19.0..20.0).contains(&sim.position(bot).x), "{}", sim.position(bot));
    assert_eq!(sim.stats(bot).corrections, 0);
}

#[test]
fn a_rider_stays_on_a_platform_that_stays_and_lands_when_it_goes() {
    let deck = |name: &str, z: i32| {
        let stops = format!("[{{ position = [0, 2, {z}], wait_s = 20 }}, {{ position = [60, 2, {z}] }}]");
        format!("[[platforms]]\nname = '{name}'\nsize = [8, 0.5, 8]\nspeed_m_s = 2\nstops = {stops}\n")
    };
    let mut sim = start(parse(&deck("raft", 0)));
    let bot = sim.join("rtt=100ms");
    while sim.client(bot).confirmed().unwrap().ride.is_none() {
        sim.say(bot, Command::Teleport(Vec3::Y * 3.0));
        sim.pass(secs(2));
    }
    sim.wait(secs(30), |sim| sim.position(bot).x > 5.0);
    let before = sim.stats(bot);
    publish(&mut sim, &faster(parse(&deck("raft", 0))));
    assert_eq!((sim.stats(bot).corrections, sim.stats(bot).snaps), (before.corrections, before.snaps));

    publish(&mut sim, &parse(&(deck("barge", -40) + &deck("raft", 0))));
    assert!(sim.client(bot).confirmed().unwrap().ride.is_some() && sim.position(bot).x > 15.0);
    assert!(sim.position(bot).z.abs() < 1.0);

    publish(&mut sim, &parse(&deck("barge", -40)));
    assert!(sim.position(bot).y.abs() < 0.1 && sim.position(bot).z.abs() < 1.0, "{}", sim.position(bot));
}

#[test]
fn players_keep_their_map_when_another_comes_and_go_home_when_theirs_is_removed() {
    let (isle, cave) =
        ("maps.isle.level.builtin = 'field:20'\n", "maps.cave = { instanced = true, level.builtin = 'field:30' }\n");
    let mut sim = Sim::new(setup(parse(&[isle, cave].concat()), (2, 1)));
    let [islander, caver] = [(); 2].map(|()| sim.join("rtt=100ms"));
    let map = |sim: &Sim, bot| sim.client(bot).surroundings().map_or(String::new(), |it| it.map.name.clone());
    sim.say(islander, Command::Travel(Destination::Map { map: "isle".into(), position: None }));
    sim.say(caver, Command::Travel(Destination::Instance { map: "cave".into(), key: "ours".into() }));
    sim.wait(secs(10), |sim| map(sim, islander) == "isle" && map(sim, caver) == "cave");

    publish(&mut sim, &parse(&["maps.attic.level.builtin = 'field:10'\n", isle, cave].concat()));
    assert_eq!([islander, caver].map(|bot| map(&sim, bot)), ["isle", "cave"]);
    sim.say(islander, Command::Travel(Destination::Map { map: "attic".into(), position: None }));
    sim.wait(secs(10), |sim| map(sim, islander) == "attic");

    publish(&mut sim, &parse(isle));
    assert_eq!([islander, caver].map(|bot| map(&sim, bot)), ["main", "main"]);
    assert_eq!((sim.zones().count(), sim.avatars(), sim.report().disconnects), (2, 2, 0));
}

#[test]
fn a_client_that_downloads_slowly_is_told_to_wait_and_then_plays_on_with_no_new_login() {
    let mut sim = cluster();
    let [slow, quick] = [at(-10.0, 20.0), at(-10.0, 25.0)].map(|place| sim.join_at("rtt=100ms", place));
    sim.bot_mut(slow).download_time = secs(90);
    sim.bot_mut(slow).controls = east();
    sim.publish_world(&with_block(quarters(), at(30.0, 20.0))).unwrap();
    sim.wait(secs(10), |sim| sim.client(slow).is_waiting_for_world());
    sim.pass(secs(5));
    let (place, early) = (sim.position(slow), sim.client(slow).download().unwrap());
    assert_eq!([slow, quick].map(|bot| sim.stats(bot).world_changes), [0, 1]);

    sim.pass(secs(60));
    assert!(sim.client(slow).download().unwrap().received_bytes > early.received_bytes);
    assert!(sim.sees(quick, "player").iter().any(|it| it.distance(place.with_x(it.x)) < 0.1 && it.x < 15.0));
    sim.pass(secs(40));
    assert!((27.0..28.0).contains(&sim.position(slow).x), "{}", sim.position(slow));
    let events = [Event::Joined, Event::WaitingForWorld, Event::WorldChanged, Event::NeedToken];
    assert_eq!(events.map(|event| count(&sim, slow, &event)), [1, 1, 1, 0]);
    assert_eq!([slow, quick].map(|bot| count(&sim, bot, &Event::WaitingForWorld)), [1, 0]);
}

#[test]
fn a_client_with_no_files_joins_before_and_after_a_publish() {
    let mut sim = cluster();
    for world in [faster(quarters()), with_block(quarters(), at(90.0, 90.0))] {
        let mut setup = sim.bot_setup().with_script(WALK);
        setup.config = Config::without_world();
        let bot = sim.add_bot(setup);
        sim.wait(secs(10), |sim| sim.bot(bot).client().is_some_and(|client| client.stats().checks > 30));
        assert_eq!(sim.client(bot).world().unwrap().level_version(), sim.world().level_version());
        assert_eq!(sim.stats(bot).world_changes, 0);
        publish(&mut sim, &world);
    }
    assert_eq!((sim.report().world_changes, sim.report().corrections), (3, 0));
}

#[test]
fn a_client_that_follows_may_join_with_an_old_world_once_another_has_been_published() {
    let mut sim = cluster();
    let mut setup = sim.bot_setup();
    setup.config.world = field(60, 30).into();
    let stranger = sim.add_bot(setup.clone());
    publish(&mut sim, &with_block(quarters(), at(90.0, 90.0)));
    assert_eq!(sim.bot(stranger).goodbye().unwrap().reason, Reason::LevelMismatch);

    setup.config.world = quarters().into();
    let bot = sim.add_bot(setup.with_script(WALK));
    sim.wait(secs(10), |sim| sim.bot(bot).client().is_some_and(|client| client.stats().checks > 60));
    assert_eq!(
        (sim.client(bot).world().unwrap().level_version(), sim.stats(bot).corrections),
        (sim.world().level_version(), 0)
    );
}

#[test]
fn a_client_that_cannot_follow_gets_new_tuning_but_not_new_geometry() {
    let mut sim = cluster();
    let old = join_without_following(&mut sim);
    publish(&mut sim, &faster(quarters()));
    sim.bot_mut(old).controls = east();
    let (before, from) = (sim.stats(old), sim.position(old));
    sim.pass(secs(4));
    assert!(sim.position(old).distance(from) > 3.5 * quarters().tuning.walk_speed_m_s as f32 + 3.0);
    assert!(sim.stats(old).corrections == before.corrections && sim.stats(old).checks > before.checks + 100);

    publish(&mut sim, &with_block(quarters(), at(90.0, 90.0)));
    assert_eq!(sim.bot(old).goodbye().unwrap().reason, Reason::LevelMismatch);
    let patched = join_without_following(&mut sim);
    sim.pass(secs(3));
    assert!(sim.bot(patched).is_playing() && sim.stats(patched).checks > 30);
}

#[test]
fn another_tick_rate_is_refused_as_a_cut_over() {
    let mut sim = start(field(60, 30));
    let why = sim.publish_world(&field(60, 60)).unwrap_err();
    assert!(why.contains("30 to 60 Hz") && why.contains("cut-over") && !sim.is_publishing(), "{why}");
}

#[test]
fn a_crash_at_any_step_leaves_every_server_on_the_old_world_or_the_new() {
    let new = faster(with_block(strips("uvwxyz", ""), at(90.0, 90.0)));
    for (step, victim) in (0..16).flat_map(|step| (0..3).map(move |victim| (step, victim))) {
        let mut sim = Sim::new(setup(strips("abcd", ""), (2, 2)));
        sim.crowd(3, CROSS, "rtt=50ms");
        sim.wait(secs(10), |sim| sim.bots().all(|bot| bot.is_playing()));
        sim.say(0, Command::Crate(sim.position(0) + Vec3::Y * 3.0));
        sim.pass(secs(6));
        sim.publish_world(&new).unwrap();
        sim.pass(ms(220) * step);
        match victim {
            0 => sim.kill(sim.zone_servers()[step as usize % 2]),
            1 => sim.stop_control(secs(4)),
            _ => sim.stop_store(secs(4)),
        }
        sim.demand_recovery(secs(90)).unwrap_or_else(|broken| panic!("step {step}, victim {victim}: {broken}"));
        assert_eq!((sim.zones().count(), sim.entities(CRATE).len()), (6, 1), "step {step}, victim {victim}");
        assert_eq!(sim.report().world_changes, 3);
    }
}

#[test]
fn publishes_among_random_faults_end_on_one_version() {
    let mut world_changes = 0;
    for seed in 1..=6 {
        let mut setup = setup(quarters(), (3, 2));
        setup.seed = seed;
        let mut sim = Sim::new(setup);
        sim.fault_worlds = variations(&quarters());
        let mut bot = sim.bot_setup().with_script(CROSS);
        (bot.config, bot.rejoins) = (Config::without_world(), true);
        (0..6).for_each(|_| _ = sim.add_bot(bot.clone()));
        sim.wait(secs(10), |sim| sim.bot(0).is_playing());
        for place in [at(-70.0, -50.0), at(30.0, -50.0), at(70.0, -50.0), at(-50.0, 50.0)] {
            sim.say(0, Command::Crate(place + Vec3::Y));
        }
        sim.run_with_faults(secs(90)).unwrap();
        assert_eq!(BTreeSet::from_iter(sim.zones().map(|(_, zone)| zone.world())).len(), 1);
        world_changes += sim.report().world_changes;
    }
    assert!(world_changes > 50, "hardly anything was published");
}

/// A world that differs from the others only in its game data.
fn edition(number: u32) -> World {
    parse(&format!("spawns = [{{ position = [0, 0, 0] }}]\ndata.edition = {number}"))
}

#[test]
fn the_history_keeps_the_last_32_versions() {
    let mut sim = start(edition(1));
    sim.pass(secs(3));
    for number in 2..=33 {
        sim.publish_world(&edition(number)).unwrap();
        sim.wait(secs(30), |sim| !sim.is_publishing());
    }
    let publications = sim.store().publications();
    assert_eq!(Vec::from_iter(publications.history.iter().map(|it| it.number)), Vec::from_iter(2..=33));
    assert_eq!(publications.packs().len(), 32);
}

#[test]
fn a_version_that_a_server_has_not_loaded_in_15_minutes_is_given_up() {
    let mut sim = start(edition(1));
    sim.pass(secs(3));
    sim.publish_world(&edition(2)).unwrap();
    // The simulator goes no further, so no server loads it.
    let (publications, cluster) = (sim.store().publications(), sim.store().cluster());
    let deadline = publications.pending.as_ref().unwrap().version.at + secs(15 * 60);
    assert!(publications.advance(deadline, cluster).is_none());

    let (after, _) = publications.advance(deadline + ms(1), cluster).unwrap();
    assert!(after.pending.is_none() && after.history == publications.history);
    assert!(after.failure.is_some_and(|(_, why)| why.contains("did not load it in time")));
}

#[test]
fn a_version_has_40_sentences_of_changes_and_counts_the_rest() {
    let with_spawns_moved = |count: u32| {
        let map = |number: u32| {
            let spawns = format!("[{{ position = [{}, 0, 0] }}]", u8::from(number < count));
            format!("[maps.isle{number}]\nlevel.builtin = 'field:10'\nspawns = {spawns}\n")
        };
        parse(&(0..42).map(map).collect::<String>())
    };
    let before = with_spawns_moved(0);
    for (count, rest) in [(40, vec![]), (42, vec!["and 2 more changes"])] {
        let world = with_spawns_moved(count);
        let version = Version::new(secs(0), &world, &world.pack().unwrap(), &Movement::default());
        let changes = Pending::new(&before, &world, version, secs(0)).unwrap().version.changes;
        assert!(changes[..40].iter().all(|change| change.contains("the spawn points change")), "{changes:?}");
        assert_eq!(changes[40..].to_vec(), rest);
    }
}

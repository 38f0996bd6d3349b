//! Senses, areas, sleep and spawners.

use std::panic::catch_unwind;

use tickmesh_core::game::*;

use crate::den::*;

fn walk(game: &mut Harness<Den>, player: EntityId, way: Vec3) {
    game.hold(player, Input::new(Buttons::SPRINT, [0, 127], Angles::facing(way)));
}

#[test]
fn a_creature_is_told_once_of_a_player_who_comes_and_of_one_who_goes_or_logs_out() {
    let mut game = Harness::strict(Den, field(200, ""));
    let (dog, ada) = (game.put(DOG, at(0.0, 3.0)), game.player_at(at(-30.0, 0.0)));
    walk(&mut game, ada, Vec3::X);
    game.run(secs(2));
    assert!(game.told(dog).is_empty());
    game.run(secs(2));
    assert_eq!((game.told(dog), game.cx().sensed(dog)), (vec!["near".into()], vec![ada]));
    game.run(secs(2));
    assert_eq!(game.told(dog), ["gone"]);
    let bo = game.player_at(at(1.0, 1.0));
    game.run(secs(1));
    game.leave(bo);
    assert_eq!(game.told(dog), ["near", "gone"]);
}

#[test]
fn a_creature_senses_only_the_nearest_sixteen_of_a_crowd() {
    let mut game = Harness::strict(Den, field(200, ""));
    let players: Vec<_> = (0..20).map(|n| game.player_at(at(n as f32 * 0.4, 0.0))).collect();
    let dog = game.put(DOG, at(-1.0, 0.0));
    game.run(secs(1));
    assert_eq!(game.cx().sensed(dog), players[..16]);
}

#[test]
fn the_rules_are_told_of_each_area_that_is_entered_and_left_also_by_leaving_the_world() {
    let areas = "spawns = [{ position = [-50, 0, 0] }]
        areas = [{ name = 'a', min = [0, -1, -5], max = [10, 5, 5] }, { name = 'b', min = [5, -1, -5], max = [20, 5, 5] }]";
    let mut game = Harness::strict(Den, field(200, areas));
    let ada = game.player_at(at(-5.0, 0.0));
    walk(&mut game, ada, Vec3::X);
    game.run(secs(5));
    assert_eq!(game.told(ada), ["in a", "in b", "out a", "out b"]);
    game.hold(ada, Input::default());
    game.cx().teleport(ada, at(7.0, 0.0), None);
    let dog = game.put(DOG, at(15.0, 0.0));
    game.run(secs(1));
    assert_eq!([game.counted("entered"), game.counted("left")], [5, 2]);
    game.cx().despawn(dog);
    game.leave(ada);
    assert_eq!([game.counted("entered"), game.counted("left")], [5, 5]);
}

#[test]
fn a_creature_sleeps_with_no_player_near_but_its_timers_fire_and_it_can_be_found() {
    let mut game = Harness::strict(Den, field(600, "spawns = [{ position = [-200, 0, 0] }]"));
    let (rat, ada) = (game.put(RAT, at(0.0, 0.0)), game.player_at(at(-200.0, 0.0)));
    game.cx().order(rat, Order::patrol([at(0.0, 5.0), at(0.0, -5.0)]));
    game.cx().after(secs(2), rat, &"timer".into());
    game.run(secs(3));
    assert_eq!((game.place(rat), game.told(rat)), (at(0.0, 0.0), vec!["timer".into()]));
    let now = game.cx().present();
    assert_eq!(game.cx().near(at(1.0, 0.0), 2.0), [rat]);
    assert_eq!(game.cx().sphere(now, Vec3::Y, Vec3::ZERO, 1.0), [rat]);

    walk(&mut game, ada, Vec3::X);
    let mut is_moving = Vec::new();
    while game.place(ada).x < 150.0 {
        let before = game.place(rat);
        game.run_ticks(10);
        is_moving.push((game.place(ada).x, game.place(rat) != before, game.sees(ada, rat)));
    }
    assert!(is_moving.iter().all(|&(x, moves, is_shown)| x.abs() > 52.0 || moves && is_shown), "{is_moving:?}");
    assert!(is_moving.iter().all(|&(x, moves, is_shown)| x.abs() < 80.0 || !moves && !is_shown), "{is_moving:?}");

    game.hold(ada, Input::default());
    game.cx().teleport(ada, at(10.0, 0.0), None);
    game.run_ticks(1);
    assert!(game.sees(ada, rat), "it woke in the tick of a teleport");
    game.cx().teleport(ada, at(200.0, 0.0), None);
    game.cx().keep_in_view(ada, rat, true);
    game.run(secs(10));
    assert!(game.sees(ada, rat));
}

#[test]
fn a_spawner_brings_each_back_to_its_marker_after_its_delay_whenever_the_zone_crashes() {
    let markers = "markers = [{ name = 'dog', position = [0, 0, 0], count = 4, spread_m = 6 }, { name = 'ore', position = [9, 0, 9] }]";
    for kind in [DOG, ORE] {
        for crash_after_s in [None, Some(0), Some(4), Some(9)] {
            let mut game = Harness::strict(Den, field(200, markers));
            let (all, ada) = (game.cx().entities(kind), game.player_at(at(40.0, 0.0)));
            let (one, home) = (all[0], game.place(all[0]));
            assert_eq!(all.len(), if kind == DOG { 4 } else { 1 });
            game.cx().teleport(one, at(20.0, 20.0), None);
            game.cx().set(one, HEALTH, 0);
            game.cx().despawn(one);
            game.cx().send(one, &"hello".into());
            game.export(one);
            assert!(game.cx().kind(one).is_none() && !game.sees(ada, one) && game.counted("undelivered") == 1);
            for second in 0..12 {
                let count = game.cx().entities(kind).len();
                assert!(count <= all.len() && (second > 3 || count < all.len()), "{count} after {second} s");
                if crash_after_s == Some(second) {
                    game.crash();
                }
                game.run(secs(1));
            }
            assert!(
                game.place(one).distance(home) < 1.0 && game.sees(ada, one) && game.cx().get(one, HEALTH) != Some(0)
            );
            assert_eq!(game.told(one), ["placed", "placed"]);
        }
    }
}

#[test]
fn the_copies_of_a_marker_stand_on_its_side_of_a_wall_and_a_wrong_count_is_refused() {
    let text = |rest: &str| {
        format!("level.builtin = 'haven'\n[[markers]]\nid = 'den'\nname = 'dog'\nposition = [-20, 0, 14]\n{rest}")
    };
    let world = World::parse(&text("count = 200\nspread_m = 5.5"), "w.toml".as_ref()).unwrap();
    let (markers, is_in_tower) =
        (&world.maps[0].markers, |it: &Marker| it.position.x < -22.0 && (it.position.z - 14.0).abs() < 2.0);
    assert_eq!([&markers[0].id, &markers[199].id], ["den", "den/200"]);
    assert!(markers.iter().all(|it| !is_in_tower(it) && it.position.distance(at(-20.0, 14.0)) < 5.6));
    assert!(markers.iter().any(|it| it.position.x > -16.0));
    for (rest, cause) in
        [("count = 0", "count is 0"), ("count = 1000001", "at most 1000000"), ("spread_m = -1", "spread_m is -1")]
    {
        let error = World::parse(&text(rest), "w.toml".as_ref()).unwrap_err().to_string();
        assert!(error.starts_with("w.toml:2:") && error.contains(cause), "{error}");
    }
}

#[test]
fn a_wrong_creature_is_refused_at_the_start() {
    struct One(KindSpec);
    impl Game for One {
        type State = ();
        type Command = ();
        type Event = ();
        type Message = ();

        fn kinds(&self) -> Vec<KindSpec> {
            vec![KindSpec::character(Kind("player")), self.0.clone()]
        }
    }
    for (spec, cause) in [
        (KindSpec::creature(RAT).size(0.05, 1.0), "a radius of 0.1 to 4 m"),
        (KindSpec::creature(RAT).size(1.0, 1.5), "a height from twice that"),
        (KindSpec::creature(RAT).senses(f32::NAN), "senses NaN"),
        (KindSpec::character(RAT).size(1.0, 2.0), "must be a KindSpec::creature"),
        (KindSpec::creature(RAT).respawns(secs(5)), "must be placed"),
    ] {
        let panic = catch_unwind(|| drop(Harness::new(One(spec), field(20, "")))).unwrap_err();
        assert!(panic.downcast_ref::<String>().is_some_and(|text| text.contains("\"rat\"") && text.contains(cause)));
    }
}

#[test]
fn a_sleeper_that_is_put_in_an_area_or_taken_out_of_it_is_told_so() {
    let areas = "spawns = [{ position = [-250, 0, 0] }]\nareas = [{ name = 'a', min = [0, -1, -5], max = [10, 5, 5] }]";
    let mut game = Harness::strict(Den, field(600, areas));
    let dog = game.put(DOG, at(5.0, 0.0));
    game.run_ticks(2);
    game.cx().teleport(dog, at(50.0, 0.0), None);
    game.run_ticks(2);
    assert_eq!(game.told(dog), ["in a", "out a"]);
}

#[test]
fn a_creature_senses_no_farther_than_the_view_radius() {
    // A dog is declared to sense 10 m.
    for (view_radius_m, distance_m, is_sensed) in [(6, 5.9, true), (6, 6.1, false), (7, 6.1, true)] {
        let mut game = Harness::strict(Den, field(60, &format!("view_radius_m = {view_radius_m}")));
        let ada = game.player_at(at(distance_m, 0.0));
        let dog = game.put(DOG, at(0.0, 0.0));
        game.run(secs(1));
        assert_eq!(game.cx().sensed(dog).contains(&ada), is_sensed, "{distance_m} m of {view_radius_m}");
    }
}

#[test]
fn of_257_that_are_due_to_respawn_together_one_is_a_tick_late() {
    let markers = "markers = [{ name = 'ore', position = [0, 0, 0], count = 257, spread_m = 20 }]";
    let mut game = Harness::strict(Den, field(60, markers));
    for ore in game.cx().entities(ORE) {
        game.cx().despawn(ore);
    }
    let mut counts = Vec::new();
    for _ in 0..160 {
        game.run_ticks(1);
        counts.push(game.cx().entities(ORE).len());
    }
    counts.retain(|&count| count > 0);
    assert_eq!(counts[..2], [256, 257]);
}

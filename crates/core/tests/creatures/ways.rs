//! Where a creature finds a way, and where it finds none.

use std::sync::Arc;

use tickmesh_core::game::*;
use tickmesh_nav::Meshes;
use tickmesh_nav::reach::Reach;

use crate::den::*;

/// A wall along x = 0 with gaps in it, each given by its middle, width and height.
fn wall_with(gaps: &[(f32, f32, f32)]) -> Vec<Triangle> {
    let (mut parts, mut from_z) = (Vec::new(), -30.0);
    for &(z, width_m, height_m) in gaps {
        parts.push(block([-0.2, 0.0, from_z], [0.2, 6.0, z - width_m / 2.0]));
        from_z = z + width_m / 2.0;
        parts.push(block([-0.2, height_m, z - width_m / 2.0], [0.2, 6.0, from_z]));
    }
    parts.push(block([-0.2, 0.0, from_z], [0.2, 6.0, 30.0]));
    parts.concat()
}

#[test]
fn a_creature_takes_the_short_way_through_a_maze_at_every_tick_rate() {
    let baffle = |n: u8| {
        block(
            [f32::from(n) * 4.0 - 10.0, 0.0, [-30.0, -8.0][n as usize % 2]],
            [f32::from(n) * 4.0 - 9.9, 3.0, [8.0, 30.0][n as usize % 2]],
        )
    };
    for hz in [10, 30, 60, 128] {
        let mut world = level(&[ground(30.0), (0..6).flat_map(baffle).collect()]);
        world.rate = hz.try_into().unwrap();
        let mut game = Harness::strict(Den, world);
        let (from, to) = (at(-14.0, 8.0), at(14.0, -8.0));
        let (planned_m, trip) = (game.cx().path_length_m(DOG, from, to).unwrap(), game.trip(DOG, from, to));
        assert!(
            trip.has_arrived && trip.places.last().unwrap().distance(to) < 0.3,
            "{hz} Hz: {:?}",
            trip.places.last()
        );
        // Five crossings of 16 m by 4, and 4 m at each end.
        assert!(
            [planned_m, trip.length_m()].iter().all(|m| (90.0..99.0).contains(m)),
            "{planned_m}, {}",
            trip.length_m()
        );
    }
}

#[test]
fn a_bridge_and_the_ground_under_it_are_different_floors() {
    let ramp = quad([[-20.0, 0.0, -2.0], [-20.0, 0.0, 2.0], [-10.0, 4.0, 2.0], [-10.0, 4.0, -2.0]]);
    // With gaps between its planks.
    let planks = (0..60).flat_map(|n| block([n as f32 * 0.5 - 10.0, 3.9, -2.0], [n as f32 * 0.5 - 9.58, 4.0, 2.0]));
    let mut game = Harness::strict(Den, level(&[ground(30.0), ramp, planks.collect()]));
    let under = game.trip(DOG, at(10.0, -10.0), at(10.0, 10.0));
    assert!(under.has_arrived && under.length_m() < 20.5);
    for (from, to) in [(at(10.0, 0.0), Vec3::new(10.0, 4.0, 0.0)), (Vec3::new(15.0, 4.0, 0.0), at(15.0, 0.0))] {
        let trip = game.trip(DOG, from, to);
        assert!(trip.has_arrived && trip.places.last().unwrap().distance(to) < 0.3, "{:?}", trip.places.last());
        assert!((55.0..75.0).contains(&trip.length_m()), "{}", trip.length_m());
    }
}

#[test]
fn a_way_keeps_to_the_worlds_step_and_slope() {
    let step = |height_m| block([0.0, 0.0, -30.0], [30.0, height_m, 30.0]);
    let slope = |degrees: f32| {
        let top_m = 4.0 * degrees.to_radians().tan();
        let ramp = quad([[0.0, 0.0, -30.0], [0.0, 0.0, 30.0], [4.0, top_m, 30.0], [4.0, top_m, -30.0]]);
        ([ramp, block([4.0, 0.0, -30.0], [30.0, top_m, 30.0])].concat(), top_m)
    };
    for ((obstacle, top_m), can) in
        [((step(0.49), 0.49), true), ((step(0.6), 0.6), false), (slope(48.0), true), (slope(53.0), false)]
    {
        let mut game = Harness::strict(Den, level(&[ground(30.0), obstacle]));
        let (from, to) = (at(-5.0, 0.0), Vec3::new(10.0, top_m, 3.0));
        assert_eq!(game.cx().path_length_m(DOG, from, to).is_some(), can, "{top_m} m");
        assert_eq!(game.trip(DOG, from, to).has_arrived, can, "{top_m} m");
    }
}

#[test]
fn a_rat_a_dog_and_a_boss_each_take_the_nearest_gap_that_fits_and_are_hit_at_their_own_size() {
    let wall = wall_with(&[(0.0, 0.5, 0.5), (8.0, 1.0, 2.0), (14.0, 5.0, 3.0), (24.0, 4.0, 5.0)]);
    let mut game = Harness::strict(Den, level(&[ground(30.0), wall]));
    for (kind, gap_z, hits) in
        [(RAT, 0.0, [true, false, false]), (DOG, 8.0, [true, true, false]), (BOSS, 24.0, [true; 3])]
    {
        let trip = game.trip(kind, at(-6.0, 0.0), at(6.0, 0.0));
        let through = trip.places.iter().find(|place| place.x > 0.0).unwrap();
        assert!(trip.has_arrived && (through.z - gap_z).abs() < 1.0, "{kind:?} went through {through}");

        let (target, now) = (game.put(kind, at(-10.0, -10.0)), game.cx().present());
        let mut shoot = |y| game.cx().ray(now, Vec3::new(-20.0, y, -10.0), Vec3::X, 15.0).and_then(|hit| hit.entity);
        assert_eq!([0.15, 1.0, 3.0].map(|y| shoot(y) == Some(target)), hits, "{kind:?}");
        game.cx().despawn(target);
    }
}

#[test]
fn a_way_follows_a_door_as_it_opens_and_closes() {
    let mut game =
        Harness::strict(Den, field(60, "doors = [{ name = 'gate', min = [0, 0, -30], max = [0.3, 3, 30] }]"));
    let (from, to) = (at(-20.0, 0.0), at(10.0, 0.0));
    let shut = game.trip(DOG, from, to);
    assert!(!shut.has_arrived && shut.places.len() < 10);
    game.cx().set_door_open("gate", true);
    assert!(game.trip(DOG, from, to).has_arrived);

    let dog = game.put(DOG, from);
    game.cx().order(dog, reporting(Order::go_to(to)));
    game.run(secs(1));
    game.cx().set_door_open("gate", false);
    let cut = game.finish(dog);
    assert!(!cut.has_arrived && cut.places.len() < 30 && game.cx().path_length_m(DOG, from, to).is_none());
}

#[test]
fn a_collider_lengthens_a_way_while_it_stands_and_one_can_bridge_a_chasm() {
    let banks = [block([-30.0, -1.0, -30.0], [7.0, 0.0, 30.0]), block([13.0, -1.0, -30.0], [30.0, 0.0, 30.0])];
    let mut game = Harness::strict(Den, level(&banks));
    let dog = game.put(DOG, at(-20.0, 0.0));
    game.cx().order(dog, reporting(Order::go_to(at(0.0, 0.0))));
    game.run_ticks(10);
    let wall = game.put(WALL, at(-10.0, 0.0));
    let round = game.finish(dog);
    assert!(round.has_arrived && round.places.iter().any(|place| place.z.abs() > 6.0) && round.length_m() < 24.0);
    game.cx().despawn(wall);
    assert!(game.cx().path_length_m(DOG, at(-20.0, 0.0), at(0.0, 0.0)).unwrap() < 20.1);

    assert!(!game.trip(DOG, at(0.0, 9.0), at(20.0, 9.0)).has_arrived);
    game.put(PLANK, at(10.0, 0.0));
    assert!(game.trip(DOG, at(0.0, 9.0), at(20.0, 9.0)).has_arrived);
}

#[test]
fn a_target_that_is_off_the_mesh_cut_off_or_no_place_gets_no_way_within_a_few_ticks() {
    let mut game = Harness::strict(Den, level(&[ground(300.0), block([0.0, 0.0, 0.0], [9.0, 5.0, 9.0])]));
    let (roof, inside) = (Vec3::new(4.0, 5.0, 4.0), at(4.0, 4.0));
    for to in [roof, inside, at(400.0, 0.0), Vec3::Y * 50.0, Vec3::NEG_Y * 9.0, Vec3::NAN, Vec3::INFINITY, Vec3::MAX] {
        let trip = game.trip(DOG, at(-9.0, -9.0), to);
        assert!(!trip.has_arrived && trip.places.len() < 10, "{to}");
        assert_eq!(game.cx().path_length_m(DOG, at(-9.0, -9.0), to), None);
    }
}

#[test]
fn a_reachable_place_is_on_the_ground_on_this_side_of_a_wall() {
    let mut game = Harness::strict(Den, level(&[ground(30.0), wall_with(&[])]));
    let places: Vec<_> = (0..200).map(|_| game.cx().reachable_near(DOG, at(-2.0, 0.0), 8.0).unwrap()).collect();
    assert!(places.iter().all(|place| place.x < -0.4 && place.y == 0.0 && place.distance(at(-2.0, 0.0)) < 8.1));
    assert!(places.iter().any(|place| place.x < -8.0) && places.iter().any(|place| place.x > -1.0));
    let [west, near, east] = [-5.0, -1.0, 5.0].map(|x| game.put(DOG, at(x, 0.0)));
    assert!(game.cx().has_line_of_sight(west, near) && !game.cx().has_line_of_sight(west, east));
}

fn house([x, z]: [f32; 2], side_m: f32) -> Vec<Triangle> {
    let (east, south) = (x + side_m, z + side_m);
    let walls = [
        ([x, z], [east, z + 0.2]),
        ([x, south - 0.2], [east, south]),
        ([x, z], [x + 0.2, south]),
        ([east - 0.2, z], [east, south]),
    ];
    let walls = walls.into_iter().flat_map(|(min, max)| block([min[0], 0.0, min[1]], [max[0], 4.0, max[1]]));
    walls.chain(block([x, 4.0, z], [east, 4.2, south])).collect()
}

#[test]
fn a_bare_level_starts_players_neither_on_roofs_nor_in_sealed_rooms() {
    let is_outside = |place: Vec3| place.y == 0.0 && place.abs().max_element() > 24.0;
    let is_inside = |place: Vec3| place.y == 0.0;
    let cases: [(_, &dyn Fn(Vec3) -> bool); 3] = [
        ([ground(30.0), house([-24.0, -24.0], 48.0)], &is_outside),
        ([block([-30.0, -3.0, -30.0], [30.0, 0.0, 30.0]), house([-24.0, -24.0], 48.0)], &is_outside),
        ([ground(24.0), house([-24.0, -24.0], 48.0)], &is_inside),
    ];
    for (parts, is_right) in cases {
        let world = level(&parts);
        assert!(world.maps[0].spawns.iter().any(|spawn| spawn.position.y > 4.0), "the roof was never a candidate");
        let spawns = Harness::new(Den, world).cx().map().spawns.clone();
        assert!(spawns.len() > 50 && spawns.iter().all(|spawn| is_right(spawn.position)), "{spawns:?}");
    }
}

#[test]
fn only_what_is_cut_off_is_warned_of() {
    for name in
        ["haven", "frontier", "field", concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/worlds/courtyard.toml")]
    {
        let world = World::load(name).unwrap();
        for map in &world.maps {
            assert_eq!(Reach::new(map, &world.tuning, &Meshes::default()).warnings(map), [""; 0], "{name}");
        }
    }
    let text = "level.builtin = 'haven'
        spawns = [{ position = [0, 0, 0] }, { position = [-24, 0, 14] }]
        markers = [{ name = 'by ladder', position = [-24, 8, 14] }, { name = 'in tower', position = [-24, 0, 14] }]";
    let world = World::parse(text, "town.toml".as_ref()).unwrap();
    let warnings = Reach::new(&world.maps[0], &world.tuning, &Meshes::default()).warnings(&world.maps[0]);
    assert!(
        matches!(&warnings[..], [spawn, marker] if spawn.contains("spawn point at [-24.0") && marker.starts_with("town.toml:3: marker \"in tower\"")),
        "{warnings:?}"
    );
}

#[test]
fn a_mesh_is_read_from_its_cache_and_built_again_if_that_is_damaged() {
    let (folder, world) = (tempfile::tempdir().unwrap(), level(&[ground(30.0), wall_with(&[(8.0, 1.0, 2.0)])]));
    let walk = || {
        let meshes = Arc::new(Meshes::default());
        meshes.cache_in(folder.path().into());
        let trip = Harness::with_meshes(Den, world.clone(), meshes.clone()).trip(DOG, at(-6.0, 0.0), at(6.0, 0.0));
        assert!(trip.has_arrived);
        meshes.take_warnings()
    };
    assert!(walk().is_empty());
    let file = folder.path().read_dir().unwrap().next().unwrap().unwrap().path();
    let (whole, written) = (std::fs::read(&file).unwrap(), file.metadata().unwrap().modified().unwrap());
    assert!(walk().is_empty() && file.metadata().unwrap().modified().unwrap() == written);
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    for damaged in [Vec::new(), whole[..whole.len() - 1].to_vec(), flipped] {
        std::fs::write(&file, damaged).unwrap();
        assert!(walk()[0].contains("damaged") && std::fs::read(&file).unwrap() == whole);
    }
}

#[test]
fn a_creature_that_swims_over_a_deep_bed_finds_its_way_out_and_back_in() {
    let mut game = Harness::strict(Den, field(60, "water = [{ min = [-10, 0, -10], max = [10, 8, 10] }]"));
    game.player_at(at(20.0, 20.0));
    let dog = game.put(DOG, Vec3::new(0.0, 7.0, 0.0));
    game.run(secs(2));
    assert!(game.place(dog).y > 6.0);
    for place in [Vec3::new(5.0, 7.0, 5.0), at(-20.0, 0.0)] {
        game.cx().order(dog, reporting(Order::go_to(place)));
        assert!(game.finish(dog).has_arrived && (game.place(dog) - place).with_y(0.0).length() < 0.5);
    }
}

#[test]
fn a_collider_that_moves_all_the_time_keeps_no_door_from_opening() {
    let mut game =
        Harness::strict(Den, field(200, "doors = [{ name = 'gate', min = [60, 0, -100], max = [60.3, 3, 100] }]"));
    let (dog, wall) = (game.put(DOG, at(55.0, 90.0)), game.put(WALL, at(-80.0, -80.0)));
    assert!(!game.trip(DOG, at(55.0, 90.0), at(65.0, 90.0)).has_arrived);
    game.cx().set_door_open("gate", true);
    game.cx().order(dog, reporting(Order::go_to(at(65.0, 90.0))));
    for tick in 0..400 {
        game.cx().teleport(wall, at(-80.0 + tick as f32 / 4.0, -80.0), None);
        game.run_ticks(1);
    }
    assert_eq!(game.told(dog), ["arrived"]);
}

/// Posts west of a wall near the east edge, with a gap at the wall's south end. Each post cuts the ground into several
/// rectangles, and the way round the wall is so long that all are tried.
fn posts_before_a_wall(half_m: f32) -> Harness<Den> {
    let places = |until_m: f32| {
        (0u16..).map(move |index| f32::from(index) * 1.5 + 1.0 - half_m).take_while(move |m| *m < until_m)
    };
    let column = |x| places(half_m - 1.0).flat_map(move |z| block([x, 0.0, z], [x + 0.2, 3.0, z + 0.2]));
    let wall = block([half_m - 5.0, 0.0, -half_m], [half_m - 4.8, 3.0, half_m - 5.0]);
    Harness::strict(Den, level(&[ground(half_m), wall, places(half_m - 7.0).flat_map(column).collect()]))
}

#[test]
fn a_query_gives_up_after_10_000_rectangles_on_a_way_that_an_order_still_finds() {
    let mut game = posts_before_a_wall(60.0);
    assert!(game.cx().path_length_m(DOG, at(54.0, 50.0), at(57.0, 50.0)).is_some());

    let (from, to) = (at(54.0, -58.0), at(57.0, -58.0));
    assert_eq!(game.cx().path_length_m(DOG, from, to), None);
    assert!(game.trip(DOG, from, to).has_arrived);
}

#[test]
fn an_order_gives_up_after_200_000_rectangles() {
    let mut game = posts_before_a_wall(220.0);
    let way = [at(214.0, -218.0), at(214.0, 210.0), at(217.0, 210.0), at(217.0, -218.0)];
    assert!(way.windows(2).all(|leg| game.cx().path_length_m(DOG, leg[0], leg[1]).is_some()));

    let trip = game.trip(DOG, way[0], way[3]);
    assert!(!trip.has_arrived);
    // A tick tries 4,000.
    assert!((50..55).contains(&trip.places.len()), "{}", trip.places.len());
}

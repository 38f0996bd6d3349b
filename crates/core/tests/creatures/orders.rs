//! Each order, and creatures in crowds.

use std::f32::consts::FRAC_PI_2;

use tickmesh_core::game::*;

use crate::den::*;

fn start() -> (Harness<Den>, EntityId) {
    let mut game = Harness::strict(Den, field(90, ""));
    let ada = game.player_at(at(0.0, 0.0));
    (game, ada)
}

fn path(game: &mut Harness<Den>, creature: EntityId, ticks: u32) -> Vec<Vec3> {
    (0..ticks).map(|_| (game.run_ticks(1), game.place(creature)).1).collect()
}

#[test]
fn a_follower_arrives_each_time_that_it_catches_up_and_has_no_way_to_one_who_is_gone() {
    let (mut game, ada) = start();
    let rat = game.put(RAT, at(20.0, 0.0));
    game.cx().order(rat, reporting(Order::follow(ada).speed(10.0)));
    for place in [at(0.0, 0.0), at(-20.0, 20.0)] {
        game.cx().teleport(ada, place, None);
        game.run(secs(4));
        assert!((1.0..2.1).contains(&game.place(rat).distance(place)) && game.told(rat) == ["arrived"]);
        let facing = game.cx().motion(rat).unwrap().angles.forward();
        assert!(facing.dot((place - game.place(rat)).normalize()) > 0.99);
    }
    game.player_at(at(5.0, 5.0));
    game.leave(ada);
    game.run(secs(6));
    assert_eq!(game.told(rat), ["no way"]);
}

#[test]
fn one_that_flees_gets_its_distance_along_a_wall_or_is_cornered() {
    let (mut game, ada) = start();
    game.cx().teleport(ada, at(40.0, 0.0), None);
    let rat = game.put(RAT, at(43.0, 0.0));
    game.cx().order(rat, reporting(Order::flee(ada, 25.0)));
    assert!(game.finish(rat).has_arrived && (25.0..27.0).contains(&game.place(rat).distance(at(40.0, 0.0))));
    game.cx().teleport(ada, at(35.0, 35.0), None);
    game.cx().teleport(rat, at(44.5, 44.5), None);
    game.cx().order(rat, reporting(Order::flee(ada, 25.0)));
    assert!(!game.finish(rat).has_arrived);
}

#[test]
fn a_wanderer_comes_to_its_circle_stays_in_it_and_rests() {
    let (mut game, _) = start();
    let rat = game.put(RAT, at(-10.0, 0.0));
    game.cx().order(rat, Order::wander(at(20.0, 0.0), 5.0, secs(2)));
    game.run(secs(10));
    let places = path(&mut game, rat, 3_000);
    let resting = places.windows(2).filter(|step| step[0] == step[1]).count();
    assert!(
        places.iter().all(|place| place.distance(at(20.0, 0.0)) < 5.3) && (1_500..2_600).contains(&resting),
        "{resting}"
    );
    assert!(places.iter().any(|place| place.x < 18.0) && places.iter().any(|place| place.x > 22.0));
}

#[test]
fn a_patrol_goes_round_its_stops_at_its_speed_through_a_crash_until_it_is_stopped() {
    let (mut game, _) = start();
    let (rat, stops) =
        (game.put(RAT, at(10.0, 10.0)), [at(20.0, 10.0), at(20.0, 20.0), at(10.0, 20.0), at(10.0, 10.0)]);
    game.cx().order(rat, reporting(Order::patrol(stops).speed(2.0)));
    for stop in stops.into_iter().cycle().take(6) {
        let trip = game.finish(rat);
        assert!(trip.has_arrived && game.place(rat).distance(stop) < 0.3 && (145..165).contains(&trip.places.len()));
    }
    game.cx().state_mut(rat);
    game.export(rat);
    game.crash();
    assert!(game.finish(rat).has_arrived && game.place(rat).distance(stops[2]) < 0.3);
    game.run(secs(1));
    game.cx().stop(rat);
    game.run(secs(1));
    assert!(path(&mut game, rat, 60).windows(2).all(|step| step[0] == step[1]) && game.told(rat).is_empty());
}

#[test]
fn an_order_with_a_wrong_number_has_no_way() {
    let (mut game, ada) = start();
    let rat = game.put(RAT, at(10.0, 10.0));
    for order in [
        Order::patrol([]),
        Order::patrol([at(5.0, 5.0); 257]),
        Order::patrol([Vec3::NAN]),
        Order::follow(ada).within(-1.0),
        Order::follow(ada).speed(101.0),
        Order::flee(ada, f32::NAN),
        Order::wander(at(5.0, 5.0), f32::INFINITY, secs(1)),
    ] {
        game.cx().order(rat, reporting(order.clone()));
        game.run_ticks(6);
        assert_eq!(game.told(rat), ["no way"], "{order:?}");
    }
}

#[test]
#[should_panic(expected = "no KindSpec::creature")]
fn an_order_to_what_is_no_creature_is_a_mistake() {
    let (mut game, ada) = start();
    game.cx().stop(ada);
    game.run_ticks(1);
}

#[test]
fn a_pack_from_one_side_surrounds_its_prey_and_comes_to_rest() {
    let (mut game, ada) = start();
    let pack: Vec<_> = (0..6).map(|_| game.put(DOG, at(20.0, 0.0))).collect();
    pack.iter().for_each(|&dog| game.cx().order(dog, Order::follow(ada)));
    game.run(secs(12));
    let places: Vec<_> = pack.iter().map(|&dog| game.place(dog)).collect();
    let mut angles: Vec<_> = places.iter().map(|place| place.z.atan2(place.x)).collect();
    angles.sort_by(f32::total_cmp);
    angles.push(angles[0] + 4.0 * FRAC_PI_2);
    assert!(angles.windows(2).all(|pair| (0.5..2.6).contains(&(pair[1] - pair[0]))), "{angles:?}");
    assert!(places.iter().all(|place| (1.0..2.6).contains(&place.length())), "{places:?}");
    game.run(secs(1));
    assert!(pack.iter().zip(places).all(|(&dog, place)| game.place(dog).distance(place) < 0.2));
}

#[test]
fn two_packs_get_through_one_doorway_from_both_sides_and_then_stand_apart() {
    let wall = [block([-0.5, 0.0, -30.0], [0.5, 3.0, -0.55]), block([-0.5, 0.0, 0.55], [0.5, 3.0, 30.0])];
    let mut game = Harness::strict(Den, level(&[ground(30.0), wall.concat()]));
    game.player_at(at(25.0, 25.0));
    let side = |n: u8| if n.is_multiple_of(2) { 1.0 } else { -1.0 };
    let dogs: Vec<_> = (0..40).map(|n| game.put(DOG, at(side(n) * 6.0, f32::from(n) / 2.0 - 10.0))).collect();
    for (n, &dog) in (0..).zip(&dogs) {
        game.cx().order(dog, reporting(Order::go_to(at(-side(n) * 12.0, 3.0)).within(2.0)));
    }
    game.run(secs(20));
    let places: Vec<_> = dogs.iter().map(|&dog| game.place(dog)).collect();
    assert!(dogs.iter().all(|&dog| game.told(dog) == ["arrived"]), "{places:?}");
    assert!((0..40).all(|a| (0..a).all(|b| places[a].distance(places[b]) > 0.65)), "{places:?}");
}

#[test]
fn a_crowd_pushes_nobody_off_a_narrow_bridge() {
    let parts = [
        block([-30.0, -1.0, -9.0], [-10.0, 0.0, 9.0]),
        block([-10.0, -1.0, -0.4], [10.0, 0.0, 0.4]),
        block([10.0, -1.0, -9.0], [30.0, 0.0, 9.0]),
    ];
    let mut game = Harness::strict(Den, level(&parts));
    let dogs: Vec<_> = (0..30).map(|n| game.put(DOG, at(-14.0, n as f32 / 2.0 - 7.0))).collect();
    dogs.iter().for_each(|&dog| game.cx().order(dog, reporting(Order::go_to(at(20.0, 0.0)).within(3.0))));
    game.run(secs(25));
    for dog in dogs {
        assert_eq!(game.cx().state(dog), Some(&vec!["arrived".into()]));
    }
}

#[test]
fn a_thousand_long_searches_hold_up_no_short_one() {
    let pillar = |n: i32| {
        block(
            [(n % 40) as f32 * 3.0 - 60.0, 0.0, (n / 40) as f32 * 3.0 - 60.0],
            [(n % 40) as f32 * 3.0 - 59.0, 3.0, (n / 40) as f32 * 3.0 - 59.0],
        )
    };
    let wall = block([-0.7, 0.0, -70.0], [-0.6, 3.0, 65.0]);
    let mut game = Harness::strict(Den, level(&[ground(70.0), (0..1_600).flat_map(pillar).collect(), wall]));
    let many: Vec<_> =
        (0..1_000).map(|n| game.put(DOG, at(-5.0 - (n % 50) as f32, -69.0 + (n / 50) as f32 * 0.4))).collect();
    many.iter().for_each(|&dog| game.cx().order(dog, Order::go_to(at(5.0, -65.0))));
    game.run(secs(3));
    let is_waiting = |game: &mut Harness<Den>, dog| game.place(dog).z < -58.0;
    assert!(many.iter().filter(|&&dog| is_waiting(&mut game, dog)).count() > 500, "the budget was never used up");
    let short = game.trip(DOG, at(29.0, 30.5), at(32.0, 30.5));
    assert!(short.has_arrived && short.places.len() < 45, "{}", short.places.len());
}

#[test]
fn a_follower_that_is_near_enough_but_behind_a_wall_goes_round_it() {
    let (mut game, ada) = start();
    game.put(WALL, at(4.0, 0.0));
    let rat = game.put(RAT, at(8.0, 0.0));
    game.cx().order(rat, reporting(Order::follow(ada).within(25.0)));
    assert!(game.finish(rat).has_arrived && game.place(rat).z.abs() > 5.0);
}

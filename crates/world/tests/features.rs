//! Platforms, water, ladders and crouching, and the abilities that move a character.

mod folder;
mod stage;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use folder::Folder;
use rand::RngExt;
use stage::{RATES, any_input, feet, press, seeded, towards};
use tickmesh_wire::ability::{Ability, AbilitySpec, Catalog, Status};
use tickmesh_wire::input::{Buttons, Input};
use tickmesh_wire::motion::{Motion, Stance};
use tickmesh_world::character::{Stepper, abilities, carry_to};
use tickmesh_world::{Movement, Scenery, Surroundings, Vec3, World};

const ABILITIES: [Ability; 5] = [Ability("dash"), Ability("blink"), Ability("leap"), Ability("charge"), Ability("hop")];
const WALL: &str = "doors = [{ name = 'wall', min = [5, 0, -40], max = [5.1, 30, 40] }]";

fn parse(text: &str) -> Result<World, String> {
    World::parse(&format!("level.builtin = 'field:100'\n{text}"), Path::new("test.toml")).map_err(|it| it.to_string())
}

/// One character with every sort of ability, in a world of its own.
struct Walker {
    world: World,
    catalog: Catalog,
    scenery: Scenery,
    tick: f64,
    motion: Motion,
    status: Option<Arc<Status>>,
}

impl Walker {
    fn new(hz: u32, text: &str, place: [f32; 3]) -> Self {
        Self::in_world(parse(&format!("tick_rate = {hz}\n{text}")).unwrap(), place)
    }

    fn in_world(world: World, place: [f32; 3]) -> Self {
        let [dash, blink, leap, charge, hop] = ABILITIES.map(AbilitySpec::new);
        let half_second = Duration::from_millis(500);
        let abilities = vec![
            dash.dash(20.0, half_second),
            blink.blink(8.0),
            leap.leap(6.0, 8.0),
            charge.charge(60.0, half_second),
            hop.air_jump(7.0),
        ];
        let mut status = Status::default();
        (0..5).for_each(|index| assert!(abilities::grant(&mut status, index)));
        let catalog = Catalog { abilities, ..Catalog::default() };
        let (motion, status) = (Motion::at(place.into()), Some(Arc::new(status)));
        let mut walker = Self { world, catalog, scenery: Scenery::default(), tick: 0.0, motion, status };
        walker.hold(Input::default(), 0.5);
        walker
    }

    fn surroundings(&self) -> Surroundings<'_> {
        let World { maps, tuning, rate, .. } = &self.world;
        Surroundings::new(&maps[0], tuning, *rate, &[]).with_scenery(&self.scenery, self.tick)
    }

    fn step(&mut self, input: Input) -> Vec3 {
        self.tick += 1.0;
        let (mut motion, mut status) = (self.motion, self.status.take());
        Stepper::new(&Movement::default(), &self.catalog).step(&self.surroundings(), &mut motion, &mut status, &input);
        (self.motion, self.status) = (motion, status);
        feet(&motion)
    }

    fn hold(&mut self, input: Input, seconds: f32) -> Vec<Vec3> {
        (0..(seconds * self.world.rate.hz() as f32).round() as u32).map(|_| self.step(input)).collect()
    }

    fn start(&mut self, ability: &str, way: Vec3) {
        let mut input = towards(way, Buttons::NONE);
        (input.axes, input.ability) = ([0; 2], self.catalog.find_ability(ability));
        self.step(input);
        input.ability = None;
        self.hold(input, 2.0);
    }

    fn deck(&self) -> Vec3 {
        self.surroundings().platform(0).unwrap().position()
    }

    fn feet(&self) -> Vec3 {
        feet(&self.motion)
    }
}

fn platform(size: [f32; 3], from: [f32; 3], to: [f32; 3], speed_m_s: f32) -> String {
    let stops = format!("[{{ position = {from:?}, wait_s = 1 }}, {{ position = {to:?}, wait_s = 1 }}]");
    format!("platforms = [{{ name = 'it', size = {size:?}, speed_m_s = {speed_m_s}, stops = {stops} }}]")
}

#[test]
fn nobody_falls_through_a_thin_lift_however_fast_it_rises() {
    for (hz, speed_m_s) in RATES.into_iter().flat_map(|hz| [1.0, 8.0, 30.0].map(|speed| (hz, speed))) {
        let lift = platform([6.0, 0.05, 6.0], [0.0, 0.1, 0.0], [0.0, 40.0, 0.0], speed_m_s);
        let (mut walker, mut random, mut highest_m) = (Walker::new(hz, &lift, [0.0, 0.2, 0.0]), seeded(1), 0.0f32);
        for _ in 0..45 * hz {
            let place = walker.step(press(if random.random_bool(0.1) { Buttons::JUMP } else { Buttons::NONE }));
            assert!(place.y > walker.deck().y - 0.01, "{hz} Hz, {speed_m_s} m/s: {place} under {}", walker.deck());
            highest_m = highest_m.max(place.y);
        }
        assert!(highest_m > 39.9, "{hz} Hz, {speed_m_s} m/s: it rose to {highest_m} m");
    }
}

#[test]
fn a_platform_pushes_a_character_up_to_a_wall_and_never_through_it() {
    for (hz, speed_m_s) in RATES.into_iter().flat_map(|hz| [1.0, 8.0, 30.0].map(|speed| (hz, speed))) {
        let ram = platform([2.0, 3.0, 20.0], [-3.0, 3.0, 0.0], [12.0, 3.0, 0.0], speed_m_s);
        let mut walker = Walker::new(hz, &format!("{ram}\n{WALL}"), [0.0, 0.0, 0.0]);
        let farthest_m = walker.hold(Input::default(), 20.0).iter().map(|place| place.x).fold(0.0, f32::max);
        assert!((4.0..5.0).contains(&farthest_m), "{hz} Hz, {speed_m_s} m/s: pushed to {farthest_m}");

        let (mut random, mut input) = (seeded(2), Input::default());
        for tick in 0..30 * hz {
            input = if tick % (hz / 5) == 0 { any_input(&mut random) } else { input };
            let place = walker.step(input);
            assert!(place.x < 5.0 || place.z.abs() > 39.0, "{hz} Hz, {speed_m_s} m/s: it is at {place}");
        }
    }
}

#[test]
fn a_wall_scrapes_a_rider_off_its_ferry() {
    for hz in RATES {
        let ferry = platform([4.0, 0.2, 4.0], [0.0, 0.25, 0.0], [20.0, 0.25, 0.0], 10.0);
        let mut walker = Walker::new(hz, &format!("{ferry}\n{WALL}"), [0.0, 0.3, 0.0]);
        assert!(walker.motion.ride.is_some());
        walker.hold(Input::default(), 3.0);
        assert!(walker.motion.ride.is_none() && (4.0..5.0).contains(&walker.feet().x), "{hz} Hz: {:?}", walker.motion);
    }
}

#[test]
fn one_who_stands_on_a_turning_deck_goes_round_and_does_not_creep() {
    let deck =
        "platforms = [{ name = 'it', size = [8, 0.2, 8], turn_deg_s = 47, stops = [{ position = [0, 0.25, 0] }] }]";
    let mut walker = Walker::new(30, deck, [3.0, 0.3, 0.0]);
    let place = walker.motion.ride.unwrap();
    assert!(walker.hold(Input::default(), 600.0).iter().any(|place| place.x < -2.9));
    assert_eq!(walker.motion.ride, Some(place));
}

#[test]
fn one_who_jumps_on_a_ferry_lands_where_it_stood() {
    let ferry = platform([3.0, 0.2, 3.0], [0.0, 0.25, 0.0], [40.0, 0.25, 0.0], 10.0);
    let mut walker = Walker::new(30, &ferry, [0.0, 0.3, 0.0]);
    assert!(walker.hold(press(Buttons::JUMP), 5.0).iter().any(|place| place.y > 1.0));
    assert!(walker.deck().x > 39.0 && (walker.feet() - walker.deck()).with_y(0.0).length() < 0.01);
}

#[test]
fn a_platform_time_that_swings_back_and_forth_gains_no_distance() {
    let ferry = platform([4.0, 0.2, 4.0], [-40.0, 0.25, 0.0], [40.0, 0.25, 0.0], 10.0);
    let mut walker = Walker::new(30, &ferry, [-40.0, 0.3, 0.0]);
    for tick in 16..250 {
        // It rides forward on the ground, and hopes that the ferry goes back under it while it is in the air.
        walker.tick = f64::from(if walker.motion.grounded { tick } else { tick - 15 });
        walker.step(press(Buttons::JUMP));
        walker.tick = f64::from(tick + 1);
        let mut present = walker.motion;
        carry_to(&walker.surroundings(), &mut present);
        assert!(feet(&present).x < walker.deck().x + 0.01, "{present:?}");
    }
    assert!(walker.feet().x > 20.0);
}

#[test]
fn each_ability_goes_as_far_as_it_says_at_every_rate_and_none_passes_a_wall() {
    for hz in RATES {
        for (ability, expected_m) in [("dash", 10.0), ("blink", 8.0), ("leap", 4.8), ("charge", 30.0)] {
            let mut walker = Walker::new(hz, WALL, [0.0; 3]);
            walker.start(ability, Vec3::NEG_X);
            let went_m = -walker.feet().x;
            assert!((went_m - expected_m).abs() < 1.2, "{ability} at {hz} Hz went {went_m} m");

            let mut walker = Walker::new(hz, WALL, [2.0, 0.0, 0.0]);
            walker.start(ability, Vec3::X);
            assert!((4.0..5.0).contains(&walker.feet().x), "{ability} at {hz} Hz ended at {}", walker.feet());
        }
    }
}

#[test]
fn a_double_jump_takes_a_second_press_and_comes_back_on_the_ground() {
    let mut walker = Walker::new(30, "", [0.0; 3]);
    let mut height_m = |presses| {
        let mut path = Vec::new();
        for _ in 0..presses {
            path.extend(walker.hold(press(Buttons::JUMP), 0.2));
            path.extend(walker.hold(Input::default(), 0.1));
        }
        path.extend(walker.hold(Input::default(), 2.0));
        path.iter().map(|place| place.y).fold(0.0, f32::max)
    };
    let [single_m, double_m, triple_m] = [1, 2, 3].map(&mut height_m);
    assert!(double_m > single_m + 0.8 && triple_m == double_m, "{single_m}, {double_m}, {triple_m}");
}

#[test]
fn only_one_who_crouches_passes_under_a_beam_and_it_stays_down_until_it_is_out() {
    let text = "movement.crouch_height_m = 1.0\ndoors = [{ name = 'beam', min = [2, 1.2, -9], max = [6, 3, 9] }]";
    let (mut walker, mut input) = (Walker::new(30, text, [0.0; 3]), towards(Vec3::X, Buttons::NONE));
    assert!(walker.hold(input, 2.0).last().unwrap().x < 2.0);
    input.crouch = true;
    walker.hold(input, 1.0);
    input.crouch = false;
    walker.step(input);
    assert!(walker.feet().x > 2.5 && walker.motion.stance == Stance::Crouching, "{:?}", walker.motion);
    walker.hold(input, 3.0);
    assert!(walker.feet().x > 7.0 && walker.motion.stance == Stance::Standing, "{:?}", walker.motion);
}

#[test]
fn a_swimmer_floats_dives_crosses_the_lake_and_walks_out() {
    let mut walker = Walker::in_world(World::load("haven").unwrap(), [0.0, 1.0, 46.0]);
    walker.motion = Motion::at(Vec3::new(0.0, 1.0, 33.0));
    walker.hold(Input::default(), 3.0);
    let floating_m = walker.feet().y;
    assert!(walker.motion.stance == Stance::Swimming && (-2.0..-1.0).contains(&floating_m), "{:?}", walker.motion);
    let mut dive = Input::default();
    dive.crouch = true;
    assert!(walker.hold(dive, 2.0).last().unwrap().y < -2.9);
    assert!((walker.hold(Input::default(), 3.0).last().unwrap().y - floating_m).abs() < 0.05);
    walker.hold(towards(Vec3::NEG_Z, Buttons::NONE), 5.0);
    assert!(walker.motion.stance == Stance::Standing && walker.feet().y > -0.01, "{:?}", walker.motion);
}

#[test]
fn a_ladder_leads_onto_the_tower_and_holds_one_who_stops() {
    for hz in RATES {
        let mut world = World::load("haven").unwrap();
        world.rate = i64::from(hz).try_into().unwrap();
        let (mut walker, up) = (Walker::in_world(world, [-24.0, 0.0, 18.0]), towards(Vec3::NEG_Z, Buttons::NONE));
        let midway = *walker.hold(up, 1.5).last().unwrap();
        assert!(midway.y > 2.0 && walker.hold(Input::default(), 1.0).iter().all(|place| place.y == midway.y));
        let is_on_top = |walker: &Walker| walker.motion.grounded && walker.feet().y == 8.0 && walker.feet().z < 15.5;
        assert!((0..4 * hz).any(|_| walker.step(up).y > 7.0 && is_on_top(&walker)), "{hz} Hz: {:?}", walker.motion);
    }
}

#[test]
fn a_wrong_platform_or_volume_is_refused_with_its_line_and_cause() {
    let lift = |rest: &str| format!("[[platforms]]\nname = 'lift'\n{rest}");
    let boxed = |rest: &str| lift(&format!("size = [2, 1, 2]\n{rest}"));
    let one_stop = "stops = [{ position = [0, 0, 0] }]";
    for (text, line, cause) in [
        (lift(one_stop), 2, "needs either a `size` or a `mesh`"),
        (lift(&format!("size = [2, 0, 2]\n{one_stop}")), 2, "a part of size"),
        (lift(&format!("mesh = {{ path = 'none.obj' }}\n{one_stop}")), 4, "none.obj"),
        (boxed("stops = []"), 2, "has 0 stops"),
        (boxed("stops = [{ position = [0, 0, 0] }, { position = [0, 5, 0] }]"), 2, "needs a `speed_m_s`"),
        (boxed(&format!("speed_m_s = 31\n{one_stop}")), 2, "speed_m_s"),
        (boxed(&format!("turn_deg_s = nan\n{one_stop}")), 2, "turn_deg_s"),
        (boxed("stops = [{ position = [0, 0, 0] },\n{ position = [0, 0, 0] }]"), 6, "where the one before it is"),
        (boxed("stops = [{ position = [500, 0, 0] }]"), 5, "is in no zone"),
        (boxed("stops = [{ position = [0, 0, 0], wait_s = -1 }]"), 5, "wait_s"),
        (boxed("stops = [{ position = [0, 0] }]"), 5, "position"),
        ([boxed(one_stop), boxed(one_stop)].join("\n"), 6, "two platforms named \"lift\""),
        ("[[water]]\nmin = [0, 0, 0]\nmax = [5, -1, 5]".into(), 2, "past min on every axis"),
        ("[[ladders]]\nmin = [0, 0, 0]\nmax = [1, inf, 1]".into(), 2, "max"),
        ("[[ladders]]\nmin = [0, 0, 0]\nmx = [1, 1, 1]".into(), 4, "mx"),
        ("[[water]]\nmin = [0, 0, 0]\nmax = [1, 1, 1]\n".repeat(1_025), 3_074, "at most 1024"),
    ] {
        let error = parse(&text).err().unwrap_or_else(|| panic!("it was taken: {text}"));
        assert!(error.starts_with(&format!("test.toml:{line}:")) && error.contains(cause), "{error}");
    }
}

#[test]
fn platforms_and_volumes_are_taken_at_each_limit_and_refused_past_it() {
    let lift = |name: u32, size: [f32; 3], stops: &str, rest: &str| {
        format!("[[platforms]]\nname = 'lift {name}'\nsize = {size:?}\nstops = [{stops}]\n{rest}\n")
    };
    let (small, one_stop) = ([2.0, 1.0, 2.0], "{ position = [0, 0, 0] }");
    let lifts = |count: u32| (0..count).map(|name| lift(name, small, one_stop, "")).collect::<String>();
    let stops = |count: u32| {
        let stops: String = (0..count).map(|number| format!("{{ position = [{}, 0, 0] }},", number % 2)).collect();
        lift(0, small, &stops, "speed_m_s = 30")
    };
    let side = |side_m: f32| lift(0, [side_m, 1.0, 2.0], one_stop, "");
    let turn = |size: [f32; 3], deg_s: i32| lift(0, size, one_stop, &format!("turn_deg_s = {deg_s}"));
    let wait = |wait_s: u32| lift(0, small, &format!("{{ position = [0, 0, 0], wait_s = {wait_s} }}"), "");
    let volume = |sort: &str, side_m: f32| format!("[[{sort}]]\nmin = [0, 5, 0]\nmax = [1, {}, 1]\n", 5.0 + side_m);
    for ([within, past], cause) in [
        ([256, 257].map(lifts), "too many platforms: a map has at most 256"),
        ([256, 257].map(stops), "has 257 stops; give 1 to 256"),
        ([200.0, 200.5].map(side), "a part of size is 200.5; give a number from 0.05 to 200"),
        ([360, 361].map(|deg_s| turn(small, deg_s)), "turn_deg_s is 361; give a number from -360 to 360"),
        ([-360, -361].map(|deg_s| turn(small, deg_s)), "turn_deg_s is -361"),
        // Its corners are 10 m out, where 30 m/s is 171.9° a second.
        ([171, 172].map(|deg_s| turn([12.0, 1.0, 16.0], deg_s)), "turn_deg_s is 172; give a number from -171 to 171"),
        ([86_400, 86_401].map(wait), "wait_s is 86401; give a number from 0 to 86400"),
        ([1_024, 1_025].map(|count| volume("ladders", 1.0).repeat(count)), "one too many: a map has at most 1024"),
        ([0.1, 0.09].map(|side_m| volume("ladders", side_m)), "at least 0.1 m past min"),
        ([0.1, 0.09].map(|side_m| volume("water", side_m)), "at least 0.1 m past min"),
    ] {
        assert_eq!(parse(&within).err(), None, "{cause}");
        let error = parse(&past).err().unwrap_or_default();
        assert!(error.contains(cause), "{cause}: {error}");
    }
}

#[test]
fn a_platforms_mesh_reaches_at_most_200_metres_and_any_other_mesh_30() {
    let folder = Folder::new();
    let ferry = "platforms = [{ name = 'it', mesh = { path = 'it.obj' }, stops = [{ position = [0, 0, 0] }] }]";
    let write_mesh = |m: u32| folder.write("it.obj", format!("v -{m} 0 0\nv 0 0 {m}\nv {m} 0 0\nf 1 2 3\n"));
    for (user, limit_m) in [(ferry, 200), ("meshes.it = { path = 'it.obj' }", 30)] {
        let text = format!("level.builtin = 'field:100'\n{user}");
        write_mesh(limit_m);
        folder.load("w.toml", &text);
        write_mesh(limit_m + 1);
        let cause = format!("\"it\" reaches {} m from its origin, and the limit is {limit_m} m", limit_m + 1);
        folder.refuses("w.toml", &text, &[":2:", &cause]);
    }
}

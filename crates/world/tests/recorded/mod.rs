//! One log of inputs, and checksums of the movement that it gives. Browsers are given this file too.

use std::time::Duration;

use tickmesh_wire::ability::{Ability, AbilitySpec, Catalog, Status};
use tickmesh_wire::input::{Buttons, Input};
use tickmesh_wire::motion::{Angles, Motion};
use tickmesh_world::character::Stepper;
use tickmesh_world::character::abilities::grant;
use tickmesh_world::{Level, Map, Movement, Scenery, Surroundings, Vec3, World, cuboid};

const ROOM: Vec3 = Vec3::new(5_000.0, 0.0, 300.0);
const WALKERS: u64 = 16;
const TICKS: usize = 1_500;

/// Knuth's 64-bit linear congruential generator.
fn numbers(seed: u64) -> impl Iterator<Item = u64> {
    let next = |state: &u64| state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
    std::iter::successors(Some(seed), move |state| Some(next(state))).skip(1)
}

/// Each input is held for 1 to 16 ticks.
fn log(walker: u64) -> Vec<Input> {
    let held = |state: u64| {
        let [yaw, fine_yaw, right, forward, first, second, ticks, _] = state.to_be_bytes();
        let angles = Angles([i16::from_be_bytes([yaw, fine_yaw]), 0, 0]);
        let (buttons, axes) = (Buttons((first & second & 7).into()), [right as i8, forward as i8]);
        std::iter::repeat_n(Input::new(buttons, axes, angles), usize::from(ticks >> 4) + 1)
    };
    numbers(walker).flat_map(held).take(TICKS).collect()
}

/// Walkers start on the hills, among the shards, in an open hut, and in one whose door is closed.
fn start(map: &Map, walker: u64) -> Motion {
    let hut = map.markers.iter().find(|marker| marker.name == "portal").unwrap().position;
    let places = [map.spawn(walker).position, ROOM + Vec3::Y * 5.0, hut, hut - Vec3::X * 24.0];
    Motion::at(places[walker as usize % 4])
}

/// Every few ticks it goes back `rewind` ticks and plays them again, as a corrected client does.
fn replay(surroundings: &Surroundings, walker: u64, rewind: usize) -> Vec<Motion> {
    let (log, mut states) = (log(walker), vec![start(surroundings.map, walker)]);
    for tick in 1..=TICKS {
        if tick % 3 == 0 {
            states.truncate(states.len().saturating_sub(rewind).max(1));
        }
        while states.len() <= tick {
            let mut motion = states[states.len() - 1];
            Movement::default().step(surroundings, &mut motion, &log[states.len() - 1]);
            states.push(motion);
        }
    }
    states
}

/// FNV-1a over every field of every state.
fn hash(states: impl Iterator<Item = Motion>) -> u64 {
    let mut sum = 0xcbf2_9ce4_8422_2325_u64;
    for Motion { position, velocity, angles, grounded, dodge_ticks, cooldown_ticks, custom, .. } in states {
        let rest = [grounded.into(), dodge_ticks.into(), cooldown_ticks.into(), custom as i32];
        let fields = [position.to_array(), velocity.to_array(), angles.0.map(i32::from)];
        for byte in fields.as_flattened().iter().chain(&rest).flat_map(|field| field.to_le_bytes()) {
            sum = (sum ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
        }
    }
    sum
}

fn at_every_rate(world: &World) -> impl Iterator<Item = Surroundings<'_>> {
    [10, 30, 60, 128]
        .into_iter()
        .map(|hz: i64| Surroundings::new(&world.maps[0], &world.tuning, hz.try_into().unwrap(), &[]))
}

/// Of every walker on a [`course`].
pub(crate) fn checksum(course: &World, rewind: usize) -> u64 {
    hash(at_every_rate(course).flat_map(|it| (0..WALKERS).flat_map(move |walker| replay(&it, walker, rewind))))
}

/// `frontier`, and beside it a room strewn with shards at every slope and height.
pub(crate) fn course() -> World {
    let mut world = World::load("frontier").unwrap();
    let mut lengths = numbers(99).map(|number| (number >> 56) as f32 / 128.0 - 1.0);
    let mut any = |size: Vec3| Vec3::from([(); 3].map(|()| lengths.next().unwrap())) * size;
    let shards = (0..150).map(|_| {
        let centre = ROOM + any(Vec3::new(10.0, 1.0, 10.0));
        [(); 3].map(|()| centre + any(Vec3::new(2.0, 1.5, 2.0)))
    });
    let room = cuboid(ROOM - Vec3::new(10.0, 0.0, 10.0), ROOM + 10.0);
    world.maps[0].level = Level::new(world.maps[0].level.triangles().chain(room).chain(shards).collect()).unwrap();
    world
}

/// The same logs in `haven`, from its water, its ladder and its platforms, with crouching and abilities.
pub(crate) fn features() -> Vec<Motion> {
    let (world, scenery, movement) = (World::load("haven").unwrap(), Scenery::default(), Movement::default());
    let abilities = vec![
        AbilitySpec::new(Ability("dash")).dash(20.0, Duration::from_millis(200)),
        AbilitySpec::new(Ability("blink")).blink(8.0),
        AbilitySpec::new(Ability("leap")).leap(8.0, 6.0),
    ];
    let (catalog, mut states) = (Catalog { abilities, ..Catalog::default() }, Vec::new());
    for (level, walker) in at_every_rate(&world).flat_map(|it| (0..WALKERS / 2).map(move |walker| (it, walker))) {
        let volumes = [level.map.water[0], level.map.ladders[0]].map(|volume| volume.min.midpoint(volume.max));
        let decks = [0, 1].map(|index| level.with_scenery(&scenery, 0.0).point_on(index, Vec3::Y));
        let (mut motion, mut status) =
            (Motion::at([volumes, decks].as_flattened()[walker as usize % 4]), Status::default());
        for index in 0..3 {
            grant(&mut status, index);
        }
        let mut status = Some(status.into());
        for (tick, mut input) in (0..).zip(log(walker)) {
            input.crouch = input.axes[0] % 4 == 0;
            input.ability = (tick % 100 == 99).then_some(tick / 100 % 3);
            let surroundings = level.with_scenery(&scenery, tick.into());
            Stepper::new(&movement, &catalog).step(&surroundings, &mut motion, &mut status, &input);
            states.push(motion);
        }
    }
    states
}

pub(crate) fn features_checksum() -> u64 {
    hash(features().into_iter())
}

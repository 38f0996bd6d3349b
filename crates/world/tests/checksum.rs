//! One input log gives the same movement, bit for bit, on every platform, in every process and after any rewind.
//!
//! To check a new platform, run `cargo test -p tickmesh-world --test checksum` on it.

mod recorded;
mod stage;

use std::process::Command;

use rand::seq::SliceRandom;
use recorded::{checksum, course, features, features_checksum};
use stage::{block, seeded};
use tickmesh_wire::motion::Stance;
use tickmesh_world::{Level, Movement, World};

const MOVEMENT_VERSION: u64 = 1 << 32;
const FRONTIER_HASH: u64 = 0x41c6_db71_4fc3_81f3;
/// If a change to movement alters this, raise `ENGINE_VERSION` in `movement.rs`: older clients would mispredict.
const CHECKSUM: u64 = 0x6cac_d514_a700_83ec;
/// The same of stances, platforms and abilities.
const FEATURES_CHECKSUM: u64 = 0x73a6_8b38_5941_cd9e;

/// Tells the second process how far to rewind.
const REWIND: &str = "TICKMESH_TEST_REWIND";

#[test]
fn the_recorded_log_has_its_checksum() {
    let versions = World::load("frontier").unwrap().versions(&Movement::default());
    let found = (versions.movement, versions.level, checksum(&course(), 0));
    assert_eq!(found, (MOVEMENT_VERSION, FRONTIER_HASH, CHECKSUM));
}

#[test]
fn stances_platforms_and_abilities_have_theirs() {
    let states = features();
    for stance in [Stance::Swimming, Stance::Climbing, Stance::Crouching] {
        assert!(states.iter().any(|state| state.stance == stance), "{stance:?}");
    }
    assert!(states.iter().any(|state| state.ride.is_some()));
    assert_eq!(features_checksum(), FEATURES_CHECKSUM);
}

#[test]
fn the_checksum_notices_a_small_change() {
    let mut world = course();
    world.tuning.radius_m += 0.001;
    assert_ne!(checksum(&world, 0), checksum(&course(), 0));
}

#[test]
fn a_second_process_that_rewinds_agrees() {
    if let Ok(rewind) = std::env::var(REWIND) {
        return println!("checksum {:016x}", checksum(&course(), rewind.parse().unwrap()));
    }
    let second = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "a_second_process_that_rewinds_agrees", "--nocapture"])
        .env(REWIND, "7")
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&second.stdout);
    assert!(printed.contains(&format!("checksum {:016x}", checksum(&course(), 0))), "{printed}");
}

#[test]
fn neither_the_order_of_triangles_nor_far_ones_change_movement() {
    let mut world = course();
    let (expected, mut triangles) = (checksum(&world, 0), world.maps[0].level.triangles().collect::<Vec<_>>());
    let hash = |level: &Level| World::from_level(level.clone()).unwrap().versions(&Movement::default()).level;

    triangles.shuffle(&mut seeded(6));
    let shuffled = Level::new(triangles.clone()).unwrap();
    assert_eq!(hash(&shuffled), hash(&world.maps[0].level));
    triangles.extend((0..500u16).map(f32::from).flat_map(|x| block([x, 90.0, -x], [x + 9.0, 99.0, x])));
    let extended = Level::new(triangles).unwrap();
    assert_ne!(hash(&extended), hash(&world.maps[0].level));

    for level in [shuffled, extended] {
        world.maps[0].level = level;
        assert_eq!(checksum(&world, 0), expected);
    }
}

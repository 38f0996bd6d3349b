//! Levels that other people exported. They are not in this repository: `TICKMESH_TEST_LEVELS` names their folder.

mod stage;

use std::collections::{HashSet, VecDeque};
use std::path::PathBuf;

use stage::{RATES, Stage, any_input, feet, seeded, towards};
use tickmesh_wire::input::Buttons;
use tickmesh_wire::motion::Angles;
use tickmesh_world::{Movement, Vec3, World};

fn path(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("TICKMESH_TEST_LEVELS").expect("set TICKMESH_TEST_LEVELS")).join(name)
}

fn load(name: &str) -> Stage {
    Stage::of(World::load(path(name)).unwrap())
}

#[test]
#[ignore = "needs TICKMESH_TEST_LEVELS"]
fn every_triangle_of_a_real_level_is_read() {
    // The counts of the glTF files are the sums of their nodes' index counts, over three.
    for (name, count) in [
        ("dungeon.obj", 10_133),
        ("nav_test.obj", 1_612),
        ("town_model.gltf", 30_477),
        ("OrientationTest.glb", 524),
        ("testMap.glb", 12_090),
    ] {
        assert_eq!(load(name).map.level.triangles().len(), count, "{name}");
    }
}

#[test]
#[ignore = "needs TICKMESH_TEST_LEVELS"]
fn real_levels_keep_their_versions_and_give_no_warning() {
    let recorded = [
        ("dungeon.obj", 0x6330_f664_4d22_ca70),
        ("nav_test.obj", 0x7302_bcdc_02d8_8b0e),
        ("town_model.gltf", 0x7efd_fabc_b9a7_5495),
        ("OrientationTest.glb", 0x58c9_58ae_eab9_6d85),
        ("testMap.glb", 0x9500_52d2_cb64_0213),
    ];
    for (name, version) in recorded {
        let world = World::load(path(name)).unwrap();
        assert_eq!(world.versions(&Movement::default()).level, version, "{name}");
        assert!(world.warnings().is_empty(), "{:?}", world.warnings());
    }
}

/// Each side of a cube has an arrow, turned by its node, and a target that no node moves.
#[test]
#[ignore = "needs TICKMESH_TEST_LEVELS"]
fn a_real_levels_arrows_placed_by_matrix_and_by_rotation_point_at_their_targets() {
    let corners: Vec<_> = load("OrientationTest.glb").map.level.triangles().flatten().collect();
    for side in [Vec3::X, Vec3::Y, Vec3::Z, Vec3::NEG_X, Vec3::NEG_Y, Vec3::NEG_Z] {
        let raised = corners.iter().filter(|corner| corner.dot(side) > 5.3).map(|corner| corner.reject_from(side));
        let (target, arrow): (Vec<_>, Vec<_>) = raised.partition(|corner| corner.length() > 3.02);
        let by_length = |a: &Vec3, b: &Vec3| a.length().total_cmp(&b.length());
        let (tip, point) =
            (arrow.into_iter().max_by(by_length).unwrap(), target.into_iter().min_by(by_length).unwrap());
        assert!(tip.length() > 2.8 && tip.angle_between(point) < 0.01, "{side}: {tip} and {point}");
    }
}

/// These levels have open edges, so a walker may fall off. It then starts again.
#[test]
#[ignore = "needs TICKMESH_TEST_LEVELS"]
fn random_walkers_in_real_levels_neither_fall_through_nor_stick() {
    let mut faults = Vec::new();
    for name in ["dungeon.obj", "nav_test.obj", "town_model.gltf", "OrientationTest.glb", "testMap.glb"] {
        let (mut stage, mut random, mut walked_m) = (load(name), seeded(8), 0.0);
        for number in 0..200 {
            stage.hz = RATES[number as usize % 4];
            let spawn = stage.stand(stage.map.spawn(number).position);
            let mut motion = spawn;
            for _ in 0..30 {
                let mut before = motion;
                for later in stage.hold(&mut motion, any_input(&mut random), 1.0) {
                    // A longer move may go round a corner that a straight line cuts.
                    if feet(&before).with_y(0.0).distance(feet(&later).with_y(0.0)) < 0.7
                        && stage.passed_through(&before, &later)
                    {
                        faults.push(format!("{name}, {} Hz: passed from {before:?} to {later:?}", stage.hz));
                    }
                    walked_m += if later.grounded { feet(&before).distance(feet(&later)) } else { 0.0 };
                    before = later;
                }
                if feet(&motion).y < stage.map.level.bounds().0.y - 1.0 {
                    motion = spawn;
                } else if !stage.can_leave(&motion) {
                    faults.push(format!("{name}, {} Hz: stuck at {}", stage.hz, feet(&motion)));
                    break;
                }
            }
        }
        assert!(walked_m > 5_000.0, "{name}: only {walked_m} m were walked");
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

/// Explores from the foot of the lowest stairs, never leaving the ground. The room beside them has a closed door.
#[test]
#[ignore = "needs TICKMESH_TEST_LEVELS"]
fn the_stairs_and_corridors_of_a_real_level_are_walked() {
    let stage = load("dungeon.obj");
    let cell = |place: Vec3| (place * Vec3::new(2.0, 1.0, 2.0)).round().as_ivec3();
    let (mut waiting, mut seen, mut reached) =
        (VecDeque::from([stage.stand([-11.5, 0.6, 0.0])]), HashSet::new(), Vec::new());
    while let Some(from) = waiting.pop_front() {
        reached.push(feet(&from));
        for way in (0..8).map(|eighth| Angles([(eighth * 8_192) as i16, 0, 0]).forward()) {
            let mut motion = from;
            motion.velocity = Default::default();
            let path = stage.hold(&mut motion, towards(way, Buttons::NONE), 0.17);
            if path.iter().all(|later| later.grounded) && seen.insert(cell(feet(&motion))) {
                waiting.push_back(motion);
            }
        }
    }
    let behind_door = |at: &Vec3| at.y < 1.0 && at.x > -9.0;
    let spawns = stage.map.spawns.iter().map(|spawn| spawn.position).filter(|at| !behind_door(at));
    let missed: Vec<_> = spawns.filter(|spawn| reached.iter().all(|at| at.distance(*spawn) > 1.0)).collect();
    assert!(missed.is_empty(), "{missed:?}");
    assert!(reached.iter().any(|at| at.y > 25.0), "the top of the last stairs was not reached");
    assert!(!reached.iter().any(behind_door), "a closed door was passed");
}

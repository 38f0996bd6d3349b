//! Whether creatures arrive on real levels and how directly, and how long a large mesh takes.
//!
//! `TICKMESH_TEST_LEVELS` names a folder of levels. An argument chooses `walks` or `mesh`.
#![allow(clippy::disallowed_methods, reason = "a benchmark reads the clock")]

#[path = "../tests/creatures/den.rs"]
mod den;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use den::{DOG, Den, Story, block, quad};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use tickmesh_core::game::{Harness, Level, Surroundings, Triangle, Vec2, World};
use tickmesh_nav::{Graph, Meshes, Node, Patch, Spot, Ways};

const PAIRS: usize = 1_000;

/// The shortest way on the mesh, by A* over both ends of every portal and points at most two cells apart between them.
fn shortest_m(graph: Graph, from: Spot, to: Spot) -> f32 {
    let key = |node: Node, point: Vec2| (node, point.to_array().map(f32::to_bits));
    let mut open = BinaryHeap::from([(Reverse(0), 0u32, key(from.node, from.point))]);
    let (mut best, mut closed) = (BTreeMap::new(), BTreeSet::new());
    while let Some((_, cost, place @ (node, point))) = open.pop() {
        let (cost, here) = (f32::from_bits(cost), Vec2::from(point.map(f32::from_bits)));
        if node == to.node {
            return (cost + here.distance(to.point)) * graph.cell_m();
        } else if !closed.insert(place) {
            continue;
        }
        graph.portals(node, |portal| {
            let steps = (portal.ends[0].distance(portal.ends[1]) / 2.0).ceil();
            for point in (0..=steps as u32).map(|step| portal.ends[0].lerp(portal.ends[1], step as f32 / steps)) {
                let (cost, known) =
                    (cost + here.distance(point), best.entry(key(portal.to, point)).or_insert(f32::MAX));
                if cost < *known {
                    *known = cost;
                    open.push((
                        Reverse((cost + point.distance(to.point)).to_bits()),
                        cost.to_bits(),
                        key(portal.to, point),
                    ));
                }
            }
        });
    }
    unreachable!("the two are of one region")
}

/// Each place is as likely as any other, and the second is drawn from all that the first has a way to.
fn walks(name: &str, world: World) {
    let (meshes, rng) = (Arc::new(Meshes::default()), &mut ChaCha8Rng::seed_from_u64(1));
    let ways = Ways::new(meshes.get(&world.maps[0], &world.tuning));
    let (graph, surroundings) = (ways.graph(), Surroundings::new(&world.maps[0], &world.tuning, world.rate, &[]));
    let all: Vec<_> = graph.patches().collect();
    let mut pick = |among: &mut dyn FnMut(&Patch) -> bool| {
        let patches: Vec<_> = all.iter().filter(|patch| among(patch)).collect();
        let mut left_m2 = rng.random_range(0.0..patches.iter().map(|patch| patch.area_m2()).sum());
        let patch = patches.iter().find(|patch| (left_m2 -= patch.area_m2(), left_m2 <= 0.0).1).unwrap_or(&patches[0]);
        let inner = Vec2::new(patch.max.x - patch.min.x, patch.max.z - patch.min.z) / graph.cell_m() - 1.0;
        Spot { point: patch.spot.point + inner * (Vec2::new(rng.random(), rng.random()) - 0.5), ..patch.spot }
    };
    let mut game = Harness::with_meshes(Den, world.clone(), meshes);
    let (mut ratios, mut pairs) = (Vec::new(), 0);
    while pairs < PAIRS {
        let start = pick(&mut |_| true);
        let end = pick(&mut |patch| ways.region(patch.spot) == ways.region(start));
        let [from, to] = [start, end].map(|spot| ways.ground(&surroundings, spot));
        if from.distance(to) < 2.0 {
            continue;
        }
        pairs += 1;
        let trip = game.trip(DOG, from, to);
        let last = *trip.places.last().unwrap();
        if trip.has_arrived && last.distance(to) < 1.0 {
            ratios.push(trip.length_m() / shortest_m(graph, start, end));
        } else {
            eprintln!("{name}: from {from:.2} to {to:.2} it ended at {last:.2} after {} ticks", trip.places.len());
        }
    }
    ratios.sort_by(f32::total_cmp);
    let (arrived, mean) = (ratios.len(), ratios.iter().sum::<f32>() / ratios.len() as f32);
    let (p99, worst, rectangles) = (ratios[arrived * 99 / 100], ratios[arrived - 1], all.len());
    println!(
        "{name}: {rectangles} rectangles; {arrived} of {PAIRS} arrived; {mean:.3} times the shortest, p99 {p99:.2}, worst {worst:.2}"
    );
}

fn hills(side: u16, cell_m: f32, height_m: f32) -> Vec<Triangle> {
    let point = |x: u16, z: u16| {
        let [x, z] = [x, z].map(|index| (f32::from(index) - f32::from(side) / 2.0) * cell_m);
        [x, height_m * ((x / 9.0).sin() + (z / 9.0).sin()), z]
    };
    let cells = (0..side).flat_map(|x| (0..side).map(move |z| (x, z)));
    cells.flat_map(|(x, z)| quad([point(x, z), point(x, z + 1), point(x + 1, z + 1), point(x + 1, z)])).collect()
}

/// So many boxes of 1 to 3 m, strewn over a square.
fn boxes(count: usize, half_m: f32) -> Vec<Triangle> {
    let rng = &mut ChaCha8Rng::seed_from_u64(1);
    let one = |_| {
        let ([x, z], side_m) = ([0; 2].map(|_| rng.random_range(-half_m..half_m)), rng.random_range(1.0..3.0));
        block([x, -5.0, z], [x + side_m, 6.0, z + side_m])
    };
    (0..count).flat_map(one).collect()
}

fn mesh(name: &str, triangles: Vec<Triangle>) {
    let (count, folder) = (triangles.len(), tempfile::tempdir().unwrap());
    let world = World::from_level(Level::new(triangles).unwrap()).unwrap();
    let [built, read] = [0; 2].map(|_| {
        let (meshes, start) = (Meshes::default(), Instant::now());
        meshes.cache_in(folder.path().into());
        meshes.get(&world.maps[0], &world.tuning);
        start.elapsed()
    });
    let bytes = folder.path().read_dir().unwrap().next().unwrap().unwrap().metadata().unwrap().len();
    println!("{name}: {count} triangles; built in {built:.2?}; {:.1} MB read in {read:.2?}", bytes as f64 / 1e6);
}

fn main() {
    let chosen = std::env::args().nth(1).filter(|word| !word.starts_with('-'));
    if chosen.as_deref().is_none_or(|word| word == "walks") {
        let folder = std::env::var_os("TICKMESH_TEST_LEVELS").expect("set TICKMESH_TEST_LEVELS");
        for name in [
            "dungeon.obj",
            "nav_test.obj",
            "town_model.gltf",
            "OrientationTest.glb",
            "testMap.glb",
            "compressed/plain.glb",
        ] {
            walks(name, World::load(Path::new(&folder).join(name)).unwrap());
        }
    }
    if chosen.as_deref().is_none_or(|word| word == "mesh") {
        mesh("354 m of hills", hills(708, 0.5, 2.0));
        mesh("1,416 m of hills", hills(708, 2.0, 2.0));
        mesh("1,416 m of hills that are too steep in places", hills(708, 2.0, 9.0));
        mesh("1,000 m of hills with 42,000 boxes", [hills(500, 2.0, 2.0), boxes(42_000, 495.0)].concat());
    }
}

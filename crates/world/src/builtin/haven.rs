//! A town and its wilds. The four zones meet in the town's square, so every errand crosses a border.

use std::f32::consts::{FRAC_PI_2, PI};
use std::path::Path;

use glam::{Vec2, Vec3};

use super::{bare, ground, hut, noise, properties, quarters, spread_over, walls};
use crate::file::to_tables;
use crate::platform::Pace;
use crate::{Area, Data, Hull, Map, Marker, Platform, Spawn, Stop, Triangle, Volume, World, cuboid};

const HALF_M: f32 = 128.0;
/// The town is a square of this half side. The ground is level a little beyond it.
const TOWN_HALF_M: f32 = 32.0;
const SHRINE: Vec3 = Vec3::new(-40.0, 0.0, 6.0);
const HUTS: [[f32; 3]; 5] =
    [[-16.0, 0.0, -24.0], [0.0, 0.0, -26.0], [16.0, 0.0, -24.0], [24.0, 0.0, -8.0], [22.0, 0.0, 18.0]];
/// The lake lies south of the town, across a border. Its banks slope down for 8 m within these corners.
const LAKE: [Vec2; 2] = [Vec2::new(-24.0, 24.0), Vec2::new(24.0, 52.0)];
const LAKE_DEPTH_M: f32 = 3.0;
const LAKE_SURFACE_M: f32 = -0.25;
const FERRY_Z: f32 = 38.0;
/// The middle of the tower's foot. The lift runs up its east side, and the ladder up its south side.
const TOWER: Vec3 = Vec3::new(-24.0, 0.0, 14.0);
const TOWER_HEIGHT_M: f32 = 8.0;
/// Three lie on borders.
const DENS: [[f32; 2]; 4] = [[0.0, -70.0], [70.0, 0.0], [-60.0, -60.0], [0.0, 85.0]];
/// The sample game's numbers.
const DATA: &str = "
damage = { shot = 4, melee = 10, blast = 5, fireball = 10, bite = 3 }
loot = { quest_gold = 25, pelts = 1 }
prices = { sword = 5 }
wolf = { health = 24, territory_m = 40.0, speed_m_s = 6.0 }
";

fn terrain(place: Vec2) -> Vec3 {
    let into_lake_m = (place - LAKE[0]).min(LAKE[1] - place).min_element();
    let wildness = ((place.length() - 52.0) / 30.0).clamp(0.0, 1.0) * (-into_lake_m / 12.0).clamp(0.0, 1.0);
    let hills_m = (noise(place / 48.0 + 3.1) * 6.0 + noise(place / 16.0)) * wildness;
    let height_m = hills_m - LAKE_DEPTH_M * (into_lake_m / 8.0).clamp(0.0, 1.0);
    Vec3::new(place.x, (height_m * 64.0).round() / 64.0, place.y)
}

fn marker(id: &str, name: &str, position: [f32; 3], yaw: f32, text: &str) -> Marker {
    Marker::new(Some(id.into()), name, position.into(), yaw, properties(&format!("marker {id:?}"), text))
}

fn area(id: &str, name: &str, min: Vec3, max: Vec3, text: &str) -> Area {
    Area { id: id.into(), name: name.into(), min, max, yaw: 0.0, properties: properties(&format!("area {id:?}"), text) }
}

/// All that is outside the town.
fn wilds() -> [Area; 4] {
    let sides = [
        ("west", [-HALF_M, -HALF_M], [-TOWN_HALF_M, HALF_M]),
        ("east", [TOWN_HALF_M, -HALF_M], [HALF_M, HALF_M]),
        ("north", [-TOWN_HALF_M, -HALF_M], [TOWN_HALF_M, -TOWN_HALF_M]),
        ("south", [-TOWN_HALF_M, TOWN_HALF_M], [TOWN_HALF_M, HALF_M]),
    ];
    sides.map(|(side, min, max)| {
        let (min, max) = (Vec3::new(min[0], -20.0, min[1]), Vec3::new(max[0], 100.0, max[1]));
        area(&format!("{side} wilds"), "wilds", min, max, "logout_s = 5")
    })
}

/// Three to each den.
fn wolves() -> impl Iterator<Item = Marker> {
    let places = DENS
        .into_iter()
        .flat_map(|den| [[0.0, 0.0], [3.0, 1.0], [-2.0, 3.0]].map(|by| Vec2::from(den) + Vec2::from(by)));
    let wolf =
        |(number, place)| marker(&format!("wolf {number}"), "wolf", (terrain(place) + Vec3::Y * 0.3).into(), 0.0, "");
    (1..).zip(places).map(wolf)
}

/// The tower, and a jetty at each end of the lake.
fn landings() -> impl Iterator<Item = Triangle> {
    let tower = (TOWER - Vec3::new(2.0, 0.0, 2.0), TOWER + Vec3::new(2.0, TOWER_HEIGHT_M, 2.0));
    let jetty = |from_x, to_x| (Vec3::new(from_x, -LAKE_DEPTH_M, FERRY_Z - 3.0), Vec3::new(to_x, 0.0, FERRY_Z + 3.0));
    [tower, jetty(-24.0, -16.0), jetty(16.0, 24.0)].into_iter().flat_map(|(min, max)| cuboid(min, max))
}

fn platform(name: &str, boxes: &[([f32; 3], [f32; 3])], places: &[Vec3], pace: Pace) -> Platform {
    let boxes: Vec<_> = boxes.iter().map(|&(min, max)| (min.into(), max.into())).collect();
    let stops: Vec<_> = places.iter().map(|&position| Stop { position, yaw: 0.0, wait_s: 3.0 }).collect();
    Platform::new(name.into(), Hull::from_boxes(&boxes), stops.clone(), &stops, pace)
}

fn platforms() -> Vec<Platform> {
    let pace = |speed_m_s| Pace { speed_m_s, turn_deg_s: 0.0 };
    let deck = [([-2.0, -0.3, -2.0], [2.0, 0.0, 2.0])];
    let lift_foot = TOWER + Vec3::new(4.0, 0.125, 0.0);
    let rail = |z: f32| ([-4.0, 0.0, z - 0.1], [4.0, 1.0, z + 0.1]);
    let ferry = [([-4.0, -1.0, -3.0], [4.0, 0.0, 3.0]), rail(-2.9), rail(2.9)];
    let carousel = [([-3.0, -0.3, -3.0], [3.0, 0.0, 3.0]), ([-0.25, 0.0, -0.25], [0.25, 2.5, 0.25])];
    vec![
        platform("lift", &deck, &[lift_foot, lift_foot.with_y(TOWER_HEIGHT_M)], pace(2.5)),
        platform("ferry", &ferry, &[-12.0, 12.0].map(|x| Vec3::new(x, 0.0, FERRY_Z)), pace(4.0)),
        platform("carousel", &carousel, &[Vec3::new(20.0, 0.25, 5.0)], Pace { turn_deg_s: 30.0, ..pace(1.0) }),
    ]
}

pub(super) fn world() -> World {
    let mut world = World::with_maps(vec![map(), super::crypt()]);
    world.tuning.crouch_height_m = 1.1;
    let tables = to_tables(&DATA.parse().expect("it is TOML")).expect("its numbers are finite");
    world.data = Data::new(tables, Path::new("the built-in world"));
    world
}

fn map() -> Map {
    let stones = [[-5.0, -5.0], [-5.0, 5.0], [5.0, -5.0], [5.0, 5.0]].map(|[x, z]| SHRINE + Vec3::new(x, 0.0, z));
    let stones = stones.into_iter().flat_map(|at| cuboid(at - Vec3::new(0.5, 0.0, 0.5), at + Vec3::new(0.5, 4.0, 0.5)));
    let huts = HUTS.into_iter().map(Vec3::from).flat_map(hut);
    let built = huts.chain(stones).chain(landings()).chain(walls(HALF_M, -8.0, 14.0));
    let mut map = bare(ground(HALF_M, terrain).chain(built));
    map.platforms = platforms();
    let [min, max] = LAKE.map(|corner| Vec3::new(corner.x, 0.0, corner.y));
    map.water = vec![Volume { min: min.with_y(-LAKE_DEPTH_M), max: max.with_y(LAKE_SURFACE_M) }];
    let ladder_top = TOWER + Vec3::new(0.5, TOWER_HEIGHT_M + 0.2, 2.8);
    map.ladders = vec![Volume { min: TOWER + Vec3::new(-0.5, 0.0, 2.0), max: ladder_top }];
    map.zones = quarters(HALF_M).into();
    map.spawns = spread_over(12.0, 1_024).map(|place| Spawn { position: terrain(place), yaw: 0.0 }).collect();
    map.markers = vec![
        marker("town chest", "chest", [-8.0, 0.0, -8.0], PI, "gold = 100"),
        marker("chandler", "vendor", [6.0, 0.0, -6.0], FRAC_PI_2, "prices = { oil = 10, herbs = 3 }"),
        marker("warden", "warden", [4.0, 0.0, 6.0], 0.0, ""),
        marker("post", "mailbox", [-5.0, 0.0, 5.0], 0.0, ""),
        marker("crypt gate", "portal", [-14.0, 0.0, -2.0], 0.0, ""),
        marker("cargo", "crate", [-18.0, 0.5, FERRY_Z + 2.0], 0.0, ""),
    ];
    map.markers.extend(wolves());
    let shrine = area("shrine", "shrine", SHRINE - Vec3::new(5.0, 1.0, 5.0), SHRINE + Vec3::splat(5.0), "");
    let town = area("town", "town", Vec3::splat(-TOWN_HALF_M), Vec3::splat(TOWN_HALF_M), "");
    map.areas = [shrine, town].into_iter().chain(wilds()).collect();
    map
}

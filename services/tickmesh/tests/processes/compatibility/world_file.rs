//! World files that use every key of their releases, and a pack.

use std::f32::consts::{FRAC_PI_2, FRAC_PI_4, PI};

use serde_json::{Value, json};
use tickmesh::client::{Hull, Map, Movement, Properties, Volume, World};

use super::{Fixtures, holds};

fn describe(map: &Map) -> Value {
    json!({
        "name": map.name,
        "instanced": map.instanced,
        "level": [map.level.triangles().len(), map.level.bounds()],
        "zones": Value::from_iter(map.zones.iter().map(|it| json!([it.name, it.rect.min, it.rect.max]))),
        "spawns": Value::from_iter(map.spawns.iter().map(|it| json!([it.position, it.yaw]))),
        "doors": Value::from_iter(map.doors.iter().map(|it| json!([it.name, it.min, it.max]))),
        "markers": Value::from_iter(map.markers.iter().map(|it| json!([it.name, it.position]))),
    })
}

#[test]
fn a_released_world_file_means_the_same() {
    let world = World::load(Fixtures("1").path("world.toml")).unwrap();

    assert_eq!(world.versions(&Movement::default()).level, 0x61cc_dafa_190f_27a5);
    // Servers of two releases refuse each other if this differs.
    assert_eq!(world.fingerprint(&Movement::default()), 11_631_463_428_378_868_401);
    assert_eq!((world.rate.hz(), world.view_radius_m), (20, 120.0));
    let tuning = json!({
        "radius_m": 0.4, "height_m": 1.9, "step_height_m": 0.45, "slope_limit_deg": 45.0, "walk_speed_m_s": 4.0,
        "sprint_speed_m_s": 9.0, "ground_acceleration_m_s2": 70.0, "air_acceleration_m_s2": 11.0,
        "jump_speed_m_s": 6.0, "gravity_m_s2": 22.0, "dodge_speed_m_s": 13.0, "dodge_duration_s": 0.3,
        "dodge_cooldown_s": 1.5,
    });
    assert!(holds(&json!(world.tuning), &tuning), "{:?}", world.tuning);
    // Stored rows name their zones by these.
    let ids: Vec<_> = world.zones().map(|(_, zone)| zone.id.0).collect();
    assert_eq!(ids, [1_312_536_773, 1_295_810_689, 1_429_740_522]);

    let main = json!({
        "name": "main",
        "instanced": false,
        "level": [4, [[-100.0, 0.0, -40.0], [100.0, 2.0, 40.0]]],
        "zones": [["west", [-100.0, -40.0], [0.0, 40.0]], ["east", [0.0, -40.0], [100.0, 40.0]]],
        "spawns": [[[-2.0, 0.0, -4.0], PI], [[-2.0, 0.0, 0.0], -FRAC_PI_2]],
        "doors": [["gate", [20.0, 0.0, -2.0], [20.5, 3.0, 2.0]]],
        "markers": [
            ["pickup", [-4.0, 0.5, 0.0]],
            ["crate", [10.0, 0.5, 20.0]],
            ["ship", [-20.0, 0.5, 20.0]],
            ["creature", [-70.0, 0.0, 0.0]],
        ],
    });
    let annex = json!({
        "name": "annex",
        "instanced": false,
        "level": [10, [[-10.0, 0.0, -10.0], [10.0, 6.0, 10.0]]],
        "zones": [["lawn", [-10.0, -10.0], [10.0, 10.0]]],
        "spawns": [[[1.0, 0.0, 2.0], FRAC_PI_2]],
        "doors": [["hatch", [4.0, 0.0, 4.0], [5.0, 2.0, 6.0]]],
        "markers": [["portal", [-3.0, 0.0, 3.0]]],
    });
    let vault = json!({
        "name": "vault",
        "instanced": true,
        "level": [4, [[-50.0, 0.0, -20.0], [50.0, 1.0, 20.0]]],
        "zones": [["vault", [-50.0, -20.0], [50.0, 20.0]]],
        "spawns": [[[0.0, 0.0, 8.0], 0.0]],
        "doors": [],
        "markers": [],
    });
    let maps = Value::from_iter(world.maps.iter().map(describe));
    assert!(holds(&maps, &json!([main, annex, vault])), "{maps}");
}

/// What release 2 added to a map. Of the markers, it gives those whose ids are their own and not a copy's.
fn describe_additions(map: &Map) -> Value {
    let table = |properties: &Properties| properties.read::<Value>().unwrap();
    let boxes = |volumes: &[Volume]| Value::from_iter(volumes.iter().map(|it| json!([it.min, it.max])));
    let markers = map.markers.iter().filter(|it| ["den", "hoard", "way out"].contains(&it.id.as_str()));
    let markers = markers.map(|it| json!([it.id, it.name, it.position, it.yaw, table(&it.properties)]));
    let areas = map.areas.iter().map(|it| json!([it.id, it.name, it.min, it.max, it.yaw, table(&it.properties)]));
    let platforms = map.platforms.iter().map(|platform| {
        let stops = Value::from_iter(platform.stops().iter().map(|it| json!([it.position, it.yaw, it.wait_s])));
        json!([platform.name(), describe_hull(platform.hull()), stops])
    });
    json!({
        "markers": Value::from_iter(markers),
        "areas": Value::from_iter(areas),
        "platforms": Value::from_iter(platforms),
        "water": boxes(&map.water),
        "ladders": boxes(&map.ladders),
    })
}

fn describe_hull(hull: &Hull) -> Value {
    json!([hull.triangles().len(), hull.bounds()])
}

fn assert_is_release_2s(world: &World) {
    // Only these two show a platform's `speed_m_s`, `loops` and `turn_deg_s`.
    let versions = (world.versions(&Movement::default()).level, world.fingerprint(&Movement::default()));
    assert_eq!(versions, (0x6f6f_32cf_e306_453c, 4_259_151_864_622_737_329));
    let tuning =
        json!({ "crouch_height_m": 1.2, "crouch_speed_m_s": 2.0, "swim_speed_m_s": 3.5, "climb_speed_m_s": 1.5 });
    assert!(holds(&json!(world.tuning), &tuning), "{:?}", world.tuning);
    let data = json!({ "prices": { "sword": 6 }, "loot": { "pelts": 2 }, "wolf": { "health": 30, "speed_m_s": 5.5 } });
    assert_eq!(*world.data.read::<Value>().unwrap(), data);
    let hut = describe_hull(&world.meshes["hut"]);
    assert!(holds(&hut, &json!([4, [[-6.0, -0.4, -4.0], [6.0, 0.0, 4.0]]])), "{hut}");

    // Stored placements name their markers by id, so ids that were made must come out the same.
    let marker = |name: &'static str| world.maps[0].markers.iter().filter(move |it| it.name == name);
    assert_eq!(marker("crate").next().unwrap().id, "crate@10,0.5,20");
    let copies = Value::from_iter(marker("wolf").skip(1).map(|it| json!([it.id, it.position])));
    let then = json!([["den/2", [-88.03, 0.0, -26.94]], ["den/3", [-84.81, 0.0, -27.8]]]);
    assert!(holds(&copies, &then), "{copies}");

    let main = json!({
        "markers": [
            ["den", "wolf", [-88.0, 0.0, -28.0], 0.0, {}],
            ["hoard", "chest", [-60.0, 0.0, 30.0], PI, { "gold": 55 }],
        ],
        "areas": [
            ["town", "town", [-10.0, -1.0, -10.0], [10.0, 5.0, 10.0], 0.0, {}],
            ["moor", "wilds", [80.0, -1.0, 0.0], [95.0, 5.0, 5.0], FRAC_PI_2, { "logout_s": 3 }],
        ],
        "platforms": [
            ["carousel", [12, [[-3.0, -0.25, -3.0], [3.0, 0.0, 3.0]]], [[[60.0, 0.25, 0.0], 0.0, 0.0]]],
            ["ferry", [4, [[-3.0, -0.2, -2.0], [3.0, 0.0, 2.0]]], [
                [[60.0, 0.5, -30.0], FRAC_PI_2, 2.0],
                [[80.0, 0.5, -30.0], 0.0, 1.5],
                [[80.0, 4.0, -20.0], -FRAC_PI_4, 0.0],
            ]],
            ["hoist", [12, [[-2.5, -0.25, -2.0], [2.5, 0.0, 2.0]]], [[[10.0, 0.25, -25.0], 0.0, 0.0]]],
        ],
        "water": [[[70.0, 0.0, 20.0], [90.0, 3.0, 35.0]]],
        "ladders": [[[40.0, 0.0, -16.0], [41.0, 2.5, -15.0]]],
    });
    let crypt = json!({
        "markers": [["way out", "portal", [1.0, 0.0, 3.0], -FRAC_PI_2, {}]],
        "areas": [["shrine", "shrine", [-8.0, 0.0, -8.0], [-6.0, 2.0, -6.0], 0.0, {}]],
        "platforms": [["altar", [12, [[-1.0, -0.5, -0.5], [1.0, 0.0, 0.5]]], [[[-5.0, 0.5, 5.0], 0.0, 0.0]]]],
        "water": [[[5.0, 0.0, 5.0], [8.0, 2.0, 8.0]]],
        "ladders": [[[5.0, 0.0, -10.0], [6.0, 4.0, -9.0]]],
    });
    let maps = Value::from_iter(world.maps.iter().map(describe_additions));
    assert!(holds(&maps, &json!([main, crypt])), "{maps}");
}

#[test]
fn a_world_file_of_release_2_means_the_same() {
    assert_is_release_2s(&World::load(Fixtures("2").path("world.toml")).unwrap());
}

#[test]
fn a_released_pack_opens_to_the_world_that_was_packed() {
    let (packed, source) = (Fixtures("2").pack("world.pack"), World::load(Fixtures("2").path("world.toml")).unwrap());

    assert_is_release_2s(&packed);
    assert!(packed.maps.iter().map(describe).eq(source.maps.iter().map(describe)));
    assert_eq!((packed.rate, packed.view_radius_m, packed.tuning), (source.rate, source.view_radius_m, source.tuning));
}

//! A world file that uses every key.

use std::f32::consts::{FRAC_PI_2, PI};

use serde_json::{Value, json};
use tickmesh::client::{Map, Movement, World};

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

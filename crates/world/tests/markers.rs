//! Markers and areas in a world file.

use std::path::Path;

use serde::Deserialize;
use tickmesh_world::{Vec3, World};

fn parse(text: &str) -> Result<World, String> {
    World::parse(&format!("level.builtin = 'field:100'\n{text}"), Path::new("isle.toml")).map_err(|it| it.to_string())
}

#[derive(Debug, PartialEq, Deserialize)]
struct Loot {
    gold: u32,
}

#[test]
fn a_marker_has_an_id_a_facing_and_properties_however_the_file_is_saved() {
    let text =
        "[[markers]]\nid = 'a'\nname = 'chest'\nposition = [1, 0, 2]\nyaw_deg = 90\n\n[markers.properties]\ngold = 5\n";
    for text in [text.to_owned(), text.replace('\n', "\r\n")] {
        let marker = parse(&text).unwrap().maps[0].markers[0].clone();
        assert_eq!(
            (&*marker.id, marker.yaw, marker.properties.read()),
            ("a", 90f32.to_radians(), Ok(Loot { gold: 5 }))
        );
    }
}

#[test]
fn markers_with_no_id_get_ones_that_differ_and_do_not_depend_on_their_order() {
    let ids = |places: [u8; 3]| {
        let entries = places.map(|x| format!("{{ name = 'crate', position = [{x}, 0, 0.5] }}"));
        let world = parse(&format!("markers = [{}]", entries.join(","))).unwrap();
        Vec::from_iter(world.maps[0].markers.iter().map(|marker| marker.id.clone()))
    };
    assert_eq!(ids([1, 2, 1]), ["crate@1,0,0.5", "crate@2,0,0.5", "crate@1,0,0.5#2"]);
    assert_eq!(ids([2, 1, 1]), ["crate@2,0,0.5", "crate@1,0,0.5", "crate@1,0,0.5#2"]);
}

#[test]
fn what_is_wrong_is_refused_with_its_line() {
    let marker = "[[markers]]\nid = 'a'\nname = 'chest'\nposition = [0, 0, 0]\n";
    let area = "[[areas]]\nname = 'bog'\nmin = [0, 0, 0]\nmax = [1, 1, 1]\n";
    let areas: String = (0..=4_096).map(|id| format!("{area}id = '{id}'\n")).collect();
    for (text, expected) in [
        (marker.repeat(2), "isle.toml:6: two markers have the id \"a\""),
        (area.repeat(2), "isle.toml:6: two areas have the id \"bog\""),
        (marker.replace("'a'", "' '"), "isle.toml:2: \" \" is no name"),
        (marker.replace("'a'", &format!("'{}'", "a".repeat(101))), "isle.toml:2: an id has 101 bytes"),
        (format!("{marker}yaw_deg = nan"), "isle.toml:2: yaw_deg is NaN"),
        (area.replace("[1, 1, 1]", "[1, 0, 1]"), "isle.toml:2: area \"bog\" needs max past min"),
        (areas, "too many areas"),
    ] {
        let error = parse(&text).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn properties_that_do_not_read_name_their_line_and_key() {
    for (properties, expected) in [("gold = 'x'", "gold"), ("gold = -1", "gold"), ("", "gold"), ("glod = 5", "`glod`")]
    {
        let text =
            format!("\n[[markers]]\nid = 'a'\nname = 'chest'\nposition = [0, 0, 0]\nproperties = {{ {properties} }}");
        let error = parse(&text).unwrap().maps[0].markers[0].properties.read::<Loot>().unwrap_err().to_string();
        assert!(error.starts_with("isle.toml:3: marker \"a\" has ") && error.contains(expected), "{error}");
    }
}

#[test]
fn a_marker_far_from_the_ground_is_warned_of() {
    let warnings =
        |y: f32| parse(&format!("markers = [{{ name = 'a', position = [0, {y}, 0] }}]")).unwrap().warnings().join("");
    assert_eq!([-1.0, 0.0, 19.0].map(warnings), ["", "", ""]);
    assert!(warnings(50.0).starts_with("isle.toml:2: marker \"a\"") && warnings(50.0).contains("50 m above"));
    assert!(warnings(-30.0).contains("30 m below"), "{}", warnings(-30.0));
}

#[test]
fn an_area_is_turned_by_its_facing() {
    let world = parse("areas = [{ name = 'lane', min = [-1, 0, -10], max = [1, 2, 10], yaw_deg = 45 }]").unwrap();
    let is_in = |x, z| world.maps[0].area_at("lane", Vec3::new(x, 0.0, z)).is_some();
    assert_eq!([is_in(-5.0, -5.0), is_in(5.0, -5.0), is_in(0.0, -9.0)], [true, false, false]);
}

#[test]
fn a_spread_and_a_facing_are_taken_at_their_limits_and_refused_past_them() {
    let marker = "[[markers]]\nname = 'chest'\nposition = [0, 0, 0]";
    let area = "[[areas]]\nname = 'bog'\nmin = [0, 0, 0]\nmax = [1, 1, 1]";
    for (table, key, limit, past) in [
        (marker, "spread_m", 8_000, 8_001),
        (marker, "yaw_deg", 360, 361),
        (marker, "yaw_deg", -360, -361),
        (area, "yaw_deg", 360, 361),
        (area, "yaw_deg", -360, -361),
    ] {
        assert_eq!(parse(&format!("{table}\n{key} = {limit}")).err(), None);
        let error = parse(&format!("{table}\n{key} = {past}")).unwrap_err();
        assert!(error.starts_with(&format!("isle.toml:2: {key} is {past}; give a number from")), "{error}");
    }
}

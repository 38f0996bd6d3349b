//! `world check` and `world path` on small levels, and the cache of their navigation meshes.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use serde_json::Value;

use crate::harness::{dev, run, tickmesh};

/// A yard of 60 m, with a wall from south to north that leaves a gap at its end, and a sealed hut.
fn write_yard(folder: &Path) {
    let boxes = [
        ([-30.0, -1.0, -30.0], [30.0, 0.0, 30.0]),
        ([-0.5, 0.0, -30.0], [0.5, 3.0, 20.0]),
        ([10.0, 0.0, 10.0], [20.0, 3.0, 10.5]),
        ([10.0, 0.0, 19.5], [20.0, 3.0, 20.0]),
        ([10.0, 0.0, 10.0], [10.5, 3.0, 20.0]),
        ([19.5, 0.0, 10.0], [20.0, 3.0, 20.0]),
        ([10.0, 3.0, 10.0], [20.0, 3.5, 20.0]),
    ];
    let mut obj = String::new();
    for (low, high) in boxes {
        for corner in 0..8 {
            let [x, y, z] = [0, 1, 2].map(|axis| if corner >> axis & 1 == 0 { low[axis] } else { high[axis] });
            obj += &format!("v {x} {y} {z}\n");
        }
        obj += "f -8 -4 -2 -6\nf -7 -5 -1 -3\nf -8 -7 -3 -4\nf -6 -2 -1 -5\nf -8 -6 -5 -7\nf -4 -3 -1 -2\n";
    }
    std::fs::write(folder.join("yard.obj"), obj).unwrap();
}

fn report(folder: &Path, arguments: &str) -> Value {
    let text = run(tickmesh(&format!("world {arguments} --json --cache meshes")).current_dir(folder)).unwrap();
    serde_json::from_str(&text).unwrap()
}

fn places(list: &Value) -> Vec<[f64; 3]> {
    serde_json::from_value(list.clone()).unwrap()
}

#[test]
fn a_path_is_walked_round_a_wall_and_a_hopeless_one_is_no_error() {
    let folder = tempfile::tempdir().unwrap();
    write_yard(folder.path());

    let trip = report(folder.path(), "path yard.obj --from -10,0,-20 --to 10,0,-20");
    let walked = places(&trip["walked"]);
    assert_eq!(trip["arrived"], true);
    assert!((83.0..90.0).contains(&trip["length_m"].as_f64().unwrap()), "{}", trip["length_m"]);
    assert!(walked.iter().any(|&[_, _, z]| z > 20.0), "it never came to the gap");
    assert!(walked.windows(2).all(|step| (step[0][0] - step[1][0]).hypot(step[0][2] - step[1][2]) < 0.3));

    for target in ["15,0,15", "15,3.5,15", "900,0,0", "nan,0,0", "0,-inf,1e30"] {
        assert_eq!(report(folder.path(), &format!("path yard.obj --from -10,0,-20 --to {target}"))["arrived"], false);
    }
    let error = run(&mut tickmesh("world path field --from 1,2 --to 1,2,3")).unwrap_err();
    assert!(error.contains("--from") && error.contains("three numbers"), "{error}");
}

#[test]
fn with_no_world_given_the_games_default_is_taken() {
    let folder = tempfile::tempdir().unwrap();
    let pack = |world: &str| run(tickmesh(&format!("world pack {world}")).current_dir(folder.path())).unwrap();
    assert_eq!(pack(""), pack("frontier"));
}

#[test]
fn spawns_avoid_roofs_and_sealed_rooms_and_markers_there_are_warned_of() {
    let folder = tempfile::tempdir().unwrap();
    write_yard(folder.path());
    let spawns = places(&report(folder.path(), "check yard.obj")["spawns"]);
    let is_in_yard = |&[x, y, z]: &[f64; 3]| y < 0.5 && (x - 15.0).abs().max((z - 15.0).abs()) > 5.0;
    assert!(spawns.len() > 8 && spawns.iter().all(is_in_yard), "{spawns:?}");

    let wolf = |x| format!("[[markers]]\nname = 'wolf'\nposition = [{x}, 0, 15]\n");
    std::fs::write(folder.path().join("a.toml"), format!("level.path = 'yard.obj'\n{}{}", wolf(5), wolf(15))).unwrap();
    let warnings = report(folder.path(), "check a.toml --picture a.png")["warnings"].take();
    assert!(warnings.as_array().unwrap().len() == 1 && warnings.to_string().contains("a.toml:5"), "{warnings}");

    let file = BufReader::new(File::open(folder.path().join("a.png")).unwrap());
    let (mut picture, mut pixels) = (png::Decoder::new(file).read_info().unwrap(), vec![0; 3 << 20]);
    let side = picture.next_frame(&mut pixels).unwrap().width as usize;
    let is_green = |x_m: usize, z_m: usize| {
        let pixel = &pixels[3 * ((z_m + 30) * side / 60 * side + (x_m + 30) * side / 60)..];
        pixel[1] > pixel[0]
    };
    assert!(is_green(25, 3) && !is_green(12, 12) && !is_green(0, 3));
}

#[test]
fn a_level_with_nothing_walkable_is_said_to_be_so() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("cliff.obj"), "v 0 0 0\nv 40 0 0\nv 0 90 9\nv 40 90 9\nf 1 3 4 2\n").unwrap();
    for verb in ["check cliff.obj", "path cliff.obj --from 1,0,0 --to 9,0,0"] {
        let error = run(tickmesh(&format!("world {verb} --cache meshes")).current_dir(folder.path())).unwrap_err();
        assert!(error.contains("no walkable ground"), "{error}");
    }
}

#[test]
fn a_damaged_cache_is_rebuilt_and_one_that_cannot_be_written_stops_nothing() {
    let folder = tempfile::tempdir().unwrap();
    write_yard(folder.path());
    let walk = |cache: &str| {
        let mut command = tickmesh(&format!("world path yard.obj --from -10,0,0 --to 9,0,0 --json --cache {cache}"));
        let output = command.current_dir(folder.path()).output().unwrap();
        (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
    };
    let (first, _) = walk("meshes");
    assert!(first.contains(r#""arrived":true"#));
    let file = std::fs::read_dir(folder.path().join("meshes")).unwrap().next().unwrap().unwrap().path();
    let whole = std::fs::read(&file).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;

    for damaged in [&[][..], &whole[..whole.len() / 2], &flipped] {
        std::fs::write(&file, damaged).unwrap();
        let (trip, warning) = walk("meshes");
        assert!(trip == first && warning.contains("is built again: its file is damaged"), "{warning}");
        assert!(std::fs::read(&file).unwrap() == whole);
    }
    assert_eq!(walk("meshes"), (first.clone(), String::new()));
    let (trip, warning) = walk("yard.obj/meshes");
    assert!(trip == first && warning.contains("give another --cache"), "{warning}");
}

#[test]
fn twenty_places_that_are_cut_off_are_named_and_the_rest_are_counted() {
    let folder = tempfile::tempdir().unwrap();
    write_yard(folder.path());
    for (count, rest) in [(20, vec![]), (21, vec!["1 more spawn points and markers of map \"main\" cannot be reached"])]
    {
        let wolves = format!("markers = [{{ name = 'wolf', position = [15, 0, 15], count = {count} }}]");
        std::fs::write(folder.path().join("a.toml"), format!("level.path = 'yard.obj'\n{wolves}")).unwrap();
        let warnings = report(folder.path(), "check a.toml")["warnings"].take();
        let warnings: Vec<String> = serde_json::from_value(warnings).unwrap();
        assert!(warnings[..20].iter().all(|warning| warning.contains("a.toml:2")), "{warnings:?}");
        assert_eq!(warnings[20..].to_vec(), rest);
    }
}

#[test]
fn a_publish_warns_of_a_spawn_point_that_is_sealed_in() {
    let folder = tempfile::tempdir().unwrap();
    write_yard(folder.path());
    std::fs::write(folder.path().join("w.toml"), "level.path = 'yard.obj'\nspawns = [{ position = [15, 0, 15] }]")
        .unwrap();
    let (_server, control) = dev(&folder.path().join("data"), "--world field:40");
    let output = control.command("world publish w.toml --dry-run").current_dir(folder.path()).output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() && said.contains("cannot be reached on foot"), "{said}");
}

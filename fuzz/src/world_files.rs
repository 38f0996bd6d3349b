//! A world file or a level is refused in one line, or gives a world that can be walked in.

use std::sync::LazyLock;

use serde_json::json;
use tickmesh_wire::input::{Buttons, Input};
use tickmesh_wire::motion::Motion;
use tickmesh_world::{Surroundings, World, walk};

const COURTYARD_TOML: &str = include_str!("../../examples/worlds/courtyard.toml");
const COURTYARD_OBJ: &str = include_str!("../../examples/worlds/courtyard.obj");
const COMPRESSED: [&[u8]; 4] = [
    include_bytes!("../../crates/world/tests/levels/draco.glb"),
    include_bytes!("../../crates/world/tests/levels/draco-sequential.glb"),
    include_bytes!("../../crates/world/tests/levels/meshopt.glb"),
    include_bytes!("../../crates/world/tests/levels/instanced.glb"),
];
/// The first byte chooses among these. The last is JSON, a zero byte and a buffer, which are put in a right container.
const NAMES: [&str; 5] = ["a.toml", "a.obj", "a.gltf", "a.glb", "b.glb"];
/// Files name other files. An input with any of these could name one outside its folder, and is skipped.
const WAYS_OUT: [&[u8]; 6] = [b"\\", b"%", b"..", b"\"/", b"'/", b"\n/"];

/// A square: four positions, then six 16-bit indices.
static BUFFER: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let positions = [-20f32, 0.0, -20.0, -20.0, 0.0, 20.0, 20.0, 0.0, 20.0, 20.0, 0.0, -20.0].map(f32::to_le_bytes);
    [positions.concat(), [0u16, 1, 2, 0, 2, 3].map(u16::to_le_bytes).concat()].concat()
});

fn gltf(buffer: serde_json::Value) -> Vec<u8> {
    let sparse =
        json!({ "count": 1, "indices": { "bufferView": 1, "componentType": 5123 }, "values": { "bufferView": 0 } });
    let document = json!({
        "asset": { "version": "2.0" },
        "scene": 0,
        "scenes": [{ "nodes": [0] }],
        "nodes": [
            { "children": [1], "translation": [1, 2, 3], "rotation": [0, 0, 0, 1], "scale": [1, 1, 1] },
            { "mesh": 0, "weights": [0.5], "matrix": [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1] },
        ],
        "meshes": [{
            "primitives": [
                { "attributes": { "POSITION": 0 }, "indices": 1, "mode": 4, "targets": [{ "POSITION": 0 }] },
            ],
        }],
        "accessors": [
            {
                "bufferView": 0, "byteOffset": 0, "componentType": 5126, "count": 4, "type": "VEC3",
                "min": [-20, 0, -20], "max": [20, 0, 20], "sparse": sparse,
            },
            { "bufferView": 1, "componentType": 5123, "count": 6, "type": "SCALAR" },
        ],
        "bufferViews": [
            { "buffer": 0, "byteLength": 48, "byteStride": 12 },
            { "buffer": 0, "byteOffset": 48, "byteLength": 12 },
        ],
        "buffers": [buffer],
    });
    document.to_string().into()
}

fn glb(parts: &[u8]) -> Vec<u8> {
    let mut parts = parts.splitn(2, |&byte| byte == 0);
    let mut chunk = |kind: &[u8], padding| {
        let mut data = parts.next().unwrap_or_default().to_vec();
        data.resize(data.len().next_multiple_of(4), padding);
        [&(data.len() as u32).to_le_bytes(), kind, &data].concat()
    };
    let chunks = [chunk(b"JSON", b' '), chunk(b"BIN\0", 0)].concat();
    [b"glTF\x02\0\0\0".as_slice(), &(chunks.len() as u32 + 12).to_le_bytes(), &chunks].concat()
}

/// The inverse of [`glb`].
fn parts_of(glb: &[u8]) -> Vec<u8> {
    let (json, rest) = glb[20..].split_at(u32::from_le_bytes(glb[12..16].try_into().unwrap()) as usize);
    [json, &[0], &rest[8..]].concat()
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let maps = "\n[maps.cave]\ninstanced = true\nspawns = [{ position = [-10, 0, 0] }]\n\
                level = { path = \"courtyard.obj\", scale = 1.5, up = \"y\" }\n";
    let parts = [gltf(json!({ "byteLength": 60 })), vec![0], BUFFER.clone()].concat();
    let files = [
        (0, [COURTYARD_TOML, maps].concat().into_bytes()),
        (0, super::packs::WORLD.into()),
        (1, COURTYARD_OBJ.into()),
        (2, gltf(json!({ "byteLength": 60, "uri": "square.bin" }))),
        (3, glb(&parts)),
        (4, parts),
    ];
    let compressed = COMPRESSED.map(|file| (4, parts_of(file)));
    files.into_iter().chain(compressed).map(|(name, bytes)| [vec![name], bytes].concat()).collect()
}

pub(super) fn run(input: &[u8]) -> bool {
    let Some((&choice, bytes)) = input.split_first() else { return false };
    let name = NAMES[usize::from(choice) % NAMES.len()];
    let text = if name == "b.glb" { bytes.split(|&byte| byte == 0).next().unwrap_or_default() } else { bytes };
    if name != "a.obj" && WAYS_OUT.iter().any(|way| text.windows(way.len()).any(|window| window == *way)) {
        return false;
    }
    let (folder, bytes) = (tempfile::tempdir().unwrap(), if name == "b.glb" { &glb(bytes) } else { bytes });
    for (name, bytes) in [("courtyard.obj", COURTYARD_OBJ.as_bytes()), ("square.bin", &BUFFER), (name, bytes)] {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    let world = World::load(folder.path().join(name));
    let Ok(world) = world.inspect_err(|error| assert!(!error.to_string().contains('\n'), "{error}")) else {
        return false;
    };
    for map in &world.maps {
        let (surroundings, spawn) = (Surroundings::new(map, &world.tuning, world.rate, &[]), map.spawn(1).position);
        assert!(spawn.is_finite() && map.zone_at(spawn).rect.distance_m(spawn) == 0.0, "{spawn} is in no zone");
        let (mut motion, input) = (Motion::at(spawn), Input::new(Buttons::JUMP, [0, 127], Default::default()));
        (0..10).for_each(|_| walk(&surroundings, &mut motion, &input));
    }
    true
}

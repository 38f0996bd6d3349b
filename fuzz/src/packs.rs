//! A pack is refused in one line, or gives a world that can be walked in.

use tickmesh_wire::input::{Buttons, Input};
use tickmesh_wire::motion::Motion;
use tickmesh_world::{Pack, Surroundings, World, walk};

pub(super) const WORLD: &str = r#"
level.builtin = "field:20"
zones = [{ name = "west", min = [-10, -10], max = [0, 10] }, { name = "east", min = [0, -10], max = [10, 10] }]
spawns = [{ position = [-8, 0, 6] }]
doors = [{ name = "gate", min = [-9, 0, -1], max = [-8.8, 3, 1] }]
markers = [{ name = "chest", position = [-6, 0.5, -4], properties.gold = 3 }]
platforms = [{ name = "lift", size = [2, 1, 2], speed_m_s = 1, stops = [{ position = [0, 1, 0] }, { position = [0, 5, 0] }] }]
water = [{ min = [1, 0, 1], max = [5, 2, 5] }]
data.prices.sword = 5
maps.crypt = { instanced = true, level.builtin = "field:10" }
"#;

/// Two triangles, so that most changes to the seed meet something else.
const SQUARE_OBJ: &str = "v -10 0 -10\nv -10 0 10\nv 10 0 10\nv 10 0 -10\nf 1 2 3 4\n";

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("square.obj"), SQUARE_OBJ).unwrap();
    let text = WORLD.replace(r#"builtin = "field:20""#, r#"path = "square.obj""#);
    let text = text.replace(r#"builtin = "field:10""#, r#"path = "square.obj", spawns = [{ position = [0, 0, 0] }]"#);
    vec![World::parse(&text, &folder.path().join("fuzz.toml")).unwrap().pack_contents()]
}

pub(super) fn run(input: &[u8]) -> bool {
    let world = Pack::seal(input).open();
    let Ok(world) = world.inspect_err(|error| assert!(!error.to_string().contains('\n'), "{error}")) else {
        return false;
    };
    for map in &world.maps {
        let (surroundings, spawn) = (Surroundings::new(map, &world.tuning, world.rate, &[]), map.spawn(1).position);
        assert!(surroundings.refuge(spawn).is_finite());
        let (mut motion, input) = (Motion::at(spawn), Input::new(Buttons::JUMP, [0, 127], Default::default()));
        (0..10).for_each(|_| walk(&surroundings, &mut motion, &input));
    }
    true
}

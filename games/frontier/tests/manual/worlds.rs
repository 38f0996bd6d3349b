//! `docs/worlds.md`.

use tickmesh_core::game::World;

use crate::listings::listings;

const FLOOR: &str = "v -20 0 -20\nv -20 0 20\nv 20 0 20\nv 20 0 -20\nf 1 2 3 4\n";

/// The page's listings in one world file, with a floor for each level that they name.
fn listed_world() -> World {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("levels")).unwrap();
    for name in ["town", "cottage", "arena"] {
        std::fs::write(folder.path().join(format!("levels/{name}.obj")), FLOOR).unwrap();
    }
    let listed = listings("worlds.md", "toml").concat().replace(".glb", ".obj");
    World::parse(&format!("level.path = 'levels/town.obj'\n{listed}"), &folder.path().join("town.toml")).unwrap()
}

#[test]
fn the_listings_make_a_world_with_a_mesh_and_an_instanced_map() {
    let world = listed_world();

    assert!(world.meshes.contains_key("cottage"));
    let arena = &world.maps[usize::from(world.map_index("arena").unwrap())];
    assert!(arena.instanced);
    assert_eq!(arena.spawns.len(), 2);
    assert_eq!(world.maps[0].level.triangles().len(), 2);
}

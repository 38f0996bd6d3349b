//! `docs/platforms.md`.

use std::time::Duration;

use tickmesh_core::game::{Context, Game, Harness, Kind, KindSpec, Vec3, World};

use crate::listings::listings;

struct Yard;

impl Game for Yard {
    type State = ();
    type Command = ();
    type Event = ();
    type Message = ();

    fn kinds(&self) -> Vec<KindSpec> {
        vec![KindSpec::character(Kind("player"))]
    }
}

fn raise_hoist(cx: &mut Context<Yard>) {
    cx.drive_platform("hoist", Vec3::new(-10.0, 6.0, 0.0), 0.0, Duration::from_secs(3));
}

#[test]
fn the_world_file_loads_and_the_rules_drive_its_hoist() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("yard.toml");
    std::fs::write(&path, &listings("platforms.md", "toml")[0]).unwrap();
    let mut game = Harness::strict(Yard, World::load(&path).unwrap());

    raise_hoist(&mut game.cx());
    game.run(Duration::from_secs(4));

    assert_eq!(game.cx().platform("hoist").unwrap().position(), Vec3::new(-10.0, 6.0, 0.0));
}

//! `docs/markers.md`.

use serde::Deserialize;
use tickmesh_core::game::{Game, Harness, Kind, KindSpec, World, WorldError};

use crate::field_with;

#[derive(Deserialize)]
struct Wilds {
    danger: u8,
}

struct Rangers;

impl Game for Rangers {
    type State = ();
    type Command = ();
    type Event = ();
    type Message = ();

    fn kinds(&self) -> Vec<KindSpec> {
        vec![KindSpec::character(Kind("player"))]
    }

    fn check_world(&self, world: &World) -> Result<(), WorldError> {
        for area in world.maps.iter().flat_map(|map| &map.areas).filter(|area| area.name == "wilds") {
            if area.properties.read::<Wilds>()?.danger > 10 {
                return Err(area.properties.error("has a danger over 10"));
            }
        }
        Ok(())
    }
}

fn wilds(properties: &str) -> World {
    field_with(&format!("[[areas]]\nname = 'wilds'\nmin = [0, 0, 0]\nmax = [9, 9, 9]\nproperties.{properties}"))
}

#[test]
fn a_world_is_refused_for_an_areas_properties() {
    let mut game = Harness::strict(Rangers, wilds("danger = 3"));

    for (properties, cause) in [("dagner = 3", "`dagner`"), ("danger = 11", "has a danger over 10")] {
        let why = game.publish_world(wilds(properties)).unwrap_err();
        assert!(why.contains(cause), "{why}");
    }
}

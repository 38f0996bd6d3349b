//! `docs/game-masters.md`.

use serde::{Deserialize, Serialize};
use tickmesh_core::game::{AdminCommand, Context, EntityId, Game, Harness, Kind, KindSpec};

use crate::field_with;

const PLAYER: Kind = Kind("player");

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Census,
}

struct Realm;

impl Game for Realm {
    type State = ();
    type Command = ();
    type Event = ();
    type Message = ();

    fn kinds(&self) -> Vec<KindSpec> {
        vec![KindSpec::character(PLAYER)]
    }

    fn administer(
        &self,
        cx: &mut Context<Self>,
        _entity: Option<EntityId>,
        command: &AdminCommand,
    ) -> Result<impl Serialize, String> {
        match command.read::<Request>()? {
            Request::Census => Ok(cx.entities(PLAYER).len()),
        }
    }
}

#[test]
fn a_census_counts_the_players_and_another_command_is_refused() {
    let mut game = Harness::strict(Realm, field_with(""));
    game.join("ada");
    game.join("bo");

    assert_eq!(game.administer(None, &"census").unwrap(), "2");
    assert!(game.administer(None, &"senses").is_err());
}

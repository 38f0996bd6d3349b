//! `docs/characters.md`.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;
use tickmesh_core::game::{CharacterData, Context, EntityId, Game, Harness, Kind, KindSpec, Vec3};

use crate::field_with;

#[derive(Default, Clone, Copy, Serialize, Deserialize)]
#[serde(default)]
struct Looks {
    hair: u8,
}

#[derive(Default, Serialize, Deserialize)]
struct State {
    looks: Looks,
    secret: u32,
}

struct Heroes;

impl Game for Heroes {
    type State = State;
    type Command = ();
    type Event = ();
    type Message = ();

    fn kinds(&self) -> Vec<KindSpec> {
        vec![KindSpec::character(Kind("player"))]
    }

    fn new_character(&self, _name: &str, data: &CharacterData) -> Result<State, String> {
        let looks: Looks = data.read()?;
        if looks.hair > 15 {
            return Err(format!("hair is {}; give 0 to 15", looks.hair));
        }
        Ok(State { looks, ..State::default() })
    }

    fn summary(&self, state: &State) -> impl Serialize {
        state.looks
    }

    fn stays(&self, cx: &mut Context<Self>, player: EntityId, gone_for: Duration) -> bool {
        cx.area(player, "wilds").is_some() && gone_for < Duration::from_secs(5)
    }
}

#[test]
fn a_character_has_the_hair_that_it_chose_and_its_summary_shows_only_that() {
    let mut game = Harness::strict(Heroes, field_with(""));

    let why = game.join_with("bo", &json!({ "hair": 16 })).unwrap_err();
    assert!(why.contains("hair is 16; give 0 to 15"), "{why}");

    let ada = game.join_with("ada", &json!({ "hair": 3 })).unwrap();
    let summary = serde_json::to_value(Heroes.summary(game.cx().state(ada).unwrap())).unwrap();
    assert_eq!(summary, json!({ "hair": 3 }));
}

#[test]
fn only_a_character_in_the_wilds_stays_and_only_for_five_seconds() {
    let world = field_with("areas = [{ name = 'wilds', min = [10, -1, -10], max = [30, 5, 10] }]");
    let mut game = Harness::strict(Heroes, world);
    let (ada, bo) = (game.join("ada"), game.join("bo"));
    game.cx().teleport(ada, Vec3::X * 20.0, None);
    game.cx().teleport(bo, Vec3::ZERO, None);
    game.run(Duration::from_secs(1));

    game.leave(ada);
    game.leave(bo);
    assert!(game.cx().position(ada).is_some());
    assert!(game.cx().position(bo).is_none());

    game.run(Duration::from_secs(5));
    assert!(game.cx().position(ada).is_none());
}

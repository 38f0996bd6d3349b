//! `docs/game-data.md` and `docs/live-content.md`.

use serde::Deserialize;
use tickmesh_core::game::{Context, Delivery, Game, Harness, Kind, KindSpec, World, WorldError};

use crate::field_with;

const PLAYER: Kind = Kind("player");

#[derive(Default, Deserialize)]
struct Numbers {
    damage: Damage,
}

#[derive(Default, Deserialize)]
struct Damage {
    bite: u16,
}

struct Wolves;

impl Game for Wolves {
    type State = ();
    type Command = ();
    type Event = String;
    type Message = ();

    fn kinds(&self) -> Vec<KindSpec> {
        vec![KindSpec::character(PLAYER)]
    }

    fn check_world(&self, world: &World) -> Result<(), WorldError> {
        let bite = world.data.read::<Numbers>()?.damage.bite;
        if bite > 100 {
            return Err(world.data.error(format!("has damage.bite = {bite}; give 0 to 100")));
        }
        Ok(())
    }

    fn world_changed(&self, cx: &mut Context<Self>, before: &World) {
        if cx.world().data.to_json() != before.data.to_json() {
            for player in cx.entities(PLAYER) {
                cx.event(player, Delivery::Reliable, &String::from("The numbers have changed."));
            }
        }
    }
}

fn hurt(cx: &Context<Wolves>, health: u16) -> u16 {
    let bite = cx.data::<Numbers>().damage.bite;
    health.saturating_sub(bite)
}

#[test]
fn a_published_number_acts_at_once_and_players_are_told() {
    let mut game = Harness::strict(Wolves, field_with("data.damage.bite = 3"));
    let ada = game.join("ada");
    assert_eq!(hurt(&game.cx(), 100), 97);

    game.publish_world(field_with("data.damage.bite = 17")).unwrap();

    assert_eq!(hurt(&game.cx(), 100), 83);
    assert_eq!(game.events(ada), ["The numbers have changed."]);
}

#[test]
fn a_number_that_is_out_of_range_is_refused() {
    let mut game = Harness::strict(Wolves, field_with("data.damage.bite = 3"));

    let why = game.publish_world(field_with("data.damage.bite = 101")).unwrap_err();

    assert!(why.contains("has damage.bite = 101; give 0 to 100"), "{why}");
    assert_eq!(hurt(&game.cx(), 100), 97);
}

//! `docs/creatures.md` and `docs/wolf.md`.

use std::time::Duration;

use tickmesh_core::game::{Context, EntityId, Game, Harness, Kind, KindSpec, Order, Vec3, World};

use crate::listings::{as_outside, listings};

const GUARD: Kind = Kind("guard");

struct Guards;

impl Game for Guards {
    type State = ();
    type Command = ();
    type Event = ();
    type Message = ();

    fn kinds(&self) -> Vec<KindSpec> {
        vec![KindSpec::character(Kind("player")), KindSpec::creature(GUARD).senses(10.0).placed()]
    }

    fn sensed(&self, cx: &mut Context<Self>, guard: EntityId, player: EntityId, is_in_range: bool) {
        if is_in_range {
            cx.order(guard, Order::follow(player).speed(6.0));
        }
    }
}

#[test]
fn three_guards_follow_a_player_who_comes_near() {
    let world = World::parse(&listings("creatures.md", "toml")[0], "yard.toml".as_ref()).unwrap();
    let mut game = Harness::strict(Guards, world);
    let (ada, place) = (game.join("ada"), Vec3::X * 7.0);
    game.cx().teleport(ada, place, None);
    game.run(Duration::from_secs(4));

    let guards = game.cx().entities(GUARD);
    assert_eq!(guards.len(), 3);
    for guard in guards {
        let distance_m = game.cx().position(guard).unwrap().distance(place);
        assert!(distance_m < 3.0, "a guard is still {distance_m} m away");
    }
}

#[test]
fn the_manual_shows_the_whole_wolf_as_it_is() {
    let wolf = as_outside(include_str!("../../src/wolf.rs"));
    assert!(listings("wolf.md", "rust").contains(&wolf), "copy wolf.rs into docs/wolf.md");
}

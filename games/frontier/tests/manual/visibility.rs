//! `docs/visibility.md`.

use tickmesh_core::game::{Context, EntityId, Field, Game, Group, Harness, Kind, KindSpec, Visibility, World};

const HEALTH: Field<i64> = Field::new("health");

struct Parties;

impl Game for Parties {
    type State = ();
    type Command = ();
    type Event = ();
    type Message = ();

    fn kinds(&self) -> Vec<KindSpec> {
        vec![KindSpec::character(Kind("player")).owner_field(HEALTH, 0)]
    }
}

fn join_party(cx: &mut Context<Parties>, player: EntityId) {
    let party = Group::named("party:42");
    cx.set_member(player, party, true);
    cx.show_field(player, HEALTH, party, true);
    cx.set_visibility(player, Visibility::Only(vec![party]));
}

#[test]
fn only_its_party_sees_a_player_and_its_health() {
    let mut game = Harness::strict(Parties, World::load("field:200").unwrap());
    let (ada, bo, cy) = (game.join("ada"), game.join("bo"), game.join("cy"));
    game.cx().set(ada, HEALTH, 80);
    join_party(&mut game.cx(), ada);
    join_party(&mut game.cx(), bo);

    game.run_ticks(1);
    assert!(game.sees(bo, ada) && !game.sees(cy, ada));
    assert_eq!(game.field_seen_by(bo, ada, HEALTH), Some(80));
}

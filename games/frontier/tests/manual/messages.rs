//! `docs/messages.md`.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickmesh_core::game::{Arrival, Context, EntityId, Field, Game, Harness, Kind, KindSpec};

use crate::field_with;

const HEALTH: Field<i64> = Field::new("health");

#[derive(Serialize, Deserialize)]
struct Heal;

struct Healers;

impl Game for Healers {
    type State = ();
    type Command = ();
    type Event = ();
    type Message = Heal;

    fn kinds(&self) -> Vec<KindSpec> {
        vec![KindSpec::character(Kind("player")).field(HEALTH, 50)]
    }

    fn join(&self, cx: &mut Context<Self>, player: EntityId, _: Arrival) {
        // A timer is saved with its entity, so the last login's is still there.
        cx.cancel_timers(player, |_| true);
        cx.after(Duration::from_secs(1), player, &Heal);
    }

    fn message(&self, cx: &mut Context<Self>, to: EntityId, _: Heal) {
        let health = cx.get(to, HEALTH).unwrap_or(0);
        cx.set(to, HEALTH, (health + 1).min(100));
        cx.after(Duration::from_secs(1), to, &Heal);
    }
}

#[test]
fn a_player_heals_once_a_second_also_after_a_second_login() {
    let mut game = Harness::strict(Healers, field_with(""));
    let ada = game.join("ada");
    game.leave(ada);
    game.rejoin(ada);

    game.run(Duration::from_millis(3_500));

    assert_eq!(game.cx().get(ada, HEALTH), Some(53));
}

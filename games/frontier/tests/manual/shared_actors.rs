//! `docs/shared-actors.md`.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickmesh_core::game::{
    ActorContext, ActorSpec, Arrival, Context, Delivery, EntityId, Game, Harness, Holder, Kind, KindSpec, Payment,
    Refusal, Refused, SharedActor, World,
};

#[derive(Default, Serialize, Deserialize)]
struct Fund {
    gold: i64,
}

#[derive(Serialize, Deserialize)]
struct Donate {
    gold: u32,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Event {
    Raised(i64),
    Refused(String),
}

impl SharedActor for Fund {
    type Game = Town;
    type Message = Donate;
    const KIND: &'static str = "fund";

    fn handle(&mut self, cx: &mut ActorContext<Self>, Donate { gold }: Donate) -> Result<(), Refusal> {
        self.gold += i64::from(gold);
        if self.gold > 100 {
            return Err("the bridge needs only 100 gold".into());
        }
        cx.pay(Payment::new("donation").pass(cx.player()?, cx.holder(), "gold", gold.into()))
    }

    fn view(&self) -> Option<Event> {
        Some(Event::Raised(self.gold))
    }
}

struct Town;

impl Game for Town {
    type State = ();
    type Command = Donate;
    type Event = Event;
    type Message = ();

    fn kinds(&self) -> Vec<KindSpec> {
        vec![KindSpec::character(Kind("player"))]
    }

    fn actors(&self) -> Vec<ActorSpec<Self>> {
        vec![ActorSpec::of::<Fund>()]
    }

    fn join(&self, cx: &mut Context<Self>, player: EntityId, _: Arrival) {
        cx.watch::<Fund>(player, "bridge", true);
    }

    fn command(&self, cx: &mut Context<Self>, player: EntityId, donation: Donate) {
        cx.tell::<Fund>(player, "bridge", &donation);
    }

    fn refused(&self, cx: &mut Context<Self>, player: EntityId, refused: &Refused) {
        cx.event(player, Delivery::Reliable, &Event::Refused(refused.why.to_string()));
    }
}

#[test]
fn the_fund_takes_what_a_player_has_and_refuses_the_rest() {
    let mut game = Harness::strict(Town, World::load("field:200").unwrap());
    let (ada, bo) = (game.join("ada"), game.join("bo"));
    game.cx().pay(ada, Payment::new("purse").give(ada, "gold", 50), &());

    for _ in 0..2 {
        game.command(ada, &Donate { gold: 30 });
        game.run(Duration::from_secs(1));
    }

    assert_eq!(game.actor::<Fund>("bridge").gold, 30);
    assert_eq!(game.balance(Holder::named("fund", "bridge"), "gold"), 30);
    assert_eq!(game.events(bo).pop(), Some(Event::Raised(30)));
    assert_eq!(game.events(ada).pop(), Some(Event::Refused("there is not enough to pay with".into())));
}

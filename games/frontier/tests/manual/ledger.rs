//! `docs/ledger.md`, `docs/unique-items.md` and `docs/transfers.md`.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickmesh_core::game::{
    Context, EntityId, Game, Harness, Holder, Kind, KindSpec, Move, Outcome, Payment, Transfer, UniqueId, World,
};

#[derive(Serialize, Deserialize)]
enum Message {
    Trade,
    TurnIn,
}

struct Market;

impl Game for Market {
    type State = ();
    type Command = ();
    type Event = ();
    type Message = Message;

    fn kinds(&self) -> Vec<KindSpec> {
        vec![KindSpec::character(Kind("player"))]
    }

    fn paid(&self, cx: &mut Context<Self>, _: EntityId, message: Message, outcome: Outcome) {
        if matches!(message, Message::TurnIn) && outcome == Outcome::Done {
            cx.count("quests", 1);
        }
    }
}

fn turn_in(cx: &mut Context<Market>, player: EntityId, quest_id: u32) {
    let reward = Payment::new("quest").take(player, "oil", 1).give(player, "gold", 25).once((player, quest_id));
    cx.pay(player, reward, &Message::TurnIn);
}

#[test]
fn a_quest_that_is_turned_in_twice_pays_once() {
    let mut game = Harness::strict(Market, World::load("field:200").unwrap());
    let ada = game.join("ada");
    game.cx().pay(ada, Payment::new("purse").give(ada, "oil", 2), &Message::Trade);

    for _ in 0..2 {
        turn_in(&mut game.cx(), ada, 7);
        game.run(Duration::from_secs(1));
    }

    assert_eq!((game.balance(ada, "gold"), game.balance(ada, "oil")), (25, 1));
    assert_eq!(game.counted("quests"), 1);
}

#[derive(Serialize, Deserialize)]
struct Sword {
    damage: u32,
}

fn forge_and_sell(cx: &mut Context<Market>, smith: EntityId, buyer: EntityId) {
    let sword = UniqueId::random(cx.rng());
    let forging = Payment::new("forge").give_unique(smith, sword, "sword", &Sword { damage: 12 });
    let sale = Payment::new("sale").pass_unique(smith, buyer, sword).pass(buyer, smith, "gold", 40);
    for payment in [Payment::new("purse").give(buyer, "gold", 50), forging, sale] {
        cx.pay(smith, payment, &Message::Trade);
    }
}

#[test]
fn a_sword_is_made_and_then_sold_for_gold() {
    let mut game = Harness::strict(Market, World::load("field:200").unwrap());
    let (ada, bo) = (game.join("ada"), game.join("bo"));
    forge_and_sell(&mut game.cx(), ada, bo);
    game.run(Duration::from_secs(1));

    assert_eq!(game.uniques(bo)[0].read::<Sword>().unwrap().damage, 12);
    assert_eq!(game.balance(ada, "gold"), 40);
}

fn deliver(cx: &mut Context<Market>, player: EntityId, order_id: u64) {
    let gems = Move { from: Holder::World, to: player.into(), item: "gems".into(), amount: 500 };
    cx.transfer(player, Transfer::new(format!("order:{order_id}"), vec![gems]));
}

#[test]
fn each_order_is_delivered_once() {
    let mut game = Harness::strict(Market, World::load("field:200").unwrap());
    let ada = game.join("ada");

    for order_id in [1, 1, 2] {
        deliver(&mut game.cx(), ada, order_id);
        game.run(Duration::from_secs(1));
    }

    assert_eq!(game.balance(ada, "gems"), 1_000);
}

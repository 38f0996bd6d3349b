//! The game of `docs/quests.md`. Its chest, vendor and quest are the sample's own files.

// The sample's files know the rules API by this name.
extern crate tickmesh as tickmesh_core;

#[path = "../../frontier/src/chest.rs"]
mod chest;
#[path = "../../frontier/src/quest.rs"]
mod quest;
#[path = "../../frontier/src/vendor.rs"]
mod vendor;

#[cfg(test)]
mod looter;
#[cfg(test)]
mod old_saves;

use serde::{Deserialize, Serialize};
use tickmesh::game::{
    Balances, Context, Delivery, EntityId, Field, Game, Kind, KindSpec, Outcome, Shape, World, WorldError,
};

const CHEST: Kind = Kind("chest");
const VENDOR: Kind = Kind("vendor");
const WARDEN: Kind = Kind("warden");
/// How many characters a chest has paid.
const OPENED: Field<i64> = Field::new("opened");
/// What a vendor sells, each item with its price. As JSON, the list must fit in 128 bytes.
const WARES: Field<Vec<(String, u32)>> = Field::new("wares");

struct Town;
type Cx<'a> = Context<'a, Town>;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct State {
    quest: Quest,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Quest {
    stage: Stage,
    done: u32,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stage {
    #[default]
    Open,
    Taken,
    Prayed,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Command {
    Use,
    Buy { item: String },
    Talk,
    Pray,
    Journal,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Event {
    Looted { done: bool },
    Bought { item: String, done: bool },
    TurnedIn { done: bool },
    Journal { quest: Quest, bag: Balances },
}

/// What entities send each other. A payment carries one too, which tells `paid` what it was for.
#[derive(Serialize, Deserialize)]
enum Message {
    Open { by: EntityId },
    Restock,
    Buy { item: String },
    TurnIn,
}

impl Game for Town {
    type State = State;
    type Command = Command;
    type Event = Event;
    type Message = Message;

    fn kinds(&self) -> Vec<KindSpec> {
        vec![
            KindSpec::character(Kind("player")),
            KindSpec::prop(CHEST, Shape::None).field(OPENED, 0).placed_with::<chest::Loot>(),
            KindSpec::prop(VENDOR, Shape::None).field(WARES, Vec::new()).placed_with::<vendor::Shop>(),
            KindSpec::prop(WARDEN, Shape::None).placed(),
        ]
    }

    fn items(&self) -> Vec<&str> {
        vec!["gold", "herbs", "oil", "medals"]
    }

    fn check_world(&self, world: &World) -> Result<(), WorldError> {
        world.data.read::<numbers::Numbers>()?;
        Ok(())
    }

    fn placed(&self, cx: &mut Cx, entity: EntityId, _is_new: bool) {
        if cx.kind(entity) == Some(VENDOR) {
            vendor::open_shop(cx, entity);
        }
    }

    fn command(&self, cx: &mut Cx, player: EntityId, command: Command) {
        match command {
            Command::Use => {
                // The chest may be another zone's, so it is sent a message.
                if let Some(found) = things::within_reach(cx, player, CHEST) {
                    cx.send(found, &Message::Open { by: player });
                }
            }
            Command::Buy { item } => vendor::buy(cx, player, item),
            Command::Talk => quest::talk(cx, player),
            Command::Pray => quest::pray(cx, player),
            Command::Journal => quest::show(cx, player),
        }
    }

    fn message(&self, cx: &mut Cx, to: EntityId, message: Message) {
        match message {
            Message::Open { by } => chest::open(cx, to, by),
            Message::Restock => vendor::count_stock(cx, to),
            Message::Buy { .. } | Message::TurnIn => {}
        }
    }

    fn paid(&self, cx: &mut Cx, entity: EntityId, message: Message, outcome: Outcome) {
        match message {
            Message::Open { by } => chest::paid(cx, entity, by, outcome),
            Message::TurnIn => quest::paid(cx, entity, outcome),
            Message::Buy { item } => {
                cx.event(entity, Delivery::Reliable, &Event::Bought { item, done: outcome == Outcome::Done });
            }
            Message::Restock => {}
        }
    }

    fn balances_read(&self, cx: &mut Cx, entity: EntityId, _: Message, stock: &Balances) {
        vendor::restock(cx, entity, stock);
    }
}

mod numbers {
    use serde::Deserialize;

    /// The tables under `[data]` in the world file.
    #[derive(Default, Deserialize)]
    pub(crate) struct Numbers {
        pub(crate) loot: Loot,
    }

    #[derive(Default, Deserialize)]
    pub(crate) struct Loot {
        pub(crate) quest_gold: u32,
    }
}

mod things {
    use super::{Cx, EntityId, Kind};

    /// The nearest entity of a kind that a player can touch. It may be a ghost.
    pub(crate) fn within_reach(cx: &Cx, player: EntityId, kind: Kind) -> Option<EntityId> {
        cx.near(cx.position(player)?, 4.0).into_iter().find(|&thing| cx.kind(thing) == Some(kind))
    }
}

fn main() -> std::process::ExitCode {
    tickmesh::App::new(Town).default_world("town.toml").run()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tickmesh::game::{Harness, Vec3, World};

    use super::*;

    #[test]
    fn the_chest_and_the_quest_each_pay_once_over_crashes() {
        let mut game = Harness::strict(Town, World::load("town.toml").unwrap());
        let ada = game.join("ada");
        let (chest, vendor, warden, shrine) = ((-8.0, -8.0), (6.0, -6.0), (4.0, 6.0), (-40.0, 6.0));
        let mut visit = |(x, z): (f32, f32), command: Command, then_crash: bool| {
            game.cx().teleport(ada, Vec3::new(x, 0.0, z), None);
            game.command(ada, &command);
            game.run(Duration::from_millis(300));
            if then_crash {
                game.crash();
                game.run(Duration::from_millis(300));
            }
        };

        visit(chest, Command::Use, true);
        visit(chest, Command::Use, false); // It has nothing more for her.
        visit(warden, Command::Talk, false);
        visit(shrine, Command::Pray, false);
        visit(warden, Command::Talk, false); // She has no oil yet.
        visit(vendor, Command::Buy { item: "oil".into() }, true);
        visit(warden, Command::Talk, true);

        assert_eq!(game.cx().state(ada).unwrap().quest, Quest { stage: Stage::Open, done: 1 });
        assert_eq!(["gold", "oil", "medals"].map(|item| game.balance(ada, item)), [100 - 10 + 25, 0, 1]);
    }
}

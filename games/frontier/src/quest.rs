//! The warden's quest: pray at the shrine, and bring back oil. It can be done again and again.

use tickmesh_core::game::{Delivery, EntityId, Outcome, Payment};

use crate::{Cx, Event, Message, Quest, Stage, WARDEN, numbers::Numbers, things};

pub(crate) fn talk(cx: &mut Cx, player: EntityId) {
    let Some(quest) = cx.state(player).map(|state| state.quest) else { return };
    match quest.stage {
        _ if things::within_reach(cx, player, WARDEN).is_none() => show(cx, player),
        Stage::Open => advance(cx, player, Quest { stage: Stage::Taken, ..quest }),
        Stage::Taken => show(cx, player),
        Stage::Prayed => {
            let gold = cx.data::<Numbers>().loot.quest_gold.into();
            let reward =
                Payment::new("quest").take(player, "oil", 1).give(player, "gold", gold).give(player, "medals", 1);
            cx.pay(player, reward.once((player, quest.done)), &Message::TurnIn);
        }
    }
}

pub(crate) fn pray(cx: &mut Cx, player: EntityId) {
    let Some(quest) = cx.state(player).map(|state| state.quest) else { return };
    if quest.stage == Stage::Taken && cx.area(player, "shrine").is_some() {
        advance(cx, player, Quest { stage: Stage::Prayed, ..quest });
    }
}

/// With no oil the outcome is `Insufficient`, and the reward can still be had.
pub(crate) fn paid(cx: &mut Cx, player: EntityId, outcome: Outcome) {
    let Some(quest) = cx.state(player).map(|state| state.quest) else { return };
    cx.event(player, Delivery::Reliable, &Event::TurnedIn { done: outcome == Outcome::Done });
    if outcome == Outcome::Done {
        cx.count("quests", 1);
        advance(cx, player, Quest { stage: Stage::Open, done: quest.done + 1 });
    }
}

fn advance(cx: &mut Cx, player: EntityId, quest: Quest) {
    if let Some(state) = cx.state_mut(player) {
        state.quest = quest;
    }
    show(cx, player);
}

pub(crate) fn show(cx: &mut Cx, player: EntityId) {
    let quest = cx.state(player).map(|state| state.quest).unwrap_or_default();
    cx.event(player, Delivery::Reliable, &Event::Journal { quest, bag: cx.balances(player) });
}

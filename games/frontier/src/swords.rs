//! Swords, each of which is a unique item with a damage of its own.

use rand::RngExt;
use serde::{Deserialize, Serialize};
use tickmesh_core::game::{Delivery, EntityId, Holder, Payment, Unique, UniqueId};

use crate::numbers::Numbers;
use crate::{Cx, Event, Message};

/// What the ledger keeps of one sword.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sword {
    /// How good it is.
    pub damage: u32,
}

pub(crate) fn forge(cx: &mut Cx, player: EntityId) {
    let sword = Sword { damage: cx.rng().random_range(5..=20) };
    let price = cx.data::<Numbers>().prices.sword.into();
    give(cx, player, sword, Payment::new("forge").pass(player, Holder::named("smith", "town"), "gold", price));
}

/// Makes a sword as part of a payment.
pub(crate) fn give(cx: &mut Cx, player: EntityId, sword: Sword, payment: Payment) -> UniqueId {
    let id = UniqueId::random(cx.rng());
    cx.pay(player, payment.give_unique(player, id, "sword", &sword), &Message::Buy { item: "sword".into() });
    id
}

pub(crate) fn show(cx: &mut Cx, player: EntityId, uniques: &[Unique]) {
    let swords = uniques.iter().filter_map(|unique| Some((unique.id, unique.read().ok()?))).collect();
    cx.event(player, Delivery::Reliable, &Event::Swords(swords));
}

//! An auction house for swords. It holds each sword and its highest bid until the auction closes.

use std::time::Duration;

use rand::RngExt;
use serde::{Deserialize, Serialize};
use tickmesh_core::game::{
    ActorContext, Collection, Cursor, EntityId, Payment, Refusal, Sender, SharedActor, UniqueId,
};

use crate::ranking::{self, MERCHANTS, Ranking};
use crate::swords::Sword;
use crate::{Event, Frontier};

/// The key of the only house. A larger game would have one for each sort of item.
pub const HOUSE: &str = "swords";
/// By id, and in order of closing.
pub const LOTS: Collection<Lot> = Collection::new("lots");

/// All of its state is in its collection.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct AuctionHouse;

/// One auction.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lot {
    /// What to bid on it by.
    pub id: u64,
    /// Who sells.
    pub seller: EntityId,
    /// What is sold.
    pub sword: UniqueId,
    /// How good that is.
    pub damage: u32,
    /// The highest bid, or until there is one, the price to beat.
    pub gold: u32,
    /// Whose bid that is.
    pub bidder: Option<EntityId>,
}

/// What a player can ask of the house.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum Message {
    /// Sell a sword for more than so much gold.
    List { sword: UniqueId, gold: u32, seconds: u16 },
    /// Ask for a page of the auctions that close first.
    Browse { after: Option<Cursor> },
    /// Pay a bid in. It comes back when another beats it.
    Bid { lot: u64, gold: u32 },
    /// Only the house's own timer, or a game master, can send this.
    Close { lot: u64 },
}

impl SharedActor for AuctionHouse {
    type Game = Frontier;
    type Message = Message;
    const KIND: &'static str = "auctions";

    fn handle(&mut self, cx: &mut ActorContext<Self>, message: Message) -> Result<(), Refusal> {
        let house = cx.holder();
        match message {
            Message::List { sword, gold, seconds } => {
                let (seller, open_for) = (cx.player()?, Duration::from_secs(seconds.into()));
                let own = cx.unique(sword)?.filter(|unique| unique.holder == seller.into());
                let Sword { damage } = own.ok_or("you have no such sword")?.read()?;
                let id = cx.rng().random_range(0..1 << 53);
                cx.pay(Payment::new("listing").pass_unique(seller, house, sword))?;
                let closes_ms = (cx.time() + open_for).as_millis() as i64;
                cx.put(LOTS, id, closes_ms, &Lot { id, seller, sword, damage, gold, bidder: None });
                cx.after(open_for, &Message::Close { lot: id });
            }
            Message::Browse { after } => {
                let lots = cx.lowest(LOTS, after, 10)?;
                cx.event(cx.player()?, &Event::Lots(lots));
            }
            Message::Bid { lot, gold } => {
                let (entry, bidder) = (cx.get(LOTS, lot)?.ok_or("the auction is over")?, cx.player()?);
                if gold <= entry.value.gold || bidder == entry.value.seller {
                    return Err("bid more, and not on your own sword".into());
                }
                let mut payment = Payment::new("bid").pass(bidder, house.clone(), "gold", gold.into());
                if let Some(loser) = entry.value.bidder {
                    payment = payment.pass(house, loser, "gold", entry.value.gold.into());
                }
                cx.pay(payment)?;
                cx.put(LOTS, lot, entry.score, &Lot { gold, bidder: Some(bidder), ..entry.value });
            }
            Message::Close { .. } if matches!(cx.sender(), Sender::Entity(_)) => {
                return Err("it closes by itself".into());
            }
            Message::Close { lot } => {
                let Lot { seller, sword, gold, bidder, .. } = cx.get(LOTS, lot)?.ok_or("the auction is over")?.value;
                cx.remove(LOTS, lot);
                let Some(winner) = bidder else {
                    return cx.pay(Payment::new("unsold").pass_unique(house, seller, sword));
                };
                cx.pay(Payment::new("sold").pass_unique(house.clone(), winner, sword).pass(
                    house,
                    seller,
                    "gold",
                    gold.into(),
                ))?;
                cx.send(winner, &crate::Message::Won { lot, sword });
                cx.tell::<Ranking>(MERCHANTS, &ranking::Message::Add { player: seller, points: gold.into() });
            }
        }
        Ok(())
    }
}

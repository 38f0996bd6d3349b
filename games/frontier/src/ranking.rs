//! A ranking of any number of players. Its key says of what.

use serde::{Deserialize, Serialize};
use tickmesh_core::game::{ActorContext, Collection, EntityId, Refusal, SharedActor};

use crate::{Event, Frontier};

/// The key of the ranking by gold that was made at auctions.
pub const MERCHANTS: &str = "merchants";
/// By player, and in order of points.
pub const SCORES: Collection<EntityId> = Collection::new("scores");

/// All of its state is in its collection.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Ranking;

/// What a ranking is told. No command of a client's leads to `Add`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum Message {
    /// Give a player points.
    Add { player: EntityId, points: i64 },
    /// Tell the sender the top ten, and its own rank.
    Show,
}

impl SharedActor for Ranking {
    type Game = Frontier;
    type Message = Message;
    const KIND: &'static str = "ranking";

    fn handle(&mut self, cx: &mut ActorContext<Self>, message: Message) -> Result<(), Refusal> {
        match message {
            Message::Add { player, points } => {
                let before = cx.get(SCORES, player)?.map_or(0, |entry| entry.score);
                cx.put(SCORES, player, before.saturating_add(points), &player);
            }
            Message::Show => {
                let (own, best) = (cx.get(SCORES, cx.player()?)?, cx.highest(SCORES, None, 10)?);
                let rank = own.map(|own| cx.rank(SCORES, own.score)).transpose()?;
                let players = cx.players(best.iter().map(|entry| entry.value))?;
                let name_of = |id| Some(players.iter().find(|player| player.id == id)?.name.clone());
                let top = best.iter().filter_map(|entry| Some((name_of(entry.value)?, entry.score))).collect();
                cx.event(cx.player()?, &Event::Ranking { top, rank });
            }
        }
        Ok(())
    }
}

//! Bots that play frontier.

mod abilities;
mod duel;
mod fly;
mod hunt;
mod market;
mod quest;
mod ride;
mod skirmish;
mod trade;

use tickmesh_lab::MakeScript;

use crate::Event;

/// Strafes, and shoots other fighters where they are drawn.
pub const DUEL: MakeScript = || Box::new(duel::Duel::new(crate::SHOOT));
/// The same at close quarters, with melee.
pub const BRAWL: MakeScript = || Box::new(duel::Duel::new(crate::MELEE));
/// Calls a ship, takes control, flies about, returns control, and takes it again.
pub const FLY: MakeScript = || Box::<fly::Fly>::default();
/// Walks, and swaps gold and gems with the other bots.
pub const TRADE: MakeScript = || Box::<trade::Trade>::default();
/// Opens the chest, buys from the vendor, and does the quest again and again. Its arguments are chances from 0 to 1:
/// `early`, of turning the quest in with no oil, and `logouts`, of logging out and in again just after a command.
pub const QUEST: MakeScript = || Box::<quest::Quester>::default();
/// Walks, jumps, sprints until it is tired, and uses each movement ability about every 3 s.
pub const ABILITIES: MakeScript = || Box::<abilities::Acrobat>::default();
/// The same, and slows, roots and shoots fireballs at others.
pub const SKIRMISH: MakeScript = || Box::<skirmish::Skirmisher>::default();
/// Takes the lift and the ferry again and again, and walks and jumps on them.
pub const RIDE: MakeScript = || Box::<ride::Traveller>::default();
/// Seeks wolves, fights them and takes their pelts.
pub const HUNT: MakeScript = || Box::<hunt::Hunter>::default();
/// Joins a guild and uses its bank, sends mail with items, lists and bids on swords, and chats.
pub const MARKET: MakeScript = || Box::<market::Merchant>::default();

/// Each script with the name that `--script` takes.
pub const ALL: [(&str, MakeScript); 10] = [
    ("duel", DUEL),
    ("brawl", BRAWL),
    ("fly", FLY),
    ("trade", TRADE),
    ("quest", QUEST),
    ("abilities", ABILITIES),
    ("skirmish", SKIRMISH),
    ("ride", RIDE),
    ("hunt", HUNT),
    ("market", MARKET),
];

fn game_event(event: &tickmesh_client::Event) -> Option<Event> {
    if let tickmesh_client::Event::Game(json) = event { serde_json::from_slice(json).ok() } else { None }
}

//! Valuables: atomic moves of items between holders, each under a key that makes it happen at most once.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use tickmesh_wire::EntityId;

use super::unique::UniqueMove;

/// Bytes in a key, an item's name or a holder's name.
pub const MAX_NAME_BYTES: usize = 200;
/// Moves in one transfer.
pub const MAX_MOVES: usize = 64;
/// The most of one item that a move carries, or a holder has.
pub const MAX_AMOUNT: i64 = 1 << 53;

/// Who has items.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Holder {
    /// Where new items come from and used ones go. It has no balance.
    World,
    /// A player's character, online or not.
    Character(EntityId),
    /// Anything else that the game names, such as a guild's bank.
    Named(String),
}

impl Holder {
    /// One of a sort of holders, such as `Holder::named("stash", account)`. Its name is `sort:key`.
    pub fn named(sort: &str, key: impl fmt::Display) -> Self {
        Self::Named(format!("{sort}:{key}"))
    }

    /// Reads what its `Display` wrote.
    #[doc(hidden)]
    pub fn from_stored(text: &str) -> Self {
        let character = text.strip_prefix("character:").and_then(|id| id.parse().ok()).map(EntityId);
        let named = text.strip_prefix("named:").map(|name| Self::Named(name.into()));
        character.map(Self::Character).or(named).unwrap_or(Self::World)
    }

    /// Whether its name is within the limits.
    pub(crate) fn is_valid(&self) -> bool {
        if let Self::Named(name) = self { is_name(name) } else { true }
    }
}

impl From<EntityId> for Holder {
    /// A player's character; or for any other entity, a named holder of its own.
    fn from(id: EntityId) -> Self {
        if id.is_character() { Self::Character(id) } else { Self::named("entity", id) }
    }
}

/// Whether a key, an item's name or a holder's name is within the limits.
pub(crate) fn is_name(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains('\0')
}

impl fmt::Display for Holder {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::World => formatter.write_str("world"),
            Self::Character(id) => write!(formatter, "character:{id}"),
            Self::Named(name) => write!(formatter, "named:{name}"),
        }
    }
}

/// Some of one item, from one holder to another.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Move {
    /// Who gives.
    pub from: Holder,
    /// Who gets.
    pub to: Holder,
    /// An item or a currency.
    pub item: String,
    /// At least 1.
    pub amount: i64,
}

impl Move {
    pub(crate) fn is_valid(&self) -> bool {
        is_name(&self.item) && self.from.is_valid() && self.to.is_valid() && (1..=MAX_AMOUNT).contains(&self.amount)
    }
}

/// Moves that happen together or not at all.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Transfer {
    /// The first transfer under a key decides; any later one changes nothing.
    pub key: String,
    /// What moves.
    pub moves: Vec<Move>,
    /// Only a payment has any.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uniques: Vec<UniqueMove>,
}

/// How a transfer ended. Each is certain: while the outcome is unknown, nothing is reported.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Outcome {
    /// It is committed.
    Done,
    /// Another transfer under this key, or payment for this `once`, was committed before. This one changed nothing.
    AlreadyDone,
    /// A balance would have gone below zero or past 2⁵³, or a unique item is not with its giver. A transfer's
    /// key is used up; a payment's `once` is not.
    Insufficient,
    /// An item is not declared, a name is empty, too long or has a NUL in it, or a number is out of range.
    Invalid,
    /// Too many transfers are waiting for the database. This one was never sent, and its key is still free.
    Busy,
}

/// A transfer whose outcome a character has yet to learn. It moves and is saved with the character.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Receipt {
    pub(crate) transfer: Transfer,
    /// With it, the ledger answers a repeat as it answered the first request.
    pub(crate) nonce: u64,
}

/// What a holder has of one item.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Balance {
    /// The item.
    pub item: String,
    /// How many.
    pub amount: i64,
    /// Counts its changes, so that news that arrives late is recognised.
    pub version: i64,
}

impl Transfer {
    /// These moves, under an idempotency key.
    pub fn new(key: impl Into<String>, moves: Vec<Move>) -> Self {
        Self { key: key.into(), moves, uniques: Vec::new() }
    }

    /// Whether it is within the limits.
    pub fn is_valid(&self) -> bool {
        let has_valid_moves = self.moves.iter().all(Move::is_valid) && self.uniques.is_empty();
        is_name(&self.key) && (1..=MAX_MOVES).contains(&self.moves.len()) && has_valid_moves
    }

    /// The characters who give or get a unique item in it.
    pub(crate) fn unique_traders(&self) -> BTreeSet<EntityId> {
        let holders = self.uniques.iter().flat_map(|one| [&one.from, &one.to]);
        holders.filter_map(|holder| if let Holder::Character(id) = holder { Some(*id) } else { None }).collect()
    }

    /// What each balance gains, in one fixed order so that two transfers cannot deadlock.
    #[doc(hidden)]
    pub fn changes(&self) -> BTreeMap<(&Holder, &str), i64> {
        let mut changes = BTreeMap::new();
        for Move { from, to, item, amount } in &self.moves {
            for (holder, gain) in [(from, -amount), (to, *amount)] {
                if *holder != Holder::World {
                    *changes.entry((holder, item.as_str())).or_default() += gain;
                }
            }
        }
        changes
    }
}

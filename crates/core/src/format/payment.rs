//! A transfer that is tied to an entity's state, so that the two always agree.

use std::collections::BTreeMap;
use std::fmt::Display;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tickmesh_wire::EntityId;

use super::actor::{MessageId, StoredMessage};
use super::ledger::{Holder, MAX_AMOUNT, MAX_MOVES, MAX_NAME_BYTES, Move, Outcome, Transfer, is_name};
use super::storage::Row;
use super::unique::{UniqueId, UniqueMove};

/// The rest of a transfer's key is the entity's id and a nonce.
const MAX_PURPOSE_BYTES: usize = 100;

/// What a holder has, by item. An item of which it has none is left out.
pub type Balances = BTreeMap<String, i64>;

/// Moves of items that happen together or not at all, for `Context::pay` and `ActorContext::pay`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[must_use]
pub struct Payment {
    purpose: String,
    moves: Vec<Move>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    uniques: Vec<UniqueMove>,
    once: Option<String>,
}

impl Payment {
    /// Starts with no moves. `purpose`, such as `"quest"`, begins its key in the ledger's history.
    pub fn new(purpose: &str) -> Self {
        Self { purpose: purpose.into(), moves: Vec::new(), uniques: Vec::new(), once: None }
    }

    /// Adds a move from one holder to another. An amount of zero adds nothing.
    pub fn pass(mut self, from: impl Into<Holder>, to: impl Into<Holder>, item: &str, amount: i64) -> Self {
        if amount != 0 {
            self.moves.push(Move { from: from.into(), to: to.into(), item: item.into(), amount });
        }
        self
    }

    /// Adds a move that makes new items.
    pub fn give(self, to: impl Into<Holder>, item: &str, amount: i64) -> Self {
        self.pass(Holder::World, to, item, amount)
    }

    /// Adds a move that uses items up.
    pub fn take(self, from: impl Into<Holder>, item: &str, amount: i64) -> Self {
        self.pass(from, Holder::World, item, amount)
    }

    /// Makes a unique item of one of the game's sorts, with data of the game's.
    ///
    /// # Panics
    /// If the data cannot be written as JSON.
    pub fn give_unique(mut self, to: impl Into<Holder>, id: UniqueId, item: &str, data: &impl Serialize) -> Self {
        let (item, json) = (Some(item.into()), Some(to_text(data)));
        self.uniques.push(UniqueMove { id, from: Holder::World, to: to.into(), item, json });
        self
    }

    /// Passes a unique item on. Passing it to [`Holder::World`] destroys it.
    pub fn pass_unique(mut self, from: impl Into<Holder>, to: impl Into<Holder>, id: UniqueId) -> Self {
        self.uniques.push(UniqueMove { id, from: from.into(), to: to.into(), item: None, json: None });
        self
    }

    /// Replaces the data of a unique item that this holder has.
    ///
    /// # Panics
    /// If the data cannot be written as JSON.
    pub fn change_unique(mut self, holder: impl Into<Holder>, id: UniqueId, data: &impl Serialize) -> Self {
        let holder = holder.into();
        self.uniques.push(UniqueMove { id, from: holder.clone(), to: holder, item: None, json: Some(to_text(data)) });
        self
    }

    /// Lets only one payment of this purpose ever succeed for `subject`, such as `(chest, player)`. Any later one
    /// ends in [`Outcome::AlreadyDone`]. One that fails uses nothing up.
    ///
    /// # Panics
    /// If the subject cannot be written as JSON.
    pub fn once(self, subject: impl Serialize) -> Self {
        Self { once: Some(to_text(&(&self.purpose, subject))), ..self }
    }

    /// The names of the items that it moves or makes.
    pub(crate) fn items(&self) -> impl Iterator<Item = &str> {
        let made = self.uniques.iter().filter_map(|one| one.item.as_deref());
        self.moves.iter().map(|one| one.item.as_str()).chain(made)
    }

    pub(crate) fn once_name(&self) -> Option<&str> {
        self.once.as_deref()
    }

    pub(crate) fn to_transfer(&self, payer: impl Display, nonce: u64) -> Transfer {
        let key = format!("{}:{payer}:{nonce:x}", self.purpose);
        Transfer { key, moves: self.moves.clone(), uniques: self.uniques.clone() }
    }

    /// Says which limit it is past, if any.
    pub(crate) fn check(&self) -> Result<(), String> {
        let problem = if self.purpose.len() > MAX_PURPOSE_BYTES {
            format!("has a purpose of over {MAX_PURPOSE_BYTES} bytes")
        } else if self.once.as_ref().is_some_and(|name| name.len() > MAX_NAME_BYTES) {
            format!("is once for a subject that takes over {MAX_NAME_BYTES} bytes with the purpose")
        } else if self.moves.len() + self.uniques.len() > MAX_MOVES {
            format!("has over {MAX_MOVES} moves")
        } else if self.moves.iter().any(|one| !(1..=MAX_AMOUNT).contains(&one.amount)) {
            format!("has an amount that is negative or over {MAX_AMOUNT}")
        } else if !is_name(&self.purpose) || !self.moves.iter().all(Move::is_valid) {
            format!("has a name that is empty, has a NUL in it or is over {MAX_NAME_BYTES} bytes")
        } else if let Err(problem) = self.uniques.iter().try_for_each(UniqueMove::check) {
            problem
        } else {
            return Ok(());
        };
        Err(format!("the payment {:?} {problem}", self.purpose))
    }
}

fn to_text(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("a subject or an item's data must be something that JSON can hold")
}

/// What an entity has done that the database has yet to confirm. It moves and is saved with the entity.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Pending {
    Payment(PendingPayment),
    /// It has sent an actor this.
    Sent(StoredMessage),
    /// It has handled this stored message, which is to be removed.
    Handled(MessageId),
}

impl Pending {
    pub(crate) fn payment(&self) -> Option<&PendingPayment> {
        if let Self::Payment(payment) = self { Some(payment) } else { None }
    }

    /// Tells it from the entity's others.
    pub(crate) fn nonce(&self) -> u64 {
        match self {
            Self::Payment(payment) => payment.nonce,
            Self::Sent(StoredMessage { id, .. }) | Self::Handled(id) => id.nonce as u64,
        }
    }
}

/// A payment whose outcome the rules have yet to learn.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct PendingPayment {
    /// With it, the ledger answers a repeat as it answered the first request.
    pub(crate) nonce: u64,
    /// Or why the ledger is never asked.
    pub(crate) payment: Result<Payment, Outcome>,
    pub(crate) message: Bytes,
}

/// What is pending for an entity that has logged out or been despawned.
#[derive(Serialize, Deserialize)]
pub(crate) struct LastPending {
    pub(crate) pending: Vec<Pending>,
    /// The entity's last, if it is of a kind that is saved.
    pub(crate) row: Option<Row>,
}

/// The rules' wish to know what a holder has.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Reading {
    pub(crate) entity: EntityId,
    pub(crate) holder: Holder,
    /// Whether they want its unique items, and not its balances.
    pub(crate) wants_uniques: bool,
    pub(crate) message: Bytes,
}

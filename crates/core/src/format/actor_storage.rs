//! What a server asks of the database for its shared actors. Every request is safe to repeat.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tickmesh_wire::{EntityId, ZoneId};

use super::actor::{Address, MessageId, StoredMessage};
use super::entity::Saved;
use super::ledger::{Balance, Holder, Outcome, Transfer};
use super::unique::{Unique, UniqueId};

/// Messages that one load, or one poll of a zone's, brings.
pub const MAX_LOADED: usize = 1_024;
/// Addresses that one poll names.
pub const MAX_POLLED: usize = 4_096;
/// Characters that one name finds.
pub const MAX_NAMESAKES: usize = 16;

/// An actor as it is stored.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredActor {
    /// Zero until its first commit, and then the world time of its last in microseconds. It always rises.
    pub version: i64,
    /// Unless that is its kind's default.
    pub state: Option<Saved>,
}

/// A place in a collection, from which the next page goes on. Clients may hold one.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cursor {
    /// What the row is ordered by.
    pub score: i64,
    /// What names it, and orders rows of one score.
    pub key: String,
}

/// A row of a collection, with its value still encoded.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoredRow {
    /// Its score and key.
    pub cursor: Cursor,
    /// Its value.
    pub value: Bytes,
}

/// By collection and key: each row's new score and value, or `None` to remove it.
pub type RowChanges = BTreeMap<(String, String), Option<StoredRow>>;

/// A character, as the database knows it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoredPlayer {
    /// Which.
    pub id: EntityId,
    /// The studio's id of its player.
    pub account: String,
    /// Its name.
    pub name: String,
    /// If it is online: its zone, and the index of that zone's map.
    pub zone: Option<(ZoneId, u16)>,
}

/// Some rows of a collection, in order.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Page {
    /// Which collection.
    pub collection: String,
    /// Whether the highest score comes first.
    pub is_descending: bool,
    /// The last row of the page before.
    pub after: Option<Cursor>,
    /// How many at most.
    pub limit: usize,
}

/// What a handler wants to know. Each variant says which [`Fact`] answers it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum Query {
    /// Rows: the one with this key, if there is one.
    Row { collection: String, key: String },
    /// Rows.
    Page(Page),
    /// The count of the rows with this score or a higher.
    AtLeast { collection: String, score: i64 },
    /// Balances.
    Balances(Holder),
    /// Uniques: this one, if it has ever been made.
    Unique(UniqueId),
    /// Uniques: the first of a holder's, by id.
    Uniques(Holder),
    /// Players: those of this name in any letter case, exact matches first.
    Named(String),
    /// Players: those of these that exist, by id.
    Players(Vec<EntityId>),
    /// Players: the next who are online, by id.
    Online { after: EntityId, limit: usize },
}

/// The answer to a [`Query`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[allow(missing_docs, reason = "the queries explain them")]
pub enum Fact {
    Rows(Vec<StoredRow>),
    Count(u64),
    Balances(Vec<Balance>),
    Uniques(Vec<Unique>),
    Players(Vec<StoredPlayer>),
}

/// One payment of an actor's.
#[derive(Debug, Clone)]
pub struct ActorTransfer {
    /// What moves. Its key is new.
    pub transfer: Transfer,
    /// A name that only one committed transfer may have.
    pub once: Option<String>,
}

impl ActorTransfer {
    /// How many of its parts cannot be written along with others'.
    pub(crate) fn single_writes(&self) -> usize {
        self.transfer.uniques.len() + usize::from(self.once.is_some())
    }
}

/// All that some messages have done to an actor, which happens together or not at all.
#[derive(Debug, Clone)]
pub struct Commit {
    /// Which actor.
    pub address: Address,
    /// The version that the messages were handled on. If the actor has another by now, nothing happens.
    pub version: i64,
    /// What it becomes.
    pub actor: StoredActor,
    /// The messages, which are removed.
    pub handled: Vec<MessageId>,
    /// Its payments, in order.
    pub transfers: Vec<ActorTransfer>,
    /// The changes to its collections.
    pub rows: RowChanges,
    /// The messages that it sends, and its timers.
    pub sent: Vec<StoredMessage>,
}

/// A server's request.
#[derive(Debug, Clone)]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum ActorRequest {
    /// Finds the actors of these kinds that have a message which is due.
    Due { kinds: Vec<&'static str>, now_us: i64 },
    /// Reads an actor, and then its first messages up to a time.
    Load { address: Address, until_us: i64 },
    /// Answers an actor's queries.
    Read(Address, Vec<Query>),
    /// Commits.
    Commit(Box<Commit>),
}

/// The database's answer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ActorReply {
    /// To `Due`: each actor with the time of its first message, the longest waiting first.
    Due(Vec<(Address, i64)>),
    /// To `Load`.
    Loaded(StoredActor, Vec<StoredMessage>),
    /// To `Read`: a fact for each query.
    Facts(Vec<Fact>),
    /// To `Commit`: what the characters in its transfers now have.
    Committed(Vec<(EntityId, Balance)>),
    /// To `Commit`: the index of the first transfer that cannot be made, and why. Nothing has changed.
    Unpaid(usize, Outcome),
    /// To `Commit`: the actor has another version. Nothing has changed.
    Conflict,
}

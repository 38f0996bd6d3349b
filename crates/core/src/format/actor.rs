//! Messages to and from shared actors. Each waits in the database until it has taken effect.

use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tickmesh_wire::EntityId;

use super::ledger::Outcome;

/// With a kind's name, a key must fit the name of a holder in the ledger.
pub const MAX_KEY_BYTES: usize = 160;
/// One message, answer, view or row.
pub const MAX_MESSAGE_BYTES: usize = 16 << 10;
/// With so many messages waiting for an actor, those of entities are refused as busy.
pub const MAX_BACKLOG: usize = 10_000;

/// Whom a stored message is for, or from: a shared actor, or one of the kinds that start with `@`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Address {
    /// The name of its kind.
    pub kind: String,
    /// What tells it from the others of its kind.
    pub key: String,
}

impl Address {
    /// The kind of every player's character.
    pub const CHARACTER: &str = "@character";
    /// The kind of every other entity.
    pub const ENTITY: &str = "@entity";
    /// The kind under which an operator's command waits for its answer.
    pub const OPERATOR: &str = "@operator";

    /// It may not be within the limits.
    pub fn new(kind: &str, key: impl fmt::Display) -> Self {
        Self { kind: kind.into(), key: key.to_string() }
    }

    /// An entity's.
    pub fn of(entity: EntityId) -> Self {
        Self::new(if entity.is_character() { Self::CHARACTER } else { Self::ENTITY }, entity)
    }

    /// The entity whose it is, if any.
    pub fn entity(&self) -> Option<EntityId> {
        let is_entity = [Self::CHARACTER, Self::ENTITY].contains(&self.kind.as_str());
        self.key.parse().ok().filter(|_| is_entity).map(EntityId)
    }

    pub(crate) fn is_actor(&self) -> bool {
        !self.kind.starts_with('@')
    }

    /// Says what is wrong with its key, if anything.
    pub fn check_key(&self) -> Result<(), String> {
        if self.key.len() > MAX_KEY_BYTES || self.key.contains('\0') {
            return Err(format!("an actor's key has at most {MAX_KEY_BYTES} bytes, and no NUL"));
        }
        Ok(())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} {:?}", self.kind, self.key)
    }
}

/// Why a message to a shared actor, or a line for a topic, had no effect. Its `Display` is fit to show to a player.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The actor's own reason. `"...".into()` makes one.
    #[error("{0}")]
    Because(String),
    /// A holder lacks what a payment takes from it.
    #[error("there is not enough to pay with")]
    Insufficient,
    /// A payment that may happen only once has happened before.
    #[error("that has been done before")]
    AlreadyDone,
    /// Something is past a limit, or is not declared.
    #[error("{0}")]
    Invalid(String),
    /// Too many messages wait, or the topic carries all that it can.
    #[error("it is too busy just now; try again")]
    Busy,
    /// The handler panicked. The server's log has the cause.
    #[error("it failed on the server")]
    Failed,
    /// The speaker is muted.
    #[error("you are muted")]
    Muted,
    /// The speaker is past the topic's rate.
    #[error("you are talking too fast")]
    TooFast,
}

impl From<&str> for Refusal {
    fn from(why: &str) -> Self {
        Self::Because(why.into())
    }
}

impl From<String> for Refusal {
    fn from(why: String) -> Self {
        Self::Because(why)
    }
}

impl Refusal {
    pub(crate) fn of_payment(outcome: Outcome) -> Self {
        if outcome == Outcome::AlreadyDone { Self::AlreadyDone } else { Self::Insufficient }
    }
}

/// A message that a shared actor did not take, back with its sender.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refused {
    /// The kind of the actor.
    pub kind: String,
    /// Its key.
    pub key: String,
    /// Why.
    pub why: Refusal,
    pub(crate) message: Bytes,
}

impl Refused {
    pub(crate) fn new(Address { kind, key }: Address, message: Bytes, why: Refusal) -> Self {
        Self { kind, key, why, message }
    }
}

/// What a stored message says.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Body {
    /// One of the game's.
    Message(Bytes),
    /// The same, from an actor to itself. It waits for its time.
    Timer(Bytes),
    /// An operator's message, as JSON.
    Command(String),
    /// The JSON that an actor gave an operator, or why it refused.
    Answer(Result<String, Refusal>),
    /// For the sender of a message.
    Refused(Refused),
    /// An operator mutes a character until this world time.
    Mute(Duration),
}

/// Orders the messages for one address, and tells them apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct MessageId {
    /// The world time at which it was sent, or is due. Each message of one sender has a later than the last.
    pub at_us: i64,
    /// Random, and not negative.
    pub nonce: i64,
}

impl MessageId {
    /// For a message that is sent at a world time.
    pub fn new(at: Duration, random: u64) -> Self {
        Self { at_us: to_micros(at), nonce: (random >> 1) as i64 }
    }
}

/// A world time as the database has it. One that is out of its range never comes.
pub fn to_micros(time: Duration) -> i64 {
    time.as_micros().min(i64::MAX as u128 / 2) as i64
}

/// A message on its way.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredMessage {
    /// Its recipient.
    pub to: Address,
    /// Which.
    pub id: MessageId,
    /// Its sender.
    pub from: Address,
    /// What it says.
    pub body: Body,
}

impl StoredMessage {
    /// What its sender is sent if it is refused. Nobody is told of a timer or of a refusal.
    pub fn refuse(&self, why: Refusal) -> Option<Self> {
        let body = match &self.body {
            Body::Message(message) => Body::Refused(Refused::new(self.to.clone(), message.clone(), why)),
            Body::Command(_) => Body::Answer(Err(why)),
            _ => return None,
        };
        let id = MessageId { nonce: self.id.nonce ^ 1, ..self.id };
        Some(Self { to: self.from.clone(), id, from: self.to.clone(), body })
    }

    /// About how much room it takes.
    pub(crate) fn size(&self) -> usize {
        let body = match &self.body {
            Body::Message(bytes) | Body::Timer(bytes) | Body::Refused(Refused { message: bytes, .. }) => bytes.len(),
            Body::Command(text) | Body::Answer(Ok(text)) => text.len(),
            Body::Answer(Err(_)) | Body::Mute(_) => 0,
        };
        body + self.to.key.len() + self.from.key.len()
    }
}

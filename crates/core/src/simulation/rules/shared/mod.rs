//! What a game declares of the state that belongs to no zone: its shared actors, their collections, and its topics.

mod context;
mod declared;
mod handling;

use std::marker::PhantomData;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tickmesh_wire::EntityId;

pub use self::context::ActorContext;
pub(crate) use self::declared::{ActorKind, Declared};
pub(crate) use self::handling::{Effects, Ending, Handling, Known, Outgoing};
use super::Game;
use crate::format;
use crate::format::actor::{Refusal, Refused};
use crate::format::actor_storage::Cursor;
use crate::format::entity::Saved;

/// State that belongs to no zone, such as a guild. The type is the state, and each key names one actor of its kind.
///
/// Every key has an actor, which is at its default until a message changes it. An actor handles one message at a time,
/// and all that the handler does takes effect exactly once. The handler itself may run several times before then, so it
/// must do nothing but through `self` and `cx`.
#[allow(unused_variables, reason = "the names are the documentation")]
pub trait SharedActor: Serialize + DeserializeOwned + Default + 'static {
    /// The game whose entities it deals with.
    type Game: Game;
    /// What entities, other actors and operators send it, and what its timers say.
    type Message: Serialize + DeserializeOwned;

    /// The name of its kind in the database and the admin API: 1 to 32 letters, digits, `_` and `-`.
    const KIND: &'static str;
    /// Saved with every state. Raise it when [`Self::upgrade`] has to tell an old state from a new one.
    const STATE_VERSION: u32 = 1;

    /// Handles a message. A refusal undoes all that the handler did, and goes back to the sender.
    fn handle(&mut self, cx: &mut ActorContext<Self>, message: Self::Message) -> Result<(), Refusal>;

    /// Another actor has refused a message of this one's.
    fn refused(&mut self, cx: &mut ActorContext<Self>, refused: &Refused) -> Result<(), Refusal> {
        Ok(())
    }

    /// What a player who [watches](super::Context::watch) it is sent at first, and whenever that changes.
    fn view(&self) -> Option<<Self::Game as Game>::Event> {
        None
    }

    /// Reads a state that was saved with another [`Self::STATE_VERSION`], earlier or later.
    fn upgrade(saved: &Saved) -> Result<Self, String> {
        saved.decode()
    }
}

/// One kind of shared actor of the game `G`, for [`Game::actors`].
pub struct ActorSpec<G>(ActorKind, PhantomData<fn(G)>);

impl<G: Game> ActorSpec<G> {
    /// The kind whose state is `A`.
    pub fn of<A: SharedActor<Game = G>>() -> Self {
        Self(ActorKind::of::<A>(), PhantomData)
    }
}

impl Refused {
    /// The message, if it was for an actor of this kind.
    pub fn message<A: SharedActor>(&self) -> Option<A::Message> {
        format::decode(&self.message).ok().filter(|_| self.kind == A::KIND)
    }
}

/// Who sent the message that an actor is handling.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum Sender<'a> {
    /// The rules of a zone, on behalf of this entity.
    Entity(EntityId),
    /// An actor, which may be this one.
    Actor { kind: &'a str, key: &'a str },
    /// A timer of its own.
    Timer,
    /// The admin API.
    Operator,
}

/// Names a set of rows of type `T`, of which each actor has its own. The rows are in order of score, and then of key.
#[derive(Debug)]
pub struct Collection<T>(&'static str, PhantomData<fn(T) -> T>);

impl<T> Collection<T> {
    /// The name is the one in the database.
    pub const fn new(name: &'static str) -> Self {
        Self(name, PhantomData)
    }
}

/// One row of a [`Collection`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Entry<T> {
    /// What names it.
    pub key: String,
    /// What it is ordered by.
    pub score: i64,
    /// The game's own.
    pub value: T,
}

impl<T> Entry<T> {
    /// Asks for the page that follows this row.
    pub fn cursor(&self) -> Cursor {
        Cursor { score: self.score, key: self.key.clone() }
    }
}

/// A character, online or not.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct PlayerInfo {
    /// Which.
    pub id: EntityId,
    /// The studio's id of its player.
    pub account: String,
    /// Its name, which is unique only within that account.
    pub name: String,
    /// If it is online: the name of the zone of its last save, or for an instance the name of the map.
    pub zone: Option<String>,
}

/// Names a sort of talk, such as guild chat. Each key has its own listeners.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Topic(pub &'static str);

/// One topic, for [`Game::topics`].
#[derive(Debug, Clone, Copy)]
pub struct TopicSpec {
    topic: Topic,
    pub(crate) interval: Duration,
    pub(crate) burst: u32,
}

impl TopicSpec {
    /// Under each key, an entity may publish `burst` lines at once, and then one in each `interval`.
    pub fn new(topic: Topic, interval: Duration, burst: u32) -> Self {
        Self { topic, interval, burst }
    }
}

//! What a shared actor can see and do while it handles a message.

use std::fmt::Display;
use std::marker::PhantomData;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tickmesh_wire::EntityId;
use tickmesh_world::World;

use super::handling::{Ending, Handling};
use super::{Collection, Entry, PlayerInfo, Sender, SharedActor, Topic};
use crate::format;
use crate::format::actor::{Address, Body, MAX_MESSAGE_BYTES, Refusal};
use crate::format::actor_storage::{Cursor, Fact, Page, Query, StoredPlayer, StoredRow};
use crate::format::entity::Saved;
use crate::format::layout::home_of;
use crate::format::ledger::{Holder, is_name};
use crate::format::news::{MAX_LINE_BYTES, NewsItem, TopicId};
use crate::format::payment::{Balances, Payment};
use crate::format::unique::{Unique, UniqueId};
use crate::simulation::rules::Game;

/// Rows or players that one call gives.
const MAX_PAGE: usize = 100;
/// Characters that one call of [`ActorContext::players`] asks about.
const MAX_PLAYERS: usize = 1_024;

/// A shared actor's world, during one message.
///
/// Pass each `Err` of a read on with `?`: it may only mean that the handler is to run again once the database has
/// answered. Reads see all that earlier messages did. Of this message's own changes, only [`Self::get`] sees any.
pub struct ActorContext<'a, A> {
    handling: &'a mut Handling<'a>,
    actor: PhantomData<fn(A)>,
}

impl<'a, A: SharedActor> ActorContext<'a, A> {
    pub(super) fn new(handling: &'a mut Handling<'a>) -> Self {
        Self { handling, actor: PhantomData }
    }

    pub(super) fn finish(self, outcome: Result<Result<Option<Saved>, Refusal>, String>) -> Ending {
        self.handling.finish(outcome)
    }

    /// What tells this actor from the others of its kind.
    pub fn key(&self) -> &'a str {
        &self.handling.message.to.key
    }

    /// This actor's own holder in the ledger, `Holder::named(KIND, key)`.
    pub fn holder(&self) -> Holder {
        Holder::named(A::KIND, self.key())
    }

    /// Who sent the message.
    pub fn sender(&self) -> Sender<'a> {
        let (from, body) = (&self.handling.message.from, &self.handling.message.body);
        match (body, from.entity()) {
            (Body::Timer(_), _) => Sender::Timer,
            (Body::Command(_), _) => Sender::Operator,
            (_, Some(entity)) => Sender::Entity(entity),
            (_, None) => Sender::Actor { kind: &from.kind, key: &from.key },
        }
    }

    /// The player who sent the message, or a refusal if no player did.
    pub fn player(&self) -> Result<EntityId, Refusal> {
        match self.sender() {
            Sender::Entity(id) if id.is_character() => Ok(id),
            _ => Err("only a player can do that".into()),
        }
    }

    /// The world time.
    pub fn time(&self) -> Duration {
        self.handling.now
    }

    /// The whole world, with its [game data](World::data).
    pub fn world(&self) -> &'a World {
        self.handling.world
    }

    /// A random source.
    pub fn rng(&mut self) -> &mut impl rand::Rng {
        &mut self.handling.rng
    }

    /// Makes a payment in the transaction that saves this actor, unless a holder lacks what it takes.
    pub fn pay(&mut self, payment: Payment) -> Result<(), Refusal> {
        self.handling.pay(&payment)
    }

    /// Sends a message to an actor. It takes effect exactly once, or comes back to [`SharedActor::refused`].
    pub fn tell<B: SharedActor<Game = A::Game>>(&mut self, key: impl Display, message: &B::Message) {
        self.handling.send(Address::new(B::KIND, key), format::encode(message), None);
    }

    /// Sends this actor a message later. A timer cannot be cancelled, so let the handler ignore one that is outdated.
    pub fn after(&mut self, delay: Duration, message: &A::Message) {
        self.handling.send(self.handling.message.to.clone(), format::encode(message), Some(delay));
    }

    /// Sends a message to an entity's [`Game::message`]. What that does to the entity happens exactly once. The message
    /// waits for a character that is offline.
    pub fn send(&mut self, entity: EntityId, message: &<A::Game as Game>::Message) {
        self.handling.send(Address::of(entity), format::encode(message), None);
    }

    /// Sends a reliable event to a player who is online. It is not stored, so a crash can lose it.
    pub fn event(&mut self, player: EntityId, event: &<A::Game as Game>::Event) {
        let json = format::to_json(event);
        if self.handling.check_size("an event", json.len(), MAX_MESSAGE_BYTES).is_ok() {
            self.handling.effects().news.push(NewsItem::Event(player, json));
        }
    }

    /// Sends an event to those who [subscribe](crate::simulation::rules::Context::subscribe) to a topic under a key.
    pub fn publish(&mut self, topic: Topic, key: impl Display, event: &<A::Game as Game>::Event) {
        let (json, declared) = (format::to_json(event), self.handling.rules.shared().topic(topic).map(drop));
        if self.handling.demand(declared).and(self.handling.check_size("a line", json.len(), MAX_LINE_BYTES)).is_ok() {
            self.handling.effects().news.push(NewsItem::Line {
                topic: TopicId::new(topic.0, key),
                speaker: None,
                json,
            });
        }
    }

    /// Gives an operator who sent the message this answer, as JSON.
    ///
    /// # Panics
    /// If it cannot be written as JSON.
    pub fn answer(&mut self, answer: &impl Serialize) {
        let json = serde_json::to_string(answer).expect("an answer must be something that JSON can hold");
        if self.handling.check_size("an answer", json.len(), MAX_MESSAGE_BYTES).is_ok() {
            self.handling.effects().answer = Some(json);
        }
    }

    /// Adds to a counter of the game's own, once the message has taken effect.
    pub fn count(&mut self, name: &'static str, amount: u64) {
        self.handling.effects().counts.push((name, amount));
    }

    /// Adds a row to a collection, in place of any that has its key.
    pub fn put<T: Serialize>(&mut self, collection: Collection<T>, key: impl Display, score: i64, value: &T) {
        let row = StoredRow { cursor: Cursor { score, key: key.to_string() }, value: format::encode(value) };
        self.handling.change_row(collection.0, key.to_string(), Some(row));
    }

    /// Removes the row that has a key, if there is one.
    pub fn remove<T>(&mut self, collection: Collection<T>, key: impl Display) {
        self.handling.change_row(collection.0, key.to_string(), None);
    }

    /// The row that has a key.
    pub fn get<T: DeserializeOwned>(
        &mut self,
        collection: Collection<T>,
        key: impl Display,
    ) -> Result<Option<Entry<T>>, Refusal> {
        self.handling.row(collection.0, key.to_string())?.as_ref().map(to_entry).transpose()
    }

    /// Up to 100 rows, from the lowest score up: the first, or those after a row's [cursor](Entry::cursor).
    pub fn lowest<T: DeserializeOwned>(
        &mut self,
        collection: Collection<T>,
        after: Option<Cursor>,
        limit: usize,
    ) -> Result<Vec<Entry<T>>, Refusal> {
        self.page(Page { collection: collection.0.into(), is_descending: false, after, limit: limit.min(MAX_PAGE) })
    }

    /// The same, from the highest score down.
    pub fn highest<T: DeserializeOwned>(
        &mut self,
        collection: Collection<T>,
        after: Option<Cursor>,
        limit: usize,
    ) -> Result<Vec<Entry<T>>, Refusal> {
        self.page(Page { collection: collection.0.into(), is_descending: true, after, limit: limit.min(MAX_PAGE) })
    }

    fn page<T: DeserializeOwned>(&mut self, page: Page) -> Result<Vec<Entry<T>>, Refusal> {
        self.handling.check_collection(&page.collection, "")?;
        let Fact::Rows(rows) = self.handling.ask(Query::Page(page))? else { return Ok(Vec::new()) };
        rows.iter().map(to_entry).collect()
    }

    /// One more than the number of rows that have a higher score, so rows of one score share a rank.
    pub fn rank<T>(&mut self, collection: Collection<T>, score: i64) -> Result<u64, Refusal> {
        Ok(1 + score.checked_add(1).map_or(Ok(0), |higher| self.at_least(collection.0, higher))?)
    }

    /// How many rows a collection has.
    pub fn row_count<T>(&mut self, collection: Collection<T>) -> Result<u64, Refusal> {
        self.at_least(collection.0, i64::MIN)
    }

    fn at_least(&mut self, collection: &str, score: i64) -> Result<u64, Refusal> {
        self.handling.check_collection(collection, "")?;
        let fact = self.handling.ask(Query::AtLeast { collection: collection.into(), score })?;
        Ok(if let Fact::Count(count) = fact { *count } else { 0 })
    }

    /// What any holder has. Others may change that at any time, so only [`Self::pay`] can tell what it can pay.
    pub fn balances(&mut self, holder: impl Into<Holder>) -> Result<Balances, Refusal> {
        let holder = self.check_holder(holder.into())?;
        let Fact::Balances(all) = self.handling.ask(Query::Balances(holder))? else { return Ok(Balances::new()) };
        Ok(all.iter().filter(|it| it.amount > 0).map(|it| (it.item.clone(), it.amount)).collect())
    }

    /// A unique item, if it has ever been made.
    pub fn unique(&mut self, id: UniqueId) -> Result<Option<Unique>, Refusal> {
        Ok(self.find_uniques(Query::Unique(id))?.pop())
    }

    /// Up to 1,000 of a holder's unique items, in order of id.
    pub fn uniques(&mut self, holder: impl Into<Holder>) -> Result<Vec<Unique>, Refusal> {
        let holder = self.check_holder(holder.into())?;
        self.find_uniques(Query::Uniques(holder))
    }

    fn check_holder(&mut self, holder: Holder) -> Result<Holder, Refusal> {
        let problem = "a holder's name is empty, too long or has a NUL in it";
        self.handling.demand(if holder.is_valid() { Ok(()) } else { Err(problem.into()) }).map(|()| holder)
    }

    fn find_uniques(&mut self, query: Query) -> Result<Vec<Unique>, Refusal> {
        Ok(if let Fact::Uniques(uniques) = self.handling.ask(query)? { uniques.clone() } else { Vec::new() })
    }

    /// Up to 16 characters of a name, in any letter case and with exact matches first.
    pub fn players_named(&mut self, name: &str) -> Result<Vec<PlayerInfo>, Refusal> {
        if is_name(name) { self.find_players(Query::Named(name.into())) } else { Ok(Vec::new()) }
    }

    /// Those of up to 1,024 characters that exist, in order of id.
    pub fn players(&mut self, ids: impl IntoIterator<Item = EntityId>) -> Result<Vec<PlayerInfo>, Refusal> {
        let ids: Vec<_> = ids.into_iter().filter(|id| id.is_character()).take(MAX_PLAYERS + 1).collect();
        let is_few = ids.len() <= MAX_PLAYERS;
        self.handling.demand(if is_few {
            Ok(())
        } else {
            Err(format!("over {MAX_PLAYERS} players were asked for"))
        })?;
        self.find_players(Query::Players(ids))
    }

    /// Up to 100 players who are online, in order of id: the first, or those after an id.
    pub fn players_online(&mut self, after: Option<EntityId>, limit: usize) -> Result<Vec<PlayerInfo>, Refusal> {
        let after = after.unwrap_or_default().min(EntityId(u32::MAX.into()));
        self.find_players(Query::Online { after, limit: limit.min(MAX_PAGE) })
    }

    fn find_players(&mut self, query: Query) -> Result<Vec<PlayerInfo>, Refusal> {
        let Fact::Players(players) = self.handling.ask(query)? else { return Ok(Vec::new()) };
        Ok(players.iter().map(|player| to_info(player.clone(), self.world())).collect())
    }
}

fn to_entry<T: DeserializeOwned>(StoredRow { cursor, value }: &StoredRow) -> Result<Entry<T>, Refusal> {
    let unreadable = |why| Refusal::Invalid(format!("the row {:?} does not decode: {why}", cursor.key));
    Ok(Entry { key: cursor.key.clone(), score: cursor.score, value: format::decode(value).map_err(unreadable)? })
}

fn to_info(StoredPlayer { id, account, name, zone }: StoredPlayer, world: &World) -> PlayerInfo {
    let zone = zone.map(|(zone, map)| {
        let fixed = world.zones().find(|(_, area)| area.id == home_of(zone)).map(|(_, area)| &area.name);
        fixed.or(world.maps.get(usize::from(map)).map(|map| &map.name)).cloned().unwrap_or_default()
    });
    PlayerInfo { id, account, name, zone }
}

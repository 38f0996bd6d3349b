//! One run of an actor's handler.
//!
//! A handler never waits. When it asks what is not known yet, that run is thrown away, the database is asked, and the
//! handler runs again. A payment is taken to succeed, and the handler runs again if the database finds that it cannot.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};
use tickmesh_world::World;

use crate::format::actor::{Address, Body, MAX_MESSAGE_BYTES, MessageId, Refusal, StoredMessage};
use crate::format::actor_storage::{ActorTransfer, Fact, Query, RowChanges, StoredRow};
use crate::format::entity::Saved;
use crate::format::ledger::{MAX_NAME_BYTES, is_name};
use crate::format::news::NewsItem;
use crate::format::payment::Payment;
use crate::simulation::rules::Rules;

/// An actor's state. It is read and written for each message, so what is large belongs in a collection.
const MAX_STATE_BYTES: usize = 64 << 10;
/// Of each sort for one message: payments, changed rows, messages with timers, and events with lines.
const MAX_EFFECTS: usize = 1_024;
/// Moves of unique items, and payments with a `once`. Each takes the database a round trip or two.
const MAX_SINGLE_WRITES: usize = 256;

/// What the handlers of one actor can be told without asking the database.
#[derive(Default)]
pub(crate) struct Known {
    /// As of the last commit.
    pub(crate) facts: BTreeMap<Query, Fact>,
    /// What earlier messages have changed since.
    pub(crate) rows: RowChanges,
    /// Whether they have changed rows or made payments. Then only a single row can be known.
    pub(crate) is_outdated: bool,
    /// The payments that cannot be made, each by its message and by how many that asked for before it.
    pub(crate) unpaid: BTreeMap<(MessageId, usize), Refusal>,
}

/// A message that has no id yet.
pub(crate) struct Outgoing {
    pub(crate) to: Address,
    pub(crate) body: Body,
    pub(crate) delay: Duration,
}

/// What a handler has done.
#[derive(Default)]
pub(crate) struct Effects {
    /// Each with how many payments were asked for before it.
    pub(crate) transfers: Vec<(usize, ActorTransfer)>,
    pub(crate) rows: RowChanges,
    pub(crate) sent: Vec<Outgoing>,
    pub(crate) news: Vec<NewsItem>,
    /// For an operator.
    pub(crate) answer: Option<String>,
    pub(crate) counts: Vec<(&'static str, u64)>,
}

/// How a run has ended.
pub(crate) enum Ending {
    Done(Option<Saved>, Effects),
    Refused(Refusal),
    /// The same, with words for the operator, since the game is at fault.
    Failed(Refusal, String),
    /// It is to run again once this is known.
    Needs(Query),
    /// The state does not decode, so no message can be handled.
    Unreadable(String),
}

pub(crate) struct Handling<'a> {
    pub(super) rules: &'a Rules,
    pub(super) world: &'a World,
    pub(super) message: &'a StoredMessage,
    pub(super) now: Duration,
    pub(super) rng: Xoshiro256PlusPlus,
    known: &'a Known,
    effects: Effects,
    payments: usize,
    need: Option<Query>,
    /// The first limit that the handler went past.
    problem: Option<String>,
}

impl<'a> Handling<'a> {
    /// With one seed and one time, a handler does the same in each run.
    pub(crate) fn new(
        rules: &'a Rules,
        world: &'a World,
        message: &'a StoredMessage,
        known: &'a Known,
        now: Duration,
        seed: u64,
    ) -> Self {
        let rng = Xoshiro256PlusPlus::seed_from_u64(seed ^ message.id.nonce as u64);
        Self {
            rules,
            world,
            message,
            now,
            rng,
            known,
            effects: Effects::default(),
            payments: 0,
            need: None,
            problem: None,
        }
    }

    /// Fails the message unless this is sound, whatever the handler goes on to do.
    pub(super) fn demand(&mut self, soundness: Result<(), String>) -> Result<(), Refusal> {
        soundness.inspect_err(|why| _ = self.problem.get_or_insert_with(|| why.clone())).map_err(Refusal::Invalid)
    }

    pub(super) fn check_size(&mut self, what: &str, bytes: usize, limit: usize) -> Result<(), Refusal> {
        self.demand(if bytes > limit { Err(format!("{what} takes over {limit} bytes")) } else { Ok(()) })
    }

    pub(super) fn check_collection(&mut self, name: &str, key: &str) -> Result<(), Refusal> {
        self.demand(if is_name(name) { Ok(()) } else { Err(format!("{name:?} is no name for a collection")) })?;
        self.check_size("a row's key", key.len(), MAX_NAME_BYTES)
    }

    pub(super) fn ask(&mut self, query: Query) -> Result<&'a Fact, Refusal> {
        let is_current = matches!(query, Query::Row { .. }) || !self.known.is_outdated;
        self.known.facts.get(&query).filter(|_| is_current).ok_or_else(|| {
            self.need.get_or_insert(query);
            Refusal::Busy
        })
    }

    pub(super) fn row(&mut self, collection: &str, key: String) -> Result<Option<StoredRow>, Refusal> {
        self.check_collection(collection, &key)?;
        let name = (collection.to_owned(), key);
        if let Some(changed) = self.effects.rows.get(&name).or(self.known.rows.get(&name)) {
            return Ok(changed.clone());
        }
        let fact = self.ask(Query::Row { collection: name.0, key: name.1 })?;
        Ok(if let Fact::Rows(rows) = fact { rows.first().cloned() } else { None })
    }

    pub(super) fn change_row(&mut self, collection: &str, key: String, row: Option<StoredRow>) {
        let bytes = row.as_ref().map_or(0, |row| row.value.len());
        if self.check_collection(collection, &key).and(self.check_size("a row", bytes, MAX_MESSAGE_BYTES)).is_ok() {
            self.effects.rows.insert((collection.into(), key), row);
        }
    }

    pub(super) fn pay(&mut self, payment: &Payment) -> Result<(), Refusal> {
        self.demand(self.rules.check_payment(payment))?;
        let (number, nonce) = (self.payments, self.rng.next_u64());
        self.payments += 1;
        if let Some(why) = self.known.unpaid.get(&(self.message.id, number)) {
            return Err(why.clone());
        }
        // With the message's own nonce, so that no two keys are alike however many there are.
        let transfer = payment.to_transfer(format_args!("{}:{:x}", self.message.to.kind, self.message.id.nonce), nonce);
        self.effects.transfers.push((number, ActorTransfer { transfer, once: payment.once_name().map(String::from) }));
        Ok(())
    }

    pub(super) fn send(&mut self, to: Address, message: Bytes, delay: Option<Duration>) {
        if self.demand(self.rules.shared().check_message(&to, &message)).is_ok() {
            let body = if delay.is_some() { Body::Timer(message) } else { Body::Message(message) };
            self.effects.sent.push(Outgoing { to, body, delay: delay.unwrap_or_default() });
        }
    }

    pub(super) fn effects(&mut self) -> &mut Effects {
        &mut self.effects
    }

    /// Takes the handler's new state, its refusal or its panic.
    pub(super) fn finish(&mut self, outcome: Result<Result<Option<Saved>, Refusal>, String>) -> Ending {
        if let Some(query) = self.need.take() {
            return Ending::Needs(query);
        }
        let Effects { transfers, rows, sent, news, .. } = &self.effects;
        if transfers.iter().map(|(_, one)| one.single_writes()).sum::<usize>() > MAX_SINGLE_WRITES {
            _ = self
                .demand(Err(format!("a handler moved over {MAX_SINGLE_WRITES} unique items, or paid so many once")));
        } else if [transfers.len(), rows.len(), sent.len(), news.len()].iter().any(|&count| count > MAX_EFFECTS) {
            _ = self.demand(Err(format!("a handler made over {MAX_EFFECTS} payments, rows, messages or events")));
        }
        if let Ok(Ok(Some(state))) = &outcome {
            _ = self.check_size("the actor's state", state.size(), MAX_STATE_BYTES);
        }
        match (outcome, self.problem.take()) {
            (Err(panic), _) => Ending::Failed(Refusal::Failed, format!("it panicked: {panic}")),
            (_, Some(why)) | (Ok(Err(Refusal::Invalid(why))), _) => Ending::Failed(Refusal::Invalid(why.clone()), why),
            (Ok(Err(refusal)), None) => Ending::Refused(refusal),
            (Ok(Ok(state)), None) => Ending::Done(state, std::mem::take(&mut self.effects)),
        }
    }
}

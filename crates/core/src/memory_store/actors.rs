//! Shared actors, their collections and the stored messages, in memory.

use std::collections::BTreeMap;

use tickmesh_wire::EntityId;

use crate::format::actor::{Address, MAX_BACKLOG, MessageId, Refusal, StoredMessage};
use crate::format::actor_storage::{Commit, MAX_LOADED, MAX_POLLED, Page, StoredActor, StoredRow};
use crate::format::storage::{Exchange, Poll, Polled};

/// What the database's tables for shared actors would hold.
#[derive(Debug, Default)]
pub struct ActorTables {
    actors: BTreeMap<Address, StoredActor>,
    /// No address has an empty list.
    messages: BTreeMap<Address, BTreeMap<MessageId, StoredMessage>>,
    /// By actor and collection, and then by key.
    rows: BTreeMap<(Address, String), BTreeMap<String, StoredRow>>,
    /// The time of each entity's last message.
    senders: BTreeMap<EntityId, i64>,
    handled_twice: u64,
}

impl ActorTables {
    /// An actor as it was last committed.
    pub fn actor(&self, address: &Address) -> StoredActor {
        self.actors.get(address).cloned().unwrap_or_default()
    }

    /// Every actor that has ever been committed.
    pub fn addresses(&self) -> impl Iterator<Item = &Address> {
        self.actors.keys()
    }

    /// The rows of a collection, in order of key.
    pub fn rows(&self, actor: &Address, collection: &str) -> impl Iterator<Item = &StoredRow> + use<'_> {
        self.rows.get(&(actor.clone(), collection.into())).into_iter().flat_map(BTreeMap::values)
    }

    /// Every message that waits, timers included.
    pub fn messages(&self) -> impl Iterator<Item = &StoredMessage> {
        self.messages.values().flat_map(BTreeMap::values)
    }

    /// How many messages an actor has committed that were no longer there.
    pub fn handled_twice(&self) -> u64 {
        self.handled_twice
    }

    /// Stores a message.
    pub fn post(&mut self, message: StoredMessage) {
        self.messages.entry(message.to.clone()).or_default().insert(message.id, message);
    }

    /// The messages for an address up to a time, in order.
    pub fn waiting(&self, address: &Address, until_us: i64) -> impl Iterator<Item = &StoredMessage> + use<'_> {
        self.messages.get(address).into_iter().flat_map(BTreeMap::values).take_while(move |it| it.id.at_us <= until_us)
    }

    /// Returns whether it was there.
    fn remove(&mut self, address: &Address, id: MessageId) -> bool {
        let Some(waiting) = self.messages.get_mut(address) else { return false };
        let was_there = waiting.remove(&id).is_some();
        if waiting.is_empty() {
            self.messages.remove(address);
        }
        was_there
    }

    pub(super) fn refuse(&mut self, message: &StoredMessage) {
        if self.remove(&message.to, message.id)
            && let Some(refusal) = message.refuse(Refusal::Failed)
        {
            self.post(refusal);
        }
    }

    pub(super) fn due(&self, kinds: &[&str], now_us: i64) -> Vec<(Address, i64)> {
        let known = self.messages.keys().filter(|address| kinds.contains(&address.kind.as_str()));
        let mut due: Vec<_> =
            known.filter_map(|it| Some((it.clone(), self.waiting(it, now_us).next()?.id.at_us))).collect();
        due.sort_by_key(|&(_, at_us)| at_us);
        due.truncate(MAX_POLLED);
        due
    }

    pub(super) fn row(&self, actor: &Address, collection: String, key: &str) -> Option<&StoredRow> {
        self.rows.get(&(actor.clone(), collection))?.get(key)
    }

    pub(super) fn page(&self, actor: &Address, page: &Page) -> Vec<StoredRow> {
        let order = |a: &_, b: &_| if page.is_descending { Ord::cmp(b, a) } else { Ord::cmp(a, b) };
        let is_later = |row: &&StoredRow| page.after.as_ref().is_none_or(|after| order(after, &row.cursor).is_lt());
        let mut rows: Vec<_> = self.rows(actor, &page.collection).filter(is_later).collect();
        rows.sort_by(|a, b| order(&a.cursor, &b.cursor));
        rows.into_iter().take(page.limit).cloned().collect()
    }

    /// All of a commit but its transfers.
    pub(super) fn apply(&mut self, Commit { address, actor, handled, rows, sent, .. }: Commit) {
        for id in handled {
            self.handled_twice += u64::from(!self.remove(&address, id));
        }
        for ((collection, key), row) in rows {
            let rows = self.rows.entry((address.clone(), collection)).or_default();
            match row {
                Some(row) => rows.insert(key, row),
                None => rows.remove(&key),
            };
        }
        for message in sent {
            self.post(message);
        }
        self.actors.insert(address, actor);
    }

    /// All of an exchange but its row. Returns whether a message has come back.
    pub(super) fn exchange(&mut self, Exchange { entity, sent, handled, .. }: Exchange) -> bool {
        let mut has_refusal = false;
        for id in handled {
            self.remove(&Address::of(entity), id);
        }
        for message in sent {
            let last_us = self.senders.entry(entity).or_default();
            if message.id.at_us > *last_us {
                *last_us = message.id.at_us;
                let is_full = self.messages.get(&message.to).is_some_and(|all| all.len() >= MAX_BACKLOG)
                    && self.waiting(&message.to, message.id.at_us).count() >= MAX_BACKLOG;
                has_refusal |= is_full;
                self.post(is_full.then(|| message.refuse(Refusal::Busy)).flatten().unwrap_or(message));
            }
        }
        has_refusal
    }

    pub(super) fn poll(&self, Poll { entities, wants_others, actors, .. }: Poll) -> Polled {
        let mut messages: Vec<_> =
            entities.into_iter().flat_map(|id| self.waiting(&Address::of(id), i64::MAX)).collect();
        messages.sort_by_key(|message| message.id);
        let others = self.messages.keys().filter(|address| wants_others && address.kind == Address::ENTITY);
        let newer = |(address, version)| Some((self.actor(&address), address)).filter(|(it, _)| it.version > version);
        Polled {
            messages: messages.into_iter().take(MAX_LOADED).cloned().collect(),
            others: others.filter_map(Address::entity).take(MAX_POLLED).collect(),
            actors: actors.into_iter().filter_map(newer).map(|(actor, address)| (address, actor)).collect(),
            balances: Vec::new(),
        }
    }
}

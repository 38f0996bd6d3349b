//! What some messages have done to an actor since its last commit.

use std::collections::BTreeSet;
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};
use tickmesh_wire::EntityId;

use crate::format::actor::{Address, Body, MessageId, Refusal, StoredMessage, to_micros};
use crate::format::actor_storage::{ActorTransfer, Commit, RowChanges, StoredActor};
use crate::format::entity::Saved;
use crate::format::ledger::Balance;
use crate::format::news::NewsItem;
use crate::simulation::rules::shared::{Effects, Outgoing};
use crate::tally::{Count, Tally};

/// A batch takes no further message once it has written so many rows of any table, or so many bytes.
const MAX_WRITES: usize = 2_048;
const MAX_BYTES: usize = 4 << 20;
/// A unique item or a `once` takes statements of its own, and so counts as this many rows.
const SINGLE_WRITE: usize = 8;
/// A timer or a refusal that has failed is tried again after this long, since nobody else could make up for it.
const RETRY: Duration = Duration::from_secs(60);

pub(super) struct Batch {
    /// Its version is also the time of the last message that it has sent.
    actor: StoredActor,
    handled: Vec<MessageId>,
    transfers: Vec<ActorTransfer>,
    /// For each transfer, its message and how many payments that asked for before it.
    payments: Vec<(MessageId, usize)>,
    sent: Vec<StoredMessage>,
    news: Vec<NewsItem>,
    warnings: Vec<String>,
    tally: Tally,
    writes: usize,
    bytes: usize,
    nonces: Xoshiro256PlusPlus,
}

/// What is to be done once a batch is committed.
pub(super) struct Aftermath {
    pub(super) actor: StoredActor,
    pub(super) woken: BTreeSet<Address>,
    pub(super) news: Vec<NewsItem>,
    pub(super) warnings: Vec<String>,
    pub(super) tally: Tally,
}

impl Batch {
    pub(super) fn new(actor: &StoredActor, now: Duration, seed: u64) -> Self {
        let version = to_micros(now).max(actor.version + 1);
        Self {
            actor: StoredActor { version, state: actor.state.clone() },
            handled: Vec::new(),
            transfers: Vec::new(),
            payments: Vec::new(),
            sent: Vec::new(),
            news: Vec::new(),
            warnings: Vec::new(),
            tally: Tally::default(),
            writes: 0,
            bytes: 0,
            nonces: Xoshiro256PlusPlus::seed_from_u64(seed ^ version as u64),
        }
    }

    /// How many messages it has.
    pub(super) fn len(&self) -> usize {
        self.handled.len()
    }

    pub(super) fn is_full(&self) -> bool {
        self.writes >= MAX_WRITES || self.bytes >= MAX_BYTES
    }

    pub(super) fn state(&self) -> Option<&Saved> {
        self.actor.state.as_ref()
    }

    /// The message of a transfer, and how many payments that asked for before it.
    pub(super) fn payment(&self, index: usize) -> Option<(MessageId, usize)> {
        self.payments.get(index).copied()
    }

    /// Adds a message that has been handled. Returns the rows that it has changed.
    pub(super) fn add(&mut self, message: &StoredMessage, state: Option<Saved>, effects: Effects) -> RowChanges {
        let Effects { transfers, rows, sent, news, answer, counts } = effects;
        self.note_handled(message);
        self.actor.state = state;
        for (number, one) in transfers {
            self.writes += 1 + one.transfer.moves.len() + SINGLE_WRITE * one.single_writes();
            self.payments.push((message.id, number));
            self.transfers.push(one);
        }
        for outgoing in sent {
            self.send(&message.to, outgoing);
        }
        if let Body::Command(_) = message.body {
            self.reply(message, Body::Answer(Ok(answer.unwrap_or_else(|| "null".into()))));
        }
        for (name, amount) in counts {
            let total = self.tally.game.entry(name).or_default();
            *total = total.saturating_add(amount);
        }
        self.writes += rows.len();
        self.bytes += rows.values().flatten().map(|row| row.value.len()).sum::<usize>();
        self.bytes += news.iter().map(NewsItem::size).sum::<usize>();
        self.news.extend(news);
        rows
    }

    /// Adds a message that has no effect, but that its sender is told so.
    pub(super) fn refuse(&mut self, message: &StoredMessage, why: Refusal) {
        self.note_handled(message);
        self.tally.add(Count::RefusedActorMessages, 1);
        if let Some(refusal) = message.refuse(why) {
            self.reply(message, refusal.body);
        }
    }

    /// The same for one at which the game is at fault.
    pub(super) fn fail(&mut self, message: &StoredMessage, why: Refusal, words: &str) {
        self.refuse(message, why);
        self.tally.add(Count::FailedActorMessages, 1);
        if matches!(message.body, Body::Timer(_) | Body::Refused(_)) {
            self.send(&message.from, Outgoing { to: message.to.clone(), body: message.body.clone(), delay: RETRY });
        }
        self.warnings.push(format!("the actor {} has failed a message: {words}", message.to));
    }

    fn note_handled(&mut self, message: &StoredMessage) {
        self.handled.push(message.id);
        self.tally.add(Count::ActorMessages, 1);
    }

    fn reply(&mut self, message: &StoredMessage, body: Body) {
        self.send(&message.to, Outgoing { to: message.from.clone(), body, delay: Duration::ZERO });
    }

    fn send(&mut self, from: &Address, Outgoing { to, body, delay }: Outgoing) {
        self.actor.version += 1;
        let id =
            MessageId { at_us: self.actor.version + to_micros(delay), nonce: (self.nonces.next_u64() >> 1) as i64 };
        let message = StoredMessage { to, id, from: from.clone(), body };
        self.writes += 1;
        self.bytes += message.size();
        self.sent.push(message);
    }

    pub(super) fn to_commit(&self, address: &Address, version: i64, rows: &RowChanges) -> Commit {
        Commit {
            address: address.clone(),
            version,
            actor: self.actor.clone(),
            handled: self.handled.clone(),
            transfers: self.transfers.clone(),
            rows: rows.clone(),
            sent: self.sent.clone(),
        }
    }

    /// Takes what the characters in its transfers now have. They are told that before they get its events.
    pub(super) fn conclude(mut self, balances: &[(EntityId, Balance)]) -> Aftermath {
        let to_item = |group: &[(EntityId, Balance)]| {
            NewsItem::Balances(group[0].0, group.iter().map(|it| it.1.clone()).collect())
        };
        let mut news: Vec<_> = balances.chunk_by(|a, b| a.0 == b.0).map(to_item).collect();
        let traders: BTreeSet<_> = self.transfers.iter().flat_map(|one| one.transfer.unique_traders()).collect();
        news.extend(traders.into_iter().map(NewsItem::UniquesMoved));
        news.append(&mut self.news);
        let prompt = self.sent.into_iter().filter(|message| !matches!(message.body, Body::Timer(_)));
        let (woken, others): (BTreeSet<_>, _) = prompt.map(|message| message.to).partition(Address::is_actor);
        news.extend(others.iter().filter_map(Address::entity).map(NewsItem::MessageWaits));
        self.tally.add(Count::ActorCommits, 1);
        self.tally.add(Count::LedgerCommits, self.transfers.len() as u64);
        Aftermath { actor: self.actor, woken, news, warnings: self.warnings, tally: self.tally }
    }
}

//! One actor's way through the messages that were loaded with it.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use rand::Rng;
use tickmesh_wire::EntityId;

use super::batch::{Aftermath, Batch};
use super::{Output, Stage};
use crate::format::actor::{Address, Refusal, StoredMessage};
use crate::format::actor_storage::{ActorReply, ActorRequest, Fact, Query, StoredActor};
use crate::format::ledger::{Balance, Outcome};
use crate::format::news::{News, NewsItem, View};
use crate::simulation::rules::shared::{Ending, Handling, Known};

/// Times that one message may have to wait for the database.
const MAX_READS: usize = 64;
/// Once a batch has waited for the database so often, it is committed, so that its first messages wait no longer.
const MAX_BATCH_READS: usize = 16;
/// When a message needs a row, so many more are tried, to fetch their rows along with it.
const LOOKAHEAD: usize = 256;
/// Rows that are remembered after a commit.
const MAX_KNOWN_ROWS: usize = 1_024;

/// What a turn needs in order to go on.
pub(super) enum Next {
    Ask(ActorRequest),
    Done,
    Unreadable(String),
}

pub(super) struct Turn {
    address: Address,
    /// As it was last committed.
    actor: StoredActor,
    /// The batch has the first of them.
    messages: VecDeque<StoredMessage>,
    batch: Batch,
    known: Known,
    now: Duration,
    seed: u64,
    /// Those that the database has been asked.
    queries: Vec<Query>,
    /// How many of the messages have been tried ahead of their turn.
    looked_ahead: usize,
    message_reads: usize,
    batch_reads: usize,
    /// How many messages the batch may have. It starts small after trouble, and doubles with each commit.
    batch_limit: usize,
}

impl Turn {
    pub(super) fn new(
        address: Address,
        actor: StoredActor,
        messages: Vec<StoredMessage>,
        now: Duration,
        seed: u64,
    ) -> Self {
        Self {
            address,
            batch: Batch::new(&actor, now, seed),
            actor,
            messages: messages.into(),
            known: Known::default(),
            now,
            seed,
            queries: Vec::new(),
            looked_ahead: 0,
            message_reads: 0,
            batch_reads: 0,
            batch_limit: usize::MAX,
        }
    }

    /// Has its first commit take one message alone.
    pub(super) fn with_care(self) -> Self {
        Self { batch_limit: 1, ..self }
    }

    pub(super) fn address(&self) -> &Address {
        &self.address
    }

    /// Handles messages until it needs the database.
    pub(super) fn advance(&mut self, stage: &Stage) -> Next {
        while self.batch.len() < self.batch_limit
            && !self.batch.is_full()
            && let Some(message) = self.messages.get(self.batch.len())
        {
            match self.run(message, stage) {
                Ending::Done(state, effects) => {
                    self.known.is_outdated |= !effects.rows.is_empty() || !effects.transfers.is_empty();
                    self.known.rows.extend(self.batch.add(message, state, effects));
                }
                Ending::Refused(why) => self.batch.refuse(message, why),
                Ending::Failed(why, words) => self.batch.fail(message, why, &words),
                Ending::Needs(_) if self.message_reads >= MAX_READS => {
                    let words = format!("a handler made over {MAX_READS} reads");
                    self.batch.fail(message, Refusal::Invalid(words.clone()), &words);
                }
                Ending::Needs(query) if self.can_read(&query) => return self.read(query, stage),
                Ending::Unreadable(why) if self.batch.len() == 0 => return Next::Unreadable(why),
                Ending::Needs(_) | Ending::Unreadable(_) => break,
            }
            self.message_reads = 0;
        }
        if self.batch.len() == 0 {
            return Next::Done;
        }
        Next::Ask(ActorRequest::Commit(Box::new(self.batch.to_commit(
            &self.address,
            self.actor.version,
            &self.known.rows,
        ))))
    }

    fn run(&self, message: &StoredMessage, stage: &Stage) -> Ending {
        let mut handling = Handling::new(&stage.rules, &stage.world, message, &self.known, self.now, self.seed);
        match stage.rules.shared().actor(&self.address) {
            Ok(kind) => kind.handle(&mut handling, self.batch.state(), &message.body),
            Err(why) => Ending::Unreadable(why),
        }
    }

    /// The database knows nothing of the batch, so what that has changed must be committed first.
    fn can_read(&self, query: &Query) -> bool {
        let is_unchanged = matches!(query, Query::Row { .. }) || !self.known.is_outdated;
        self.batch.len() == 0 || is_unchanged && self.batch_reads < MAX_BATCH_READS
    }

    fn read(&mut self, query: Query, stage: &Stage) -> Next {
        let (next, is_row) = (self.batch.len() + 1, matches!(query, Query::Row { .. }));
        let mut queries = BTreeSet::from([query]);
        if is_row && self.looked_ahead < next {
            self.looked_ahead = next + LOOKAHEAD;
            for message in self.messages.iter().skip(next).take(LOOKAHEAD) {
                if let Ending::Needs(query @ Query::Row { .. }) = self.run(message, stage) {
                    queries.insert(query);
                }
            }
        }
        self.message_reads += 1;
        self.batch_reads += 1;
        self.queries = queries.into_iter().collect();
        Next::Ask(ActorRequest::Read(self.address.clone(), self.queries.clone()))
    }

    pub(super) fn handle_reply(&mut self, now: Duration, reply: ActorReply, stage: &mut Stage) {
        match reply {
            ActorReply::Facts(facts) => self.known.facts.extend(self.queries.drain(..).zip(facts)),
            ActorReply::Unpaid(index, outcome) => self.start_over(index, outcome),
            ActorReply::Committed(balances) => self.conclude(now, &balances, stage),
            ActorReply::Due(_) | ActorReply::Loaded(..) | ActorReply::Conflict => self.messages.clear(),
        }
    }

    /// Handles the batch again up to a payment that cannot be made. It ends there, so that each refusal costs little.
    fn start_over(&mut self, transfer: usize, outcome: Outcome) {
        let Some(payment @ (id, _)) = self.batch.payment(transfer) else { return self.messages.clear() };
        self.known.unpaid.insert(payment, Refusal::of_payment(outcome));
        self.known.rows.clear();
        self.begin_batch();
        self.batch_limit = 1 + self.messages.iter().take_while(|message| message.id != id).count();
    }

    fn begin_batch(&mut self) -> Batch {
        self.known.is_outdated = false;
        self.message_reads = 0;
        self.batch_reads = 0;
        std::mem::replace(&mut self.batch, Batch::new(&self.actor, self.now, self.seed))
    }

    fn conclude(&mut self, now: Duration, balances: &[(EntityId, Balance)], stage: &mut Stage) {
        let batch = self.begin_batch();
        self.messages.drain(..batch.len());
        self.batch_limit = self.batch_limit.saturating_mul(2);
        self.looked_ahead = self.looked_ahead.saturating_sub(batch.len());
        let Aftermath { actor, woken, mut news, mut warnings, tally } = batch.conclude(balances);
        let before = std::mem::replace(&mut self.actor, actor);
        match self.new_view(&before, stage) {
            Ok(view) => news.extend(view),
            Err(why) => warnings.push(format!("the actor {} has no view: {why}", self.address)),
        }
        stage.tally.merge(&tally);
        stage.outputs.extend(warnings.into_iter().map(Output::Warn));
        if !news.is_empty() {
            stage.outputs.push(Output::News(Arc::new(News { id: stage.rng.next_u64(), items: news })));
        }
        if !woken.is_empty() {
            stage.outputs.push(Output::Wake(woken.into_iter().collect()));
        }
        self.keep_only_rows();
        self.now = self.now.max(now);
        self.begin_batch();
    }

    /// Unless it is the same as before.
    fn new_view(&self, before: &StoredActor, stage: &Stage) -> Result<Option<NewsItem>, String> {
        if before.state == self.actor.state {
            return Ok(None);
        }
        let kind = stage.rules.shared().actor(&self.address)?;
        let json = kind.view(self.actor.state.as_ref())?;
        let is_new = kind.view(before.state.as_ref()).as_ref() != Ok(&json);
        Ok(is_new.then(|| NewsItem::View(self.address.clone(), View { version: self.actor.version, json })))
    }

    /// Only the actor changes its rows, so what is known of those stays true.
    fn keep_only_rows(&mut self) {
        let Known { facts, rows, unpaid, .. } = &mut self.known;
        facts.retain(|query, _| matches!(query, Query::Row { .. }));
        for ((collection, key), row) in std::mem::take(rows) {
            facts.insert(Query::Row { collection, key }, Fact::Rows(row.into_iter().collect()));
        }
        if facts.len() > MAX_KNOWN_ROWS {
            facts.clear();
            self.looked_ahead = 0;
        }
        unpaid.clear();
    }
}

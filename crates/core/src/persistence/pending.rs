//! Sends the database what entities have paid, sent and handled: in order for each entity, and with that entity's row.
//!
//! The row lists what is pending, and is saved in the same transaction. So an entity that comes back from a crash has
//! all that was committed and that its state does not show yet, and asks again. Only the entity's owner asks, and the
//! database refuses a row of an older generation, so nothing is committed behind the entity's back.
//!
//! Each payment is a transaction. The messages of all entities share one in each pass.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rustc_hash::FxHashSet;
use tickmesh_wire::EntityId;

use super::Checkpoints;
use super::transfers::{MAX_IN_FLIGHT, RETRY, share_balances};
use crate::format::actor::Address;
use crate::format::effect::Effect;
use crate::format::ledger::Outcome;
use crate::format::payment::{LastPending, Pending};
use crate::format::storage::{Exchange, MAX_PIECE_BYTES, MAX_PIECE_ROWS, Reply, Request, Row, TransferRequest};
use crate::hosting::{Event, Outbox, STORE_PATIENCE};
use crate::simulation::payments::can_conclude;
use crate::simulation::{Change, Entity, Recorded, Simulation};
use crate::tally::Count;

/// Entities that wait for the database. Past it, new payments and messages are refused as busy.
const MAX_WAITERS: usize = 16_384;
/// Transactions of messages that are with the database at once. Each takes all that has waited for it.
const MAX_BATCHES: usize = 2;

#[derive(Default)]
struct Waiter {
    /// Set once the entity is no longer in the world. Until then what is pending is in it.
    last: Option<LastPending>,
    send_at: Duration,
    /// Whether it has payments that [`Commits::report_refusals`] has not seen.
    has_news: bool,
}

struct Asked {
    subject: Subject,
    until: Duration,
}

enum Subject {
    /// With the characters who give or get a unique item.
    Payment { payer: EntityId, nonce: u64, traders: BTreeSet<EntityId> },
    /// Each entity with the nonces of its messages, and the actors that those are for.
    Exchanges { entities: Vec<(EntityId, Vec<u64>)>, actors: BTreeSet<Address> },
}

/// The exchanges of one pass.
#[derive(Default)]
struct Batch {
    exchanges: Vec<Exchange>,
    messages: usize,
    bytes: usize,
}

impl Batch {
    fn is_full(&self) -> bool {
        self.messages >= MAX_PIECE_ROWS || self.bytes >= MAX_PIECE_BYTES
    }

    fn add(&mut self, exchange: Exchange) {
        self.messages += exchange.sent.len() + exchange.handled.len();
        self.bytes += exchange.row.as_ref().and_then(|row| row.saved.as_ref()).map_or(0, |saved| saved.len());
        self.bytes += exchange.sent.iter().map(|message| message.size()).sum::<usize>();
        self.exchanges.push(exchange);
    }

    fn subject(&self) -> Subject {
        let nonces =
            |it: &Exchange| it.sent.iter().map(|it| &it.id).chain(&it.handled).map(|id| id.nonce as u64).collect();
        Subject::Exchanges {
            entities: self.exchanges.iter().map(|exchange| (exchange.entity, nonces(exchange))).collect(),
            actors: self.exchanges.iter().flat_map(|it| &it.sent).map(|message| message.to.clone()).collect(),
        }
    }
}

#[derive(Default)]
pub(crate) struct Commits {
    waiters: BTreeMap<EntityId, Waiter>,
    /// By request.
    asked: BTreeMap<u64, Asked>,
}

impl Commits {
    /// The entities that are in the world bring their own.
    pub(crate) fn take_image(&mut self) -> Vec<(EntityId, LastPending)> {
        std::mem::take(&mut self.waiters).into_iter().filter_map(|(id, waiter)| Some((id, waiter.last?))).collect()
    }

    pub(crate) fn load_image(&mut self, image: Vec<(EntityId, LastPending)>) {
        for (id, last) in image {
            self.note(id, Some(last));
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.waiters.len()
    }

    pub(crate) fn is_full(&self) -> bool {
        self.len() >= MAX_WAITERS
    }

    pub(crate) fn awaits(&self, request: u64) -> bool {
        self.asked.contains_key(&request)
    }

    fn note(&mut self, id: EntityId, last: Option<LastPending>) {
        let waiter = self.waiters.entry(id).or_default();
        waiter.last = last;
        waiter.has_news = true;
    }

    /// Notes an own entity for which something is pending.
    pub(crate) fn note_due(&mut self, id: EntityId) {
        self.note(id, None);
    }

    /// Goes on for a character that is about to leave the world, and has been saved in this row.
    pub(crate) fn note_leaver(&mut self, character: &Entity, row: Row) {
        if !character.pending.is_empty() {
            self.note(character.id, Some(LastPending { pending: character.pending.clone(), row: Some(row) }));
        }
    }

    /// Has it saved that an entity is gone, but only once nothing is pending for it.
    pub(crate) fn note_despawned(
        &mut self,
        mut entity: Entity,
        checkpoints: &mut Checkpoints,
        simulation: &Simulation,
        outbox: &mut Outbox,
    ) {
        entity.stamp_row(simulation.tick());
        let mut row = None;
        if entity.is_saved(simulation.rules()) {
            if !entity.pending.is_empty() {
                row = checkpoints.save_last_pending(&entity, simulation, outbox);
            }
            if row.is_none() {
                checkpoints.save_despawn(entity.id, entity.epoch, entity.row_tick, outbox);
            }
        }
        if !entity.pending.is_empty() {
            self.note(entity.id, Some(LastPending { pending: entity.pending, row }));
        }
    }

    /// Tells the rules of the payments that never go to the ledger.
    pub(crate) fn report_refusals(&mut self, simulation: &mut Recorded) {
        for (&id, waiter) in self.waiters.iter_mut().filter(|(_, waiter)| waiter.has_news) {
            waiter.has_news = false;
            let payments = waiter.pending(id, simulation).iter().filter_map(Pending::payment);
            let refusals: Vec<_> = payments.filter_map(|it| Some((it.nonce, *it.payment.as_ref().err()?))).collect();
            for (nonce, outcome) in refusals {
                waiter.end_payment(id, nonce, outcome, simulation);
            }
        }
    }

    /// Only a pass that ran to its end sends anything, so a panic leaves no half of a game's step in the database.
    pub(crate) fn send_due(
        &mut self,
        now: Duration,
        checkpoints: &mut Checkpoints,
        simulation: &mut Recorded,
        outbox: &mut Outbox,
    ) {
        self.asked.retain(|_, asked| now < asked.until);
        for (id, waiter) in self.waiters.extract_if(.., |&id, waiter| waiter.pending(id, simulation).is_empty()) {
            if let Some(row) = waiter.last.and_then(|last| last.row).filter(|_| !id.is_character()) {
                checkpoints.save_despawn(id, row.epoch, row.tick, outbox);
            }
        }
        let mut due: Vec<_> = self.waiters.iter_mut().filter(|(_, waiter)| now >= waiter.send_at).collect();
        if !due.is_empty() {
            // Such a request would only wait for the row's lock, and keep a connection from the others.
            let saving: FxHashSet<_> = checkpoints.saver().saving().iter().collect();
            due.retain(|(id, _)| !saving.contains(id));
        }
        due.sort_by_key(|(_, waiter)| waiter.send_at);
        let (mut batch, until) = (Batch::default(), now + STORE_PATIENCE);
        let batches = self.asked.values().filter(|it| matches!(it.subject, Subject::Exchanges { .. })).count();
        let mut room = MAX_IN_FLIGHT.saturating_sub(self.asked.len() - batches);
        for (&id, waiter) in due {
            if !waiter.pays_next(id, simulation) {
                if batches < MAX_BATCHES && !batch.is_full() {
                    waiter.send_at = until;
                    if let Some(exchange) = waiter.exchange(id, checkpoints, simulation, outbox) {
                        batch.add(exchange);
                    }
                }
            } else if room > 0 {
                room -= 1;
                waiter.send_at = until;
                let Some(request) = waiter.transfer(id, checkpoints, simulation, outbox) else { continue };
                let subject =
                    Subject::Payment { payer: id, nonce: request.nonce, traders: request.transfer.unique_traders() };
                self.asked.insert(outbox.ask_store(Request::Transfer(Box::new(request))), Asked { subject, until });
            }
        }
        if !batch.exchanges.is_empty() {
            batch.exchanges.sort_by_key(|exchange| exchange.entity);
            let subject = batch.subject();
            self.asked.insert(outbox.ask_store(Request::Exchange(batch.exchanges)), Asked { subject, until });
        }
    }

    /// Returns the entities for which a message has been stored.
    pub(crate) fn handle_reply(
        &mut self,
        now: Duration,
        request: u64,
        reply: Option<Reply>,
        simulation: &mut Recorded,
        outbox: &mut Outbox,
    ) -> Vec<EntityId> {
        let Some(Asked { subject, .. }) = self.asked.remove(&request) else { return Vec::new() };
        match (subject, reply) {
            (Subject::Payment { payer, nonce, traders }, Some(Reply::Transferred(outcome, balances))) => {
                share_balances(&balances, |character, effect| simulation.apply(Change::Affect(character, effect)));
                for trader in traders.into_iter().filter(|_| outcome == Outcome::Done) {
                    simulation.apply(Change::Affect(trader, Effect::UniquesMoved));
                }
                if let Some(waiter) = self.waiters.get_mut(&payer) {
                    waiter.send_at = now;
                    waiter.end_payment(payer, nonce, outcome, simulation);
                }
            }
            (Subject::Payment { payer, .. }, reply) => self.retry(now, payer, reply == Some(Reply::Outdated), outbox),
            (Subject::Exchanges { entities, actors }, Some(Reply::Exchanged(found))) => {
                for (id, nonces) in entities {
                    if found.outdated.contains(&id) || found.failed.contains(&id) {
                        self.retry(now, id, found.outdated.contains(&id), outbox);
                    } else if let Some(waiter) = self.waiters.get_mut(&id) {
                        waiter.send_at = now;
                        waiter.take(id, &nonces, simulation);
                    }
                }
                if !actors.is_empty() {
                    outbox.push(Event::Wake(actors.into_iter().collect()));
                }
                return found.refused;
            }
            (Subject::Exchanges { entities, .. }, _) => {
                for (id, _) in entities {
                    self.retry(now, id, false, outbox);
                }
            }
        }
        Vec::new()
    }

    fn retry(&mut self, now: Duration, id: EntityId, is_outdated: bool, outbox: &mut Outbox) {
        let Some(waiter) = self.waiters.get_mut(&id) else { return };
        if is_outdated && waiter.last.is_some() {
            // It has been loaded again since, and its new owner asks for whatever its row had.
            self.waiters.remove(&id);
        } else {
            outbox.count(Count::LedgerRetries, 1);
            waiter.send_at = now + RETRY;
        }
    }
}

impl Waiter {
    /// Oldest first. An entity that has moved to another zone has nothing pending here.
    fn pending<'a>(&'a self, id: EntityId, simulation: &'a Simulation) -> &'a [Pending] {
        match &self.last {
            Some(last) => &last.pending,
            None => simulation.scene().own(id).map_or(&[], |entity| &entity.pending),
        }
    }

    /// The same without the payments that have been refused already.
    fn sendable<'a>(&'a self, id: EntityId, simulation: &'a Simulation) -> impl Iterator<Item = &'a Pending> {
        self.pending(id, simulation).iter().filter(|it| it.payment().is_none_or(|it| it.payment.is_ok()))
    }

    fn pays_next(&self, id: EntityId, simulation: &Simulation) -> bool {
        self.sendable(id, simulation).next().is_none_or(|next| next.payment().is_some())
    }

    /// The inner `None` is for a kind that is not saved, and the outer for an entity that is too large to save.
    fn row(
        &self,
        id: EntityId,
        checkpoints: &mut Checkpoints,
        simulation: &mut Recorded,
        outbox: &mut Outbox,
    ) -> Option<Option<Row>> {
        match &self.last {
            Some(last) => Some(last.row.clone()),
            None if simulation.scene().own(id)?.is_saved(simulation.rules()) => {
                checkpoints.row_of(id, simulation, outbox).map(Some)
            }
            None => Some(None),
        }
    }

    /// There is none while the rules could not be told the outcome.
    fn transfer(
        &self,
        id: EntityId,
        checkpoints: &mut Checkpoints,
        simulation: &mut Recorded,
        outbox: &mut Outbox,
    ) -> Option<TransferRequest> {
        let pending = self.sendable(id, simulation).next()?.payment()?;
        let payment = pending.payment.as_ref().ok().filter(|_| can_conclude(simulation, pending))?;
        let mut request = TransferRequest::new(payment.to_transfer(id, pending.nonce), pending.nonce, Some(id));
        request.once = payment.once_name().map(String::from);
        request.row = self.row(id, checkpoints, simulation, outbox)?;
        Some(request)
    }

    /// All that comes before its next payment.
    fn exchange(
        &self,
        id: EntityId,
        checkpoints: &mut Checkpoints,
        simulation: &mut Recorded,
        outbox: &mut Outbox,
    ) -> Option<Exchange> {
        let row = self.row(id, checkpoints, simulation, outbox)?;
        let mut exchange = Exchange { entity: id, row, sent: Vec::new(), handled: Vec::new() };
        for pending in self.sendable(id, simulation) {
            match pending {
                Pending::Payment(_) => break,
                Pending::Sent(message) => exchange.sent.push(message.clone()),
                Pending::Handled(message) => exchange.handled.push(*message),
            }
        }
        Some(exchange)
    }

    /// Takes what the database has confirmed, unless that has been taken.
    fn take(&mut self, id: EntityId, nonces: &[u64], simulation: &mut Recorded) -> Vec<Pending> {
        match &mut self.last {
            Some(last) => last.pending.extract_if(.., |it| nonces.contains(&it.nonce())).collect(),
            None => simulation.take_pending(id, nonces),
        }
    }

    /// A character that has logged out learns the outcome at its next login, since its row still has the payment.
    fn end_payment(&mut self, id: EntityId, nonce: u64, outcome: Outcome, simulation: &mut Recorded) {
        if let Some(Pending::Payment(payment)) = self.take(id, &[nonce], simulation).pop()
            && (self.last.is_none() || !id.is_character())
        {
            simulation.apply(Change::Paid(id, payment, outcome));
        }
    }
}

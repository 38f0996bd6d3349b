//! Sends the game's transfers to the ledger, again and again under their keys, until each outcome is certain.
//!
//! A character may leave before then, so it carries a receipt for each. Whichever zone has the character asks the
//! ledger about its receipts, and the first answer that finds a receipt uses it up.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rand::rngs::ChaCha20Rng;
use rand::{Rng, SeedableRng};
use tickmesh_wire::EntityId;

use crate::format::effect::Effect;
use crate::format::ledger::{Balance, Outcome, Receipt, Transfer};
use crate::format::storage::{Reply, Request, TransferRequest};
use crate::format::zone::PendingTransfer;
use crate::hosting::{Event, Outbox, STORE_PATIENCE};
use crate::simulation::{Change, Recorded};
use crate::tally::Count;

/// Transfers that wait in one zone. Past it, a new one is refused as busy, unless it is its entity's only one.
const MAX_WAITING: usize = 8_192;
/// Past this, every new one is.
const MAX_WAITING_IN_ALL: usize = 2 * MAX_WAITING;
/// This many are with the database at once.
pub(super) const MAX_IN_FLIGHT: usize = 64;
pub(super) const RETRY: Duration = Duration::from_millis(500);

pub(crate) struct Transfers {
    /// By request.
    waiting: BTreeMap<u64, PendingTransfer>,
    nonces: ChaCha20Rng,
}

fn pending(entity: EntityId, Receipt { transfer, nonce }: Receipt) -> PendingTransfer {
    let send_at = Duration::ZERO;
    PendingTransfer { entity, transfer, nonce, send_at, is_in_flight: false, has_receipt: false, is_repeat: false }
}

impl Transfers {
    pub(crate) fn new(seed: &mut impl Rng) -> Self {
        Self { waiting: BTreeMap::new(), nonces: ChaCha20Rng::from_rng(seed) }
    }

    pub(crate) fn take_image(&mut self) -> BTreeMap<u64, PendingTransfer> {
        std::mem::take(&mut self.waiting)
    }

    pub(crate) fn load_image(&mut self, image: BTreeMap<u64, PendingTransfer>) {
        self.waiting = image;
    }

    pub(crate) fn awaits(&self, request: u64) -> bool {
        self.waiting.contains_key(&request)
    }

    pub(crate) fn len(&self) -> usize {
        self.waiting.len()
    }

    fn has_room_for(&self, entity: EntityId) -> bool {
        self.len() < MAX_WAITING
            || self.len() < MAX_WAITING_IN_ALL && self.waiting.values().rev().all(|waiting| waiting.entity != entity)
    }

    /// Takes a valid transfer that the rules have asked for.
    pub(crate) fn begin(
        &mut self,
        entity: EntityId,
        transfer: Transfer,
        simulation: &mut Recorded,
        outbox: &mut Outbox,
    ) {
        if !self.has_room_for(entity) {
            outbox.count(Count::LedgerRefusals, 1);
            return simulation.post(entity, Effect::Settled(transfer, Outcome::Busy));
        }
        let receipt = Receipt { transfer, nonce: self.nonces.next_u64() >> 1 };
        let has_receipt = entity.is_character();
        if has_receipt {
            simulation.apply(Change::Receipt(entity, receipt.clone()));
        }
        self.waiting.insert(outbox.new_request(), PendingTransfer { has_receipt, ..pending(entity, receipt) });
    }

    /// Asks about the receipts that a character has brought, unless this zone is asking already.
    pub(crate) fn ask_again(&mut self, character: EntityId, receipts: Vec<Receipt>, outbox: &mut Outbox) {
        let own = self.waiting.values().filter(|waiting| waiting.entity == character);
        let asked: BTreeSet<_> = own.map(|waiting| waiting.nonce).collect();
        for receipt in receipts {
            if receipt.transfer.is_valid() && !asked.contains(&receipt.nonce) {
                let repeat = PendingTransfer { has_receipt: true, is_repeat: true, ..pending(character, receipt) };
                self.waiting.insert(outbox.new_request(), repeat);
            }
        }
    }

    /// Asks about a receipt whose character is offline, so that the rules still learn the outcome.
    pub(crate) fn ask_for_absent(&mut self, character: EntityId, receipt: Receipt, outbox: &mut Outbox) {
        self.waiting.insert(outbox.new_request(), PendingTransfer { is_repeat: true, ..pending(character, receipt) });
    }

    /// Only a pass that ran to its end sends anything, so a panic leaves no half of a game's step in the ledger.
    pub(crate) fn send_due(&mut self, now: Duration, outbox: &mut Outbox) {
        let in_flight = self.waiting.values().filter(|waiting| waiting.is_in_flight && now < waiting.send_at).count();
        let mut due: Vec<_> = self.waiting.iter_mut().filter(|(_, waiting)| now >= waiting.send_at).collect();
        // Those that were never tried come first, so that none waits behind one that is stuck.
        due.sort_by_key(|(_, waiting)| waiting.send_at);
        for (&request, waiting) in due.into_iter().take(MAX_IN_FLIGHT.saturating_sub(in_flight)) {
            outbox.count(Count::LedgerRetries, (!waiting.send_at.is_zero()).into());
            waiting.send_at = now + STORE_PATIENCE;
            waiting.is_in_flight = true;
            let transfer = TransferRequest::new(waiting.transfer.clone(), waiting.nonce, Some(waiting.entity));
            outbox.push(Event::Store(request, Request::Transfer(Box::new(transfer))));
        }
    }

    pub(crate) fn handle_reply(
        &mut self,
        now: Duration,
        request: u64,
        reply: Option<Reply>,
        simulation: &mut Recorded,
        outbox: &mut Outbox,
    ) {
        let Some(Reply::Transferred(outcome, balances)) = reply else {
            if let Some(waiting) = self.waiting.get_mut(&request) {
                waiting.send_at = now + RETRY;
                waiting.is_in_flight = false;
            }
            return;
        };
        let Some(waiting) = self.waiting.remove(&request) else { return };
        let PendingTransfer { entity, transfer, nonce, has_receipt, is_repeat, .. } = waiting;
        if !is_repeat {
            outbox.count(if outcome == Outcome::Done { Count::LedgerCommits } else { Count::LedgerRefusals }, 1);
        }
        share_balances(&balances, |character, effect| simulation.post(character, effect));
        if has_receipt {
            simulation.post(entity, Effect::Redeemed(Receipt { transfer, nonce }, outcome));
        } else {
            simulation.post(entity, Effect::Settled(transfer, outcome));
        }
    }
}

/// Tells each character of a transfer what it now has.
pub(super) fn share_balances(balances: &[(EntityId, Balance)], mut tell: impl FnMut(EntityId, Effect)) {
    for group in balances.chunk_by(|a, b| a.0 == b.0) {
        tell(group[0].0, Effect::Balances(group.iter().map(|(_, balance)| balance.clone()).collect()));
    }
}

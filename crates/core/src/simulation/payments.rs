//! Keeps each payment in its entity until the rules have been told how it ended.

use bytes::Bytes;
use rand::Rng;
use tickmesh_wire::EntityId;

use super::rules::Hook;
use super::{Entity, Output, Simulation};
use crate::format::ledger::Outcome;
use crate::format::payment::{Payment, Pending, PendingPayment};
use crate::tally::Count;

/// Payments and messages that are pending for one entity. One more is refused as busy.
pub(super) const MAX_PENDING: usize = 256;

/// Takes a payment of an own entity's. Even a refusal is kept, so that no crash can make the rules miss it.
pub(super) fn begin(simulation: &mut Simulation, id: EntityId, payment: Payment, message: Bytes) {
    let checked = simulation.rules.check_payment(&payment);
    // The database's numbers are signed.
    let nonce = simulation.unique_ids.next_u64() >> 1;
    let Some(entity) = simulation.scene.own_mut(id) else { return };
    let payment = match checked {
        Err(problem) => {
            simulation.mistakes.note(problem);
            Err(Outcome::Invalid)
        }
        Ok(()) if simulation.is_ledger_busy || entity.pending.len() >= MAX_PENDING => Err(Outcome::Busy),
        Ok(()) => Ok(payment),
    };
    entity.pending.push(Pending::Payment(PendingPayment { nonce, payment, message }));
    simulation.outputs.push(Output::Pending(id));
}

/// Whether the rules could be told of a payment. One that they could not waits for a build that reads its message.
pub(crate) fn can_conclude(simulation: &Simulation, pending: &PendingPayment) -> bool {
    let problem = simulation.rules.check_message(&pending.message).err();
    if let Some(why) = &problem {
        simulation.mistakes.note(format!("a saved payment waits, since its message does not decode: {why}"));
    }
    problem.is_none()
}

/// Takes some of what is pending for an own entity.
pub(super) fn take_pending(simulation: &mut Simulation, id: EntityId, nonces: &[u64]) -> Vec<Pending> {
    let take = |entity: &mut Entity| entity.pending.extract_if(.., |it| nonces.contains(&it.nonce())).collect();
    simulation.scene.own_mut(id).map(take).unwrap_or_default()
}

pub(crate) fn tell_rules(simulation: &mut Simulation, id: EntityId, pending: &PendingPayment, outcome: Outcome) {
    simulation.tally.add(if outcome == Outcome::Done { Count::LedgerCommits } else { Count::LedgerRefusals }, 1);
    simulation.run(Hook::Paid(id, &pending.message, outcome));
}

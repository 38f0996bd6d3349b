//! An entity's messages to and from shared actors, and its lists of what it listens to.

use bytes::Bytes;
use rand::Rng;
use tickmesh_wire::EntityId;

use super::payments::MAX_PENDING;
use super::rules::Hook;
use super::{Entity, Output, Simulation, audiences, news, views};
use crate::format::actor::{Address, Body, MessageId, Refusal, Refused, StoredMessage};
use crate::format::contacts::{ContactChange, Contacts, Watched};
use crate::format::effect::Effect;
use crate::format::payment::Pending;

/// Topics that one player subscribes to, and actors that it watches.
const MAX_LISTED: usize = 64;
const MAX_IGNORED: usize = 256;

/// Those of an own entity.
pub(super) fn of(simulation: &mut Simulation, id: EntityId) -> Option<&mut Contacts> {
    Some(simulation.scene.own_mut(id)?.contacts.get_or_insert_default())
}

pub(super) fn change(simulation: &mut Simulation, id: EntityId, change: ContactChange) {
    let Some(contacts) = of(simulation, id) else { return };
    match change {
        ContactChange::Tell(to, message) => return tell(simulation, id, to, message),
        ContactChange::Mute(until) => contacts.standing.muted_until = until,
        ContactChange::Ignore(other, is_ignored) => {
            let ignored = &mut contacts.standing.ignored;
            audiences::set_listed(ignored, other, is_ignored);
            ignored.drain(..ignored.len().saturating_sub(MAX_IGNORED));
        }
        ContactChange::Subscribe(topic, is_on)
            if !is_on || contacts.topics.len() < MAX_LISTED || contacts.topics.contains(&topic) =>
        {
            audiences::set_listed(&mut contacts.topics, topic, is_on);
        }
        ContactChange::Watch(address, false) => contacts.watched.retain(|watched| watched.address != address),
        ContactChange::Watch(address, true) if contacts.watched.iter().any(|watched| watched.address == address) => {}
        ContactChange::Watch(address, true) if contacts.watched.len() < MAX_LISTED => {
            contacts.watched.push(Watched { address, version: None, hash: 0 });
        }
        _ => simulation.mistakes.note(format!("the rules gave a player over {MAX_LISTED} topics, or actors to watch")),
    }
    enlist(simulation, id);
}

/// Has an own entity hear its topics, and see the actors that it watches.
pub(super) fn enlist(simulation: &mut Simulation, id: EntityId) {
    news::subscribe(simulation, id);
    views::watch(simulation, id);
}

fn tell(simulation: &mut Simulation, id: EntityId, to: Address, message: Bytes) {
    let mut message_id = MessageId::new(simulation.time(), simulation.unique_ids.next_u64());
    let checked = simulation.rules.shared().check_message(&to, &message);
    let is_ledger_busy = simulation.is_ledger_busy;
    let Some(Entity { contacts: Some(contacts), pending, .. }) = simulation.scene.own_mut(id) else { return };
    let why = match checked {
        Err(problem) => {
            simulation.mistakes.note(problem.clone());
            Refusal::Invalid(problem)
        }
        Ok(()) if is_ledger_busy || pending.len() >= MAX_PENDING => Refusal::Busy,
        Ok(()) => {
            message_id.at_us = message_id.at_us.max(contacts.standing.last_sent_us.saturating_add(1));
            contacts.standing.last_sent_us = message_id.at_us;
            let (from, body) = (Address::of(id), Body::Message(message));
            pending.push(Pending::Sent(StoredMessage { to, id: message_id, from, body }));
            return simulation.outputs.push(Output::Pending(id));
        }
    };
    simulation.post(id, Effect::NotSent(Refused::new(to, message, why)));
}

/// Gives an own entity a stored message. Returns false if that must wait.
pub(crate) fn deliver(simulation: &mut Simulation, id: EntityId, message: StoredMessage) -> bool {
    if let Body::Message(bytes) = &message.body
        && let Err(why) = simulation.rules.check_message(bytes)
    {
        simulation.mistakes.note(format!("a stored message waits, since it does not decode: {why}"));
        return false;
    }
    let Some(entity) = simulation.scene.own_mut(id) else { return false };
    // First, since the hook may despawn it.
    entity.pending.push(Pending::Handled(message.id));
    simulation.outputs.push(Output::Pending(id));
    match message.body {
        Body::Message(bytes) => simulation.affect(id, Effect::Message(bytes)),
        Body::Refused(refused) => simulation.run(Hook::Refused(id, &refused)),
        Body::Mute(until) => change(simulation, id, ContactChange::Mute(until)),
        Body::Timer(_) | Body::Command(_) | Body::Answer(_) => {}
    }
    true
}

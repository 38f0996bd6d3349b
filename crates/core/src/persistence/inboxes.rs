//! Fetches the messages that wait for a zone's entities, and the actors that its players watch.
//!
//! No message is handled twice, since only one poll is under way, and it leaves out an entity until the database has
//! confirmed the removal of all that the entity has handled.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tickmesh_wire::EntityId;

use super::transfers::RETRY;
use crate::format::Epoch;
use crate::format::actor::{Address, StoredMessage};
use crate::format::actor_storage::{MAX_LOADED, StoredActor};
use crate::format::effect::Effect;
use crate::format::payment::Pending;
use crate::format::storage::{Poll, Polled, Reply, Request};
use crate::hosting::{Outbox, STORE_PATIENCE};
use crate::panics::catch_panic;
use crate::simulation::{Change, Recorded, Simulation};

/// News of a message or a view may be lost, so everything is asked for this often.
const INTERVAL: Duration = Duration::from_secs(5);
/// So may news of what an actor has paid a player, which is dearer to ask for.
const BALANCE_INTERVAL: Duration = Duration::from_secs(30);
const MAX_ENTITIES: usize = 1_024;
const MAX_COMPARED: usize = 256;
/// Their states are decoded within a tick.
const MAX_ACTORS: usize = 128;
/// Messages that one entity is given at once, which leaves it room for its own payments and messages.
const MAX_AT_ONCE: usize = 64;

struct Asked {
    request: u64,
    until: Duration,
    /// An entity that has been away since has another epoch, and may have handled its messages there.
    entities: BTreeMap<EntityId, Epoch>,
    actors: Vec<Address>,
}

#[derive(Default)]
pub(crate) struct Inboxes {
    entities: BTreeSet<EntityId>,
    actors: BTreeSet<Address>,
    wants_others: bool,
    asked: Option<Asked>,
    retry_at: Duration,
    sweep_at: Duration,
    /// Whose balances have yet to be compared in this round, and when the next begins.
    uncompared: Vec<EntityId>,
    compare_at: Duration,
}

impl Inboxes {
    pub(crate) fn note_entities(&mut self, ids: impl IntoIterator<Item = EntityId>) {
        self.entities.extend(ids);
    }

    pub(crate) fn note_actor(&mut self, address: Address) {
        self.actors.insert(address);
    }

    pub(crate) fn awaits(&self, request: u64) -> bool {
        self.asked.as_ref().is_some_and(|asked| asked.request == request)
    }

    pub(crate) fn send_due(&mut self, now: Duration, simulation: &Simulation, outbox: &mut Outbox) {
        if let Some(asked) = self.asked.take_if(|asked| now > asked.until) {
            self.ask_again(asked);
        }
        if self.asked.is_some() || now < self.retry_at || !simulation.rules().has_shared_state() {
            return;
        }
        if now >= self.sweep_at {
            self.sweep_at = now + INTERVAL;
            self.wants_others = true;
            self.entities.extend(simulation.players().ids());
            self.actors.extend(simulation.views().watched().cloned());
        }
        if now >= self.compare_at {
            self.compare_at = now + BALANCE_INTERVAL;
            self.uncompared = simulation.players().ids();
        }
        let players = self.uncompared.split_off(self.uncompared.len().saturating_sub(MAX_COMPARED));
        let balances: Vec<_> =
            players.into_iter().filter_map(|id| Some((id, simulation.players().get(id)?.balance_versions()))).collect();
        let entities = self.take_ready_entities(simulation);
        let actors: Vec<_> = std::iter::from_fn(|| self.actors.pop_first()).take(MAX_ACTORS).collect();
        if entities.is_empty() && actors.is_empty() && balances.is_empty() && !self.wants_others {
            return;
        }
        let with_version = |address: &Address| (address.clone(), simulation.views().version(address).unwrap_or(0));
        let request = outbox.ask_store(Request::Poll(Poll {
            entities: entities.keys().copied().collect(),
            wants_others: std::mem::take(&mut self.wants_others),
            actors: actors.iter().map(with_version).collect(),
            balances,
        }));
        self.asked = Some(Asked { request, until: now + STORE_PATIENCE, entities, actors });
    }

    fn take_ready_entities(&mut self, simulation: &Simulation) -> BTreeMap<EntityId, Epoch> {
        let mut ready = BTreeMap::new();
        self.entities.retain(|&id| {
            let Some(entity) = simulation.scene().own(id) else { return false };
            let must_wait =
                ready.len() >= MAX_ENTITIES || entity.pending.iter().any(|it| matches!(it, Pending::Handled(_)));
            if !must_wait {
                ready.insert(id, entity.epoch);
            }
            must_wait
        });
        ready
    }

    fn ask_again(&mut self, asked: Asked) {
        self.entities.extend(asked.entities.into_keys());
        self.actors.extend(asked.actors);
    }

    pub(crate) fn handle_reply(
        &mut self,
        now: Duration,
        reply: Option<Reply>,
        simulation: &mut Recorded,
        outbox: &mut Outbox,
    ) {
        let Some(asked) = self.asked.take() else { return };
        let Some(Reply::Polled(Polled { messages, others, actors, balances })) = reply else {
            self.retry_at = now + RETRY;
            return self.ask_again(asked);
        };
        self.entities.extend(others);
        for (player, balances) in balances {
            simulation.apply(Change::Affect(player, Effect::Balances(balances)));
        }
        for (address, actor) in actors {
            simulation.apply(Change::ShowActor(address.clone(), actor.clone()));
        }
        for address in &asked.actors {
            if simulation.views().version(address).is_none() {
                simulation.apply(Change::ShowActor(address.clone(), StoredActor::default().clone()));
            }
        }
        let is_cut = messages.len() >= MAX_LOADED;
        let mut counts = BTreeMap::<_, usize>::new();
        for message in messages {
            let Some((&id, &epoch)) = message.to.entity().and_then(|id| asked.entities.get_key_value(&id)) else {
                continue;
            };
            let count = counts.entry(id).or_default();
            if *count >= MAX_AT_ONCE || simulation.scene().own(id).is_none_or(|entity| entity.epoch != epoch) {
                self.entities.insert(id);
            } else if deliver(id, message, simulation, outbox) {
                *count += 1;
            }
        }
        if is_cut && counts.values().any(|&count| count > 0) {
            self.entities.extend(asked.entities.into_keys());
        }
    }
}

/// A message that makes the rules panic is refused as the zone stops, or it would stop the next run too.
fn deliver(id: EntityId, message: StoredMessage, simulation: &mut Recorded, outbox: &mut Outbox) -> bool {
    catch_panic(|| simulation.deliver(id, message.clone())).unwrap_or_else(|text| {
        outbox.ask_store(Request::Refuse(Box::new(message)));
        std::panic::resume_unwind(Box::new(text))
    })
}

//! Asks the ledger what holders have, until it answers.

use std::collections::BTreeMap;
use std::time::Duration;

use super::transfers::{MAX_IN_FLIGHT, RETRY};
use crate::format::effect::Effect;
use crate::format::payment::Reading;
use crate::format::storage::{Reply, Request};
use crate::hosting::{Event, Outbox, STORE_PATIENCE};
use crate::simulation::Recorded;

/// Past it, a new one is refused.
const MAX_WAITING: usize = 8_192;

struct Waiting {
    reading: Reading,
    send_at: Duration,
}

/// By request, and so oldest first.
#[derive(Default)]
pub(crate) struct Readings(BTreeMap<u64, Waiting>);

impl Readings {
    pub(crate) fn take_image(&mut self) -> Vec<Reading> {
        std::mem::take(&mut self.0).into_values().map(|waiting| waiting.reading).collect()
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn awaits(&self, request: u64) -> bool {
        self.0.contains_key(&request)
    }

    pub(crate) fn begin(&mut self, reading: Reading, simulation: &mut Recorded, outbox: &mut Outbox) {
        if self.len() >= MAX_WAITING {
            return simulation.post(reading.entity, Effect::Refused(reading.message));
        }
        self.0.insert(outbox.new_request(), Waiting { reading, send_at: Duration::ZERO });
    }

    pub(crate) fn send_due(&mut self, now: Duration, outbox: &mut Outbox) {
        for (&request, waiting) in self.0.iter_mut().take(MAX_IN_FLIGHT) {
            if now >= waiting.send_at {
                waiting.send_at = now + STORE_PATIENCE;
                let ask = if waiting.reading.wants_uniques { Request::Uniques } else { Request::Balances };
                outbox.push(Event::Store(request, ask(waiting.reading.holder.clone())));
            }
        }
    }

    pub(crate) fn handle_reply(
        &mut self,
        now: Duration,
        request: u64,
        reply: Option<Reply>,
        simulation: &mut Recorded,
    ) {
        let Some(Waiting { reading, .. }) = self.0.remove(&request) else { return };
        let effect = match reply {
            Some(Reply::Balances(balances)) => {
                let held = balances.into_iter().filter(|balance| balance.amount > 0).map(|it| (it.item, it.amount));
                Effect::BalancesRead(held.collect(), reading.message)
            }
            Some(Reply::Uniques(uniques)) => Effect::UniquesRead(uniques, reading.message),
            _ => {
                self.0.insert(request, Waiting { reading, send_at: now + RETRY });
                return;
            }
        };
        simulation.post(reading.entity, effect);
    }
}

//! Keeps a client supplied with tokens to resume with.

use std::time::Duration;

use rand::rngs::ChaCha20Rng;
use rand::seq::IteratorRandom;
use tickmesh_wire::ServerId;
use tickmesh_wire::message::{Spare, ToClient};

use super::work::Terms;
use crate::format::directory::GatewayInfo;
use crate::format::player::SparesImage;
use crate::format::ticket::Ticket;

/// One for another gateway, and one more in case that one is gone too.
const SPARES: usize = 2;
/// Each costs 1.2 kB to replace.
const LIFETIME: Duration = Duration::from_secs(20 * 60);
/// Replaced this long before it expires, which is the longest grace period.
const RENEWAL: Duration = Duration::from_secs(10 * 60);

#[derive(Clone, Copy)]
struct Held {
    number: u32,
    gateway: ServerId,
    expires_at: Duration,
}

#[derive(Default)]
pub(super) struct Spares {
    last_number: u32,
    held: Vec<Held>,
}

impl Spares {
    pub(super) fn forget(&mut self, number: u32) {
        self.held.retain(|spare| spare.number != number);
    }

    /// Returns what to tell the client, whose gateway is `current`: at most one spare to drop, and one new one.
    pub(super) fn renew(
        &mut self,
        now: Duration,
        ticket: Ticket,
        current: ServerId,
        terms: &Terms,
        rng: &mut ChaCha20Rng,
    ) -> Vec<ToClient> {
        let gateways = &terms.directory.gateways;
        let mut messages = Vec::new();
        if let Some(number) = self.find_useless(now, current, gateways).filter(|_| !gateways.is_empty()) {
            self.forget(number);
            messages.push(ToClient::Revoke(number));
        }
        if self.held.len() < SPARES
            && let Some(gateway) = self.choose_gateway(current, gateways, rng)
        {
            let token = ticket.seal(gateway, now, LIFETIME, &terms.token_key, rng).to_unpadded().into();
            self.last_number = self.last_number.wrapping_add(1);
            self.held.push(Held { number: self.last_number, gateway: gateway.id, expires_at: now + LIFETIME });
            messages.push(ToClient::Spare(Spare { number: self.last_number, gateway: gateway.id, token }));
        }
        messages
    }

    fn find_useless(&self, now: Duration, current: ServerId, gateways: &[GatewayInfo]) -> Option<u32> {
        let is_listed = |id| gateways.iter().any(|gateway| gateway.id == id);
        if let Some(spare) = self.held.iter().find(|it| !is_listed(it.gateway) || now + RENEWAL > it.expires_at) {
            return Some(spare.number);
        }
        let has_other = self.held.iter().any(|spare| spare.gateway != current);
        let could_have_other = gateways.iter().any(|gateway| gateway.id != current);
        self.held.get(SPARES - 1).filter(|_| could_have_other && !has_other).map(|spare| spare.number)
    }

    /// Best is one for which it has no spare, of those one that it is not at, and of those one that browsers reach.
    fn choose_gateway<'a>(
        &self,
        current: ServerId,
        gateways: &'a [GatewayInfo],
        rng: &mut ChaCha20Rng,
    ) -> Option<&'a GatewayInfo> {
        let rank = |it: &GatewayInfo| {
            (self.held.iter().any(|spare| spare.gateway == it.id), it.id == current, it.web.is_none())
        };
        let best = gateways.iter().map(rank).min()?;
        gateways.iter().filter(|gateway| rank(gateway) == best).choose(rng)
    }
}

impl From<SparesImage> for Spares {
    fn from(image: SparesImage) -> Self {
        let held = image.held.into_iter().map(|(number, gateway, expires_at)| Held { number, gateway, expires_at });
        Self { last_number: image.next, held: held.collect() }
    }
}

impl From<Spares> for SparesImage {
    fn from(spares: Spares) -> Self {
        let held = spares.held.iter().map(|spare| (spare.number, spare.gateway, spare.expires_at));
        Self { next: spares.last_number, held: held.collect() }
    }
}

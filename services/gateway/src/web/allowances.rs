//! What one address may take of the HTTP side.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

/// A household, or a small venue behind one address.
const MAX_CONNECTIONS_PER_ADDRESS: usize = 64;
/// The same where addresses have no share of bytes, as behind a CDN. Even then one cannot take every place.
const MAX_CONNECTIONS_PER_PROXY: usize = 1_024;
const MAX_CONNECTIONS: usize = 8_192;
/// Addresses that are remembered. Past it, those with no connection are forgotten.
const MAX_ADDRESSES: usize = 100_000;
/// What the smallest answer counts as, so that requests are limited too.
const MIN_CHARGE_BYTES: u64 = 64 << 10;
const MINUTE: Duration = Duration::from_secs(60);

struct Usage {
    connections: usize,
    /// When all that it has taken will have been earned.
    paid_at: Instant,
}

#[derive(Default)]
struct Table {
    by_address: HashMap<IpAddr, Usage>,
    connections: usize,
}

#[derive(Clone)]
pub(super) struct Allowances {
    /// Zero if addresses have no share.
    bytes_per_minute: u64,
    table: Arc<Mutex<Table>>,
}

/// One open connection.
pub(super) struct Visitor {
    allowances: Allowances,
    address: IpAddr,
}

impl Allowances {
    pub(super) fn new(bytes_per_minute: u64) -> Self {
        Self { bytes_per_minute, table: Arc::default() }
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock().expect("no holder panics")
    }

    pub(super) fn admit(&self, now: Instant, from: IpAddr) -> Option<Visitor> {
        // One customer has a whole /64.
        let address = match from.to_canonical() {
            IpAddr::V6(ip) => Ipv6Addr::from_bits(ip.to_bits() >> 64 << 64).into(),
            ip => ip,
        };
        let table = &mut *self.table();
        if table.by_address.len() >= MAX_ADDRESSES {
            table.by_address.retain(|_, usage| usage.connections > 0);
        }
        let usage = table.by_address.entry(address).or_insert(Usage { connections: 0, paid_at: now });
        let most = if self.bytes_per_minute > 0 { MAX_CONNECTIONS_PER_ADDRESS } else { MAX_CONNECTIONS_PER_PROXY };
        if table.connections >= MAX_CONNECTIONS || usage.connections >= most {
            return None;
        }
        usage.connections += 1;
        table.connections += 1;
        Some(Visitor { allowances: self.clone(), address })
    }
}

impl Visitor {
    fn with_usage<T>(&self, work: impl FnOnce(&mut Usage) -> T) -> T {
        work(self.allowances.table().by_address.get_mut(&self.address).expect("it has a connection"))
    }

    /// How long until its address may ask again, if it may not now. An answer is never cut, so any pack can be had.
    pub(super) fn wait(&self, now: Instant) -> Option<Duration> {
        self.with_usage(|usage| usage.paid_at.checked_duration_since(now + MINUTE))
    }

    pub(super) fn charge(&self, now: Instant, bytes: u64) {
        if self.allowances.bytes_per_minute > 0 {
            let cost = MINUTE.mul_f64(bytes.max(MIN_CHARGE_BYTES) as f64 / self.allowances.bytes_per_minute as f64);
            self.with_usage(|usage| usage.paid_at = usage.paid_at.max(now) + cost);
        }
    }
}

impl Drop for Visitor {
    fn drop(&mut self) {
        self.with_usage(|usage| usage.connections -= 1);
        self.allowances.table().connections -= 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_has_64_connections_and_a_minutes_bytes_and_others_are_not_held_up() {
        let (allowances, now) = (Allowances::new(1 << 20), Instant::now());
        let [first, same_customer, other] =
            ["2001:db8::1", "2001:db8::2", "2001:db8:0:1::1"].map(|it| it.parse().unwrap());
        let mut visitors = Vec::from_iter(std::iter::from_fn(|| allowances.admit(now, first)));
        assert_eq!(visitors.len(), 64);
        assert!(allowances.admit(now, same_customer).is_none());

        visitors.pop().unwrap().charge(now, 3 << 20);
        let again = allowances.admit(now, same_customer).unwrap();
        assert_eq!(again.wait(now), Some(2 * MINUTE));
        assert_eq!(again.wait(now + 3 * MINUTE), None);
        assert_eq!(allowances.admit(now, other).unwrap().wait(now), None);
    }

    #[test]
    fn with_no_share_of_bytes_an_address_has_1_024_connections_of_8_192() {
        let (allowances, now) = (Allowances::new(0), Instant::now());
        let fill = |last| Vec::from_iter(std::iter::from_fn(|| allowances.admit(now, [10, 0, 0, last].into())));
        let visitors = [1, 2, 3, 4, 5, 6, 7, 8, 9].map(fill);
        visitors[0][0].charge(now, u64::MAX);
        assert_eq!((visitors[7].len(), visitors[8].len(), visitors[0][0].wait(now)), (1_024, 0, None));
    }
}

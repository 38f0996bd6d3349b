//! A seeded model of a bad network.

use std::collections::{BTreeMap, VecDeque};
use std::str::FromStr;
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// The IPv4 and UDP headers, which count against a rate.
const HEADER_BYTES: usize = 28;
/// A rate-limited link drops what would wait longer than this, as a bloated router does.
const MAX_QUEUE: Duration = Duration::from_secs(2);
/// Datagrams on their way in one direction. More are dropped.
const MAX_IN_FLIGHT: usize = 16_384;
/// How long a reordered datagram is held back: past the next, at the usual tick rate.
const REORDER_DELAY: Duration = Duration::from_millis(50);
const KEYS: &str = "rtt, jitter, loss, burst, dup, reorder, rate, outage or every";

/// What is wrong with a link's description.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{part:?} {problem}")]
pub struct InvalidLink {
    part: String,
    problem: String,
}

/// How a link treats datagrams, parsed from text such as `rtt=200ms,jitter=20ms,loss=40%`. The default is perfect.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Link {
    round_trip: Duration,
    jitter: Duration,
    loss: f64,
    burst: f64,
    duplication: f64,
    reordering: f64,
    rate_bit_s: Option<f64>,
    outage: Duration,
    every: Option<Duration>,
}

fn span(text: &str) -> Result<Duration, String> {
    let span = humantime::parse_duration(text).ok().filter(|span| span.as_secs() <= 3_600);
    span.ok_or_else(|| "needs a time of at most an hour, with its unit, such as 200ms".into())
}

fn number(text: Option<&str>, range: std::ops::RangeInclusive<f64>) -> Option<f64> {
    text?.trim().parse().ok().filter(|number| range.contains(number))
}

fn share(text: &str) -> Result<f64, String> {
    let percent = number(text.strip_suffix('%').or((text == "0").then_some(text)), 0.0..=100.0);
    Ok(percent.ok_or("needs a percentage from 0% to 100%")? / 100.0)
}

fn rate(text: &str) -> Result<f64, String> {
    let units = [("gbit", 1e9), ("mbit", 1e6), ("kbit", 1e3), ("bit", 1.0)];
    let text = text.trim_end_matches("/s");
    let rate = units.iter().find_map(|(unit, scale)| Some(number(text.strip_suffix(unit), 0.0..=1e12)? * scale));
    rate.filter(|&rate| rate >= 1e3).ok_or_else(|| "needs a rate of at least 1kbit, such as 64kbit or 2mbit".into())
}

impl Link {
    fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        match key {
            "rtt" => self.round_trip = span(value)?,
            "jitter" => self.jitter = span(value)?,
            "loss" => self.loss = share(value)?,
            "burst" => self.burst = number(Some(value), 1.0..=1e4).ok_or("needs a mean length from 1 to 10000")?,
            "dup" => self.duplication = share(value)?,
            "reorder" => self.reordering = share(value)?,
            "rate" => self.rate_bit_s = Some(rate(value)?),
            "outage" => self.outage = span(value)?,
            "every" => self.every = Some(span(value)?),
            _ => return Err(format!("is not known; give {KEYS}")),
        }
        Ok(())
    }
}

impl FromStr for Link {
    type Err = InvalidLink;

    fn from_str(text: &str) -> Result<Self, InvalidLink> {
        let (mut link, mut given) = (Self::default(), BTreeMap::new());
        let invalid = |part: &str, problem: String| InvalidLink { part: part.into(), problem };
        for part in text.split(',').map(str::trim).filter(|part| !part.is_empty()) {
            let lower = part.to_lowercase();
            let (key, value) =
                lower.split_once('=').ok_or_else(|| invalid(part, format!("is not key=value; the keys are {KEYS}")))?;
            link.set(key.trim(), value.trim()).map_err(|problem| invalid(part, problem))?;
            if given.insert(key.trim().to_owned(), part).is_some() {
                return Err(invalid(part, "repeats a key; give each once".into()));
            }
        }
        let is_periodic = link.every.is_some_and(|every| every > link.outage && !link.outage.is_zero());
        match (given.get("outage").or(given.get("every")), given.get("burst")) {
            (Some(part), _) if !is_periodic => {
                Err(invalid(part, "needs an outage and a longer period, as in outage=3s,every=20s".into()))
            }
            (_, Some(part)) if link.burst > 1.0 && link.loss < 1.0 && link.loss > link.burst * (1.0 - link.loss) => {
                Err(invalid(part, "is too short for that much loss; raise it".into()))
            }
            _ => Ok(link),
        }
    }
}

/// One direction of a link. Each datagram carries a `T`, such as where it is going.
pub struct Pipe<T> {
    /// How it treats the datagrams that come from now on.
    pub link: Link,
    pub(crate) longest_queue: Duration,
    rng: Xoshiro256PlusPlus,
    opened_at: Duration,
    is_losing: bool,
    busy_until: Duration,
    /// In the order in which they come out.
    in_flight: VecDeque<(Duration, T, Vec<u8>)>,
}

impl<T: Copy> Pipe<T> {
    /// Starts empty.
    pub fn new(now: Duration, link: Link, seed: u64) -> Self {
        let (longest_queue, is_losing, busy_until, in_flight) = Default::default();
        let rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        Self { link, longest_queue, rng, opened_at: now, is_losing, busy_until, in_flight }
    }

    fn loses(&mut self, now: Duration) -> bool {
        let Link { loss, burst, outage, every, .. } = self.link;
        // Gilbert's model: a run of losses ends with a chance of one in its mean length.
        let chance = match self.is_losing {
            _ if burst <= 1.0 || loss >= 1.0 => loss,
            true => 1.0 - 1.0 / burst,
            false => (loss / (burst * (1.0 - loss))).min(1.0),
        };
        self.is_losing = self.rng.random_bool(chance);
        let age = now.saturating_sub(self.opened_at).as_nanos();
        self.is_losing || every.is_some_and(|every| age % every.as_nanos() >= (every - outage).as_nanos())
    }

    /// Sends a datagram into it.
    pub fn push(&mut self, now: Duration, tag: T, bytes: Vec<u8>) {
        let mut leaves_at = now;
        if let Some(rate_bit_s) = self.link.rate_bit_s {
            let queue = self.busy_until.saturating_sub(now);
            self.longest_queue = self.longest_queue.max(queue);
            if queue > MAX_QUEUE {
                return;
            }
            leaves_at += queue + Duration::from_secs_f64(((bytes.len() + HEADER_BYTES) * 8) as f64 / rate_bit_s);
            self.busy_until = leaves_at;
        }
        if self.loses(now) {
            return;
        }
        let copy = self.rng.random_bool(self.link.duplication).then(|| bytes.clone());
        for bytes in copy.into_iter().chain([bytes]).take(MAX_IN_FLIGHT - self.in_flight.len()) {
            let Link { round_trip, jitter, reordering, .. } = self.link;
            let held = if self.rng.random_bool(reordering) { REORDER_DELAY } else { Duration::ZERO };
            let delay = (round_trip / 2 + jitter.mul_f64(self.rng.random_range(0.0..2.0))).saturating_sub(jitter);
            let at = leaves_at + delay + held;
            self.in_flight.insert(self.in_flight.partition_point(|(other, ..)| *other <= at), (at, tag, bytes));
        }
    }

    /// When the next datagram comes out.
    pub fn next_at(&self) -> Option<Duration> {
        self.in_flight.front().map(|(at, ..)| *at)
    }

    /// The next datagram that has come out.
    pub fn poll(&mut self, now: Duration) -> Option<(T, Vec<u8>)> {
        self.in_flight.pop_front_if(|(at, ..)| *at <= now).map(|(_, tag, bytes)| (tag, bytes))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Sends 100 bytes every 10 ms, and returns each arrival's number and delay in milliseconds.
    fn arrivals(link: &str, count: u32) -> Vec<(u32, f64)> {
        let (mut pipe, step) = (Pipe::new(Duration::ZERO, link.parse().unwrap(), 7), Duration::from_millis(10));
        (0..count).for_each(|number| pipe.push(step * number, number, vec![0; 100]));
        std::iter::from_fn(|| {
            let at = pipe.next_at()?;
            pipe.poll(at).map(|(number, _)| (number, (at - step * number).as_secs_f64() * 1e3))
        })
        .collect()
    }

    #[test]
    fn delay_is_half_the_round_trip_give_or_take_the_jitter() {
        let arrived = arrivals("rtt=200ms,jitter=20ms", 10_000);
        assert!(arrived.iter().all(|(_, delay)| (80.0..=120.0).contains(delay)));
        assert!((arrived.iter().map(|(_, delay)| delay).sum::<f64>() / 1e4 - 100.0).abs() < 1.0);
        assert!(!arrived.is_sorted_by_key(|(number, _)| number), "jitter never reordered");
    }

    #[test]
    fn bursty_loss_has_the_given_rate_and_length() {
        let arrived = arrivals("loss=10%,burst=4", 16_000);
        let (lost, runs) = (16_000 - arrived.len(), arrived.windows(2).filter(|w| w[1].0 > w[0].0 + 1).count());
        assert!((1_350..1_850).contains(&lost), "{lost}");
        assert!((3.5..4.5).contains(&(lost as f64 / runs as f64)));
    }

    #[test]
    fn loss_duplication_reordering_and_outages_take_their_share() {
        assert!((5_800..6_200).contains(&arrivals("loss=40%", 10_000).len()));
        assert!((10_900..11_100).contains(&arrivals("dup=10%", 10_000).len()));
        assert!((400..600).contains(&arrivals("reorder=5%", 10_000).iter().filter(|(_, ms)| *ms > 0.0).count()));
        assert_eq!(arrivals("outage=1s,every=4s", 800).len(), 600);
    }

    #[test]
    fn a_rate_limit_queues_and_then_drops() {
        let arrived = arrivals("rate=51.2kbit", 1_000);
        assert!((arrived[0].1 - 20.0).abs() < 0.01 && arrived.last().unwrap().1 > 1_990.0);
        assert!((595..605).contains(&arrived.len()), "{}", arrived.len());
    }

    #[test]
    fn at_most_16_384_datagrams_are_on_their_way_copies_included() {
        assert!(arrivals("rtt=1h", 17_000).into_iter().map(|(number, _)| number).eq(0..16_384));
        let mut pipe = Pipe::new(Duration::ZERO, Link::default(), 7);
        pipe.push(Duration::ZERO, (), Vec::new());
        pipe.link = "dup=100%".parse().unwrap();
        (0..9_000).for_each(|_| pipe.push(Duration::ZERO, (), Vec::new()));
        assert_eq!(std::iter::from_fn(|| pipe.poll(Duration::ZERO)).count(), 16_384);
    }

    #[test]
    fn a_wrong_link_names_the_bad_part() {
        for part in ["rtt=200", "loss=140%", "loss=NaN%", "lag=1s", "rate=0kbit", "burst=0", "outage=1s", "jitter"] {
            let error = format!("dup=1%,{part}").parse::<Link>().unwrap_err();
            assert_eq!(error.part, part, "{error}");
        }
        assert_eq!(" RTT = 200ms, Loss=40% ,".parse::<Link>(), "rtt=200ms,loss=40%".parse());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn whatever_parses_can_carry_datagrams(
            text in "((rtt|jitter|loss|burst|dup|reorder|rate|outage|every)=[0-9.e-]{1,4}(ms|s|y|%|kbit|)?,){1,3}",
        ) {
            if text.parse::<Link>().is_ok() {
                prop_assert!(arrivals(&text, 50).len() <= 100);
            }
        }
    }
}

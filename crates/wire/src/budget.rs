//! Decides how many bytes a link can take, from its delay alone: random loss says nothing about capacity.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Plausible;

/// Bytes a second, IP headers included. The start is 24 kbit/s, so that the thinnest supported link never floods.
const START_RATE: f64 = 3_000.0;
const MIN_RATE: f64 = 1_200.0;
/// The rate stops growing at this multiple of what is used, which leaves room for a burst and no more.
const HEADROOM: f64 = 3.0;
/// Standing delay beyond the link's own, and beyond its jitter, that counts as a queue.
const QUEUE_SECONDS: f64 = 0.04;
/// Delay is the least over this span, so that one late packet is no queue.
const DELAY_WINDOW: Duration = Duration::from_millis(150);
/// The link's own delay is the least over one to two of these, so that a new route is learnt.
const BASE_WINDOW: Duration = Duration::from_secs(10);
/// For this long after a queue the link counts as thin, and is probed gently.
const THIN_FOR: Duration = Duration::from_secs(8);
/// Delivery is measured over this span.
const DELIVERY_WINDOW: Duration = Duration::from_millis(500);
/// A queue that outlasts this many cuts is really a longer route.
const MAX_CUTS: u8 = 4;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Budget {
    rate: f64,
    tokens: f64,
    used_rate: f64,
    refilled_at: Duration,
    recent: VecDeque<(Duration, f64)>,
    jitter: f64,
    base: [f64; 2],
    base_until: Duration,
    delivered: VecDeque<(Duration, u32)>,
    cut_at: Option<Duration>,
    cuts: u8,
    has_queued: bool,
}

impl Budget {
    pub(crate) fn new(now: Duration) -> Self {
        Self {
            rate: START_RATE,
            tokens: 300.0,
            used_rate: START_RATE,
            refilled_at: now,
            recent: VecDeque::new(),
            // Until it has been measured, so that a jittery link is not taken for a thin one.
            jitter: 0.02,
            base: [f64::MAX; 2],
            base_until: now + BASE_WINDOW,
            delivered: VecDeque::new(),
            cut_at: None,
            cuts: 0,
            has_queued: false,
        }
    }

    pub(crate) fn rates(&self) -> (f64, f64) {
        (self.rate, self.used_rate)
    }

    pub(crate) fn has_queued(&self) -> bool {
        self.has_queued
    }

    pub(crate) fn is_thin(&self, now: Duration) -> bool {
        self.cut_at.is_some_and(|at| now < at + THIN_FOR)
    }

    /// The bytes that may be sent now. Negative after a packet that had to be larger.
    pub(crate) fn available(&mut self, now: Duration) -> f64 {
        let elapsed = now.saturating_sub(self.refilled_at).as_secs_f64();
        self.refilled_at = now;
        self.used_rate *= (1.0 - elapsed).max(0.0);
        self.tokens = (self.tokens + self.rate * elapsed).min((self.rate * 0.1).max(250.0).max(self.tokens));
        self.tokens
    }

    pub(crate) fn grant(&mut self, bytes: usize) {
        self.tokens += bytes as f64;
    }

    pub(crate) fn spend(&mut self, bytes: usize) {
        self.tokens = (self.tokens - bytes as f64).max(-(crate::MAX_DATAGRAM_BYTES as f64));
        self.used_rate += bytes as f64;
    }

    pub(crate) fn handle_delivered(&mut self, now: Duration, bytes: u32) {
        while self.delivered.pop_front_if(|(at, _)| *at + DELIVERY_WINDOW < now).is_some() {}
        self.delivered.push_back((now, bytes));
    }

    /// Takes the round trip of a packet that was sent at `sent_at`.
    pub(crate) fn handle_round_trip(&mut self, now: Duration, sent_at: Duration, seconds: f64) {
        let (last_at, last) = self.recent.back().copied().unwrap_or((now, seconds));
        // A filling queue only adds delay, so only a fall is taken as jitter.
        self.jitter += ((last - seconds).clamp(0.0, 0.1) * 2.0 - self.jitter) / 32.0;
        self.recent.push_back((now, seconds));
        while self.recent.len() > 3 && self.recent.pop_front_if(|(at, _)| *at + DELAY_WINDOW < now).is_some() {}
        if now > self.base_until {
            (self.base, self.base_until) = ([self.base[1], f64::MAX], now + BASE_WINDOW);
        }
        self.base[1] = self.base[1].min(seconds);

        let base = self.base[0].min(self.base[1]);
        let delay = self.recent.iter().map(|&(_, seconds)| seconds).fold(f64::MAX, f64::min);
        let queue = delay - base - 3.0 * self.jitter;
        if queue > QUEUE_SECONDS {
            // Packets sent before a cut had time to work say nothing about it.
            if self.cut_at.is_none_or(|at| sent_at > at + DELIVERY_WINDOW) {
                self.cut(now, queue, delay);
            }
        } else if queue < QUEUE_SECONDS / 2.0 {
            self.cuts = 0;
            if self.rate < self.used_rate * HEADROOM {
                // The longer since the last queue, the likelier that the link has grown, and the bolder the probe.
                let calm_s = self.cut_at.map_or(f64::MAX, |at| now.saturating_sub(at + THIN_FOR).as_secs_f64());
                let per_second = (0.08 + 0.01 * calm_s).min(0.25 / (base + 0.1));
                self.rate *= 1.0 + per_second * now.saturating_sub(last_at).as_secs_f64().min(0.2);
            }
        }
    }

    fn cut(&mut self, now: Duration, queue: f64, delay: f64) {
        (self.cuts, self.has_queued) = (self.cuts + 1, true);
        if self.cuts > MAX_CUTS {
            (self.base, self.cuts, self.cut_at) = ([delay; 2], 0, None);
            return;
        }
        let delivered: f64 = self.delivered.iter().map(|&(_, bytes)| f64::from(bytes)).sum();
        let capacity = (delivered / DELIVERY_WINDOW.as_secs_f64()).min(self.rate);
        self.rate = (capacity * (0.9 - queue).max(0.5)).max(MIN_RATE);
        self.tokens = self.tokens.min(0.0);
        self.cut_at = Some(now);
    }
}

impl Plausible for Budget {
    fn is_plausible(&self) -> bool {
        self.recent.iter().all(|(at, _)| at.is_plausible())
            && self.delivered.iter().all(|(at, _)| at.is_plausible())
            && self.cut_at.is_plausible()
            && self.cuts <= MAX_CUTS
    }
}

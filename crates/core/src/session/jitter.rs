//! Turns inputs that arrive late, twice or out of order into one input per tick, and never guesses one.

use std::collections::VecDeque;
use std::time::Duration;

use tickmesh_wire::input::{Input, InputHistory};
use tickmesh_wire::snapshot::{LEAD_STEPS, Pacing, SnapCause};
use tickmesh_wire::{InputNumber, Tick, TickRate};

use super::lateness::Lateness;
use crate::format::player::{BufferImage, Phase};
use crate::frame::{Step, Ticks};

/// Missed ticks that can be made up later. It is also how long a player is held still for a snap's echo.
const BANK: Duration = Duration::from_millis(500);
/// A link that loses packets in runs has a long lead, and now and then a run many times as long. So its bank grows by
/// this many leads, up to a limit that leaves the buffer room for the lead itself.
const BANKED_LEADS: f64 = 3.0;
const LARGEST_BANK: Duration = Duration::from_millis(1_400);
/// A client further ahead is snapped, which is kinder than playing inputs this old.
const CAPACITY: Duration = Duration::from_secs(2);
/// The lead is averaged over about this long.
const SMOOTHING_S: f64 = 0.15;

/// A request for the steps of a pass.
pub(super) struct Collect {
    pub(super) ticks: Ticks,
    /// The number of the character's last snap.
    pub(super) snap: u8,
    /// Zero lets the buffer adapt.
    pub(super) fixed_depth: u16,
    pub(super) is_flying: bool,
}

/// The buffer's state after a pass.
#[derive(Debug, Default, Clone, Copy)]
pub(super) struct Progress {
    pub(super) snap: u8,
    /// The last input stepped since that snap.
    pub(super) stepped: Option<InputNumber>,
    pub(super) waiting: u16,
    pub(super) banked: u16,
    pub(super) drifted: bool,
    pub(super) pacing: Pacing,
    pub(super) starved: u32,
    pub(super) recovered: u32,
}

#[derive(Debug)]
pub(super) struct JitterBuffer {
    rate: TickRate,
    phase: Phase,
    snap: Option<u8>,
    /// No tick is used twice, even by two zones whose clocks differ.
    next_tick: Tick,
    /// The number of the queue's first input.
    next: InputNumber,
    queue: VecDeque<Input>,
    bank: i64,
    /// How many ticks before it is due a packet's newest input arrives, if the bank were spent.
    lead: f64,
    lateness: Lateness,
    resync: u8,
    has_stepped: bool,
    drifted: bool,
    is_flying: bool,
    was_starved: bool,
    starved_ticks: u32,
    recovered: u32,
}

impl JitterBuffer {
    pub(super) fn new(rate: TickRate, next_tick: Tick) -> Self {
        Self {
            rate,
            phase: Phase::AwaitingEcho(0),
            snap: None,
            next_tick,
            next: InputNumber::FIRST,
            queue: VecDeque::new(),
            bank: 0,
            lead: 0.0,
            lateness: Lateness::new(rate),
            resync: 0,
            has_stepped: false,
            drifted: false,
            is_flying: false,
            was_starved: false,
            starved_ticks: 0,
            recovered: 0,
        }
    }

    pub(super) fn handle_inputs(&mut self, now: Duration, history: &InputHistory) {
        if Some(history.snap_echo) != self.snap
            || history.inputs.is_empty()
            || matches!(self.phase, Phase::Overrun | Phase::Lost)
        {
            return;
        }
        let is_echo = matches!(self.phase, Phase::AwaitingEcho(_));
        if is_echo {
            // After a drift the client's backlog starts from a state that is gone, so playing it would only add delay.
            // A ship does not drift, and its flight is one unbroken path.
            let kept = if self.drifted && !self.is_flying { 1 } else { history.inputs.len() as i64 };
            // Clear of zero, so that any numbering of the client's has room on both sides.
            self.next = (InputNumber::FIRST + (1 << 16)).expand(history.newest) - (kept - 1);
            self.phase = Phase::Filling;
        }
        let end = self.next + self.queue.len() as i64;
        let newest = end.expand(history.newest);
        // Nothing new, or a gap that this packet's history does not reach across.
        let Some(new) = usize::try_from(newest - end + 1).ok().and_then(|count| history.inputs.get(..count)) else {
            return;
        };
        if new.is_empty() {
            return;
        }
        if (self.queue.len() + new.len()) as i64 > self.rate.ticks_in(CAPACITY).max(32) {
            self.phase = Phase::Overrun;
            return;
        }
        self.queue.extend(new.iter().rev());

        let restarted = std::mem::replace(&mut self.resync, history.resync) != history.resync || is_echo;
        if restarted {
            self.bank = 0;
        }
        let due_tick = self.next_tick + (newest - self.next) - self.bank;
        let lead = due_tick.0 as f64 - self.rate.fractional(now);
        if restarted {
            self.lead = lead;
            return;
        }
        self.recovered = self.recovered.saturating_add(new.len() as u32 - 1);
        for behind in 0..new.len() {
            self.lateness.add(behind as f64 + self.lead - lead);
        }
        self.lead += (lead - self.lead) * (new.len() as f64 * self.rate.seconds() / SMOOTHING_S).min(0.5);
    }

    pub(super) fn starved_ticks(&self) -> u32 {
        self.starved_ticks
    }

    /// Gives `emit` each step that is due.
    pub(super) fn collect(&mut self, request: &Collect, mut emit: impl FnMut(Tick, Step)) -> Progress {
        let bank_limit = self.rate.ticks_in(BANK);
        // It may have come from another server, and no zone would catch a panic here.
        self.bank = self.bank.clamp(0, self.rate.ticks_in(LARGEST_BANK) + 1);
        if self.snap.replace(request.snap) != Some(request.snap) {
            self.drifted = self.phase == Phase::Lost;
            self.phase = Phase::AwaitingEcho(if self.drifted { bank_limit } else { 0 });
            self.bank = 0;
            self.has_stepped = false;
            self.is_flying = request.is_flying;
            self.queue.clear();
        }
        // Ticks that passed during a move, or that the zone skipped. What is not banked, the client takes as a pause.
        let missed = (request.ticks.first - self.next_tick).max(0);
        let banked = if self.phase == Phase::Running { missed.min(bank_limit / 2 - self.bank).max(0) } else { 0 };
        self.bank += banked;
        self.next_tick += missed;
        self.lead += (missed - banked) as f64;

        let target =
            if request.fixed_depth > 0 { f64::from(request.fixed_depth) - 0.5 } else { self.lateness.target() };
        let starved_before = self.starved_ticks;
        let mut depth = self.queue.len();
        while self.next_tick <= request.ticks.last {
            let tick = self.next_tick;
            self.next_tick += 1;
            depth = self.queue.len();
            self.run_tick(target, bank_limit, |step| emit(tick, step));
        }
        let pacing = Pacing {
            depth: depth as u16,
            lead_error: if self.phase == Phase::Running {
                ((self.lead - target) * LEAD_STEPS).round() as i16
            } else {
                0
            },
            resync_echo: self.resync,
            starved_ticks: self.starved_ticks,
        };
        Progress {
            snap: request.snap,
            stepped: (self.has_stepped && self.phase != Phase::Lost).then(|| self.next - 1),
            waiting: self.queue.len() as u16,
            banked: self.bank as u16,
            drifted: self.drifted,
            pacing,
            starved: self.starved_ticks - starved_before,
            recovered: std::mem::take(&mut self.recovered),
        }
    }

    fn run_tick(&mut self, target: f64, bank_limit: i64, mut emit: impl FnMut(Step)) {
        match self.phase {
            Phase::AwaitingEcho(waited) if waited < bank_limit => self.phase = Phase::AwaitingEcho(waited + 1),
            Phase::AwaitingEcho(_) | Phase::Lost => {
                self.drifted = true;
                self.starved_ticks = self.starved_ticks.saturating_add(self.was_starved.into());
                emit(Step::Idle);
            }
            Phase::Overrun => {
                self.phase = Phase::Lost;
                emit(Step::Lost(SnapCause::Overrun));
            }
            Phase::Filling if self.lead < target => self.lead += 1.0,
            Phase::Filling | Phase::Running if self.queue.is_empty() => {
                self.starved_ticks = self.starved_ticks.saturating_add(1);
                self.bank += 1;
                self.was_starved = true;
                let earned = bank_limit + (BANKED_LEADS * self.lateness.needed()) as i64;
                if self.bank > earned.min(self.rate.ticks_in(LARGEST_BANK)) {
                    self.phase = Phase::Lost;
                    emit(Step::Lost(SnapCause::Starved));
                }
            }
            Phase::Filling | Phase::Running => {
                self.phase = Phase::Running;
                self.has_stepped = true;
                self.was_starved = false;
                // While the buffer is short of its target, a banked tick is worth more as depth.
                let spends =
                    self.bank > 0 && self.queue.len() > 1 && self.lead + self.bank as f64 - 1.0 >= target - 0.25;
                self.bank -= i64::from(spends);
                for input in self.queue.drain(..=usize::from(spends)) {
                    emit(Step::Input(self.next, input));
                    self.next += 1;
                }
            }
        }
    }
}

impl From<BufferImage> for JitterBuffer {
    fn from(image: BufferImage) -> Self {
        Self {
            rate: image.rate,
            phase: image.phase,
            snap: image.snap,
            next_tick: image.next_tick,
            next: image.next,
            queue: image.queue,
            bank: image.bank,
            lead: image.lead,
            lateness: image.lateness.into(),
            resync: image.resync,
            has_stepped: image.has_stepped,
            drifted: image.drifted,
            is_flying: image.is_flying,
            was_starved: image.was_starved,
            starved_ticks: image.starved_ticks,
            recovered: image.recovered,
        }
    }
}

impl From<JitterBuffer> for BufferImage {
    fn from(buffer: JitterBuffer) -> Self {
        Self {
            rate: buffer.rate,
            phase: buffer.phase,
            snap: buffer.snap,
            next_tick: buffer.next_tick,
            next: buffer.next,
            queue: buffer.queue,
            bank: buffer.bank,
            lead: buffer.lead,
            lateness: buffer.lateness.into(),
            resync: buffer.resync,
            has_stepped: buffer.has_stepped,
            drifted: buffer.drifted,
            is_flying: buffer.is_flying,
            was_starved: buffer.was_starved,
            starved_ticks: buffer.starved_ticks,
            recovered: buffer.recovered,
        }
    }
}

//! Whether a zone holds its tick, and what it gives up while it does not.

use std::time::Duration;

use crate::session::Relief;

const WINDOW: Duration = Duration::from_millis(500);
/// A window is bad if fewer of its ticks than this had a whole pass of their own.
const HELD_SHARE: f64 = 0.85;
/// A step is taken, or taken back, after this many windows in a row, so that one stall is no overload.
const WINDOWS_TO_STEP: u32 = 2;
/// A step that had to be taken again as soon as it was taken back lasts this many, so that it flaps less.
const WINDOWS_AFTER_RELAPSE: u32 = 5;

#[derive(Default)]
pub(super) struct Strain {
    window_ends_at: Duration,
    passes: u32,
    ticks: i64,
    /// How many windows in a row have been like the last, since the last step.
    run: u32,
    was_bad: bool,
    /// Whether no window has been good since a step was taken back, and whether the last step was taken then.
    is_on_trial: bool,
    has_relapsed: bool,
    relief: Relief,
}

impl Strain {
    pub(super) fn relief(&self) -> Relief {
        self.relief
    }

    /// Takes a pass for which so many ticks were due. It is whole if no group of sessions was too far behind to take
    /// part.
    pub(super) fn handle_pass(&mut self, now: Duration, ticks: i64, is_whole: bool) {
        self.passes += u32::from(is_whole);
        self.ticks += ticks;
        if now < self.window_ends_at {
            return;
        }
        let is_bad = f64::from(self.passes) < HELD_SHARE * self.ticks as f64;
        self.run = if is_bad == self.was_bad { self.run + 1 } else { 1 };
        self.was_bad = is_bad;
        self.is_on_trial &= is_bad;
        self.window_ends_at = now + WINDOW;
        (self.passes, self.ticks) = (0, 0);
        if self.run == if self.has_relapsed && !is_bad { WINDOWS_AFTER_RELAPSE } else { WINDOWS_TO_STEP } {
            self.step(is_bad);
        }
    }

    fn step(&mut self, is_bad: bool) {
        let step = if is_bad { self.relief as usize + 1 } else { (self.relief as usize).saturating_sub(1) };
        let relief = Relief::from_repr(step).unwrap_or(self.relief);
        self.has_relapsed = is_bad && self.is_on_trial;
        self.is_on_trial = relief < self.relief;
        self.relief = relief;
        self.run = 0;
    }
}

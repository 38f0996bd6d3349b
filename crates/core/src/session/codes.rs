//! Encodes an entity once in a pass for each baseline, however many of a group's clients are sent it.

use std::hint::black_box;

use tickmesh_wire::bits::BitWriter;
use tickmesh_wire::entity::EntityState;
use tickmesh_wire::{Tick, TickRate};

use crate::frame::Frame;

/// The records of more entities than this do not stay in the cache from one pass to the next.
const MANY: usize = 2_000;

/// Where an encoded state is among the [`Codes`]. The default is empty, which no state is.
#[derive(Debug, Default, Clone, Copy)]
pub(super) struct Code {
    start: u32,
    end: u32,
}

impl Code {
    pub(super) fn bits(self) -> usize {
        (self.end - self.start) as usize
    }
}

/// A public update of the entity that has this stamp.
#[derive(Debug, Default, Clone, Copy)]
pub(super) struct Memo {
    stamp: u32,
    /// How many ticks before the frame's its record is.
    pub(super) age: i32,
    pub(super) code: Code,
}

/// The states that this pass has encoded.
#[derive(Default)]
pub(super) struct Codes {
    tick: Tick,
    /// Each code follows a set bit, which is all that most updates need before it.
    bits: BitWriter,
    /// A row for how many ticks ago the baseline is, with whole states first. Each is by place in the frame.
    memos: Vec<Vec<Memo>>,
    /// The row and the place of each memo that is in use.
    filled: Vec<(usize, usize)>,
}

impl Codes {
    pub(super) fn begin_pass(&mut self, frame: &Frame) {
        self.tick = frame.tick();
        self.bits.clear();
        let mut counts = vec![0; self.memos.len()];
        for (row, place) in self.filled.drain(..) {
            self.memos[row][place] = Memo::default();
            counts[row] += 1;
        }
        let entities = frame.glances().len();
        for row in (0..counts.len()).filter(|&row| counts[row] > MANY.max(entities / 2)) {
            // In a tight loop the records' cache misses overlap. Between snapshots each would be waited for.
            black_box((0..entities).filter_map(|place| frame.track(place).peek(row)).max());
        }
    }

    /// The row for a baseline, unless a neighbour's clock has put that in the future.
    #[inline]
    fn row(&self, baseline: Option<Tick>) -> Option<usize> {
        baseline.map_or(Some(0), |at| usize::try_from(self.tick - at).ok().filter(|&ago| ago > 0))
    }

    /// A public update, if another client has been sent it. This reads nothing of the frame.
    #[inline]
    pub(super) fn recall(&self, place: usize, stamp: u32, baseline: Option<Tick>) -> Option<Memo> {
        let memo = *self.memos.get(self.row(baseline)?)?.get(place)?;
        (memo.stamp == stamp && memo.code.bits() > 0).then_some(memo)
    }

    /// An entity's latest record, whole or from a recent baseline. `None` if the record of that is not held.
    /// `shown` has a bit for each owner-only field that its client sees.
    pub(super) fn encode(
        &mut self,
        frame: &Frame,
        place: usize,
        baseline: Option<Tick>,
        shown: u32,
        rate: TickRate,
    ) -> Option<Code> {
        let glance = &frame.glances()[place];
        let track = frame.track(place);
        // While no field changes, its owner is sent what everyone is.
        let is_private = shown != 0 && baseline.is_none_or(|at| at < track.fields_since());
        if !is_private && let Some(memo) = self.recall(place, glance.stamp, baseline) {
            return Some(memo.code);
        }
        let latest = track.latest()?;
        self.bits.flag(true);
        let start = self.bits.len_bits() as u32;
        if let Some(at) = baseline {
            let base = track.at(at)?;
            let span = (latest.tick - base.tick) as u16;
            if is_private {
                latest.showing(shown).write_delta(&base.showing(shown), span, rate, &mut self.bits);
            } else {
                latest.state.write_delta(&base.state, span, rate, &mut self.bits);
            }
        } else if is_private {
            latest.showing(shown).write_delta(&EntityState::default(), 0, rate, &mut self.bits);
        } else {
            latest.state.write_delta(&EntityState::default(), 0, rate, &mut self.bits);
        }
        let code = Code { start, end: self.bits.len_bits() as u32 };
        if !is_private && let Some(row) = self.row(baseline) {
            self.remember(row, place, Memo { stamp: glance.stamp, age: (self.tick - glance.tick) as i32, code });
        }
        Some(code)
    }

    fn remember(&mut self, row: usize, place: usize, memo: Memo) {
        if row >= self.memos.len() {
            self.memos.resize(row + 1, Vec::new());
        }
        let memos = &mut self.memos[row];
        if place >= memos.len() {
            memos.resize(place + 1, Memo::default());
        }
        memos[place] = memo;
        self.filled.push((row, place));
    }

    /// Writes a code with the flag of an update that is like the one before it.
    #[inline]
    pub(super) fn write_repeated(&self, code: Code, writer: &mut BitWriter) {
        writer.copy(&self.bits, code.start as usize - 1..code.end as usize);
    }

    #[inline]
    pub(super) fn write(&self, code: Code, writer: &mut BitWriter) {
        writer.copy(&self.bits, code.start as usize..code.end as usize);
    }
}

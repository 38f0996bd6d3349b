//! A page at one tick, encoded for all who are sent it.

use std::sync::Arc;

use glam::Vec3;
use tickmesh_wire::Tick;
use tickmesh_wire::bits::BitWriter;
use tickmesh_wire::crowd::{Page, Seat, Stride};

use crate::format::audience::Visibility;

/// Who may be sent a page, and what its places are relative to. All its members have the same.
#[derive(Debug, Default, Clone, PartialEq)]
pub(super) struct Sort {
    pub(super) visibility: Visibility,
    pub(super) platform: Option<u16>,
}

/// What an edition says beside its bits.
#[derive(Debug, Default, Clone)]
pub(super) struct Masthead {
    pub(super) number: u16,
    pub(super) tick: Tick,
    /// Of the edition before.
    pub(super) last_tick: Tick,
    /// Of the page's first edition. An ack of something earlier was of another page.
    pub(super) first_tick: Tick,
    pub(super) sort: Sort,
    /// The least and the greatest corner of its members in the world.
    pub(super) bounds: (Vec3, Vec3),
}

pub(super) struct Edition {
    masthead: Masthead,
    /// The one that changed last comes first, so what a client lacks is a run from the start.
    seats: BitWriter,
    /// For each seat there, when it changed and where it ends.
    changes: Vec<(Tick, usize)>,
    strides: BitWriter,
    /// The same strides for a client that has the edition before, if they are shorter so.
    steps: Option<BitWriter>,
    usual_bits: usize,
}

impl Edition {
    /// Each seat has its number, and the tick at which it last changed.
    pub(super) fn new(
        masthead: Masthead,
        mut seats: Vec<(usize, Seat, Tick)>,
        strides: &[Stride],
        steps: &[Stride],
    ) -> Self {
        let [strides, steps] = [strides, steps].map(|strides| {
            let mut writer = BitWriter::default();
            Page::write_edition(masthead.tick.short(), masthead.sort.platform, strides, &mut writer);
            writer
        });
        let steps = (steps.len_bits() < strides.len_bits()).then_some(steps);
        let mut edition =
            Self { masthead, seats: BitWriter::default(), changes: Vec::new(), strides, steps, usual_bits: 0 };
        seats.sort_by_key(|&(.., since)| std::cmp::Reverse(since));
        for (number, seat, since) in seats {
            seat.write(number, &mut edition.seats);
            edition.changes.push((since, edition.seats.len_bits()));
        }
        edition.usual_bits = edition.bits(edition.masthead.last_tick);
        edition
    }

    pub(super) fn masthead(&self) -> &Masthead {
        &self.masthead
    }

    fn seat_bits(&self, acked: Tick) -> usize {
        self.changes.iter().take_while(|(since, _)| *since > acked).last().map_or(0, |(_, end)| *end)
    }

    fn strides(&self, acked: Tick) -> &BitWriter {
        self.steps.as_ref().filter(|_| acked >= self.masthead.last_tick).unwrap_or(&self.strides)
    }

    /// For a client that has the page as it was at a tick.
    pub(super) fn bits(&self, acked: Tick) -> usize {
        Page::START_BITS + self.seat_bits(acked) + self.strides(acked).len_bits()
    }

    /// For a client that has the edition before.
    pub(super) fn usual_bits(&self) -> usize {
        self.usual_bits
    }

    pub(super) fn write(&self, acked: Tick, writer: &mut BitWriter) {
        Page::write_start(self.masthead.number, acked < self.masthead.first_tick, writer);
        if let end @ 1.. = self.seat_bits(acked) {
            writer.copy(&self.seats, 0..end);
        }
        let strides = self.strides(acked);
        writer.copy(strides, 0..strides.len_bits());
    }
}

/// The newest edition of each page.
#[derive(Default, Clone)]
pub(crate) struct Editions {
    all: Vec<Option<Arc<Edition>>>,
    /// Of each page's first and newest edition. Every client in a crowd reads these in every pass, so they are packed apart.
    ticks: Vec<(Tick, Tick)>,
    /// How far from its true way an entity can be drawn.
    tolerance_m: f32,
}

impl Editions {
    pub(super) fn set(&mut self, number: usize, edition: Option<Edition>) {
        if number >= self.all.len() {
            self.all.resize(number + 1, None);
            self.ticks.resize(number + 1, Default::default());
        }
        self.ticks[number] = edition.as_ref().map(|it| (it.masthead.first_tick, it.masthead.tick)).unwrap_or_default();
        self.all[number] = edition.map(Arc::new);
    }

    pub(super) fn get(&self, number: u16) -> Option<&Edition> {
        self.all.get(usize::from(number))?.as_deref()
    }

    /// Zero unless the page is still the one that began at `first_tick`. A later one may be for other eyes.
    pub(super) fn tick(&self, number: u16, first_tick: Tick) -> Tick {
        self.ticks.get(usize::from(number)).filter(|ticks| ticks.0 == first_tick).map_or(Tick(0), |ticks| ticks.1)
    }

    pub(super) fn tolerance_m(&self) -> f32 {
        self.tolerance_m
    }

    pub(super) fn set_tolerance_m(&mut self, tolerance_m: f32) {
        self.tolerance_m = tolerance_m;
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Edition> {
        self.all.iter().flatten().map(|edition| &**edition)
    }
}

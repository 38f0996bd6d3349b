//! An entity's recent states: the baselines of its deltas, and the history that shots are tested against.

use std::sync::{Arc, OnceLock};

use glam::{Quat, Vec3};
use serde::{Deserialize, Serialize};
use tickmesh_wire::entity::{HISTORY, Transform};
use tickmesh_wire::motion::Stance;
use tickmesh_wire::{Tick, TickRate};
use tickmesh_world::MAX_PLATFORM_SPEED_M_S;

use crate::format::records::{MAX_RECORDS, Record, Records};

/// With fewer records than this in its history, an entity is taken to be mostly at rest.
const FEW_RECORDS: usize = 8;

#[derive(Debug, Clone)]
struct Entry {
    record: Record,
    /// The length of its path up to here.
    travelled_m: f64,
}

/// Records in order of tick, for at least the time of [`HISTORY`]. There is none for a tick at which nothing changed.
///
/// A clone shares the records. Each cell is written once, so a frame's clone reads on while the zone adds to its own.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(from = "ExactTrack", into = "ExactTrack")]
pub(crate) struct Track {
    cells: Arc<[OnceLock<Entry>]>,
    end: usize,
    /// The first tick from which its fields are known to have been as they are now.
    fields_since: Tick,
    /// The longest way between two of its records in a row.
    longest_step_m: f32,
}

impl Clone for Track {
    fn clone(&self) -> Self {
        Self { cells: self.cells.clone(), ..*self }
    }

    /// It nearly always has these cells already, and their count of owners is far away in memory.
    fn clone_from(&mut self, source: &Self) {
        if !Arc::ptr_eq(&self.cells, &source.cells) {
            self.cells = source.cells.clone();
        }
        self.end = source.end;
        self.fields_since = source.fields_since;
        self.longest_step_m = source.longest_step_m;
    }
}

/// More than a track has at any tick rate.
const MAX_ROOM: u16 = 1_024;

/// With its room to spare, which decides when old records go.
#[derive(Serialize, Deserialize)]
struct ExactTrack(Vec<Records>, u16, Tick, f32);

impl From<Track> for ExactTrack {
    fn from(track: Track) -> Self {
        let pieces = track.cells().chunks(MAX_RECORDS);
        let pieces = pieces.map(|cells| Records(cells.iter().map(|cell| filled(cell).record.clone()).collect()));
        Self(pieces.collect(), track.cells.len() as u16, track.fields_since, track.longest_step_m)
    }
}

impl From<ExactTrack> for Track {
    fn from(ExactTrack(pieces, room, fields_since, longest_step_m): ExactTrack) -> Self {
        let mut track = Self { cells: (0..room.min(MAX_ROOM)).map(|_| OnceLock::new()).collect(), ..Self::default() };
        for records in pieces {
            track.extend(records, TickRate::default());
        }
        Self { fields_since, longest_step_m, ..track }
    }
}

fn filled(cell: &OnceLock<Entry>) -> &Entry {
    cell.get().expect("the cells before the end are filled")
}

impl Track {
    /// The farthest that a platform goes in the time that can be rewound.
    pub(crate) const CARRIED_M: f32 = MAX_PLATFORM_SPEED_M_S * HISTORY.as_secs_f32();

    fn cells(&self) -> &[OnceLock<Entry>] {
        &self.cells[..self.end]
    }

    fn get(&self, index: usize) -> Option<&Record> {
        Some(&filled(self.cells().get(index)?).record)
    }

    pub(crate) fn latest(&self) -> Option<&Record> {
        Some(&filled(self.cells().last()?).record)
    }

    pub(crate) fn fields_since(&self) -> Tick {
        self.fields_since
    }

    pub(crate) fn at(&self, tick: Tick) -> Option<&Record> {
        // Most that are asked for have moved at every tick since.
        let guess = (self.cells().len() as i64 - 1).saturating_sub(self.latest()?.tick - tick);
        if let Some(record) = usize::try_from(guess).ok().and_then(|guess| self.get(guess))
            && record.tick == tick
        {
            return Some(record);
        }
        self.get(self.cells().binary_search_by_key(&tick, |cell| filled(cell).record.tick).ok()?)
    }

    /// Reads the latest record and the one so many before it, to have them in the cache.
    #[inline]
    pub(crate) fn peek(&self, back: usize) -> Option<u64> {
        let read = |back: usize| {
            let record = &self.cells.get(self.end.checked_sub(back + 1)?)?.get()?.record;
            Some(record.tick.0 ^ u64::from(record.state.transform.warp))
        };
        Some(read(0)? ^ read(back)?)
    }

    /// Its state at a tick. Before its first record, that record stands in.
    pub(crate) fn transform_at(&self, tick: Tick) -> Option<&Transform> {
        let record = self.at(tick).or_else(|| self.cells_from(tick).first().map(|cell| &filled(cell).record))?;
        Some(&record.state.transform)
    }

    /// Its states from the one at a tick on.
    pub(crate) fn records_from(&self, tick: Tick) -> impl Iterator<Item = &Record> {
        self.cells_from(tick).iter().map(|cell| &filled(cell).record)
    }

    pub(crate) fn longest_step_m(&self) -> f32 {
        self.longest_step_m
    }

    /// Adds a record, unless it is no newer than the latest.
    pub(crate) fn push(&mut self, record: Record, rate: TickRate) {
        let (mut travelled_m, mut step_m) = (0.0, 0.0);
        let mut fields_since = record.tick;
        if let Some(latest) = self.cells().last().map(filled) {
            let before = &latest.record;
            if before.tick >= record.tick {
                return;
            }
            if Arc::ptr_eq(&before.own_fields, &record.own_fields) || before.own_fields == record.own_fields {
                fields_since = self.fields_since;
            }
            let (from, to) = (&before.state.transform, &record.state.transform);
            let is_same_frame = from.platform() == to.platform();
            step_m = if is_same_frame { from.position_m().distance(to.position_m()) } else { Self::CARRIED_M };
            travelled_m = latest.travelled_m + f64::from(step_m);
        }
        self.fields_since = fields_since;
        if self.cells.get(self.end).is_none_or(|cell| cell.get().is_some()) {
            self.move_to_new_cells(record.tick, rate.ticks_in(HISTORY));
        }
        self.longest_step_m = self.longest_step_m.max(step_m);
        self.cells[self.end].set(Entry { record, travelled_m }).expect("the cell was just seen empty");
        self.end += 1;
    }

    /// Old records are dropped only here, since looking at the oldest in every tick would miss the cache.
    fn move_to_new_cells(&mut self, now: Tick, history_ticks: i64) {
        let kept = self.cells_from(now - history_ticks);
        // Most entities either rest or never do, and each size on the way would be left behind as garbage.
        let cells = if kept.len() < FEW_RECORDS { 2 + 3 * kept.len() } else { 3 * history_ticks as usize / 2 };
        let empty = std::iter::repeat_with(OnceLock::new).take(cells.saturating_sub(kept.len()).max(1));
        let steps_m = kept.windows(2).map(|pair| filled(&pair[1]).travelled_m - filled(&pair[0]).travelled_m);
        let (end, longest_step_m) = (kept.len(), steps_m.fold(0.0, f64::max) as f32);
        self.cells = kept.iter().cloned().chain(empty).collect();
        self.end = end;
        self.longest_step_m = longest_step_m;
    }

    /// One record from before the tick is among them, since it says where a resting entity was then.
    fn cells_from(&self, tick: Tick) -> &[OnceLock<Entry>] {
        let earlier = self.cells().partition_point(|cell| filled(cell).record.tick <= tick);
        &self.cells()[earlier.saturating_sub(1)..]
    }

    pub(crate) fn extend(&mut self, later: Records, rate: TickRate) {
        for record in later.0 {
            self.push(record, rate);
        }
    }

    /// The records of its history.
    pub(crate) fn records(&self, rate: TickRate) -> Records {
        let oldest = self.latest().map_or(Tick(0), |latest| latest.tick - rate.ticks_in(HISTORY));
        Records(self.records_from(oldest).cloned().collect())
    }

    /// The records after a tick, and at least the latest.
    pub(crate) fn since(&self, tick: Tick) -> Records {
        let records = self.cells().iter().map(|cell| &filled(cell).record);
        let count = records.clone().rev().take_while(|record| record.tick > tick).count().max(1);
        let newest = &self.cells()[self.cells().len().saturating_sub(count)..];
        Records(newest.iter().map(|cell| filled(cell).record.clone()).collect())
    }

    /// Its state just before its latest record.
    pub(crate) fn previous(&self) -> Option<&Transform> {
        Some(&self.get(self.cells().len().checked_sub(2)?)?.state.transform)
    }

    /// No record is farther than this from the latest.
    pub(crate) fn roam_m(&self) -> f32 {
        match self.cells() {
            [first, .., last] => (filled(last).travelled_m - filled(first).travelled_m) as f32,
            _ => 0.0,
        }
    }

    /// Its pose at a fractional tick. Before its first record, that record stands in. `place` gives where a point of a
    /// platform was then.
    pub(crate) fn pose_at(
        &self,
        tick: f64,
        rate: TickRate,
        place: impl Fn(u16, Vec3) -> Vec3,
    ) -> Option<(Vec3, Quat, Stance)> {
        let after = self.cells().partition_point(|cell| filled(cell).record.tick.0 as f64 <= tick);
        let before = self.get(after.saturating_sub(1))?;
        let later = self.get(after).unwrap_or(before);
        let at = (tick - before.tick.0 as f64) as f32;
        let span = (later.tick - before.tick).max(1) as f32;
        let (position, rotation) = before.state.transform.pose_towards(&later.state.transform, (at, span), rate, place);
        Some((position, rotation, before.state.transform.stance()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn push(track: &mut Track, ticks: std::ops::Range<u64>) {
        for tick in ticks {
            track.push(Record { tick: Tick(tick), ..Record::default() }, TickRate::default());
        }
    }

    fn ticks(track: &Track) -> Vec<u64> {
        track.records(TickRate::default()).0.iter().map(|record| record.tick.0).collect()
    }

    #[test]
    fn a_clone_keeps_its_records_whatever_is_added_to_another() {
        let mut track = Track::default();
        push(&mut track, 100..110);
        let (frozen, mut fork) = (track.clone(), track.clone());
        push(&mut track, 110..300);
        push(&mut fork, 120..121);
        assert_eq!(ticks(&frozen), Vec::from_iter(100..110));
        assert_eq!(ticks(&fork), Vec::from_iter((100..110).chain([120])));
        assert_eq!(ticks(&track), Vec::from_iter(254..300), "1.5 s are kept");
        assert!(track.cells.len() <= 70, "the old records were never dropped");
        assert!(frozen.at(Tick(110)).is_none() && fork.at(Tick(105)).is_some());
    }
}

//! Entities' recent states: what is drawn, and the baselines of deltas.

use std::collections::VecDeque;
use std::num::NonZero;
use std::sync::Arc;

use glam::{Quat, Vec3};
use tickmesh_wire::entity::{Delta, HISTORY, Transform};
use tickmesh_wire::schema::Value;
use tickmesh_wire::{DropReason, Tick, TickRate};

/// An entity whose next state is late goes on at its last velocity for this long, and then waits.
const MAX_EXTRAPOLATION_S: f64 = 0.25;

/// One state, and where in the [`Log`] the one before it is.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub(crate) tick: Tick,
    pub(crate) transform: Transform,
    earlier: Option<NonZero<u64>>,
}

/// Every entity's past states, in the order that they were replaced. A snapshot then reads and writes two short runs
/// of memory, where a queue for each entity would miss the cache for each.
#[derive(Default)]
pub(crate) struct Log {
    entries: VecDeque<Entry>,
    forgotten: u64,
    /// How many entries there had ever been when each recent snapshot came.
    marks: VecDeque<u64>,
}

impl Log {
    /// Forgets what is too old to be a baseline. A zone sends at most one snapshot a tick, and the eighth more
    /// is for skew between zones' clocks.
    pub(crate) fn begin_snapshot(&mut self, rate: TickRate) {
        // The baselines are among the latest entries. In a tight loop their cache misses overlap.
        let recent = self.marks.iter().nth_back(1).map_or(0, |mark| (mark - self.forgotten) as usize);
        std::hint::black_box(self.entries.range(recent..).map(|entry| entry.tick).max());
        self.marks.push_back(self.forgotten + self.entries.len() as u64);
        if self.marks.len() as i64 > rate.ticks_in(HISTORY) * 9 / 8
            && let Some(mark) = self.marks.pop_front()
        {
            self.entries.drain(..(mark - std::mem::replace(&mut self.forgotten, mark)) as usize);
        }
    }

    #[inline]
    fn index(&self, place: Option<NonZero<u64>>) -> Option<usize> {
        Some(place?.get().checked_sub(self.forgotten + 1)? as usize)
    }

    #[inline]
    fn push(&mut self, entry: Entry) -> Option<NonZero<u64>> {
        self.entries.push_back(entry);
        NonZero::new(self.forgotten + self.entries.len() as u64)
    }
}

#[derive(Default)]
pub(crate) struct History {
    newest: Option<Entry>,
    /// The tick of the earliest state that it has had.
    first: Tick,
    /// The fields from each tick on. They seldom change, so most updates never touch them.
    fields: Vec<(Tick, Arc<Vec<Value>>)>,
    /// The tick of the last of those.
    fields_since: Tick,
}

impl History {
    #[inline]
    pub(crate) fn newest(&self) -> Option<&Entry> {
        self.newest.as_ref()
    }

    pub(crate) fn newest_fields(&self) -> &[Value] {
        self.fields.last().map_or(&[], |(_, fields)| fields)
    }

    pub(crate) fn has_begun(&self, tick: f64) -> bool {
        self.first.0 as f64 <= tick
    }

    /// Newest first.
    #[inline]
    fn entries<'a>(&'a self, log: &'a Log) -> impl Iterator<Item = &'a Entry> {
        let mut last = None::<&Entry>;
        // Not `successors`, which would fetch one entry more than is wanted.
        std::iter::from_fn(move || {
            last = Some(last.map_or(self.newest(), |last| log.entries.get(log.index(last.earlier)?))?);
            last
        })
    }

    /// Forgets the states from a tick on.
    pub(crate) fn truncate(&mut self, tick: Tick, log: &Log) {
        let newest = (tick > self.first).then(|| self.entries(log).find(|entry| entry.tick < tick).copied()).flatten();
        self.newest = newest;
        self.fields.retain(|(from, _)| newest.is_some_and(|newest| *from <= newest.tick));
        self.fields_since = self.fields.last().map_or(Tick(0), |(from, _)| *from);
    }

    /// Adds the state at a tick, which is whole if it has no `span`, and returns whether it is moving.
    #[inline(always)]
    pub(crate) fn add(
        &mut self,
        (tick, span): (Tick, Option<u16>),
        delta: &Delta,
        log: &mut Log,
        rate: TickRate,
    ) -> Result<bool, DropReason> {
        let base_tick = span.map(|span| tick - i64::from(span));
        let base = match base_tick {
            Some(at) => {
                let found = self.entries(log).find(|entry| entry.tick <= at).filter(|entry| entry.tick == at);
                &found.ok_or(DropReason::MissingBaseline)?.transform
            }
            None => &Transform::default(),
        };
        let transform = delta.transform(base, span.unwrap_or(0), rate);
        let is_new = match &mut self.newest {
            Some(newest) if newest.tick < tick => {
                *newest = Entry { tick, transform, earlier: log.push(*newest) };
                true
            }
            _ => self.insert(tick, transform, log, rate),
        };
        if is_new && (delta.changes_fields() || base_tick.is_none_or(|at| at < self.fields_since)) {
            self.set_fields((tick, base_tick), delta, log, rate);
        }
        Ok(transform.is_moving())
    }

    /// Adds a first state or a late one. Returns false if it is known already, or too old to matter.
    fn insert(&mut self, tick: Tick, transform: Transform, log: &mut Log, rate: TickRate) -> bool {
        let entry = Entry { tick, transform, earlier: None };
        let (Some(mut successor), mut place) = (self.newest, None) else {
            (self.newest, self.first) = (Some(entry), tick);
            return true;
        };
        if successor.tick - tick > rate.ticks_in(HISTORY) {
            return false;
        }
        while let Some(index) = log.index(successor.earlier).filter(|&index| log.entries[index].tick >= entry.tick) {
            (successor, place) = (log.entries[index], Some(index));
        }
        if successor.tick == entry.tick {
            return false;
        }
        successor.earlier = log.push(Entry { earlier: successor.earlier, ..entry });
        match place {
            Some(index) => log.entries[index] = successor,
            None => self.newest = Some(successor),
        }
        self.first = self.first.min(entry.tick);
        true
    }

    fn fields_at(&self, tick: Tick) -> Option<Arc<Vec<Value>>> {
        self.fields.iter().rfind(|(from, _)| *from <= tick).map(|(_, fields)| fields.clone())
    }

    /// A state that comes late must leave the later ones their fields.
    fn set_fields(&mut self, (tick, base_tick): (Tick, Option<Tick>), delta: &Delta, log: &Log, rate: TickRate) {
        let fields = delta.fields(&base_tick.and_then(|at| self.fields_at(at)).unwrap_or_default());
        if self.fields_at(tick).as_ref() == Some(&fields) {
            return;
        }
        let next = self.entries(log).take_while(|entry| entry.tick > tick).last();
        let later = next.and_then(|next| Some((next.tick, self.fields_at(next.tick)?)));
        for (from, fields) in later.into_iter().chain([(tick, fields)]) {
            if let Err(index) = self.fields.binary_search_by_key(&from, |(from, _)| *from) {
                self.fields.insert(index, (from, fields));
                self.fields_since = self.fields_since.max(from);
            }
        }
        let oldest = self.fields_since - 2 * rate.ticks_in(HISTORY);
        self.fields.drain(..self.fields.partition_point(|(from, _)| *from <= oldest).saturating_sub(1));
    }

    /// Its pose at a fractional tick, and the state that this starts from. `place` gives where a point of a platform is
    /// then.
    pub(crate) fn pose_at(
        &self,
        tick: f64,
        log: &Log,
        rate: TickRate,
        place: impl Fn(u16, Vec3) -> Vec3,
    ) -> Option<(Vec3, Quat, Transform)> {
        let (mut from, mut later) = (self.newest()?, None);
        let mut earlier = self.entries(log).skip(1);
        while from.tick.0 as f64 > tick
            && let Some(entry) = earlier.next()
        {
            (from, later) = (entry, Some(from));
        }
        let (state, past) = (from.transform, tick - from.tick.0 as f64);
        let (position, rotation) = match later.filter(|_| past >= 0.0) {
            Some(to) => state.pose_towards(&to.transform, (past as f32, (to.tick - from.tick) as f32), rate, place),
            None => {
                let ahead_s = (past * rate.seconds()).clamp(0.0, MAX_EXTRAPOLATION_S) as f32;
                let position = state.position_m() + state.velocity_m_s() * ahead_s;
                (state.platform().map_or(position, |platform| place(platform, position)), state.angles().to_quat())
            }
        };
        Some((position, rotation, state))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use tickmesh_wire::bits::{BitReader, BitWriter};
    use tickmesh_wire::entity::EntityState;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn states_are_in_order_with_their_own_fields_in_any_order_of_arrival(
            values in prop::collection::vec(0..3i64, 40),
            arrivals in prop::collection::vec((0..40usize, any::<prop::sample::Index>()), 1..60),
        ) {
            let state = |tick: usize| EntityState { fields: vec![Value::Int(values[tick])].into(), ..Default::default() };
            let (mut history, mut known, rate) = (History::default(), Vec::new(), TickRate::default());
            let mut log = Log::default();
            for (tick, choice) in arrivals {
                let bases: Vec<_> = known.iter().copied().filter(|&at| at < tick).map(Some).chain([None]).collect();
                let (base, mut writer) = (*choice.get(&bases), BitWriter::default());
                let span = base.map(|at| (tick - at) as u16);
                state(tick).write_delta(&base.map(state).unwrap_or_default(), span.unwrap_or(0), rate, &mut writer);
                let delta = Delta::read(&mut BitReader::new(writer.finish())).unwrap();
                history.add((Tick(100 + tick as u64), span), &delta, &mut log, rate).unwrap();
                known.push(tick);
                known.sort_by_key(|&at| std::cmp::Reverse(at));
                known.dedup();
                prop_assert!(history.entries(&log).map(|entry| entry.tick.0 as usize - 100).eq(known.clone()));
                for &at in &known {
                    prop_assert_eq!(history.fields_at(Tick(100 + at as u64)), Some(state(at).fields));
                }
                prop_assert_eq!(history.newest_fields(), &state(known[0]).fields[..]);
            }
        }
    }
}

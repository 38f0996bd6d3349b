//! The last minute or so of a zone: a keyframe every little while, and the entries after each.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use tickmesh_wire::Tick;

use super::change::{Change, Entry};
use super::keyframe::{Keyframe, Settled};
use crate::hosting::LoadedWorld;
use crate::hosting::excerpt::{Excerpt, Since};
use crate::simulation::Simulation;

/// From one keyframe to the next. The oldest goes once those after it cover [`KEPT`].
const INTERVAL: Duration = Duration::from_secs(20);
const KEPT: Duration = Duration::from_secs(60);
/// A tape that is short of room has them sooner, but not so soon as this.
const LEAST_INTERVAL: Duration = Duration::from_secs(2);
const CHUNK_BYTES: usize = 32 << 10;

struct Segment {
    keyframe: Keyframe,
    world: LoadedWorld,
    began: Tick,
    /// Those that the zone went over to during it.
    later_worlds: Vec<LoadedWorld>,
    chunks: Vec<Bytes>,
    chunk_bytes: usize,
}

impl Segment {
    fn bytes(&self) -> usize {
        self.keyframe.bytes() + self.chunk_bytes
    }
}

#[derive(Default)]
pub(super) struct Tape {
    segments: VecDeque<Segment>,
    /// The number of the first segment's first chunk.
    first_chunk: u64,
    /// Entries, each after its length.
    open_chunk: Vec<u8>,
}

impl Tape {
    pub(super) fn is_running(&self) -> bool {
        !self.segments.is_empty()
    }

    /// Whether reading it would hold the zone up, as in its first few passes.
    pub(super) fn is_starting(&self) -> bool {
        self.segments.front().is_some_and(|first| !first.keyframe.is_encoded())
    }

    pub(super) fn write(&mut self, entry: &Entry<&Change>) {
        let start = self.open_chunk.len();
        self.open_chunk.extend([0; 4]);
        rmp_serde::encode::write_named(&mut self.open_chunk, entry).expect("plain data always encodes");
        let length = (self.open_chunk.len() - start - 4) as u32;
        self.open_chunk[start..start + 4].copy_from_slice(&length.to_le_bytes());
        if self.open_chunk.len() >= CHUNK_BYTES {
            self.close_chunk();
        }
    }

    fn close_chunk(&mut self) {
        if let Some(segment) = self.segments.back_mut().filter(|_| !self.open_chunk.is_empty()) {
            segment.chunk_bytes += self.open_chunk.len();
            segment.chunks.push(Bytes::copy_from_slice(&self.open_chunk));
        }
        self.open_chunk.clear();
        self.open_chunk.shrink_to(2 * CHUNK_BYTES);
    }

    pub(super) fn note_world(&mut self, world: LoadedWorld) {
        if let Some(segment) = self.segments.back_mut() {
            segment.later_worlds.push(world);
        }
    }

    /// Whether the next keyframe is due, for a tape of so many bytes.
    pub(super) fn wants_keyframe(&self, simulation: &Simulation, budget: usize) -> bool {
        let Some(last) = self.segments.back() else { return true };
        let (age, rate) = (simulation.tick - last.began, simulation.site.rate());
        // So that zones which started together do not all take theirs in one tick.
        let stagger = simulation.site.id().0 % u64::from(rate.hz());
        age >= rate.ticks_in(INTERVAL) + stagger as i64
            || age >= rate.ticks_in(LEAST_INTERVAL) && last.bytes() > budget / 4
    }

    pub(super) fn add_keyframe(&mut self, simulation: &mut Simulation, settled: Settled) {
        self.write(&Entry::Settle);
        self.close_chunk();
        self.segments.push_back(Segment {
            keyframe: Keyframe::take(simulation, settled),
            world: simulation.site.loaded(),
            began: simulation.tick,
            later_worlds: Vec::new(),
            chunks: Vec::new(),
            chunk_bytes: 0,
        });
    }

    /// Does a pass's share of the encoding, and drops what is too old or too much. That may be all.
    pub(super) fn tend(&mut self, simulation: &Simulation, budget: usize) {
        if let Some(segment) = self.segments.iter_mut().find(|segment| !segment.keyframe.is_encoded()) {
            segment.keyframe.encode_some();
        }
        let covered_from = simulation.tick - simulation.site.rate().ticks_in(KEPT);
        while self.segments.get(1).is_some_and(|second| second.began <= covered_from)
            || self.segments.iter().map(Segment::bytes).sum::<usize>() > budget
        {
            self.drop_oldest();
        }
    }

    fn drop_oldest(&mut self) {
        self.first_chunk += self.segments.pop_front().map_or(0, |oldest| oldest.chunks.len() as u64);
        if self.segments.is_empty() {
            // No bookmark leads over the gap.
            self.first_chunk += 1;
            self.open_chunk = Vec::new();
        }
    }

    pub(super) fn clear(&mut self) {
        while self.is_running() {
            self.drop_oldest();
        }
    }

    /// Fills an excerpt. It must be running.
    pub(super) fn read(&mut self, since: Since, excerpt: &mut Excerpt) {
        self.close_chunk();
        let (skipped, after) = match since {
            Since::Bookmark(at) if at.run == excerpt.end.run && at.chunk >= self.first_chunk => (0, Some(at)),
            Since::LastKeyframe => (self.segments.len() - 1, None),
            Since::FirstKeyframe | Since::Bookmark(_) => (0, None),
        };
        if after.is_none() {
            excerpt.keyframe = Some(self.segments[skipped].keyframe.pieces());
        }
        let segments = self.segments.iter().skip(skipped);
        let worlds = segments.clone().flat_map(|segment| [&segment.world].into_iter().chain(&segment.later_worlds));
        excerpt.worlds = worlds.filter(|it| after.is_none_or(|after| it.number > after.world)).cloned().collect();
        excerpt.worlds.dedup_by_key(|world| world.number);
        let read = after.map_or(0, |after| after.chunk - self.first_chunk) as usize;
        excerpt.chunks = segments.flat_map(|segment| &segment.chunks).skip(read).cloned().collect();
        excerpt.end.chunk = self.first_chunk + self.segments.iter().map(|it| it.chunks.len() as u64).sum::<u64>();
        excerpt.end.last_keyframe = self.segments[self.segments.len() - 1].began;
    }
}

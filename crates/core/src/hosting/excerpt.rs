//! Some of a zone's recording, on its way to a file.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tickmesh_wire::Tick;
use tickmesh_wire::worlds::WorldNumber;

use super::LoadedWorld;
use crate::format::recording::{self, RecordedWorld, SIGNATURE, Sort, Title, block};
use crate::format::{self, Epoch};

/// The cause of a recording that a panic has written.
pub(crate) const PANIC: &str = "the zone panicked";

/// How far a reader of a recording has got.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Bookmark {
    pub(crate) run: Epoch,
    pub(crate) chunk: u64,
    pub(crate) world: WorldNumber,
    pub(crate) last_keyframe: Tick,
}

impl Bookmark {
    /// Whether a keyframe has been taken between an earlier one and this.
    pub fn has_keyframe_since(&self, earlier: &Self) -> bool {
        self.last_keyframe != earlier.last_keyframe
    }
}

/// Where an excerpt begins.
#[derive(Debug, Clone, Copy)]
pub enum Since {
    /// With all that there is.
    FirstKeyframe,
    /// With the least that can be replayed by itself.
    LastKeyframe,
    /// Or else with all, if that place is no longer on the tape.
    Bookmark(Bookmark),
}

/// It shares the zone's memory, so taking one costs the zone nothing.
pub struct Excerpt {
    title: Title,
    /// Its head and its entities, unless this goes on from a bookmark.
    pub(crate) keyframe: Option<(Bytes, Vec<Bytes>)>,
    pub(crate) worlds: Vec<LoadedWorld>,
    pub(crate) chunks: Vec<Bytes>,
    pub(crate) end: Bookmark,
}

impl std::fmt::Debug for Excerpt {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.end.fmt(formatter)
    }
}

impl Excerpt {
    pub(crate) fn new(title: Title, end: Bookmark) -> Self {
        Self { title, keyframe: None, worlds: Vec::new(), chunks: Vec::new(), end }
    }

    /// Where the next goes on.
    pub fn end(&self) -> Bookmark {
        self.end
    }

    /// Why it was taken.
    pub fn cause(&self) -> &str {
        &self.title.cause
    }

    /// Whether that was a panic.
    pub fn is_of_panic(&self) -> bool {
        self.title.cause == PANIC
    }

    /// Its blocks of a file. Making them takes a while, since they hold its worlds' packs.
    pub fn blocks(&self) -> Result<Vec<Bytes>, String> {
        let mut blocks =
            Vec::from_iter(self.keyframe.is_some().then(|| block(Sort::Title, &format::encode(&self.title))));
        for LoadedWorld { number, world, placements } in &self.worlds {
            let pack = world.pack().map_err(|error| error.to_string())?.bytes().clone();
            blocks.push(block(Sort::World, &format::encode(&RecordedWorld { number: *number, pack, placements })));
        }
        if let Some((head, entities)) = &self.keyframe {
            blocks.extend(entities.iter().map(|batch| block(Sort::Entities, batch)));
            blocks.push(block(Sort::Keyframe, head));
        }
        blocks.extend(self.chunks.iter().map(|chunk| block(Sort::Entries, chunk)));
        Ok(blocks)
    }

    /// A whole file of it alone.
    pub fn to_file(&self) -> Result<Vec<u8>, String> {
        Ok([&[Bytes::from_static(SIGNATURE)], &self.blocks()?[..], &[recording::end()]].concat().concat())
    }
}

//! Replays each zone as it runs. A frame that differs shows that the rules depend on more than they are given.

use std::collections::BTreeMap;
use std::sync::Arc;

use tickmesh_core::format::directory::Directory;
use tickmesh_core::format::recording;
use tickmesh_core::hosting::excerpt::{Bookmark, Since};
use tickmesh_core::replay::Replay;
use tickmesh_core::zone::Zone;
use tickmesh_core::{Epoch, Rules};
use tickmesh_wire::ZoneId;
use tickmesh_world::World;

#[derive(Default)]
pub(super) struct Replays {
    runs: BTreeMap<(ZoneId, Epoch), Run>,
    /// The file of the first that differed.
    failure: Option<Vec<u8>>,
    frames: u64,
}

/// A replay from one keyframe.
struct Run {
    replay: Replay,
    bookmark: Bookmark,
    file: Vec<u8>,
}

impl Replays {
    /// Runs again what each zone has done since the last call.
    pub(super) fn check<'a>(
        &mut self,
        zones: impl Iterator<Item = &'a mut Zone>,
        world: &World,
        rules: &Arc<Rules>,
    ) -> Result<(), String> {
        let mut before = std::mem::take(&mut self.runs);
        for zone in zones.filter(|zone| !zone.is_gone()) {
            let (key, mut current) = ((zone.id(), zone.epoch()), None);
            let blame = |why| format!("a replay of zone {} {why}", Directory::default().zone_name(world, key.0));
            let mut fetch = |since| zone.excerpt(since).map_err(|why| blame(format!("cannot be made: {why}")));
            if let Some(mut run) = before.remove(&key) {
                let excerpt = fetch(Since::Bookmark(run.bookmark))?;
                let blocks = excerpt.blocks()?.concat();
                run.file.extend(&blocks);
                run.replay.append(blocks.into())?;
                self.catch_up(&mut run).map_err(blame)?;
                // Starting again from each keyframe finds state that does not survive being saved.
                current = (!excerpt.end().has_keyframe_since(&run.bookmark))
                    .then_some(Run { bookmark: excerpt.end(), ..run });
            }
            if current.is_none() {
                let excerpt = fetch(Since::LastKeyframe)?;
                let file = excerpt.to_file()?;
                let mut run =
                    Run { replay: Replay::open(file.clone().into(), rules.clone())?, bookmark: excerpt.end(), file };
                self.catch_up(&mut run).map_err(blame)?;
                current = Some(run);
            }
            self.runs.extend(current.map(|current| (key, current)));
        }
        Ok(())
    }

    fn catch_up(&mut self, run: &mut Run) -> Result<(), String> {
        self.frames += catch_up(&mut run.replay).inspect_err(|_| {
            self.failure.get_or_insert_with(|| [&run.file[..], &recording::end()].concat());
        })?;
        Ok(())
    }

    pub(super) fn frames(&self) -> u64 {
        self.frames
    }

    pub(super) fn failure(&self) -> Option<&[u8]> {
        self.failure.as_deref()
    }
}

/// Returns how many frames it compared.
fn catch_up(replay: &mut Replay) -> Result<u64, String> {
    let mut frames = 0;
    while let Some(pass) = replay.next_pass()? {
        frames += 1;
        if let Some(difference) = pass.difference {
            return Err(format!(
                "differs at {difference}; the rules may read a clock or a global, keep state that is not saved, or \
                 depend on a hash map's order"
            ));
        }
    }
    replay.panic().map_or(Ok(frames), |panic| Err(format!("panicked at tick {}: {}", panic.tick.0, panic.message)))
}

//! Replays each zone as it runs. A frame that differs shows that the rules depend on more than they are given.

use std::collections::BTreeMap;
use std::sync::Arc;

use tickmesh_core::hosting::excerpt::{Bookmark, Since};
use tickmesh_core::replay::Replay;
use tickmesh_core::zone::Zone;
use tickmesh_core::{Epoch, Rules};
use tickmesh_wire::ZoneId;

#[derive(Default)]
pub(super) struct Replays {
    runs: BTreeMap<(ZoneId, Epoch), (Replay, Bookmark)>,
}

impl Replays {
    /// Runs again what each zone has done since the last call.
    pub(super) fn check<'a>(
        &mut self,
        zones: impl Iterator<Item = &'a mut Zone>,
        rules: &Arc<Rules>,
    ) -> Result<(), String> {
        let mut before = std::mem::take(&mut self.runs);
        for zone in zones.filter(|zone| !zone.is_gone()) {
            let (run, mut current) = ((zone.id(), zone.epoch()), None);
            let blame = |why| format!("a replay of zone {} {why}", run.0);
            let mut fetch = |since| zone.excerpt(since).map_err(|why| blame(format!("cannot be made: {why}")));
            if let Some((mut replay, bookmark)) = before.remove(&run) {
                let excerpt = fetch(Since::Bookmark(bookmark))?;
                replay.append(excerpt.blocks()?.concat().into())?;
                catch_up(&mut replay).map_err(blame)?;
                // Starting again from each keyframe finds state that does not survive being saved.
                current = (!excerpt.end().has_keyframe_since(&bookmark)).then_some((replay, excerpt.end()));
            }
            if current.is_none() {
                let excerpt = fetch(Since::LastKeyframe)?;
                let mut replay = Replay::open(excerpt.to_file()?.into(), rules.clone())?;
                catch_up(&mut replay).map_err(blame)?;
                current = Some((replay, excerpt.end()));
            }
            self.runs.extend(current.map(|current| (run, current)));
        }
        Ok(())
    }
}

fn catch_up(replay: &mut Replay) -> Result<(), String> {
    while let Some(pass) = replay.next_pass()? {
        if let Some(difference) = pass.difference {
            return Err(format!(
                "differs at {difference}; the rules may read a clock or a global, keep state that is not saved, or \
                 depend on a hash map's order"
            ));
        }
    }
    replay.panic().map_or(Ok(()), |panic| Err(format!("panicked at tick {}: {}", panic.tick.0, panic.message)))
}

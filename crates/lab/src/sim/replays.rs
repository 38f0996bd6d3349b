//! Replays each zone as it runs. A frame that differs shows that the rules depend on more than they are given.

use std::collections::BTreeMap;
use std::sync::Arc;

use tickmesh_core::hosting::excerpt::Bookmark;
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
            let (run, id) = ((zone.id(), zone.epoch()), zone.id());
            let last = before.remove(&run);
            let excerpt = zone
                .excerpt(last.as_ref().map(|(_, bookmark)| *bookmark))
                .map_err(|why| format!("zone {id} cannot be replayed: {why}"))?;
            let mut replay = match last {
                Some((mut replay, _)) => replay.append(excerpt.blocks()?.concat().into()).map(|()| replay)?,
                None => Replay::open(excerpt.to_file()?.into(), rules.clone())?,
            };
            while let Some(pass) = replay.next_pass()? {
                if let Some(difference) = pass.difference {
                    return Err(format!(
                        "a replay of zone {id} differs at {difference}; the rules may read a clock or a global, keep state that \
                         is not saved, or depend on a hash map's order"
                    ));
                }
            }
            if let Some(panic) = replay.panic() {
                return Err(format!("a replay of zone {id} panicked at tick {}: {}", panic.tick.0, panic.message));
            }
            self.runs.insert(run, (replay, excerpt.end()));
        }
        Ok(())
    }
}

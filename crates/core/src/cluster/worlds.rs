//! The published worlds that one zone server has, and those that it is loading.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tickmesh_wire::worlds::{WorldNumber, WorldOffer};
use tickmesh_world::World;

use crate::format::directory::Directory;
use crate::format::placement::Placements;
use crate::format::worlds::WorldReport;
use crate::hosting::LoadedWorld;

/// A zone that left another server just before the switch arrives with the world before.
const MEMORY: Duration = Duration::from_secs(5);

/// Work that takes time. The server tries it until the database has answered.
#[derive(Debug)]
pub enum WorldTask {
    /// Read and check a pack, and build its navigation meshes.
    Load(WorldOffer),
    /// Give its markers their entities. That shows in the database, so it waits until the world is the present one.
    Place(WorldNumber, Arc<World>),
}

/// What came of a [`WorldTask`].
#[derive(Debug)]
pub enum WorldOutcome {
    /// Of loading.
    Loaded(Arc<World>),
    /// Of placing.
    Placed(Arc<World>, Placements),
    /// This server cannot run the world, for this reason.
    Failed(String),
}

enum Load {
    Loading,
    Loaded(Arc<World>),
    Placing,
    Failed(String),
}

#[derive(Default)]
pub(super) struct Worlds {
    /// The directory's present one.
    wanted: WorldNumber,
    loads: BTreeMap<WorldNumber, Load>,
    /// None while the server runs the world that it was started with.
    current: Option<LoadedWorld>,
    /// With when to forget it.
    previous: Option<(LoadedWorld, Duration)>,
    tasks: Vec<WorldTask>,
}

impl Worlds {
    pub(super) fn running(&self) -> WorldNumber {
        self.current.as_ref().map_or(WorldNumber::UNPUBLISHED, |current| current.number)
    }

    pub(super) fn current(&self) -> Option<&LoadedWorld> {
        self.current.as_ref()
    }

    /// Whether it is more than a moment away from running the present world.
    pub(super) fn is_far_behind(&self) -> bool {
        self.running() != self.wanted && !matches!(self.loads.get(&self.wanted), Some(Load::Placing))
    }

    /// With the present one last.
    pub(super) fn for_zone(&self) -> Vec<LoadedWorld> {
        self.previous.iter().map(|(world, _)| world).chain(&self.current).cloned().collect()
    }

    pub(super) fn report(&self) -> WorldReport {
        let mut report = WorldReport { running: self.running(), loaded: self.running(), ..WorldReport::default() };
        for (&number, load) in &self.loads {
            match load {
                Load::Loading => {}
                Load::Loaded(_) | Load::Placing => report.loaded = number,
                Load::Failed(why) => report.failure = Some((number, why.clone())),
            }
        }
        report
    }

    pub(super) fn handle_directory(&mut self, directory: &Directory) {
        // Two replicas of control differ for a moment after a commit.
        if directory.world() < self.wanted {
            return;
        }
        self.wanted = directory.world();
        let offers = directory.worlds.iter().flat_map(|worlds| worlds.offers());
        let offers: Vec<_> = offers.filter(|offer| offer.number > self.running()).collect();
        self.loads.retain(|&number, _| offers.iter().any(|offer| offer.number == number));
        for offer in offers {
            self.loads.entry(offer.number).or_insert_with(|| {
                self.tasks.push(WorldTask::Load(offer));
                Load::Loading
            });
        }
        self.place_wanted();
    }

    fn place_wanted(&mut self) {
        if let Some(Load::Loaded(world)) = self.loads.get(&self.wanted) {
            self.tasks.push(WorldTask::Place(self.wanted, world.clone()));
            self.loads.insert(self.wanted, Load::Placing);
        }
    }

    /// Returns whether the server has a new present world.
    pub(super) fn handle_outcome(&mut self, now: Duration, number: WorldNumber, outcome: WorldOutcome) -> bool {
        let Some(load) = self.loads.get_mut(&number) else { return false };
        match outcome {
            WorldOutcome::Failed(why) => *load = Load::Failed(why),
            WorldOutcome::Loaded(world) => *load = Load::Loaded(world),
            WorldOutcome::Placed(world, placements) => {
                self.loads.remove(&number);
                let before = self.current.replace(LoadedWorld { number, world, placements: placements.into() });
                self.previous = before.map(|before| (before, now + MEMORY));
                return true;
            }
        }
        self.place_wanted();
        false
    }

    pub(super) fn handle_time(&mut self, now: Duration) {
        self.previous.take_if(|(_, until)| now > *until);
    }

    pub(super) fn take_tasks(&mut self) -> Vec<WorldTask> {
        std::mem::take(&mut self.tasks)
    }
}

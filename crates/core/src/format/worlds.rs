//! The versions of a cluster's world: what the database holds of them, and what servers are told and report.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickmesh_wire::worlds::{PackId, WorldNumber, WorldOffer};
use tickmesh_wire::{Capabilities, Tuning, ZoneId};

/// The map of a zone whose own the world no longer has.
pub const NO_MAP: u16 = u16::MAX;
/// Why a client that would download a world cannot.
pub(crate) const NO_PACKS: &str = "no gateway serves the world; start them with --web";

/// One world that a cluster has had, or is to have.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Version {
    /// Counts them from 1.
    pub number: u32,
    /// False for one that the servers were given with `--world`. Each of them then runs its own copy.
    pub is_published: bool,
    /// Its pack.
    pub pack: PackId,
    /// The size of that.
    pub bytes: u64,
    /// Its level version.
    pub level: u64,
    /// What a server that is started with it tells control.
    pub fingerprint: u64,
    /// How characters move in it.
    pub tuning: Tuning,
    /// What its clients must be able to do, whatever the game.
    pub needs: Capabilities,
    /// The world time at which it was given.
    pub at: Duration,
    /// The name of the key that published it.
    pub author: String,
    /// The author's words.
    pub note: String,
    /// How it differs from the one before.
    pub changes: Vec<String>,
}

impl Version {
    /// What zones and clients know of it.
    pub fn offer(&self) -> WorldOffer {
        let Self { pack, bytes, level, tuning, .. } = *self;
        let number = if self.is_published { WorldNumber(self.number) } else { WorldNumber::UNPUBLISHED };
        WorldOffer { number, pack, bytes, level, tuning }
    }
}

/// What a new world does to the list of zones.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Redrawing {
    /// Its zones that always run, each with its map.
    pub zones: Vec<(ZoneId, u16)>,
    /// For each map of the world before, its index now, or [`NO_MAP`].
    pub maps: Vec<u16>,
    /// The zones that it adds on ground which had a zone before. What `Game::populate` spawned is there already.
    pub heirs: Vec<ZoneId>,
}

/// A version that servers and clients are loading.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pending {
    /// Which.
    pub version: Version,
    /// Its zones.
    pub redrawing: Redrawing,
    /// How long after it was given it waits for clients' downloads.
    pub wait: Duration,
    /// Whether it is what `--world` now names, as when `dev` has seen a save.
    pub is_from_flag: bool,
}

/// All that the database holds of the world but its packs. It is replaced whole, under a compare-and-swap.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Publications {
    /// The last is the present one.
    pub history: Vec<Version>,
    /// The one that is being published.
    pub pending: Option<Pending>,
    /// The number of the last that was given up, and why it was.
    pub failure: Option<(u32, String)>,
    /// The highest that any has had.
    pub last_number: u32,
    /// When zones go over to the present one.
    pub switch_at: Duration,
    /// The pack of what `--world` was last seen to name.
    pub flag: PackId,
    /// Those of every world since the last cut-over. A server may be started with any of them.
    pub fingerprints: BTreeSet<u64>,
}

/// The worlds, as a directory has them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Worlds {
    /// The one to run.
    pub current: WorldOffer,
    /// When to go over to it.
    pub switch_at: Duration,
    /// Whether every zone has done so.
    pub is_settled: bool,
    /// The one to load meanwhile.
    pub next: Option<WorldOffer>,
    /// Where gateways serve packs.
    pub urls: Vec<String>,
}

impl Worlds {
    /// The present one, and the next.
    pub fn offers(&self) -> impl Iterator<Item = WorldOffer> {
        [self.current].into_iter().chain(self.next)
    }
}

/// What a server has of the worlds.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct WorldReport {
    /// The one that it runs.
    pub running: WorldNumber,
    /// The newest that it is ready for.
    pub loaded: WorldNumber,
    /// One that it cannot run, and why.
    pub failure: Option<(WorldNumber, String)>,
    /// Where a gateway serves packs.
    pub url: Option<String>,
}

/// How a zone's players stand to a publish.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Followers {
    /// The zone's world.
    pub world: WorldNumber,
    /// The newest that the zone has heard of.
    pub newest: WorldNumber,
    /// The players whose clients are still downloading that.
    pub downloading: u32,
    /// Those whose clients cannot follow a change of geometry.
    pub fixed: u32,
}

/// What a zone knows of the world that a client has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ClientWorld {
    /// The one that it predicts in, if that is known.
    pub(crate) named: Option<WorldNumber>,
    /// The newest that it is ready for.
    pub(crate) ready_for: WorldNumber,
}

impl Default for ClientWorld {
    fn default() -> Self {
        Self { named: Some(WorldNumber::UNPUBLISHED), ready_for: WorldNumber::UNPUBLISHED }
    }
}

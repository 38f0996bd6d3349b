//! What a simulated cluster starts from.

use std::sync::Arc;

use tickmesh_core::game::Game;
use tickmesh_core::{Rules, Settings};
use tickmesh_world::World;

/// What to simulate.
#[non_exhaustive]
pub struct Setup {
    /// The world.
    pub world: Arc<World>,
    /// What all chance follows from.
    pub seed: u64,
    /// How zones treat players.
    pub settings: Settings,
    /// How many zone servers to start.
    pub zone_servers: usize,
    /// How many gateways to start.
    pub gateways: usize,
    pub(super) rules: Arc<Rules>,
}

impl Setup {
    /// One zone server and one gateway, with the default settings.
    ///
    /// # Panics
    /// If the game's kinds are wrongly declared, or it refuses the world.
    pub fn new(world: impl Into<Arc<World>>, game: impl Game, seed: u64) -> Self {
        let (world, rules) = (world.into(), Rules::new(game).unwrap_or_else(|problem| panic!("{problem}")));
        if let Err(problem) = rules.check_world(&world) {
            panic!("{problem}");
        }
        Self::with_rules(world, rules.into(), seed)
    }

    /// The same for the command line, which has checked its game already.
    #[doc(hidden)]
    pub fn with_rules(mut world: Arc<World>, rules: Arc<Rules>, seed: u64) -> Self {
        if world.maps.iter().any(|map| map.has_found_spawns) {
            rules.choose_spawns(Arc::make_mut(&mut world));
        }
        Self { world, seed, settings: Settings::default(), zone_servers: 1, gateways: 1, rules }
    }
}

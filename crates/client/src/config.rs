//! What the application gives the client: once, and every frame.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use glam::{Quat, Vec3};
use tickmesh_wire::Capabilities;
use tickmesh_wire::input::Buttons;
use tickmesh_world::{Movement, World};

/// How to run a client.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Config {
    /// The world to join with, which must have the server's geometry. [`crate::Client::world`] is the one in play.
    pub world: Arc<World>,
    /// The same movement as the server's.
    pub movement: Movement,
    /// A prediction whose position is within this of the server's is left alone. At zero, every field must be equal.
    pub tolerance_m: f32,
    /// How long to go on trying to resume.
    pub patience: Duration,
    /// Whether to report [`crate::Event::Entered`], [`crate::Event::Left`] and [`crate::Event::Changed`].
    pub entity_events: bool,
    /// Whether to download the worlds that are published, and play on in them. If not, a change of geometry ends the
    /// session with [`crate::Reason::LevelMismatch`].
    pub follows_world: bool,
    /// Whether to follow a crowd in tiers, and so see all of it among [`crate::Client::figures`]. If not, the player
    /// sees only the nearest.
    pub crowds: bool,
    /// A folder in which [`crate::UdpClient`] keeps the last few packs that it downloaded.
    pub world_cache: Option<PathBuf>,
    pub(crate) has_world: bool,
    pub(crate) gated_checks: bool,
    pub(crate) is_sparing: bool,
    poses_as_release_1: bool,
}

impl Config {
    /// The standard movement, and exact checks.
    pub fn new(world: impl Into<Arc<World>>) -> Self {
        let patience = Duration::from_secs(100);
        Self {
            world: world.into(),
            movement: Movement::default(),
            tolerance_m: 0.0,
            patience,
            entity_events: false,
            gated_checks: false,
            is_sparing: false,
            crowds: false,
            follows_world: false,
            world_cache: None,
            has_world: true,
            poses_as_release_1: false,
        }
    }

    /// For a client that has no level files. It takes the server's world as it joins, and follows it from then on.
    pub fn without_world() -> Self {
        Self { follows_world: true, has_world: false, ..Self::new(tickmesh_world::stand_in()) }
    }

    pub(crate) fn capabilities(&self) -> Capabilities {
        let of_worlds = match (self.has_world, self.follows_world) {
            (false, _) => Capabilities::FOLLOWS_WORLD | Capabilities::TAKES_ANY_WORLD,
            (_, true) => Capabilities::FOLLOWS_WORLD,
            _ => Capabilities::NONE,
        };
        let of_crowds = if self.crowds { Capabilities::CROWDS } else { Capabilities::NONE };
        if self.poses_as_release_1 { Capabilities::NONE } else { Capabilities::ABILITIES | of_worlds | of_crowds }
    }

    /// Acknowledges all that it is sent, and keeps only what it predicts with, for a bot that only adds load.
    #[doc(hidden)]
    pub fn skip_views(&mut self) {
        self.is_sparing = true;
    }

    /// States no capabilities, as a client of release 1 does.
    #[doc(hidden)]
    pub fn pose_as_release_1(&mut self) {
        self.poses_as_release_1 = true;
    }

    /// Compares only after a warm-up, and only on consecutive acks: the scheme that ours is measured against.
    #[doc(hidden)]
    pub fn gate_checks_for_benchmark(&mut self) {
        self.gated_checks = true;
    }
}

/// How a pilot flies its ship.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Helm {
    /// Turn towards this velocity, with this rotation. The SDK keeps to the ship's limits and slides along the level.
    Steer(Vec3, Quat),
    /// Be exactly here at the next tick. For a game's own flight model, which must keep to the limits or be snapped.
    Place(Vec3, Quat),
}

/// What the player wants in this frame.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Controls {
    /// The buttons that are down. A press shorter than a tick is not lost.
    pub buttons: Buttons,
    /// Rightward and forward, each from -1 to 1.
    pub axes: [f32; 2],
    /// Radians about +Y. At zero the player faces -Z.
    pub yaw: f32,
    /// Radians above the horizon.
    pub pitch: f32,
    /// Used while flying. With none, the ship comes to a stop.
    pub helm: Option<Helm>,
    /// Crouches, in a world that allows it. In water it dives.
    pub crouch: bool,
}

impl Controls {
    /// Moving and looking, with no button down.
    pub fn walking(axes: [f32; 2], yaw: f32, pitch: f32) -> Self {
        Self { axes, yaw, pitch, ..Self::default() }
    }

    /// With these buttons down too.
    pub fn pressing(self, buttons: Buttons) -> Self {
        Self { buttons: self.buttons | buttons, ..self }
    }

    /// Crouching or not.
    pub fn crouching(self, crouch: bool) -> Self {
        Self { crouch, ..self }
    }

    /// With a hand on the helm.
    pub fn flying(self, helm: Helm) -> Self {
        Self { helm: Some(helm), ..self }
    }
}

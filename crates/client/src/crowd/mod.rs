//! A crowd: the far tier, and what keeps an entity's way smooth as it passes between tiers.
//!
//! Each tier is drawn as late as its updates need. An entity that changes tier keeps its place, and runs a little
//! fast or slow until it has the lag of the new one.

mod aim;
mod easing;
mod far;
mod trail;

use glam::Vec3;
use tickmesh_wire::TickRate;

pub(crate) use self::aim::Sights;
pub(crate) use self::easing::Easing;
pub(crate) use self::far::FarTier;
pub(crate) use self::trail::{Trail, Vertex};
use crate::stage::Stage;

/// The moment that is drawn.
#[derive(Clone, Copy)]
pub(crate) struct Lens<'a> {
    /// The tick of the near tier, and of the platforms.
    pub(crate) drawn: f64,
    pub(crate) rate: TickRate,
    pub(crate) stage: &'a Stage,
}

impl Lens<'_> {
    /// Where a point of a platform is, or a point of the world.
    pub(crate) fn place(&self, platform: Option<u16>, point: Vec3) -> Vec3 {
        platform.map_or(point, |platform| self.stage.at(self.drawn).point_on(platform, point))
    }
}

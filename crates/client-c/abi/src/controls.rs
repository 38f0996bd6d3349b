//! What the player wants in a frame.

use tickmesh_client::{Buttons, Controls, Helm, Quat, Vec3};

use crate::memory::Growable;
use crate::status::Failure;
use crate::status::TickmeshStatus::InvalidArgument;
use crate::{TickmeshLook, TickmeshQuat, TickmeshVec3};

/// Jumps, when on the ground.
pub const TICKMESH_BUTTON_JUMP: u32 = 1;
/// Moves at sprinting speed.
pub const TICKMESH_BUTTON_SPRINT: u32 = 2;
/// Starts a dodge.
pub const TICKMESH_BUTTON_DODGE: u32 = 4;
/// A game's own button N, from 0 to 12, is `TICKMESH_BUTTON_GAME << N`.
pub const TICKMESH_BUTTON_GAME: u32 = 8;
const _: () = assert!(
    TICKMESH_BUTTON_JUMP == Buttons::JUMP.0 as u32
        && TICKMESH_BUTTON_SPRINT == Buttons::SPRINT.0 as u32
        && TICKMESH_BUTTON_DODGE == Buttons::DODGE.0 as u32
        && TICKMESH_BUTTON_GAME == Buttons::game(0).0 as u32
);

/// How a pilot flies its ship.
#[repr(u32)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TickmeshHelm {
    /// The ship comes to a stop.
    None = 0,
    /// `helm_vector` is the wanted velocity. The library keeps to the ship's limits and slides along the level.
    Steer = 1,
    /// `helm_vector` is the position at the next tick. The game must keep to the limits, or be snapped.
    Place = 2,
}

/// What the player wants in this frame. All zeros stands still, facing -Z.
#[repr(C)]
#[derive(Debug, Default, Clone, Copy)]
pub struct TickmeshControls {
    /// The TICKMESH_BUTTON_ bits that are down. A press shorter than a tick is not lost.
    pub buttons: u32,
    /// Clamped to -1 to 1.
    pub right: f32,
    /// Clamped to -1 to 1.
    pub forward: f32,
    /// Where the player looks, which is also which way is forward.
    pub look: TickmeshLook,
    /// A TickmeshHelm. It counts only while flying.
    pub helm: u32,
    /// What `helm` says it is.
    pub helm_vector: TickmeshVec3,
    /// How the ship is turned. Unless `helm` is NONE, it must not be all zeros.
    pub helm_rotation: TickmeshQuat,
    /// Unless it is 0, the player crouches, in a world that allows it. In water it dives.
    pub crouch: u32,
}

unsafe impl Growable for TickmeshControls {
    const FIRST_BYTES: usize = 52;
}

impl TickmeshControls {
    pub(crate) fn check(&self) -> Result<Controls, Failure> {
        let buttons = u16::try_from(self.buttons).map_err(|_| InvalidArgument.because("buttons has only 16 bits"))?;
        if ![self.right, self.forward, self.look.yaw, self.look.pitch].into_iter().all(f32::is_finite) {
            return Err(InvalidArgument.because("right, forward and look must be finite"));
        }
        let controls = Controls::walking([self.right, self.forward], self.look.yaw, self.look.pitch)
            .pressing(Buttons(buttons))
            .crouching(self.crouch != 0);
        let helm = match self.helm {
            helm if helm == TickmeshHelm::None as u32 => return Ok(controls),
            helm if helm == TickmeshHelm::Steer as u32 => Helm::Steer,
            helm if helm == TickmeshHelm::Place as u32 => Helm::Place,
            helm => return Err(InvalidArgument.because(format_args!("helm is {helm}; give a TickmeshHelm"))),
        };
        let (vector, rotation) = (Vec3::from(self.helm_vector), Quat::from(self.helm_rotation));
        if !vector.is_finite() || !rotation.length_squared().is_normal() {
            return Err(InvalidArgument.because("helm_vector must be finite, and helm_rotation a unit quaternion"));
        }
        Ok(controls.flying(helm(vector, rotation.normalize())))
    }
}

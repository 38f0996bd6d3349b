//! Vectors and rotations, in tickmesh's axes and in those of Unity and Unreal.
//!
//! Both engines are left-handed. A mirror reverses the sense of a turn, so a quaternion's axis maps as a vector does
//! and is then negated.

use tickmesh_client::{Pose, Quat, Vec3};

const CM_PER_M: f32 = 100.0;

/// A position or a velocity. Unless converted, it is in metres, with +X right, +Y up and -Z forward, as in Godot.
#[repr(C)]
#[derive(Debug, Default, Clone, Copy, PartialEq)]
#[allow(missing_docs, reason = "they are the axes")]
pub struct TickmeshVec3 {
    pub x: f32,
    pub y: f32,
    pub z: f32,
}

/// A rotation, as a unit quaternion.
#[repr(C)]
#[derive(Debug, Default, Clone, Copy, PartialEq)]
#[allow(missing_docs, reason = "they are the components")]
pub struct TickmeshQuat {
    pub x: f32,
    pub y: f32,
    pub z: f32,
    pub w: f32,
}

/// Where a character looks. Unless converted, it is in radians, and zero faces -Z.
#[repr(C)]
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub struct TickmeshLook {
    /// To the left.
    pub yaw: f32,
    /// Above the horizon.
    pub pitch: f32,
}

/// Where something is drawn.
#[repr(C)]
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub struct TickmeshPose {
    /// For a character, its feet.
    pub position: TickmeshVec3,
    /// For a character, where it looks.
    pub rotation: TickmeshQuat,
    /// In metres a second. A rider's leaves out its platform's.
    pub velocity: TickmeshVec3,
}

impl From<Vec3> for TickmeshVec3 {
    fn from(vector: Vec3) -> Self {
        Self { x: vector.x, y: vector.y, z: vector.z }
    }
}

impl From<TickmeshVec3> for Vec3 {
    fn from(TickmeshVec3 { x, y, z }: TickmeshVec3) -> Self {
        Self::new(x, y, z)
    }
}

impl From<Quat> for TickmeshQuat {
    fn from(rotation: Quat) -> Self {
        Self { x: rotation.x, y: rotation.y, z: rotation.z, w: rotation.w }
    }
}

impl From<TickmeshQuat> for Quat {
    fn from(TickmeshQuat { x, y, z, w }: TickmeshQuat) -> Self {
        Self::from_xyzw(x, y, z, w)
    }
}

impl From<Pose> for TickmeshPose {
    fn from(pose: Pose) -> Self {
        Self { position: pose.position.into(), rotation: pose.rotation.into(), velocity: pose.velocity.into() }
    }
}

/// From degrees, by the shorter way round.
fn radians(degrees: f32) -> f32 {
    ((degrees + 180.0).rem_euclid(360.0) - 180.0).to_radians()
}

/// A position or velocity for Unity: metres, with +X right, +Y up and +Z forward. Any thread; by value.
#[unsafe(no_mangle)]
pub extern "C" fn tickmesh_vec3_to_unity(vector: TickmeshVec3) -> TickmeshVec3 {
    TickmeshVec3 { z: -vector.z, ..vector }
}

/// A position or velocity from Unity. Any thread; by value.
#[unsafe(no_mangle)]
pub extern "C" fn tickmesh_vec3_from_unity(vector: TickmeshVec3) -> TickmeshVec3 {
    tickmesh_vec3_to_unity(vector)
}

/// A rotation for Unity. Any thread; by value.
#[unsafe(no_mangle)]
pub extern "C" fn tickmesh_quat_to_unity(rotation: TickmeshQuat) -> TickmeshQuat {
    TickmeshQuat { x: -rotation.x, y: -rotation.y, ..rotation }
}

/// A rotation from Unity. Any thread; by value.
#[unsafe(no_mangle)]
pub extern "C" fn tickmesh_quat_from_unity(rotation: TickmeshQuat) -> TickmeshQuat {
    tickmesh_quat_to_unity(rotation)
}

/// A look as Unity's Euler angles in degrees: yaw is y, and pitch is x. Any thread; by value.
#[unsafe(no_mangle)]
pub extern "C" fn tickmesh_look_to_unity(look: TickmeshLook) -> TickmeshLook {
    TickmeshLook { yaw: -look.yaw.to_degrees(), pitch: -look.pitch.to_degrees() }
}

/// A look from Unity's Euler angles, in which a pitch of 350 is 10 degrees up. Any thread; by value.
#[unsafe(no_mangle)]
pub extern "C" fn tickmesh_look_from_unity(look: TickmeshLook) -> TickmeshLook {
    TickmeshLook { yaw: -radians(look.yaw), pitch: -radians(look.pitch) }
}

/// A position or velocity for Unreal: centimetres, with +X forward, +Y right and +Z up. Any thread; by value.
#[unsafe(no_mangle)]
pub extern "C" fn tickmesh_vec3_to_unreal(vector: TickmeshVec3) -> TickmeshVec3 {
    TickmeshVec3 { x: -vector.z * CM_PER_M, y: vector.x * CM_PER_M, z: vector.y * CM_PER_M }
}

/// A position or velocity from Unreal. Any thread; by value.
#[unsafe(no_mangle)]
pub extern "C" fn tickmesh_vec3_from_unreal(vector: TickmeshVec3) -> TickmeshVec3 {
    TickmeshVec3 { x: vector.y / CM_PER_M, y: vector.z / CM_PER_M, z: -vector.x / CM_PER_M }
}

/// A rotation for Unreal. Any thread; by value.
#[unsafe(no_mangle)]
pub extern "C" fn tickmesh_quat_to_unreal(rotation: TickmeshQuat) -> TickmeshQuat {
    TickmeshQuat { x: rotation.z, y: -rotation.x, z: -rotation.y, w: rotation.w }
}

/// A rotation from Unreal. Any thread; by value.
#[unsafe(no_mangle)]
pub extern "C" fn tickmesh_quat_from_unreal(rotation: TickmeshQuat) -> TickmeshQuat {
    TickmeshQuat { x: -rotation.y, y: -rotation.z, z: rotation.x, w: rotation.w }
}

/// A look as the Yaw and Pitch of Unreal's FRotator, in degrees. Any thread; by value.
#[unsafe(no_mangle)]
pub extern "C" fn tickmesh_look_to_unreal(look: TickmeshLook) -> TickmeshLook {
    TickmeshLook { yaw: -look.yaw.to_degrees(), pitch: look.pitch.to_degrees() }
}

/// A look from Unreal's FRotator, in which a pitch of 350 is 10 degrees down. Any thread; by value.
#[unsafe(no_mangle)]
pub extern "C" fn tickmesh_look_from_unreal(look: TickmeshLook) -> TickmeshLook {
    TickmeshLook { yaw: -radians(look.yaw), pitch: radians(look.pitch) }
}

//! What a client and a zone must agree on: the [`World`], its levels, and the one movement function, [`walk`].
//!
//! Units are metres and seconds. +Y is up, and the axes are right-handed, as in glTF.

mod body;
mod builtin;
mod changes;
#[doc(hidden)]
pub mod character;
mod data;
mod error;
mod file;
pub mod flight;
mod footing;
mod hull;
mod import;
mod index;
mod level;
mod marker;
mod movement;
mod pack;
mod platform;
#[doc(hidden)]
pub mod projectile;
mod refuge;
mod scenery;
mod spawn;
mod surroundings;
mod unit;
mod volume;
mod world;

#[doc(hidden)]
pub use builtin::stand_in;
pub use data::Data;
pub use error::WorldError;
#[doc(hidden)]
pub use footing::Footing;
pub use glam::{DVec3, IVec3, Quat, Vec2, Vec3};
pub use hull::{Hull, Placement};
pub use level::{Level, Triangle, cuboid};
pub use marker::{Area, Marker, Properties};
pub use movement::{Movement, walk};
pub use pack::{MAX_PACK_BYTES, Pack};
pub use platform::{MAX_PLATFORM_SPEED_M_S, Platform, Stop};
#[doc(hidden)]
pub use scenery::Scenery;
pub use surroundings::Surroundings;
pub use tickmesh_wire::worlds::PackId;
pub use volume::Volume;
pub use world::{Door, Map, Rect, Spawn, World, ZoneArea};

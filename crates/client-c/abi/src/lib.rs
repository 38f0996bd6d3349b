//! The C ABI of the client SDK, lacking only a movement function.
//!
//! A `cdylib` or `staticlib` crate that calls [`export!`] is a whole client library. The package `tickmesh-client-c` is
//! that crate for the standard movement. `tickmesh.h` is made from these sources, and its opening comment is the
//! contract of every `unsafe` function here.
#![allow(unsafe_code, reason = "this is the boundary with C")]
#![allow(clippy::missing_safety_doc, reason = "all functions share the contract that opens tickmesh.h")]

mod abilities;
mod axes;
mod client;
mod controls;
mod entities;
mod event;
mod figures;
mod kinds;
mod memory;
mod platforms;
mod player;
mod projectiles;
mod stats;
mod status;
mod world;

pub use abilities::*;
pub use axes::*;
pub use client::*;
pub use controls::*;
pub use entities::*;
pub use event::*;
pub use figures::*;
pub use kinds::*;
pub use platforms::*;
pub use player::*;
pub use projectiles::*;
pub use stats::*;
pub use status::{TickmeshStatus, tickmesh_last_error};
pub use tickmesh_client::{Buttons, Input, Motion, Movement, Surroundings, walk};
pub use world::*;

/// Exports all of `tickmesh.h` from the calling crate, predicting with this [`Movement`]. Call it once.
///
/// ```
/// use tickmesh_client_abi::{Input, Motion, Movement, Surroundings, walk};
///
/// fn step(surroundings: &Surroundings, motion: &mut Motion, input: &Input) {
///     walk(surroundings, motion, input);
/// }
///
/// tickmesh_client_abi::export!(Movement::new(1, step));
/// # fn main() {}
/// ```
#[macro_export]
macro_rules! export {
    ($movement:expr) => {
        #[unsafe(export_name = "tickmesh_movement")]
        static TICKMESH_MOVEMENT: fn() -> $crate::Movement = || $movement;
    };
}

// SAFETY: `export!` defines the symbol with this type. Without it, the library does not link or load.
unsafe extern "Rust" {
    /// cbindgen:ignore
    #[link_name = "tickmesh_movement"]
    safe static MOVEMENT: fn() -> Movement;
}

/// Raised only by a release that breaks callers. New functions, enum values and trailing fields leave it alone.
pub const TICKMESH_ABI_VERSION: u32 = 1;

/// The library's TICKMESH_ABI_VERSION, which must equal the header's.
///
/// Any thread. Owns nothing.
#[unsafe(no_mangle)]
pub extern "C" fn tickmesh_abi_version() -> u32 {
    TICKMESH_ABI_VERSION
}

//! Where creatures can walk, and their ways there. Servers use it; games reach it through the rules API.
//!
//! A [`Mesh`] is made of rectangles of ground, in square tiles. Each place in it was tested with the movement
//! function's own body, so a way over it is one that can be walked. [`Ways`] is a mesh as one zone has it, with its open
//! doors and its colliders.

mod cache;
mod graph;
mod mesh;
pub mod reach;
mod route;
mod search;
mod sheet;
mod survey;
mod tile;
mod ways;

pub use cache::Meshes;
pub use graph::{Graph, Node, Patch, Portal, Spot};
pub use mesh::Mesh;
pub use route::{Progress, Route};
pub use search::{Outcome, Search};
pub use ways::{Changes, Ways};

//! Where zones run, and how packets and messages get there.

pub mod bulletin;
pub mod gateway;
pub mod node;
pub mod placement;
pub mod publishing;
pub mod queue;
pub mod room;
mod routes;
pub mod shaping;
pub mod worlds;

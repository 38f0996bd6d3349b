//! The logic of every tickmesh server, as state machines with no I/O, clock or randomness of their own.
//!
//! A game's programmer needs only [`game`], which `tickmesh` re-exports. The rest carries no promise, and is what
//! the services and the simulator both run: a [`cluster::gateway::Gateway`] routes packets to a
//! [`cluster::node::Node`], which hosts [`zone::Zone`]s and their [`session::Session`]s, wherever the
//! [`cluster::placement::Planner`] put them. Every `now` is world time: a monotonic clock that all servers share, which
//! began as the time since the Unix epoch.

pub mod actors;
mod border;
pub mod cluster;
pub mod format;
mod frame;
pub mod game;
pub mod hosting;
pub mod memory_store;
mod panics;
mod persistence;
pub mod replay;
pub mod session;
mod simulation;
pub mod tally;
pub mod zone;

pub use format::placement::Placements;
pub use format::{Epoch, Settings};
pub use persistence::{Audit, Placing, PlacingStep};
pub use simulation::rules::Rules;

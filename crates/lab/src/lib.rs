//! Test equipment: a model of a bad [`Link`], and three things that use it.
//!
//! [`Proxy`] puts it between any two UDP peers. [`Swarm`] runs [`Bot`]s, which are real clients led by a [`Script`],
//! over real sockets. [`Sim`] runs the same bots and the servers' own logic in one thread, on a simulated clock.
//!
//! Only what `tickmesh::lab` re-exports carries a promise of compatibility.

mod ages;
mod arrivals;
mod bot;
mod link;
mod proxy;
mod report;
mod script;
mod sim;
mod swarm;
mod walkers;

pub use bot::{Bot, BotSetup};
pub use link::{InvalidLink, Link, Pipe};
pub use proxy::Proxy;
pub use report::Report;
pub use script::{Frame, MakeScript, Score, Script};
#[doc(hidden)]
pub use sim::variations;
pub use sim::{Broken, Inspect, Setup, Sighting, Sim};
pub use swarm::{Swarm, TokenReply, Tunnel};
pub use walkers::{Cross, Flock, Legs, Romp, Walk};

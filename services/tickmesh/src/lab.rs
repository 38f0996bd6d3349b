//! Scripts for bots, and a simulated cluster to test a game on.
//!
//! Give a [`Script`] to [`crate::App::script`], and `dev`, `bots` and `sim` can run it. In a test, a [`Sim`] runs the
//! servers' own logic and real clients in one thread, on a simulated clock. One seed gives one run.
//!
//! ```
//! use std::time::Duration;
//!
//! use tickmesh::game::World;
//! use tickmesh::lab::{Setup, Sim, Walk};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let mut sim = Sim::new(Setup::new(World::load("field:40")?, tickmesh_frontier::Frontier, 1));
//! let mut bot = sim.bot_setup().with_script(|| Box::<Walk>::default());
//! bot.link = "rtt=100ms,loss=5%".parse()?;
//! sim.add_bot(bot);
//! sim.run(Duration::from_secs(10))?;
//! assert_eq!(sim.report().connected, 1);
//! # Ok(())
//! # }
//! ```

pub use tickmesh_core::Settings;
pub use tickmesh_lab::{
    Bot, BotSetup, Broken, Cross, Flock, Frame, InvalidLink, Legs, Link, MakeScript, Report, Romp, Score, Script,
    Setup, Sighting, Sim, Walk,
};
pub use tickmesh_wire::ServerId;

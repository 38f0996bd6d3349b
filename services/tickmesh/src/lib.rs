//! An actor-based, multi-zone MMO backend. This is the crate that a studio depends on.
//!
//! Implement [`game::Game`], and hand it to [`main`]. The result is one binary with every service and tool in it.
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     tickmesh::main(tickmesh_frontier::Frontier)
//! }
//! ```
//!
//! Depend on it with `default-features = false`. The default feature, `sample`, adds nothing to the library: it builds
//! the sample game and an allocator for the `tickmesh` binary.
//!
//! | Module | For |
//! |---|---|
//! | [`game`] | Writing the rules, and testing them in one zone with [`game::Harness`] |
//! | [`client`] | Playing from Rust. A client program can depend on `tickmesh-client` alone |
//! | [`lab`] | Writing bots' scripts, and testing a game on a simulated cluster |
#![allow(clippy::disallowed_methods, reason = "this is a shell, and reads the clock")]

mod admin;
mod bots;
mod cli;
mod data;
mod dev;
mod flags;
pub mod lab;
mod log;
mod page;
mod remote;
mod replay;
mod runtime;
mod services;
mod table;
mod tools;
mod tunnels;
mod watch;
mod world;

use std::process::ExitCode;
use std::sync::Arc;

/// The client SDK.
#[doc(inline)]
pub use tickmesh_client as client;
use tickmesh_core::Rules;
#[doc(inline)]
pub use tickmesh_core::game;

use crate::cli::Command;
use crate::game::Game;
use crate::lab::MakeScript;
use crate::log::say;

/// Runs the command line with a game.
pub fn main(game: impl Game) -> ExitCode {
    App::new(game).run()
}

/// A game, with what else its binary should know.
pub struct App {
    rules: Result<Rules, String>,
    scripts: Vec<(&'static str, MakeScript)>,
    world: &'static str,
    name: String,
}

impl App {
    /// With the scripts `walk`, `romp` and `cross`, and `frontier` as the default world.
    pub fn new(game: impl Game) -> Self {
        let scripts: [(_, MakeScript); 4] = [
            ("walk", || Box::<lab::Walk>::default()),
            ("romp", || Box::<lab::Romp>::default()),
            ("cross", || Box::<lab::Cross>::default()),
            ("flock", || Box::<lab::Flock>::default()),
        ];
        let path = std::any::type_name_of_val(&game).split('<').next().unwrap_or_default();
        let name = path.rsplit("::").next().unwrap_or_default().into();
        Self { rules: Rules::new(game), scripts: scripts.into(), world: "frontier", name }
    }

    /// Sets what `--version` says of the game, which is otherwise the name of its type.
    pub fn named(self, name: &str, version: &str) -> Self {
        Self { name: format!("{name} {version}"), ..self }
    }

    /// Adds a script for `bots` and `sim`, in place of any with its name.
    pub fn script(mut self, name: &'static str, make: MakeScript) -> Self {
        self.scripts.retain(|(other, _)| *other != name);
        self.scripts.push((name, make));
        self
    }

    /// Sets what `--world` is when it is not given.
    pub fn default_world(self, world: &'static str) -> Self {
        Self { world, ..self }
    }

    /// Runs the command line.
    pub fn run(self) -> ExitCode {
        let command = cli::parse(self.world, &self.name);
        let status = match self.dispatch(command) {
            Ok(()) => ExitCode::SUCCESS,
            // A reader such as `head` has had enough.
            Err(error)
                if error
                    .downcast_ref::<std::io::Error>()
                    .is_some_and(|it| it.kind() == std::io::ErrorKind::BrokenPipe) =>
            {
                ExitCode::SUCCESS
            }
            Err(error) => {
                say(format_args!("error: {}", table::plain(&format!("{error:#}"))));
                ExitCode::FAILURE
            }
        };
        log::flush();
        status
    }

    fn dispatch(self, command: Command) -> anyhow::Result<()> {
        let (rules, scripts) = (Arc::new(self.rules.map_err(anyhow::Error::msg)?), bots::Scripts(self.scripts));
        match command {
            Command::Dev(flags) => runtime::block_on(dev::run(flags, rules, scripts)),
            Command::Control(flags) => runtime::block_on(services::control(flags, rules)),
            Command::Zone(flags) => runtime::block_on(services::zone(flags, rules)),
            Command::Gateway(flags) => runtime::block_on(services::gateway(flags)),
            Command::Admin(flags) => {
                runtime::block_on(admin::run(flags, *rules.movement(), |shell| cli::print_completions(shell, "")))
            }
            Command::Bots(flags) => runtime::block_on(bots::run(flags, rules, scripts)),
            Command::Sim(flags) => tools::sim(flags, rules, &scripts),
            Command::Replay(flags) => replay::run(flags, rules),
            Command::Lag(flags) => runtime::block_on(tools::lag(flags)),
            Command::World(verb) => world::run(verb, &rules),
            Command::Data(verb) => runtime::block_on(data::run(verb, &rules)),
            Command::Completions { shell } => cli::print_completions(shell, self.world),
        }
    }
}

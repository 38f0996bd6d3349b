//! A playable client for frontier, which shows what the netcode is doing.

mod abilities;
mod backend;
mod camera;
mod chat;
mod figures;
mod game;
mod graph;
mod hud;
mod keys;
mod net;
mod paint;
mod person;
mod props;
mod scene;
mod stage;
mod text;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use macroquad::prelude::{Conf, is_quit_requested, next_frame, prevent_quit};
use tickmesh_client::{Config, World};

use crate::backend::Backend;
use crate::game::Game;
use crate::scene::Scene;

/// Play frontier, and watch the netcode
#[derive(Parser)]
#[command(version)]
struct Args {
    /// The server's world: a world file, a level, a pack, frontier, haven or field [default: download it]
    #[arg(long, value_name = "W", env = "TICKMESH_WORLD")]
    world: Option<PathBuf>,
    /// Control's gRPC address
    #[arg(long, value_name = "URL", env = "TICKMESH_CONTROL", default_value = "http://127.0.0.1:7700")]
    control: String,
    /// The program that is run to get tokens
    #[arg(long, value_name = "PATH", default_value = "tickmesh")]
    tickmesh: PathBuf,
    /// The character, which is made if need be
    #[arg(long, default_value = "Wanderer")]
    name: String,
    /// Its account [default: --name]
    #[arg(long)]
    account: Option<String>,
    /// Players of one party share a crypt
    #[arg(long, default_value = "playground")]
    party: String,
    /// Draw with no antialiasing, which is faster where there is no GPU
    #[arg(long)]
    jagged: bool,
}

fn main() -> ExitCode {
    run(Args::parse())
        .inspect_err(|error| eprintln!("error: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(args: Args) -> anyhow::Result<()> {
    let Args { world, control, tickmesh, name, account, party, jagged } = args;
    let mut config = match world {
        Some(world) => Config::new(World::load(world)?),
        None => Config::without_world(),
    };
    config.follows_world = true;
    let backend = Backend { program: tickmesh, control, account: account.unwrap_or_else(|| name.clone()), name };
    let game = Game::log_in(config, backend, party)?;
    let window = Conf {
        window_title: "tickmesh playground".into(),
        window_width: 1_280,
        window_height: 720,
        sample_count: if jagged { 1 } else { 4 },
        ..Conf::default()
    };
    macroquad::Window::from_config(window, play(game));
    Ok(())
}

async fn play(mut game: Game) {
    // Closing the window must log out, or the character would linger for the grace period.
    prevent_quit();
    text::load_font();
    let mut scene = Scene::new();
    while !is_quit_requested() && !game.keys.wants_to_quit {
        game.update();
        let camera = scene.draw(&game);
        hud::draw(&game, camera.as_ref());
        next_frame().await;
    }
    game.net.log_out();
}

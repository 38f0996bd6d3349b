//! The manual's listings, as code that runs. Each file is named for the page or two that it follows.

mod abilities;
mod characters;
mod chat;
mod clients;
mod creatures;
mod crowds;
mod elastic_zones;
mod game_data;
mod game_masters;
mod instances;
mod ledger;
mod listings;
mod markers;
mod messages;
mod movement;
mod platforms;
mod recordings;
mod shared_actors;
mod testing;
mod visibility;
mod worlds;

use std::time::Duration;

use serde::Serialize;
use tickmesh_client::{Client, Delivery};
use tickmesh_core::game::World;
use tickmesh_lab::Sim;

/// A flat field of 200 m, with `more` added to its world file.
fn field_with(more: &str) -> World {
    World::parse(&format!("level.builtin = 'field:200'\n{more}"), "field.toml".as_ref()).unwrap()
}

/// Adds a bot that the test leads, and waits until it plays.
fn join(sim: &mut Sim) -> usize {
    let bot = sim.add_bot(sim.bot_setup());
    sim.run_until(Duration::from_secs(20), |sim| sim.bot(bot).client().is_some_and(Client::is_in_control)).unwrap();
    bot
}

fn send_command(sim: &mut Sim, bot: usize, command: &impl Serialize) {
    let json = serde_json::to_vec(command).unwrap();
    sim.bot_mut(bot).client_mut().unwrap().send_command(Delivery::Reliable, json).unwrap();
}

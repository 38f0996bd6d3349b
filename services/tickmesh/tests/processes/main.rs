//! The binary as its users run it: real processes, sockets and databases, all on loopback.
#![allow(clippy::disallowed_methods, reason = "these tests run in real time")]

mod addresses;
mod admin;
mod bad_input;
mod cluster;
mod compatibility;
mod content;
mod database;
mod dev;
mod game_masters;
mod harness;
mod hosted;
mod limits;
mod login_queue;
mod outages;
mod player;
mod publishing;
mod recording;
mod rogue;
mod tunnels;
mod ways;
mod web;

//! The whole system on a simulated clock, with a game that does whatever a test tells it to.

mod abilities;
mod arena;
mod crowds;
mod delivery;
mod elastic;
mod faults;
mod handoff;
mod limits_abilities;
mod limits_game;
mod limits_play;
mod netcode;
mod partitions;
mod probe;
mod publishing;
mod recording;
mod replication;
mod rules;
mod sessions;
mod siege;
mod time;
mod visibility;
mod waits;
mod world;

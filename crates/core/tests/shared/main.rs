//! Shared actors, collections, unique items and topics, in a harness.

mod actors;
mod hall;
mod limits;
mod talk;

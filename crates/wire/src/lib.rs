//! Everything that tickmesh puts in a UDP datagram, with no I/O and no clock.
//!
//! From the bottom up: [`netcode`] encrypts and authenticates, [`Connection`] adds acks, channels and a byte budget,
//! and [`input`] and [`snapshot`] are what the two sides say each tick. Every `now` is a [`std::time::Duration`] on the
//! caller's own monotonic clock.

pub mod ability;
pub mod bits;
mod budget;
mod capability;
mod channel;
mod connection;
mod counter;
pub mod course;
pub mod crowd;
mod drop_reason;
pub mod entity;
mod ids;
pub mod input;
pub mod message;
pub mod motion;
pub mod netcode;
pub mod notice;
mod plausible;
mod rate;
pub mod schema;
pub mod snapshot;
mod tuning;
pub mod worlds;

pub use capability::Capabilities;
pub use channel::{Delivery, MAX_RELIABLE_BYTES, MAX_UNRELIABLE_BYTES, SendError};
pub use connection::{Connection, Envelope, LinkStats};
pub use counter::{InputNumber, PacketNumber, Short, Tick, TickRate};
pub use drop_reason::DropReason;
pub use ids::{EntityId, ServerId, ZoneId};
pub use plausible::Plausible;
pub use rate::RateLimit;
pub use tuning::Tuning;

/// The version of everything above netcode.
pub const PROTOCOL_VERSION: u16 = 1;

/// The largest UDP payload that either side sends. It fits IPv6's minimum MTU with room for a tunnel.
pub const MAX_DATAGRAM_BYTES: usize = 1200;

/// What is left of a datagram after netcode's prefix, longest sequence number and tag.
pub const MAX_PAYLOAD_BYTES: usize = MAX_DATAGRAM_BYTES - 1 - 8 - 16;

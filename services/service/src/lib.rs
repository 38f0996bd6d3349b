//! What the three services have in common: a clock, metrics, health, gRPC's security, heartbeats and links.
//!
//! It is an inner part of `tickmesh`, with no promise of compatibility.
#![allow(clippy::disallowed_methods, reason = "this is a shell, and reads the clock")]

mod background;
mod clock;
mod heartbeat;
mod http;
mod incoming;
mod links;
mod metrics;
mod process;
mod secret;
mod transport;

pub use background::in_background;
pub use clock::Clock;
pub use heartbeat::Heartbeat;
pub use http::serve_http;
pub use incoming::incoming;
pub use links::{Batches, Inbox, Links, MAX_MESSAGE_BYTES};
pub use metrics::{Metrics, count_by};
pub use process::{Process, Pulse, ServiceError, bind_tcp, new_server_id, on_own_thread};
pub use secret::{Secret, digest};
pub use transport::{Tls, Transport, describe};

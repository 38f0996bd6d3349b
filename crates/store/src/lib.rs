//! Every SQL statement, in one form for PostgreSQL and SQLite.
//!
//! Each call ends within a few seconds. After an error its outcome is unknown, and each is safe to repeat.
#![allow(clippy::disallowed_methods, reason = "this is a shell, and reads the clock")]

/// A statement with its arguments.
macro_rules! sql {
    ($text:expr $(, $argument:expr)* $(,)?) => {
        sqlx::query::<sqlx::Any>($text)$(.bind($argument))*
    };
}

mod access;
mod actors;
mod archive;
mod bulk;
mod characters;
mod checkpoint;
mod cluster;
mod collections;
mod connect;
mod counters;
mod entities;
mod error;
mod instances;
mod layouts;
mod ledger;
mod locks;
mod login_queue;
mod messages;
mod moves;
mod placements;
mod players;
mod pool;
mod retention;
mod rows;
mod uniques;
mod url;
mod worlds;

pub use access::{Access, AuditEntry, Ban, Key};
pub use actors::Actors;
pub use archive::{Archive, Archived};
pub use characters::{Characters, Created, MAX_CHARACTERS, Profile};
pub use cluster::ClusterState;
pub use connect::Store;
pub use counters::Counters;
pub use entities::Entities;
pub use error::StoreError;
pub use instances::Instances;
pub use ledger::{Entry, Ledger};
pub use login_queue::LoginQueue;
pub use retention::Retention;
pub use uniques::{UniqueEntry, Uniques};
pub use url::DatabaseUrl;
pub use worlds::{StoredPublications, WORLD, Worlds};

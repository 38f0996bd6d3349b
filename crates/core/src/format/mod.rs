//! All that is stored or passes between servers. It is plain data, and uses no other part.
//!
//! It is encoded as MessagePack with named fields, so a release reads the last one's values if it only adds fields
//! with defaults. [`mesh::VERSION`] is raised for any other change. A `rename` keeps the name that was released.
//! `fixtures` holds what release 1 wrote, and lists the fields that have been added since.

pub mod actor;
pub mod actor_storage;
pub(crate) mod audience;
pub(crate) mod changes;
pub(crate) mod contacts;
pub mod directory;
pub(crate) mod effect;
pub mod entity;
mod epoch;
pub(crate) mod intent;
pub mod layout;
pub mod ledger;
pub mod load;
pub mod mesh;
pub mod news;
pub mod order;
pub mod packets;
pub mod payment;
pub(crate) mod peer;
pub(crate) mod placement;
pub(crate) mod player;
pub mod question;
pub mod recording;
pub(crate) mod records;
mod settings;
pub(crate) mod status;
pub mod storage;
#[cfg(test)]
mod tests;
pub mod ticket;
pub(crate) mod travel;
pub mod unique;
pub mod worlds;
pub(crate) mod zone;

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::epoch::Epoch;
pub use self::settings::Settings;

/// Lists and maps within each other, of which each takes room on the stack.
const MAX_NESTING: usize = 128;

/// Encodes anything that crosses between servers or is stored.
///
/// # Panics
/// If the value's own `Serialize` fails.
pub fn encode<T: Serialize>(value: &T) -> Bytes {
    rmp_serde::to_vec_named(value).expect("the value's Serialize failed").into()
}

/// Decodes what [`encode`] made.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let mut decoder = rmp_serde::Deserializer::from_read_ref(bytes);
    // The decoder refuses the level that it is given.
    decoder.set_max_depth(MAX_NESTING + 1);
    T::deserialize(&mut decoder).map_err(one_line)
}

/// For an error that may quote damaged bytes, and will reach a log or a terminal.
pub(crate) fn one_line(why: impl std::fmt::Display) -> String {
    why.to_string().replace(char::is_control, " ")
}

/// For a field that is left out unless it has been set, as release 1 leaves it out.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// An event of the game's, as clients get it.
pub(crate) fn to_json(event: &impl Serialize) -> Bytes {
    serde_json::to_vec(event).expect("an event must be something that JSON can hold").into()
}

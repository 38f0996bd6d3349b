//! Unique items: each has an id, data of the game's, and exactly one holder.

use std::fmt;
use std::str::FromStr;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::ledger::{Holder, is_name};

/// One item's data, as JSON.
pub const MAX_DATA_BYTES: usize = 4_096;
/// Items that one reading of a holder gives.
pub const MAX_LISTED: usize = 1_000;

/// Names a unique item. In JSON it is a string of 16 hexadecimal digits, which every language can hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct UniqueId(u64);

impl UniqueId {
    /// For an item that is to be made. Making one under an id that has been used is refused.
    pub fn random(rng: &mut impl rand::Rng) -> Self {
        Self(rng.next_u64())
    }
}

impl fmt::Display for UniqueId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

impl FromStr for UniqueId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u64::from_str_radix(text, 16).map(Self).or(Err("a unique item's id is 16 hexadecimal digits"))
    }
}

impl From<UniqueId> for String {
    fn from(id: UniqueId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for UniqueId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

/// A unique item, as the ledger has it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Unique {
    /// Which.
    pub id: UniqueId,
    /// What sort it is: one of the game's items, such as `"sword"`.
    pub item: String,
    /// Who has it. One that has been destroyed is with [`Holder::World`].
    pub holder: Holder,
    /// The game's data.
    pub json: String,
}

impl Unique {
    #[doc(hidden)]
    pub fn new(id: UniqueId, item: String, holder: Holder, json: String) -> Self {
        Self { id, item, holder, json }
    }

    /// Its data as a type of the game's, or why that does not fit it.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, String> {
        serde_json::from_str(&self.json).map_err(|error| error.to_string())
    }
}

/// What one transfer does to one unique item.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct UniqueMove {
    /// Which item.
    pub id: UniqueId,
    /// Who must have it, unless it is being made.
    pub from: Holder,
    /// Who gets it.
    pub to: Holder,
    /// Its sort, if it is being made.
    pub item: Option<String>,
    /// Its new data, if it is being made or changed.
    pub json: Option<String>,
}

impl UniqueMove {
    /// Says what is wrong with it, if anything.
    pub(crate) fn check(&self) -> Result<(), String> {
        if self.json.as_ref().is_some_and(|json| json.len() > MAX_DATA_BYTES) {
            Err(format!("has a unique item with over {MAX_DATA_BYTES} bytes of data"))
        } else if self.item.is_none() && self.from == Holder::World {
            Err("takes a unique item from the world, which gives back none".into())
        } else if !(self.from.is_valid() && self.to.is_valid() && self.item.as_deref().is_none_or(is_name)) {
            Err("has a unique item with a name or a holder that is empty, too long or has a NUL in it".into())
        } else {
            Ok(())
        }
    }
}

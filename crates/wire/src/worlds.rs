//! How a server tells its clients of the worlds that it publishes.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Tuning;

/// The SHA-256 of a packed world's file. As text it has 64 hexadecimal digits.
#[derive(Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PackId(#[serde(with = "hex")] pub [u8; 32]);

impl PackId {
    /// What the pack is called in a URL and in a cache.
    #[doc(hidden)]
    pub fn file_name(&self) -> String {
        format!("{self}.pack")
    }
}

impl fmt::Display for PackId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&hex::encode(self.0))
    }
}

impl fmt::Debug for PackId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl FromStr for PackId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        hex::FromHex::from_hex(text).map(Self).or(Err("a pack's hash has 64 hexadecimal digits"))
    }
}

/// Tells apart the worlds that a cluster has had since it started.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct WorldNumber(pub u32);

impl WorldNumber {
    /// The world that the servers were started with. It is the only one that release 1 knows.
    pub const UNPUBLISHED: Self = Self(0);

    /// Whether it is [`Self::UNPUBLISHED`].
    pub fn is_unpublished(&self) -> bool {
        *self == Self::UNPUBLISHED
    }

    /// The four bits by which an input names it.
    pub fn tag(self) -> u8 {
        self.0 as u8 & 15
    }
}

/// One world that a client can download.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct WorldOffer {
    /// What snapshots call it.
    pub number: WorldNumber,
    /// Its pack.
    pub pack: PackId,
    /// The size of that.
    pub bytes: u64,
    /// Its level version. A client that has the same geometry can play on while it downloads.
    pub level: u64,
    /// How characters move in it.
    pub tuning: Tuning,
}

/// The worlds that a client should have, in place of any that it was offered before.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct WorldOffers {
    /// The present one, and then the one that is being published.
    pub offers: Vec<WorldOffer>,
    /// Where packs are served, best first. Each is followed by `/worlds/` and [`PackId::file_name`].
    pub urls: Vec<String>,
}

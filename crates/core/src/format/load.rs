//! What a zone costs its server, and where its crowd is.

use serde::{Deserialize, Serialize};

/// A [`Spread`] divides a crowd into so many equal shares on each axis.
pub(crate) const SHARES: usize = 16;

/// As a zone has measured it over the last two seconds.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Load {
    /// The time that it takes on all threads, in thousandths of one.
    pub millicores: u32,
    /// The share of each tick that it takes, in thousandths, with its sessions divided among the threads.
    pub tick_permille: u32,
    /// Unless the zone cannot be split, or is nearly empty.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spread: Option<Spread>,
}

/// The borders between a crowd's equal shares, by x and by z, ascending and in metres.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spread(pub(crate) [[i32; SHARES + 1]; 2]);

//! What an operator may tune without touching the world or the clients.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// How zones treat their players. Control hands these to every zone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Settings {
    /// A fixed depth for every jitter buffer. Zero lets each adapt to its link.
    pub buffer_ticks: u16,
    /// How far back a shot may be tested. Zero turns lag compensation off.
    pub max_rewind: Duration,
    /// The most entities that one client follows at the full rate. In a crowd, one with no tiers sees only the nearest
    /// so many.
    pub crowd_limit: u16,
    /// What one client is sent at most, as far as the far tier can make room. Zero turns that tier off.
    #[serde(skip_serializing_if = "is_usual_crowd_kbit_s")]
    pub crowd_kbit_s: u16,
    /// The most that one snapshot takes, however good the link.
    pub snapshot_bytes: u16,
    /// How long a silent player stays in the world and can resume.
    pub grace: Duration,
    /// Players in one zone. A full zone refuses logins, and its border is a wall.
    pub zone_capacity: u32,
    /// Instances that are open in the whole cluster.
    pub max_instances: u32,
    /// Open instances that one player has opened.
    pub instances_per_player: u32,
    /// Players in the whole world, past which control issues no tokens. Zero is no limit.
    #[serde(skip_serializing_if = "super::is_default")]
    pub world_capacity: u32,
    /// An elastic zone splits above this many players, as it does when its tick runs long. Zero goes by the tick alone.
    #[serde(skip_serializing_if = "super::is_default")]
    pub split_players: u32,
    /// The most parts that an elastic zone has. With one, none is split.
    #[serde(skip_serializing_if = "is_usual_max_parts")]
    pub max_parts: u16,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            buffer_ticks: 0,
            max_rewind: Duration::from_secs(1),
            crowd_limit: 128,
            crowd_kbit_s: 400,
            snapshot_bytes: 1_100,
            grace: Duration::from_secs(30),
            zone_capacity: 10_000,
            max_instances: 1_000,
            instances_per_player: 8,
            world_capacity: 0,
            split_players: 0,
            max_parts: 16,
        }
    }
}

fn is_usual_crowd_kbit_s(kbit_s: &u16) -> bool {
    *kbit_s == Settings::default().crowd_kbit_s
}

fn is_usual_max_parts(parts: &u16) -> bool {
    *parts == Settings::default().max_parts
}

impl Settings {
    /// Finds a value out of range.
    pub fn check(&self) -> Result<(), String> {
        let ranges: [(&str, u128, u128, u128); 12] = [
            ("the buffer depth in ticks", self.buffer_ticks.into(), 0, 16),
            ("the rewind limit in milliseconds", self.max_rewind.as_millis(), 0, 1_500),
            ("the crowd limit", self.crowd_limit.into(), 1, 1_024),
            ("the crowd's kbit/s", self.crowd_kbit_s.into(), 0, 1_000),
            ("the snapshot size in bytes", self.snapshot_bytes.into(), 100, 1_175),
            ("the grace period in seconds", self.grace.as_secs().into(), 1, 600),
            ("the zone capacity", self.zone_capacity.into(), 1, 50_000),
            ("the limit on instances", self.max_instances.into(), 1, 100_000),
            ("the limit on a player's instances", self.instances_per_player.into(), 1, 100_000),
            ("the world capacity", self.world_capacity.into(), 0, 1_000_000),
            ("the number of players to split at", self.split_players.into(), 0, 50_000),
            ("the limit on a zone's parts", self.max_parts.into(), 1, 64),
        ];
        match ranges.into_iter().find(|(_, value, low, high)| !(low..=high).contains(&value)) {
            Some((name, value, low, high)) => Err(format!("{name} is {value}; give {low} to {high}")),
            None => Ok(()),
        }
    }
}

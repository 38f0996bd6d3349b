//! The numbers that a designer tunes. They are the world's game data, so a publish changes them while people play.

use serde::Deserialize;
use tickmesh_core::game::{World, WorldError};

/// Every table. A world may leave out any table or key, and then has what `haven` has.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Numbers {
    /// What attacks take from health.
    pub damage: Damage,
    /// What is earned.
    pub loot: Loot,
    /// What is paid, in gold.
    pub prices: Prices,
    /// How dangerous a wolf is.
    pub wolf: Wolf,
}

/// The table `damage`.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(default)]
#[allow(missing_docs, reason = "each is of that attack")]
pub struct Damage {
    pub shot: u16,
    pub melee: u16,
    pub blast: u16,
    pub fireball: u16,
    pub bite: u16,
}

impl Default for Damage {
    fn default() -> Self {
        Self { shot: 4, melee: 10, blast: 5, fireball: 10, bite: 3 }
    }
}

/// The table `loot`.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(default)]
pub struct Loot {
    /// For the warden's quest.
    pub quest_gold: u32,
    /// From one wolf.
    pub pelts: u32,
}

impl Default for Loot {
    fn default() -> Self {
        Self { quest_gold: 25, pelts: 1 }
    }
}

/// The table `prices`. A vendor's own are at its marker.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(default)]
pub struct Prices {
    /// At the forge.
    pub sword: u32,
}

impl Default for Prices {
    fn default() -> Self {
        Self { sword: 5 }
    }
}

/// The table `wolf`.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(default)]
pub struct Wolf {
    /// When it is unhurt.
    pub health: u16,
    /// It gives up a chase this far from its marker.
    pub territory_m: f32,
    /// In a chase.
    pub speed_m_s: f32,
}

impl Default for Wolf {
    fn default() -> Self {
        Self { health: 24, territory_m: 40.0, speed_m_s: 6.0 }
    }
}

pub(crate) fn check(world: &World) -> Result<(), WorldError> {
    let Numbers { loot, prices, wolf, .. } = &*world.data.read()?;
    let ranges = [
        ("loot.quest_gold", loot.quest_gold as f32, 1e6),
        ("loot.pelts", loot.pelts as f32, 100.0),
        ("prices.sword", prices.sword as f32, 1e6),
        ("wolf.health", wolf.health.into(), 10_000.0),
        ("wolf.territory_m", wolf.territory_m, 1_000.0),
        ("wolf.speed_m_s", wolf.speed_m_s, 30.0),
    ];
    match ranges.into_iter().find(|&(_, value, most)| !(1.0..=most).contains(&value)) {
        Some((key, value, most)) => Err(world.data.error(format!("has {key} = {value}; give 1 to {most}"))),
        None => Ok(()),
    }
}

//! Creatures in a harness: their ways, orders, senses and sleep, and spawners.

mod den;
mod life;
mod orders;
mod ways;

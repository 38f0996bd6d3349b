//! Abilities, resources and modifiers: data that a zone sends at login, so that any client can predict them.

mod catalog;
mod spec;
mod status;

pub use self::catalog::Catalog;
pub use self::spec::{Ability, AbilityMove, AbilitySpec, Modifier, ModifierSpec, Resource, ResourceSpec};
pub use self::status::{Countdown, Forced, ForcedBy, Known, MAX_ACTIVE_MODIFIERS, MAX_KNOWN_ABILITIES, Status};

/// Abilities that one game can declare.
pub const MAX_ABILITIES: usize = 1_024;
/// Modifiers that one game can declare.
pub const MAX_MODIFIERS: usize = 1_024;
/// Resources that one game can declare.
pub const MAX_RESOURCES: usize = 8;

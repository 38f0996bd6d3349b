//! The player's abilities, resources and modifiers, as its prediction has them.

use std::time::Duration;

use tickmesh_wire::ability::{AbilitySpec, ModifierSpec, ResourceSpec, Status};
use tickmesh_world::character::abilities::is_ready;
use tickmesh_world::character::resources::amount;

use crate::play::Play;

/// An ability that the player has.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct AbilityState<'a> {
    /// What the game declared.
    pub spec: &'a AbilitySpec,
    /// Whether it could be started now, with its cost, its cooldown and all that forbids it.
    pub is_ready: bool,
    /// How many uses it has left.
    pub charges: u8,
    /// Until the next charge comes back. It is zero when all are there.
    pub cooldown_left: Duration,
    /// Until it happens, while it is being cast.
    pub cast_left: Option<Duration>,
}

/// How much the player has of a resource.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct ResourceState<'a> {
    /// What the game declared.
    pub spec: &'a ResourceSpec,
    /// From zero to the spec's most.
    pub amount: f32,
}

/// One stack of a modifier that the player has.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct ModifierState<'a> {
    /// What the game declared.
    pub spec: &'a ModifierSpec,
    /// [`Duration::MAX`] if it lasts until the rules remove it.
    pub left: Duration,
}

pub(crate) fn abilities(play: &Play) -> impl Iterator<Item = AbilityState<'_>> {
    let (catalog, rate, state) = (&play.catalog, play.welcome.rate, &play.predictor.state);
    let is_on_foot = play.predictor.mode.ship().is_none();
    state.status.iter().flat_map(move |status| {
        status.abilities.iter().filter_map(move |known| {
            let spec = catalog.abilities.get(usize::from(known.index))?;
            let cast = status.cast.filter(|cast| cast.index == known.index);
            Some(AbilityState {
                spec,
                is_ready: is_on_foot && is_ready(catalog, &state.motion, status, known.index, rate),
                charges: spec.charges.saturating_sub(known.spent),
                cooldown_left: Status::span(known.ticks, rate),
                cast_left: cast.map(|cast| Status::span(cast.ticks, rate)),
            })
        })
    })
}

pub(crate) fn resources(play: &Play) -> impl Iterator<Item = ResourceState<'_>> {
    play.predictor.state.status.iter().flat_map(|status| {
        let specs = play.catalog.resources.iter().enumerate();
        specs.map(|(index, spec)| ResourceState { spec, amount: amount(status, index, spec, play.welcome.rate) })
    })
}

pub(crate) fn modifiers(play: &Play) -> impl Iterator<Item = ModifierState<'_>> {
    play.predictor.state.status.iter().flat_map(|status| &status.modifiers).filter_map(|active| {
        let spec = play.catalog.modifiers.get(usize::from(active.index))?;
        Some(ModifierState { spec, left: Status::span(active.ticks, play.welcome.rate) })
    })
}

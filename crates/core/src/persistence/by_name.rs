//! Turns what a running zone knows by its place in a list into what a row knows by name, and back. What the game or
//! the world no longer has is left out.

use std::sync::Arc;

use glam::Vec2;
use tickmesh_wire::TickRate;
use tickmesh_wire::ability::{Catalog, ForcedBy, Status};
use tickmesh_wire::motion::{Ride, STEPS_PER_M_S};
use tickmesh_wire::schema::KindInfo;
use tickmesh_world::Map;
use tickmesh_world::character::{abilities, modifiers, resources};

use crate::format::audience::{Audience, SavedAudience};
use crate::format::entity::SavedRide;
use crate::format::status::{SavedAbility, SavedStatus};

pub(super) fn save_status(status: &Status, catalog: &Catalog, rate: TickRate) -> SavedStatus {
    let span = |ticks| Status::span(ticks, rate);
    let mut saved = SavedStatus::default();
    for known in &status.abilities {
        if let Some(spec) = catalog.abilities.get(usize::from(known.index)) {
            saved.abilities.push(SavedAbility { name: spec.name.clone(), spent: known.spent, wait: span(known.ticks) });
        }
    }
    for (index, spec) in catalog.resources.iter().enumerate().take(status.missing.len()) {
        saved.resources.push((spec.name.clone(), resources::amount(status, index, spec, rate)));
    }
    for active in &status.modifiers {
        if let Some(spec) = catalog.modifiers.get(usize::from(active.index)) {
            saved.modifiers.push((spec.name.clone(), span(active.ticks)));
        }
    }
    if let Some(forced) = status.forced.filter(|forced| forced.by == ForcedBy::Push) {
        saved.push =
            Some((Vec2::from(forced.velocity.map(f32::from)) / STEPS_PER_M_S as f32, span(forced.ticks.into())));
    }
    saved
}

pub(super) fn load_status(saved: SavedStatus, catalog: &Catalog, rate: TickRate) -> Arc<Status> {
    let mut status = Status::default();
    for SavedAbility { name, spent, wait } in saved.abilities {
        let Some(index) = catalog.find_ability(&name) else { continue };
        abilities::grant(&mut status, index);
        if let Some(known) = status.abilities.iter_mut().find(|known| known.index == index && spent > 0) {
            let spec = &catalog.abilities[usize::from(index)];
            known.spent = spent.min(spec.charges);
            known.ticks = Status::ticks(wait.min(spec.cooldown), rate);
        }
    }
    for (name, amount) in saved.resources {
        if let Some(index) = catalog.find_resource(&name) {
            resources::set_amount(&mut status, index, &catalog.resources[index], amount, rate);
        }
    }
    for (name, left) in saved.modifiers {
        if let Some(index) = catalog.find_modifier(&name) {
            modifiers::add(&mut status, catalog, index, Status::ticks(left, rate));
        }
    }
    if let Some((velocity, left)) = saved.push {
        modifiers::force(&mut status, ForcedBy::Push, velocity.as_dvec2(), Status::ticks(left, rate));
    }
    Arc::new(status)
}

pub(super) fn save_audience(audience: &Audience, kind: &KindInfo) -> SavedAudience {
    let Audience { visibility, shown, groups, kept, is_prominent, .. } = audience.clone();
    let names = |(group, fields): (_, u32)| {
        let chosen = kind.fields.iter().enumerate().filter(move |(index, _)| fields >> index & 1 == 1);
        chosen.map(move |(_, field)| (group, field.name.clone()))
    };
    SavedAudience { visibility, shown: shown.into_iter().flat_map(names).collect(), groups, kept, is_prominent }
}

pub(super) fn load_audience(saved: SavedAudience, kind: &KindInfo) -> Arc<Audience> {
    let SavedAudience { visibility, shown, groups, kept, is_prominent } = saved;
    let mut audience = Audience { visibility, groups, kept, is_prominent, ..Audience::default() };
    for (group, name) in shown {
        if let Some(index) = kind.field_index(&name) {
            audience.show(group, index, true);
        }
    }
    Arc::new(audience)
}

pub(super) fn save_ride(ride: Ride, map: &Map) -> Option<SavedRide> {
    Some(SavedRide { platform: map.platforms.get(usize::from(ride.platform))?.name().into(), position: ride.position })
}

pub(super) fn load_ride(saved: &SavedRide, map: &Map) -> Option<Ride> {
    Some(Ride::new(map.platform_index(&saved.platform)?, saved.position))
}

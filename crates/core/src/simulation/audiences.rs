//! Changes who sees what.

use tickmesh_wire::EntityId;

use super::Simulation;
use crate::format::audience::{Audience, Visibility};

/// The longest that each list of an audience can be.
const MAX_ENTRIES: usize = 64;

/// Changes an own entity's audience. Returns false if it is not this zone's, or if a list would be too long.
pub(super) fn change(simulation: &mut Simulation, id: EntityId, edit: impl FnOnce(&mut Audience)) -> bool {
    let Some(entity) = simulation.scene.own(id) else { return false };
    let before = entity.audience.as_deref().cloned().unwrap_or_default();
    let mut audience = before.clone();
    edit(&mut audience);
    let listed = match &audience.visibility {
        Visibility::Everyone => 0,
        Visibility::Only(groups) | Visibility::Except(groups) => groups.len(),
    };
    let is_solid = simulation.rules.kind(entity.kind).info.solid.is_some();
    if [listed, audience.shown.len(), audience.groups.len(), audience.kept.len()].iter().any(|&len| len > MAX_ENTRIES) {
        simulation
            .mistakes
            .note(format!("the rules gave an entity over {MAX_ENTRIES} groups, or entities to keep in view"));
        return false;
    } else if is_solid && audience.visibility != Visibility::Everyone {
        simulation.mistakes.note("the rules hid a solid entity, which clients must see in order to predict".into());
        return false;
    } else if audience != before {
        simulation.scene.set_audience(id, Audience { revision: before.revision.saturating_add(1), ..audience });
    }
    true
}

/// Adds something to a list that lacks it, or takes it out.
pub(super) fn set_listed<T: PartialEq>(list: &mut Vec<T>, item: T, is_listed: bool) {
    if !is_listed {
        list.retain(|other| *other != item);
    } else if !list.contains(&item) {
        list.push(item);
    }
}

//! What the rules do to a character's abilities, resources and modifiers, and how they hear of an ability's use.

use std::sync::Arc;
use std::time::Duration;

use glam::{Vec3, Vec3Swizzles};
use tickmesh_wire::EntityId;
use tickmesh_wire::ability::{ForcedBy, MAX_KNOWN_ABILITIES, Status};
use tickmesh_wire::snapshot::Mode;
use tickmesh_world::character::{Acts, abilities, modifiers, resources};
use tickmesh_world::projectile;

use super::projectiles::{self, Launch};
use super::rules::{Hook, Motor, Usage};
use super::{Entity, Simulation};
use crate::format::status::StatusChange;
use crate::tally::Count;

/// Applies a change to an own character. A client that cannot predict its effect is spared it.
pub(super) fn apply(simulation: &mut Simulation, id: EntityId, change: StatusChange) {
    let Simulation { scene, rules, players, site, mistakes, tick, tally, .. } = simulation;
    let (catalog, rate, player) = (rules.catalog(), site.rate(), players.get(id));
    let Some(entity) = scene.own_mut(id).filter(|entity| rules.kind(entity.kind).motor == Motor::Legs) else { return };
    let is_spared = player.is_some_and(|player| !player.predicts_abilities());
    let find_ability = |name: &str| {
        mistakes.note_unknown("ability", name, catalog.abilities.iter().map(|spec| spec.name.as_str()));
        catalog.find_ability(name)
    };
    let find_modifier = |name: &str| {
        mistakes.note_unknown("modifier", name, catalog.modifiers.iter().map(|spec| spec.name.as_str()));
        catalog.find_modifier(name)
    };
    let can_be_moved = !is_spared && player.is_none_or(|player| player.mode() == Mode::Walking);
    let is_surprise = match change {
        StatusChange::Grant(name) => {
            if find_ability(&name).is_some_and(|index| !abilities::grant(status_of(entity), index)) {
                mistakes
                    .note(format!("{name:?} was not granted to a character that has {MAX_KNOWN_ABILITIES} abilities"));
            }
            false
        }
        StatusChange::Revoke(name) => {
            if let Some(index) = find_ability(&name).filter(|_| entity.status.is_some()) {
                abilities::revoke(status_of(entity), index);
            }
            false
        }
        StatusChange::AddResource(name, amount) => {
            mistakes.note_unknown("resource", &name, catalog.resources.iter().map(|spec| spec.name.as_str()));
            if let Some(index) = catalog.find_resource(&name).filter(|_| !amount.is_nan()) {
                let (status, spec) = (status_of(entity), &catalog.resources[index]);
                resources::set_amount(status, index, spec, resources::amount(status, index, spec, rate) + amount, rate);
            }
            false
        }
        StatusChange::Modify(name, duration) => find_modifier(&name).filter(|_| !is_spared).is_some_and(|index| {
            let spec = &catalog.modifiers[usize::from(index)];
            let skippable =
                player.filter(|_| spec.roots || spec.stuns).map_or(0, |it| it.unexplained_ticks(*tick, rate));
            let ticks = Status::ticks(duration, rate);
            tally.add(Count::Modifiers, 1);
            modifiers::add(status_of(entity), catalog, index, ticks.saturating_add(skippable.min(ticks)))
        }),
        StatusChange::RemoveModifier(name) => {
            find_modifier(&name).filter(|_| entity.status.is_some()).is_some_and(|index| {
                status_of(entity).modifiers.extract_if(.., |active| active.index == index).count() > 0
            })
        }
        StatusChange::Push(velocity, duration) => can_be_moved && push(entity, velocity, Status::ticks(duration, rate)),
        StatusChange::Pull(to, duration) => {
            let ticks = Status::ticks(duration.max(Duration::from_millis(1)), rate);
            let velocity = (to - entity.position()).with_y(0.0) / (ticks as f32 * rate.seconds() as f32);
            can_be_moved && push(entity, velocity, ticks)
        }
    };
    if is_surprise {
        entity.note_surprise();
    }
}

fn status_of(entity: &mut Entity) -> &mut Status {
    Arc::make_mut(entity.status.get_or_insert_default())
}

/// The upward part throws it, and gravity does the rest.
fn push(entity: &mut Entity, velocity_m_s: Vec3, ticks: u32) -> bool {
    if !velocity_m_s.is_finite() {
        return false;
    }
    modifiers::force(status_of(entity), ForcedBy::Push, velocity_m_s.xz().as_dvec2(), ticks);
    if velocity_m_s.y != 0.0 {
        entity.motion.set_velocity_m_s(entity.motion.velocity_m_s().with_y(velocity_m_s.y.into()));
    }
    true
}

/// Tells the rules what the input with this number has just done, and launches its projectiles.
pub(super) fn report(simulation: &mut Simulation, player: EntityId, number: u16, acts: &Acts) {
    simulation.tally.add(Count::RefusedAbilities, acts.was_refused.into());
    simulation.tally.add(Count::AbilityUses, acts.used.len() as u64);
    if acts.used.is_empty() {
        return;
    }
    let rules = simulation.rules.clone();
    let Some(entity) = simulation.scene.own(player) else { return };
    let from = projectile::muzzle(&entity.motion, &simulation.site.world().tuning);
    for &index in &acts.used {
        let shot = rules.catalog().abilities[usize::from(index)].projectile.as_ref();
        let projectile = shot.and_then(|(kind, speed_m_s)| {
            let launch = Launch { from, speed_m_s: *speed_m_s, shooter: Some(player), input: Some(number) };
            projectiles::launch(simulation, rules.find_kind(kind)?, launch, rules.default_state())
        });
        let (origin, aim) = (from.position_m().as_vec3(), from.angles.forward());
        simulation.run(Hook::Used(player, &Usage { ability: rules.ability(index), origin, aim, number, projectile }));
    }
}

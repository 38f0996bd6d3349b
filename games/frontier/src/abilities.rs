//! What players can do beyond walking, and what that does to others. They learn it all on a map that has a `town`.

use std::time::Duration;

use tickmesh_core::game::{AbilitySpec, Angles, EntityId, Hit, ModifierSpec, ResourceSpec, Usage, Vec3, Visibility};

use crate::numbers::Numbers;
use crate::protocol::*;
use crate::{Cx, Message, State};

const SPELL_RANGE_M: f32 = 30.0;
const WALL_LASTS: Duration = Duration::from_secs(8);
const HIDDEN_FOR: Duration = Duration::from_secs(6);

pub(crate) fn resources() -> Vec<ResourceSpec> {
    vec![ResourceSpec::new(STAMINA, 100.0, 20.0), ResourceSpec::new(MANA, 100.0, 12.0)]
}

pub(crate) fn modifiers() -> Vec<ModifierSpec> {
    vec![
        ModifierSpec::new(DEAD).stun(),
        ModifierSpec::new(CHILLED).speed(0.6).stacks(2),
        ModifierSpec::new(ROOTED).root(),
        ModifierSpec::new(MOUNTED).mount(1.8).jump(1.2),
    ]
}

pub(crate) fn all() -> Vec<AbilitySpec> {
    let (ms, s) = (Duration::from_millis, Duration::from_secs);
    vec![
        AbilitySpec::new(SPRINT).sprint().cost(STAMINA, 25.0).cooldown(s(2)),
        AbilitySpec::new(DOUBLE_JUMP).air_jump(7.0),
        AbilitySpec::new(DASH).dash(18.0, ms(250)).cost(STAMINA, 10.0).cooldown(s(2)).charges(2),
        AbilitySpec::new(BLINK).blink(8.0).cost(MANA, 15.0).cooldown(s(2)),
        AbilitySpec::new(LEAP).leap(9.0, 8.0).cooldown(s(2)),
        AbilitySpec::new(CHARGE).charge(12.0, ms(500)).cooldown(s(2)),
        AbilitySpec::new(FIREBALL).launches(FLAME, 25.0).cost(MANA, 10.0).cast_time(ms(300)).cooldown(s(1)),
        AbilitySpec::new(FROST).cost(MANA, 5.0).cooldown(s(2)),
        AbilitySpec::new(SNARE).cost(MANA, 10.0).cooldown(s(5)),
        AbilitySpec::new(WALL).cost(MANA, 30.0).cooldown(s(4)),
        AbilitySpec::new(MOUNT).applies(MOUNTED, Duration::MAX).cast_time(s(1)).standing(),
        AbilitySpec::new(STEALTH).cost(MANA, 20.0).cooldown(s(10)),
    ]
}

pub(crate) fn teach(cx: &mut Cx, player: EntityId) {
    if cx.map().areas.iter().any(|area| area.name == "town") {
        for ability in ABILITIES {
            cx.grant(player, ability);
        }
    }
}

pub(crate) fn used(cx: &mut Cx, player: EntityId, usage: &Usage) {
    if [FIREBALL, FROST, SNARE].contains(&usage.ability) {
        cx.set(player, HOSTILE, true);
        reveal(cx, player);
    }
    match usage.ability {
        FROST => curse(cx, player, usage, |cx, target| cx.add_modifier(target, CHILLED, Duration::from_secs(3))),
        SNARE => curse(cx, player, usage, |cx, target| cx.add_modifier(target, ROOTED, Duration::from_secs(1))),
        WALL => raise_wall(cx, player, usage.aim.with_y(0.0).normalize_or(Vec3::NEG_Z)),
        STEALTH => {
            cx.set_visibility(player, Visibility::Only(Vec::new()));
            cx.after(HIDDEN_FOR, player, &Message::Reveal);
        }
        _ => {}
    }
}

/// Does something to whoever the player saw under its aim, unless that one is at peace.
fn curse(cx: &mut Cx, player: EntityId, usage: &Usage, effect: fn(&mut Cx, EntityId)) {
    let target = cx.ray(cx.seen_by(player), usage.origin, usage.aim, SPELL_RANGE_M).and_then(|hit| hit.entity);
    if let Some(target) = target.filter(|&target| cx.get(target, HOSTILE) != Some(false)) {
        effect(cx, target);
    }
}

fn raise_wall(cx: &mut Cx, player: EntityId, ahead: Vec3) {
    let place = cx.position(player).unwrap_or_default() + ahead * 4.0;
    if let Some(wall) = cx.spawn(ICE, place, State::default()) {
        cx.change_motion(wall, |motion| motion.angles = Angles::facing(ahead));
        cx.after(WALL_LASTS, wall, &Message::Melt);
    }
}

pub(crate) fn reveal(cx: &mut Cx, player: EntityId) {
    cx.set_visibility(player, Visibility::Everyone);
}

pub(crate) fn landed(cx: &mut Cx, flame: EntityId, hit: Option<Hit>) {
    if let (Some(target), Some(by)) = (hit.and_then(|hit| hit.entity), cx.shooter(flame)) {
        cx.count("fireball_hits", 1);
        let damage = cx.data::<Numbers>().damage.fireball.into();
        cx.send(target, &Message::Hurt { by, damage, push_m_s: Vec3::ZERO });
    }
}

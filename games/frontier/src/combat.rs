//! Shots, melee and blasts; damage, death and revival.

use std::time::Duration;

use tickmesh_core::game::{Action, Delivery, EntityId, Mode, Vec3};

use crate::numbers::Numbers;
use crate::{
    BLAST, CREATURE, Cx, DEAD, EARSHOT_M, Event, HEALTH, HOSTILE, MELEE, Message, SHOOT, WOLF, abilities, party, wolf,
};

pub(crate) const FULL_HEALTH: i64 = 100;
pub(crate) const RANGE_M: f32 = 60.0;
/// The melee sphere has this radius, and its centre is this far ahead of the eyes.
pub(crate) const REACH_M: f32 = 1.0;
const BLAST_RADIUS_M: f32 = 5.0;
const COOLDOWN: Duration = Duration::from_millis(100);
const DEAD_FOR: Duration = Duration::from_secs(2);

pub(crate) fn attack(cx: &mut Cx, player: EntityId, action: &Action) {
    let Some(weapon) = [SHOOT, MELEE, BLAST].into_iter().find(|&weapon| action.pressed.contains(weapon)) else {
        return;
    };
    let (now, is_able) = (cx.time(), cx.get(player, HEALTH) > Some(0) && cx.mode(player) == Some(Mode::Walking));
    let Some(state) = cx.state_mut(player).filter(|state| is_able && now >= state.attack_at) else { return };
    state.attack_at = now + COOLDOWN;
    cx.set(player, HOSTILE, true);
    abilities::reveal(cx, player);

    // Everything is tested where this player saw it when it pressed the button.
    let (moment, eye, aim) = (cx.seen_by(player), cx.eye(player).unwrap_or_default(), action.input.angles.forward());
    let numbers = cx.data::<Numbers>();
    let (met, centre, damage, push_m_s) = if weapon == MELEE {
        (cx.sphere(moment, eye, eye + aim * REACH_M, REACH_M), eye, numbers.damage.melee, 6.0)
    } else {
        let hit = cx.ray(moment, eye, aim, RANGE_M);
        let end = eye + aim * hit.map_or(RANGE_M, |hit| hit.distance_m - 0.1);
        // Rounded, since every digit goes to everyone near.
        let [from, to] = [eye, end].map(|point| (point * 10.0).round() / 10.0);
        cx.announce(eye, EARSHOT_M, Delivery::Unreliable, &Event::Tracer { from, to });
        match weapon {
            SHOOT => (hit.and_then(|hit| hit.entity).into_iter().collect(), end, numbers.damage.shot, 0.0),
            _ => (cx.sphere(moment, end, end, BLAST_RADIUS_M), end, numbers.damage.blast, 8.0),
        }
    };
    for &target in &met {
        let away = cx.position(target).map_or(aim, |position| position - centre).with_y(0.0).normalize_or_zero();
        cx.send(
            target,
            &Message::Hurt { by: player, damage: damage.into(), push_m_s: (away + Vec3::Y * 0.6) * push_m_s },
        );
    }
    let clamped = moment.was_clamped();
    cx.event(player, Delivery::Reliable, &Event::Attacked { input: action.number, met, clamped });
}

pub(crate) fn hurt(cx: &mut Cx, target: EntityId, by: EntityId, damage: i64, push_m_s: Vec3) {
    let is_dodging = cx.motion(target).is_some_and(|motion| motion.dodge_ticks > 0);
    let health = cx.get(target, HEALTH);
    if cx.get(target, HOSTILE) == Some(false) || is_dodging || health == Some(0) {
        return;
    }
    if push_m_s != Vec3::ZERO {
        cx.impulse(target, push_m_s);
    }
    let Some(health) = health else { return };
    cx.set(target, HEALTH, (health - damage).max(0));
    party::report_health(cx, target);
    if cx.kind(target) == Some(WOLF) {
        if health <= damage { wolf::die(cx, target, by) } else { wolf::notice(cx, target, by) }
    } else if health <= damage {
        cx.disembark(target);
        cx.add_modifier(target, DEAD, Duration::MAX);
        cx.event(target, Delivery::Reliable, &Event::Died { by });
        cx.after(DEAD_FOR, target, &Message::Revive);
    }
}

pub(crate) fn revive(cx: &mut Cx, entity: EntityId) {
    cx.set(entity, HEALTH, FULL_HEALTH);
    party::report_health(cx, entity);
    cx.remove_modifier(entity, DEAD);
    match cx.state(entity).filter(|_| cx.kind(entity) == Some(CREATURE)) {
        Some(state) => cx.teleport(entity, state.home, None),
        None => cx.respawn(entity),
    }
}

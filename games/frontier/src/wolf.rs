//! A wolf roams about its marker, hunts whoever comes near, and leaves a pelt.

use std::time::Duration;

use tickmesh_core::game::{Delivery, EntityId, KindSpec, Order, Outcome, Payment};

use crate::numbers::Numbers;
use crate::{Cx, DEAD, Event, HEALTH, Message, PELT, WOLF};

const BITE_M: f32 = 2.5;
const SECOND: Duration = Duration::from_secs(1);

pub(crate) fn kind() -> KindSpec {
    let wolf = KindSpec::creature(WOLF).size(0.35, 1.0).senses(15.0);
    wolf.field(HEALTH, Numbers::default().wolf.health.into()).field(PELT, false).placed().respawns(20 * SECOND)
}

pub(crate) fn roam(cx: &mut Cx, wolf: EntityId) {
    let Some(home) = cx.marker(wolf).map(|marker| marker.position).filter(|_| is_alive(cx, wolf)) else { return };
    cx.set(wolf, HEALTH, cx.data::<Numbers>().wolf.health.into());
    set_prey(cx, wolf, None);
    cx.order(wolf, Order::wander(home, 8.0, 8 * SECOND).speed(1.5).on_no_way(Message::Rest));
    for player in cx.sensed(wolf) {
        notice(cx, wolf, player);
    }
}

pub(crate) fn notice(cx: &mut Cx, wolf: EntityId, player: EntityId) {
    let is_idle = is_alive(cx, wolf) && cx.state(wolf).is_some_and(|state| state.prey.is_none());
    if is_idle && is_alive(cx, player) && cx.can_see(wolf, player) {
        set_prey(cx, wolf, Some(player));
        let speed_m_s = cx.data::<Numbers>().wolf.speed_m_s;
        cx.order(wolf, Order::follow(player).within(1.5).speed(speed_m_s).on_no_way(Message::GiveUp));
        cx.after(SECOND, wolf, &Message::Bite);
    }
}

pub(crate) fn bite(cx: &mut Cx, wolf: EntityId) {
    let (Some(here), Some(prey)) = (cx.position(wolf), cx.state(wolf).and_then(|state| state.prey)) else { return };
    let numbers = cx.data::<Numbers>();
    let has_strayed = cx.marker(wolf).is_none_or(|home| home.position.distance(here) > numbers.wolf.territory_m);
    let is_hidden = cx.kind(prey).is_some() && !cx.can_see(wolf, prey);
    if has_strayed || cx.get(prey, HEALTH) == Some(0) || is_hidden {
        return give_up(cx, wolf);
    } else if cx.position(prey).is_some_and(|there| there.distance(here) < BITE_M) && cx.has_line_of_sight(wolf, prey) {
        cx.send(prey, &Message::Hurt { by: wolf, damage: numbers.damage.bite.into(), push_m_s: Default::default() });
        cx.event(prey, Delivery::Reliable, &Event::Bitten { by: wolf });
    }
    cx.after(SECOND, wolf, &Message::Bite);
}

/// Until it is home it is its own prey, and so hunts nobody else.
pub(crate) fn give_up(cx: &mut Cx, wolf: EntityId) {
    let Some(home) = cx.marker(wolf).map(|marker| marker.position).filter(|_| is_alive(cx, wolf)) else { return };
    cx.cancel_timers(wolf, |_| true);
    let speed_m_s = cx.data::<Numbers>().wolf.speed_m_s;
    cx.order(wolf, Order::go_to(home).within(2.0).speed(speed_m_s).on_arrival(Message::Rest).on_no_way(Message::Rest));
    set_prey(cx, wolf, Some(wolf));
}

pub(crate) fn rest(cx: &mut Cx, wolf: EntityId) {
    cx.after(SECOND, wolf, &Message::Roam);
}

pub(crate) fn die(cx: &mut Cx, wolf: EntityId, by: EntityId) {
    cx.stop(wolf);
    cx.add_modifier(wolf, DEAD, Duration::MAX);
    cx.set(wolf, PELT, true);
    cx.event(by, Delivery::Reliable, &Event::Killed { wolf });
    cx.cancel_timers(wolf, |_| true);
    cx.after(30 * SECOND, wolf, &Message::Melt);
}

/// The wolf is saved with its payment, so no crash gives its pelt twice.
pub(crate) fn skin(cx: &mut Cx, wolf: EntityId, by: EntityId) {
    if cx.get(wolf, PELT) == Some(true) {
        cx.set(wolf, PELT, false);
        let pelts = cx.data::<Numbers>().loot.pelts.into();
        cx.pay(wolf, Payment::new("pelt").give(by, "pelts", pelts), &Message::Skin { by });
    }
}

pub(crate) fn paid(cx: &mut Cx, wolf: EntityId, by: EntityId, outcome: Outcome) {
    let Some(state) = cx.state_mut(wolf).filter(|_| outcome == Outcome::Done) else {
        cx.set(wolf, PELT, !is_alive(cx, wolf));
        return;
    };
    state.pelts += 1;
    cx.event(by, Delivery::Reliable, &Event::Skinned { wolf });
    // After a long wait for the ledger, it may be in its next life.
    if !is_alive(cx, wolf) && cx.get(wolf, PELT) == Some(false) {
        cx.despawn(wolf);
    }
}

fn is_alive(cx: &Cx, entity: EntityId) -> bool {
    cx.get(entity, HEALTH) > Some(0)
}

fn set_prey(cx: &mut Cx, wolf: EntityId, prey: Option<EntityId>) {
    if let Some(state) = cx.state_mut(wolf) {
        state.prey = prey;
    }
}

//! What is in the world beside players: creatures, crates, ships, pick-ups, doors and portals.

use std::time::Duration;

use rand::RngExt;
use tickmesh_core::game::{Angles, Buttons, Destination, EntityId, Input, Kind, Mode, Payment, Vec3};

use crate::mail::{self, Mailbox};
use crate::{CHEST, Cx, HEALTH, MAILBOX, Message, PELT, RIPE, SKIFF, State};

const REACH_M: f32 = 4.0;
/// A creature that has strayed this far turns for home.
const TERRITORY_M: f32 = 20.0;
const REGROWTH: Duration = Duration::from_secs(30);
/// How often a player can call a skiff, and how often an empty one is looked for.
const SKIFF_INTERVAL: Duration = Duration::from_secs(5);

pub(crate) fn settle_creature(cx: &mut Cx, creature: EntityId) {
    let home = cx.marker(creature).map(|marker| marker.position).unwrap_or_default();
    if let Some(state) = cx.state_mut(creature) {
        state.home = home;
    }
    cx.cancel_timers(creature, |message| matches!(message, Message::Wander));
    cx.after(Duration::ZERO, creature, &Message::Wander);
}

/// The nearest entity of a kind that a player can touch. It may be a ghost.
pub(crate) fn within_reach(cx: &Cx, player: EntityId, kind: Kind) -> Option<EntityId> {
    cx.near(cx.position(player)?, REACH_M).into_iter().find(|&thing| cx.kind(thing) == Some(kind))
}

pub(crate) fn wander(cx: &mut Cx, creature: EntityId) {
    let (Some(here), Some(home)) = (cx.position(creature), cx.state(creature).map(|state| state.home)) else { return };
    let whim = Vec3::new(cx.rng().random_range(-1.0..1.0), 0.0, cx.rng().random_range(-1.0..1.0));
    let way = if here.distance(home) > TERRITORY_M { (home - here).with_y(0.0) } else { whim };
    let pace = if cx.rng().random_bool(0.5) && cx.get(creature, HEALTH) > Some(0) { 40 } else { 0 };
    cx.steer(creature, Input::new(Buttons::NONE, [0, pace], Angles::facing(way)));
    let pause = Duration::from_millis(cx.rng().random_range(2_000..5_000));
    cx.after(pause, creature, &Message::Wander);
}

pub(crate) fn use_nearest(cx: &mut Cx, player: EntityId) {
    let Some(here) = cx.position(player).filter(|_| cx.get(player, HEALTH) > Some(0)) else { return };
    if cx.mode(player) != Some(Mode::Walking) {
        return cx.disembark(player);
    }
    for thing in cx.near(here, REACH_M) {
        if cx.get(thing, RIPE) == Some(true) {
            return cx.send(thing, &Message::Take { by: player });
        } else if cx.get(thing, PELT) == Some(true) {
            return cx.send(thing, &Message::Skin { by: player });
        } else if cx.kind(thing) == Some(CHEST) {
            return cx.send(thing, &Message::Open { by: player });
        } else if cx.kind(thing) == Some(MAILBOX) {
            return cx.tell::<Mailbox>(player, player, &mail::Message::List { after: None });
        } else if cx.board(player, thing) {
            return;
        }
    }
    if let Some(name) = cx.map().doors.iter().find(|it| it.centre().distance(here) < REACH_M).map(|it| it.name.clone())
    {
        cx.set_door_open(&name, !cx.is_door_open(&name));
    }
}

/// The pick-up is saved with its payment, so no crash makes it ripe again.
pub(crate) fn take(cx: &mut Cx, pickup: EntityId, by: EntityId) {
    if cx.get(pickup, RIPE) == Some(true) {
        cx.set(pickup, RIPE, false);
        cx.after(REGROWTH, pickup, &Message::Ripen);
        cx.pay(pickup, Payment::new("pickup").give(by, "herbs", 1), &Message::Take { by });
    }
}

pub(crate) fn take_portal(cx: &mut Cx, player: EntityId, party: &str) {
    let Some(here) = cx.position(player).filter(|_| cx.get(player, HEALTH) > Some(0)) else { return };
    if cx.map().markers.iter().any(|marker| marker.name == "portal" && marker.position.distance(here) < REACH_M) {
        let is_inside = cx.map().instanced;
        cx.travel(
            player,
            if is_inside {
                Destination::Exit
            } else {
                Destination::Instance { map: "crypt".into(), key: party.into() }
            },
        );
    }
}

pub(crate) fn call_skiff(cx: &mut Cx, player: EntityId) {
    let (now, is_able) = (cx.time(), cx.mode(player) == Some(Mode::Walking) && cx.get(player, HEALTH) > Some(0));
    let Some(state) = cx.state_mut(player).filter(|state| is_able && now >= state.call_at) else { return };
    state.call_at = now + SKIFF_INTERVAL;
    let place = cx.position(player).unwrap_or_default() + Vec3::Y * 1.1;
    if let Some(skiff) = cx.spawn(SKIFF, place, State::default()) {
        let life = if cx.board(player, skiff) { SKIFF_INTERVAL } else { Duration::ZERO };
        cx.after(life, skiff, &Message::Expire);
    }
}

pub(crate) fn expire(cx: &mut Cx, skiff: EntityId) {
    if cx.pilot(skiff).is_some() { cx.after(SKIFF_INTERVAL, skiff, &Message::Expire) } else { cx.despawn(skiff) }
}

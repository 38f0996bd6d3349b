//! Talk: to those near, to one player, or to the world, a guild or a party on every server.

use std::time::Duration;

use tickmesh_core::game::{Delivery, EntityId, Refusal, Topic, TopicSpec};

use crate::{Channel, Cx, EARSHOT_M, Event, Message, guild, name_of, party};

pub(crate) const WORLD: Topic = Topic("world");
pub(crate) const GUILD: Topic = Topic("guild");
pub(crate) const PARTY: Topic = Topic("party");

/// A player speaks about once in this long, and a few times at once, so that nobody can fill another's link.
const INTERVAL: Duration = Duration::from_secs(1);
const BURST: u32 = 8;

pub(crate) fn topics() -> Vec<TopicSpec> {
    vec![
        TopicSpec::new(WORLD, 5 * INTERVAL, 3),
        TopicSpec::new(GUILD, INTERVAL, BURST),
        TopicSpec::new(PARTY, INTERVAL, BURST),
    ]
}

pub(crate) fn listen(cx: &mut Cx, player: EntityId, is_on: bool) {
    let was_on = cx.state_mut(player).is_some_and(|state| std::mem::replace(&mut state.hears_world, is_on));
    if is_on || was_on {
        cx.subscribe(player, WORLD, "", is_on);
    }
}

pub(crate) fn chat(cx: &mut Cx, player: EntityId, channel: Channel, text: String) -> Result<(), Refusal> {
    let (topic, key) = match channel {
        Channel::World => {
            listen(cx, player, true);
            (WORLD, String::new())
        }
        Channel::Guild => (GUILD, guild::of(cx, player).ok_or("you are in no guild")?),
        Channel::Party => (PARTY, party::of(cx, player).ok_or("you are in no party")?.to_string()),
    };
    cx.publish(player, topic, key, &Event::Chat { channel, from: player, name: name_of(cx, player), text })
}

pub(crate) fn say(cx: &mut Cx, player: EntityId, text: String) {
    if may_speak(cx, player) {
        let said = Event::Said { from: player, name: name_of(cx, player), text };
        cx.announce(cx.position(player).unwrap_or_default(), EARSHOT_M, Delivery::Reliable, &said);
    }
}

pub(crate) fn whisper(cx: &mut Cx, player: EntityId, to: EntityId, text: String) {
    match may_speak(cx, player) {
        true if to.is_character() => cx.send(to, &Message::Whisper { from: player, name: name_of(cx, player), text }),
        true => cx.event(player, Delivery::Reliable, &Event::Offline { player: to }),
        false => {}
    }
}

/// What goes by no topic needs a limit of the game's own.
fn may_speak(cx: &mut Cx, player: EntityId) -> bool {
    let (now, is_muted) = (cx.time(), cx.is_muted(player));
    let state = cx.state_mut(player).filter(|state| !is_muted && state.rested_at < now + INTERVAL * BURST);
    state.map(|state| state.rested_at = state.rested_at.max(now) + INTERVAL).is_some()
}

//! A party of up to five, who see each other's health from anywhere. Its key is the id of the player who formed it.

use serde::{Deserialize, Serialize};
use tickmesh_core::game::{ActorContext, EntityId, Refusal, SharedActor};

use crate::{Cx, Event, Frontier, HEALTH, chat};

const MAX_MEMBERS: usize = 5;

/// The state of one party.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Party {
    /// Each with its health.
    pub members: Vec<(EntityId, i64)>,
    invited: Vec<EntityId>,
}

/// What a player's rules tell a party.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the names say it")]
pub enum Message {
    Invite(EntityId),
    Join,
    Leave,
    Health(i64),
}

impl SharedActor for Party {
    type Game = Frontier;
    type Message = Message;
    const KIND: &'static str = "party";

    fn handle(&mut self, cx: &mut ActorContext<Self>, message: Message) -> Result<(), Refusal> {
        let (player, party) = (cx.player()?, EntityId(cx.key().parse().or(Err("there is no such party"))?));
        let place = self.members.iter().position(|&(member, _)| member == player);
        match (message, place) {
            (Message::Invite(guest), Some(_)) => {
                self.invited.insert(0, guest);
                self.invited.truncate(MAX_MEMBERS);
                cx.event(guest, &Event::Invited { party });
            }
            (Message::Join, None) if self.members.len() >= MAX_MEMBERS => return Err("the party is full".into()),
            (Message::Join, None) if player == party || self.invited.contains(&player) => {
                self.invited.retain(|&guest| guest != player);
                self.members.push((player, 0));
                cx.send(player, &crate::Message::JoinedParty(party));
            }
            (Message::Join, None) => return Err("you are not invited".into()),
            (Message::Leave, Some(place)) => _ = self.members.remove(place),
            (Message::Health(health), Some(place)) => self.members[place].1 = health,
            _ => {}
        }
        Ok(())
    }

    fn view(&self) -> Option<Event> {
        Some(Event::Party { members: self.members.clone() })
    }
}

pub(crate) fn of(cx: &Cx, player: EntityId) -> Option<EntityId> {
    cx.state(player)?.party
}

/// A player who is in no party forms one. Its messages arrive in order, so it is a member by the time that it invites.
pub(crate) fn invite(cx: &mut Cx, player: EntityId, guest: EntityId) {
    let party = of(cx, player).unwrap_or(player);
    cx.tell::<Party>(player, party, &Message::Join);
    cx.tell::<Party>(player, party, &Message::Invite(guest));
}

/// Leaves the party that the player is in, and follows another if it has joined one.
pub(crate) fn change(cx: &mut Cx, player: EntityId, party: Option<EntityId>) {
    if let Some(old) = of(cx, player).filter(|&old| Some(old) != party) {
        follow(cx, player, false);
        cx.tell::<Party>(player, old, &Message::Leave);
    }
    if let Some(state) = cx.state_mut(player) {
        state.party = party;
    }
    follow(cx, player, true);
}

pub(crate) fn follow(cx: &mut Cx, player: EntityId, is_following: bool) {
    let Some(party) = of(cx, player) else { return };
    cx.watch::<Party>(player, party, is_following);
    cx.subscribe(player, chat::PARTY, party, is_following);
    report_health(cx, player);
}

pub(crate) fn report_health(cx: &mut Cx, player: EntityId) {
    if let (Some(party), Some(health)) = (of(cx, player), cx.get(player, HEALTH)) {
        cx.tell::<Party>(player, party, &Message::Health(health));
    }
}

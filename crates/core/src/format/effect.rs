//! What can happen to an entity at the wish of somebody who does not own it.

use bytes::Bytes;
use glam::Vec3;
use serde::{Deserialize, Serialize};
use tickmesh_wire::motion::Angles;
use tickmesh_wire::notice::Goodbye;
use tickmesh_wire::{Delivery, EntityId, ZoneId};

use super::actor::Refused;
use super::contacts::ContactChange;
use super::ledger::{Balance, Outcome, Receipt, Transfer};
use super::payment::{Balances, Payment};
use super::status::StatusChange;
use super::travel::{Destination, TravelFailure};
use super::unique::Unique;

/// Whom a post for a whole zone is addressed to.
pub(crate) const NOBODY: EntityId = EntityId(u64::MAX);

/// Something that happens to an entity in the zone that owns it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Effect {
    Message(Bytes),
    Event(Delivery, Bytes),
    Impulse(Vec3),
    Teleport(Vec3, Option<Angles>),
    Travel(Destination),
    Despawn,
    Kick(Goodbye),
    Settled(Transfer, Outcome),
    Balances(Vec<Balance>),
    /// A message that was one too many, on its way back to the rules.
    Refused(Bytes),
    /// The result or the failure of a call.
    Returned(CallId, Bytes),
    /// Another zone has asked for a transfer in this character's name.
    Receipt(Receipt),
    /// How the transfer of a receipt ended. It counts only while the character has that receipt.
    Redeemed(Receipt, Outcome),
    /// For all of a zone: the announcement that has this id.
    Announcement(ZoneId, u64, Announcement),
    /// The event of the announcement with this id.
    Announced(u64, Delivery, Bytes),
    TravelFailed(Destination, TravelFailure),
    /// With the rules' message.
    Pay(Payment, Bytes),
    BalancesRead(Balances, Bytes),
    Status(StatusChange),
    /// This zone wants the entity's ghost, however far away it is.
    Watch(ZoneId),
    Contact(ContactChange),
    /// A message for an actor that was never sent.
    NotSent(Refused),
    UniquesRead(Vec<Unique>, Bytes),
    /// A player has given or got a unique item.
    UniquesMoved,
}

impl Effect {
    /// What release 1 gets in place of an effect that it does not know.
    fn stand_in(&self) -> Option<Self> {
        let nothing = Self::Balances(Vec::new());
        match self {
            Self::Returned(_, message) => Some(Self::Message(message.clone())),
            Self::Redeemed(receipt, outcome) => Some(Self::Settled(receipt.transfer.clone(), *outcome)),
            Self::Announced(_, delivery, json) => Some(Self::Event(*delivery, json.clone())),
            Self::Refused(_)
            | Self::Receipt(_)
            | Self::Announcement(..)
            | Self::TravelFailed(..)
            | Self::Pay(..)
            | Self::BalancesRead(..)
            | Self::Status(_)
            | Self::Watch(_)
            | Self::Contact(_)
            | Self::NotSent(_)
            | Self::UniquesRead(..)
            | Self::UniquesMoved => Some(nothing),
            _ => None,
        }
    }
}

/// An event for every player within a distance.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Announcement {
    pub(crate) centre: Vec3,
    pub(crate) radius_m: f32,
    pub(crate) delivery: Delivery,
    pub(crate) json: Bytes,
}

/// An effect on its way to an entity.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(from = "SentPost", into = "SentPost")]
pub struct Post {
    pub(crate) effect: Effect,
    /// How many zones have passed it on.
    pub(crate) hops: u8,
}

impl Post {
    pub(crate) fn new(effect: Effect) -> Self {
        Self { effect, hops: 0 }
    }

    /// The call that it answers, if any.
    pub(crate) fn call(&self) -> Option<CallId> {
        if let Effect::Returned(call, _) = self.effect { Some(call) } else { None }
    }
}

/// Release 1 would take a whole message for malformed over an effect that it does not know. So such an effect travels
/// in a field which that release skips, beside the nearest that it knows.
#[derive(Serialize, Deserialize)]
struct SentPost {
    effect: Effect,
    hops: u8,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    newer: Option<Effect>,
}

impl From<Post> for SentPost {
    fn from(Post { effect, hops }: Post) -> Self {
        match effect.stand_in() {
            Some(stand_in) => Self { effect: stand_in, hops, newer: Some(effect) },
            None => Self { effect, hops, newer: None },
        }
    }
}

impl From<SentPost> for Post {
    fn from(SentPost { effect, hops, newer }: SentPost) -> Self {
        Self { effect: newer.unwrap_or(effect), hops }
    }
}

/// Tells a call from every other in the cluster.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct CallId {
    pub(crate) generation: u32,
    pub(crate) request: u64,
}

/// Where the result of one of the game's calls goes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct CallReply {
    pub(crate) id: CallId,
    pub(crate) entity: EntityId,
    pub(crate) failure: Bytes,
}

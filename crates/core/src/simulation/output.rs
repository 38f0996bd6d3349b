//! What a simulation asks of the rest of its zone, or tells it.

use std::sync::Arc;

use bytes::Bytes;
use tickmesh_wire::{Delivery, EntityId, ZoneId};

use super::Entity;
use crate::format::Epoch;
use crate::format::actor::Address;
use crate::format::effect::{Announcement, Post};
use crate::format::ledger::{Receipt, Transfer};
use crate::format::news::News;
use crate::format::payment::Reading;
use crate::hosting::Call;

pub(crate) enum Output {
    /// An event of the game's for an own player, as JSON.
    Event(EntityId, Delivery, Bytes),
    /// The same from a topic.
    Line(EntityId, Bytes),
    /// An unreliable event in a crowd. Each session looks for those that reach its player.
    Clamour(Announcement),
    /// For an entity that is not this zone's own, wherever it is.
    Post(EntityId, Post),
    /// For a ghost, but only if it has just left this zone.
    PostToLeaver(EntityId, Post),
    /// For all of another zone.
    PostToZone(ZoneId, Post),
    /// The rules open or close a door of another zone.
    SetDoor {
        zone: ZoneId,
        door: u16,
        is_open: bool,
    },
    /// An own door has opened or closed.
    DoorChanged(u16),
    /// A platform has a new course.
    CoursesChanged,
    /// The rules ask for a transfer, of which this entity is to learn the outcome.
    Transfer(EntityId, Transfer),
    /// An own character has brought these, or has been sent them.
    Receipts(EntityId, Vec<Receipt>),
    /// A receipt for a character that is offline.
    ReceiptOfAbsent(EntityId, Receipt),
    /// An own entity has payments or messages that the database has yet to confirm.
    Pending(EntityId),
    /// Stored messages may wait for an own entity.
    CheckMessages(EntityId),
    /// A player watches an actor of which the zone knows nothing.
    ReadActor(Address),
    /// For every other zone.
    News(Arc<News>),
    Reading(Reading),
    Call(Call),
    /// An entity from elsewhere has become this zone's own.
    Admitted(EntityId),
    /// An own entity has left the map.
    Removed(EntityId, Epoch),
    /// An entity that is saved, or for which something is pending, has ended for good.
    Despawned(Box<Entity>),
    /// The rules keep a character whose session has ended.
    Lingers(EntityId),
    /// A character has lost its player.
    PlayerGone(EntityId),
    /// The rules want a recording kept, for this cause.
    Record(String),
    /// For the operator.
    Warning(String),
}

//! What a zone and the server that hosts it say to each other.

pub mod excerpt;

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tickmesh_wire::notice::Goodbye;
use tickmesh_wire::worlds::WorldNumber;
use tickmesh_wire::{DropReason, ServerId, ZoneId};
use tickmesh_world::World;

use self::excerpt::Excerpt;
use crate::format::Epoch;
use crate::format::actor::Address;
use crate::format::directory::Directory;
use crate::format::effect::{CallReply, Effect, Post};
use crate::format::load::Load;
use crate::format::mesh::{Message, ZoneMessage};
use crate::format::news::News;
use crate::format::placement::Placements;
use crate::format::player::Link;
use crate::format::storage::Request;
use crate::format::worlds::Followers;
use crate::tally::{Count, Tally};

/// A server gives one of the game's calls this long.
pub const CALL_TIMEOUT: Duration = Duration::from_secs(30);
/// Longer than the store's own timeout, so this passes only if an answer is lost.
pub(crate) const STORE_PATIENCE: Duration = Duration::from_secs(6);

/// A world that is ready for zones to run.
#[derive(Debug, Clone)]
pub struct LoadedWorld {
    /// Which.
    pub number: WorldNumber,
    /// With its spawn points chosen.
    pub world: Arc<World>,
    /// The entities of its markers.
    pub placements: Arc<Placements>,
}

/// How to start a zone.
#[derive(Debug)]
pub struct Start {
    /// Which.
    pub zone: ZoneId,
    /// At which epoch.
    pub epoch: Epoch,
    pub(crate) directory: Arc<Directory>,
    /// The running zone, if it is migrating. Otherwise it starts from its checkpoints.
    pub(crate) image: Option<Bytes>,
    /// The published worlds that its server has, with the present one last.
    pub(crate) worlds: Vec<LoadedWorld>,
}

/// What a zone can be given.
#[derive(Debug)]
pub enum Input {
    /// A message.
    Message(ZoneMessage),
    /// News of the cluster.
    Directory(Arc<Directory>),
    /// What a zone or an actor has published.
    News(Arc<News>),
    /// Go over to this world at this time.
    World(LoadedWorld, Duration),
    /// Move to this server after the next pass.
    Migrate(ServerId),
    /// Save everyone, tell them why, and stop.
    Close,
}

/// What a zone, or one of its sessions, has to say to its server.
#[derive(Debug)]
pub enum Event {
    /// For a zone.
    ToZone(ZoneId, ZoneMessage),
    /// For a gateway.
    ToGateway(ServerId, Message),
    /// For the database, with the id of its answer.
    Store(u64, Request),
    /// A call of the game's.
    Call(Call),
    /// Messages have been stored for these actors.
    Wake(Vec<Address>),
    /// For every zone.
    News(Arc<News>),
    /// For the operator.
    Warn(String),
    /// It has loaded, and now has this many players.
    Players(u32, Followers),
    /// A recording to write to a file.
    Recorded(Box<Excerpt>),
    /// What it has lately cost.
    Load(Load),
    /// It has stopped here, and this is all of it, for that server.
    Migrating(ServerId, Bytes),
    /// It has stopped, because it was closed or deposed.
    Stopped,
    /// It has stopped, because of this panic.
    Panicked(String),
}

/// A game's future, for the server to run.
pub struct Call {
    /// Gives the message.
    pub future: Pin<Box<dyn Future<Output = Bytes> + Send>>,
    /// What to do with it.
    pub caller: Caller,
}

impl std::fmt::Debug for Call {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.caller.fmt(formatter)
    }
}

/// Who waits for a [`Call`].
#[derive(Debug, Clone)]
pub struct Caller(pub(crate) CallReply);

impl Caller {
    /// The message for the zone that made the call, given its result if it has one.
    pub fn answer(self, result: Option<Bytes>) -> ZoneMessage {
        let CallReply { id, entity, failure } = self.0;
        ZoneMessage::Post(entity, Post::new(Effect::Returned(id, result.unwrap_or(failure))))
    }
}

/// Collects the events and counts of one run of a zone.
pub(crate) struct Outbox {
    zone: ZoneId,
    epoch: Epoch,
    last_request: u64,
    events: Vec<Event>,
    tally: Tally,
}

impl Outbox {
    pub(crate) fn new(zone: ZoneId, epoch: Epoch) -> Self {
        Self { zone, epoch, last_request: 0, events: Vec::new(), tally: Tally::default() }
    }

    pub(crate) fn zone(&self) -> ZoneId {
        self.zone
    }

    pub(crate) fn epoch(&self) -> Epoch {
        self.epoch
    }

    pub(crate) fn push(&mut self, event: Event) {
        self.events.push(event);
    }

    pub(crate) fn warn(&mut self, text: impl Into<String>) {
        self.push(Event::Warn(text.into()));
    }

    /// Has a gateway end a connection. With no goodbye the session goes on over another.
    pub(crate) fn hang_up(&mut self, link: Link, goodbye: Option<Goodbye>) {
        let close = Message::Close { zone: self.zone, epoch: self.epoch, client: link.client, goodbye };
        self.push(Event::ToGateway(link.gateway, close));
    }

    /// Returns the id that the answer will have.
    pub(crate) fn ask_store(&mut self, request: Request) -> u64 {
        let id = self.new_request();
        self.push(Event::Store(id, request));
        id
    }

    pub(crate) fn new_request(&mut self) -> u64 {
        self.last_request += 1;
        self.last_request
    }

    pub(crate) fn last_request(&self) -> u64 {
        self.last_request
    }

    /// Goes on from the requests that the zone made on its last server.
    pub(crate) fn resume_after(&mut self, request: u64) {
        self.last_request = request;
    }

    pub(crate) fn count(&mut self, count: Count, amount: u64) {
        self.tally.add(count, amount);
    }

    pub(crate) fn count_drop(&mut self, reason: DropReason) {
        self.tally.drop(reason);
    }

    pub(crate) fn add_tally(&mut self, tally: &Tally) {
        self.tally.merge(tally);
    }

    pub(crate) fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    pub(crate) fn take_tally(&mut self) -> Tally {
        std::mem::take(&mut self.tally)
    }
}

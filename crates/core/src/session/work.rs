//! What a zone and a group of its sessions send each other.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use glam::Vec2;
use smallvec::SmallVec;
use tickmesh_wire::ability::Catalog;
use tickmesh_wire::message::ToClient;
use tickmesh_wire::netcode::Key;
use tickmesh_wire::notice::Goodbye;
use tickmesh_wire::schema::KindInfo;
use tickmesh_wire::{Delivery, EntityId, ZoneId};
use tickmesh_world::World;

use super::briefing::Offers;
use super::clamour::Clamour;
use super::far::Editions;
use super::meter::LinkReport;
use super::player::Session;
use crate::format::Epoch;
use crate::format::directory::Directory;
use crate::format::packets::UpPacket;
use crate::format::player::Link;
use crate::format::ticket::SessionId;
use crate::frame::{Frame, Inputs, Ticks};

/// What holds for all the sessions of a zone.
#[derive(Clone)]
pub struct Terms {
    pub(crate) world: Arc<World>,
    pub(crate) directory: Arc<Directory>,
    /// They follow from the directory.
    pub(crate) offers: Offers,
    pub(crate) zone: ZoneId,
    pub(crate) epoch: Epoch,
    pub(crate) map: u16,
    /// For spare tokens.
    pub(crate) token_key: Key,
    pub(crate) max_command_bytes: usize,
    pub(crate) commands_per_second: u32,
    pub(crate) catalog: Arc<Catalog>,
    /// Zero if it is empty.
    pub(crate) catalog_hash: u64,
    pub(crate) has_platforms: bool,
    pub(crate) kinds: Arc<[KindInfo]>,
    pub(crate) relief: Relief,
}

/// What a zone that cannot hold its tick has given up. Each step includes those before it.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::FromRepr, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Relief {
    /// Nothing.
    #[default]
    None,
    /// The far tier is not sent, and the middle one half as often.
    FarTiers,
    /// Each client gets every second snapshot.
    SnapshotRate,
    /// Logins are refused.
    Logins,
}

impl Relief {
    /// In order.
    pub const STEPS: [Self; 3] = [Self::FarTiers, Self::SnapshotRate, Self::Logins];
}

/// What every session reads after a pass.
pub(crate) struct Outlook {
    pub(crate) frame: Arc<Frame>,
    /// While some player has a far tier, and that is not held back.
    pub(super) editions: Option<Arc<Editions>>,
    pub(crate) clamour: Clamour,
}

/// From a zone to a group.
pub struct Work {
    pub(crate) terms: Arc<Terms>,
    pub(crate) task: Task,
    pub(crate) orders: Vec<(EntityId, Order)>,
    pub(crate) packets: Vec<(EntityId, Packet)>,
    pub(crate) recalls: Vec<EntityId>,
}

impl Work {
    /// For making the group's [`super::Workspace`].
    pub fn terms(&self) -> Arc<Terms> {
        self.terms.clone()
    }

    /// Whether it is to write snapshots.
    pub fn is_replication(&self) -> bool {
        matches!(self.task, Task::Replicate { .. })
    }
}

/// What every session of a group does, after it has read its mail.
#[derive(Default)]
pub(crate) enum Task {
    #[default]
    Nothing,
    Collect(Ticks),
    Replicate {
        outlook: Arc<Outlook>,
        /// False if the group's last batch came too late for this frame.
        has_last_batch: bool,
    },
}

/// What a group's runner is to do about one session.
pub enum Order {
    /// Run it from now on.
    Start(Box<Session>),
    /// Keep this for its turn.
    Mail(Mail),
    /// Give it its last turn, with [`Session::end`].
    End(Ending),
}

/// Something for one session.
pub enum Mail {
    /// From its client.
    Packet(Packet),
    /// An event of the game's for its client, as JSON.
    Event(Delivery, Bytes),
    /// A reliable event from a topic, which a client that is behind goes without.
    Line(Bytes),
    /// A message of the engine's for its client.
    Tell(Box<ToClient>),
    /// Its client is at the end of this link.
    Attach(Link),
    /// Its gateway has lost the client.
    Detach,
}

/// Why a session leaves its group.
pub enum Ending {
    /// It is over. With a goodbye, it has its gateway hang up.
    Stop(Option<Goodbye>),
    /// It goes back to its zone with the batch, in order to move on from there.
    Recall,
}

/// A client's packet.
pub struct Packet {
    /// When it reached this server.
    pub(crate) at: Duration,
    pub(crate) session: SessionId,
    /// A copy, since threads that shared one buffer would contend for its count of owners.
    pub(crate) payload: SmallVec<[u8; 40]>,
}

impl Packet {
    pub(crate) fn to_up_packet(&self, character: EntityId) -> UpPacket<'_> {
        UpPacket { character, session: self.session, payload: &self.payload }
    }
}

/// From a group to its zone, in answer to a request for inputs.
#[derive(Default)]
pub struct Batch {
    pub(crate) inputs: Inputs,
    /// The sessions that cannot go on.
    pub(crate) goodbyes: Vec<(EntityId, Goodbye)>,
    pub(crate) reports: Vec<(EntityId, LinkReport)>,
    /// Where the players who have a far tier are.
    pub(crate) far_viewers: Vec<Vec2>,
    #[allow(clippy::vec_box, reason = "a session stays where it is in memory while it moves")]
    pub(crate) recalled: Vec<Box<Session>>,
    pub(crate) panic: Option<String>,
}

impl Batch {
    pub(super) fn forget(&mut self, player: EntityId) {
        self.inputs.forget(player);
        self.goodbyes.retain(|(id, _)| *id != player);
        self.reports.retain(|(id, _)| *id != player);
        self.recalled.retain(|session| session.id() != player);
    }
}

//! A whole running zone, on its way to another server.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickmesh_wire::course::Courses;
use tickmesh_wire::notice::Goodbye;
use tickmesh_wire::worlds::WorldNumber;
use tickmesh_wire::{EntityId, Plausible, Tick, ZoneId};

use super::effect::{CallReply, Post};
use super::entity::EntityImage;
use super::ledger::Transfer;
use super::mesh::Attach;
use super::payment::{LastPending, Reading};
use super::peer::{GhostNews, Mail, Status};
use super::player::PlayerImage;
use super::storage::{Orphan, Row};

#[derive(Serialize, Deserialize)]
pub(crate) struct ZoneImage {
    pub(crate) stage: Stage,
    pub(crate) tick: Tick,
    #[serde(rename = "next_entity")]
    pub(crate) last_entity: u32,
    /// No request to the database, and no call, has had a higher number.
    #[serde(rename = "next_request")]
    pub(crate) last_request: u64,
    pub(crate) entities: Vec<EntityImage>,
    #[serde(rename = "seats")]
    pub(crate) players: Vec<(EntityId, PlayerImage)>,
    pub(crate) open_doors: BTreeSet<u16>,
    pub(crate) peers: PeersImage,
    pub(crate) posts: PostsImage,
    pub(crate) logins: BTreeMap<EntityId, PendingLogin>,
    pub(crate) saver: SaverImage,
    /// By request.
    pub(crate) transfers: BTreeMap<u64, PendingTransfer>,
    /// Release 1 keeps no list of them.
    #[serde(default)]
    pub(crate) calls: Option<CallsImage>,
    /// By entity.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) last_pending: Vec<(EntityId, LastPending)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) readings: Vec<Reading>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) instance_key: Option<String>,
    #[serde(default, skip_serializing_if = "Courses::is_empty")]
    pub(crate) courses: Courses,
    /// The ids of the news that it has lately had, which its next server may give it again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) news: Vec<u64>,
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub(crate) world: WorldNumber,
    /// Its index in that world, if the directory may no longer say.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub(crate) map: Option<u16>,
    /// Whether it had yet to go through its entities after a publish.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub(crate) is_resettling: bool,
}

impl Plausible for ZoneImage {
    fn is_plausible(&self) -> bool {
        self.last_request.is_plausible()
            && self.players.iter().all(|(_, player)| player.is_plausible())
            && self.peers.zones.values().all(Peer::is_plausible)
            && self.logins.values().all(|login| login.asked_at.is_plausible() && login.generation < u32::MAX)
            && self.saver.versions.is_plausible()
            && self.saver.due_at.is_plausible()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Stage {
    /// Waiting for its persistent entities.
    Loading,
    Running,
    Closing,
    Gone,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PeersImage {
    pub(crate) zones: BTreeMap<ZoneId, Peer>,
    pub(crate) sought: BTreeSet<EntityId>,
}

/// What a zone has sent to another, has had from it, and owes it.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Peer {
    pub(crate) generation: u32,
    pub(crate) acknowledged: u64,
    pub(crate) outbox: VecDeque<Mail>,
    /// How much of the outbox has been sent, and when its front was.
    pub(crate) sent: usize,
    pub(crate) sent_at: Duration,
    pub(crate) received: u64,
    pub(crate) owes_ack: bool,
    /// With when it came.
    pub(crate) status: Option<(Status, Duration)>,
    /// Whether it has restarted or stopped running since then.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_away: bool,
    pub(crate) status_at: Duration,
    pub(crate) owes_status: bool,
    /// A zone that is no neighbour is asked for its status only while someone wants to go there.
    pub(crate) wanted_until: Duration,
    pub(crate) ghosts: GhostNews,
    pub(crate) found: Vec<EntityId>,
}

impl Plausible for Peer {
    fn is_plausible(&self) -> bool {
        let heard_at = self.status.as_ref().map(|(_, at)| *at);
        [self.acknowledged, self.received, self.sent as u64].is_plausible()
            && [Some(self.sent_at), heard_at].is_plausible()
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PostsImage {
    pub(crate) queue: VecDeque<(EntityId, Post)>,
    /// For players who are looked for, each with when to give up.
    pub(crate) seeking: Vec<(EntityId, Post, Duration)>,
    /// Where entities went, each with when to forget it.
    pub(crate) trails: BTreeMap<EntityId, (ZoneId, Duration)>,
}

/// A login that waits for the database.
#[derive(Serialize, Deserialize)]
pub(crate) struct PendingLogin {
    pub(crate) attach: Attach,
    pub(crate) request: u64,
    pub(crate) asked_at: Duration,
    /// The character's account, once it has been read and is being claimed.
    pub(crate) claim: Option<String>,
    /// The generation that it was read at.
    #[serde(default)]
    pub(crate) generation: u32,
    /// A ban that came after the claim was sent, and that its answer may miss.
    pub(crate) kick: Option<Goodbye>,
    /// Other logins of the character, which wait their turn.
    pub(crate) rivals: Vec<Attach>,
}

/// A transfer whose outcome is not yet certain.
#[derive(Serialize, Deserialize)]
pub(crate) struct PendingTransfer {
    pub(crate) entity: EntityId,
    pub(crate) transfer: Transfer,
    pub(crate) nonce: u64,
    pub(crate) send_at: Duration,
    #[serde(default)]
    pub(crate) is_in_flight: bool,
    #[serde(default)]
    pub(crate) has_receipt: bool,
    /// Whether another zone or session asked first, and counts the outcome.
    #[serde(default)]
    pub(crate) is_repeat: bool,
}

/// A zone that has moved saves everything again, so the round under way is not in this.
#[derive(Serialize, Deserialize)]
pub(crate) struct SaverImage {
    pub(crate) due_at: Duration,
    #[serde(rename = "batch")]
    pub(crate) piece: Option<SentPiece>,
    pub(crate) saved_through: Tick,
    pub(crate) kept: BTreeMap<EntityId, (Row, u64)>,
    pub(crate) versions: u64,
    #[serde(rename = "was_populated")]
    pub(crate) has_loaded: bool,
    pub(crate) is_populated: bool,
    pub(crate) is_saved_for_good: bool,
    pub(crate) is_probing: bool,
    /// Always empty. Release 1 does not take a zone without it.
    pub(crate) unreadable: BTreeSet<EntityId>,
    /// When the zone last had a player.
    pub(crate) occupied_at: Duration,
    #[serde(default)]
    pub(crate) orphans: Vec<Orphan>,
    #[serde(default)]
    pub(crate) unloaded: Vec<Orphan>,
}

/// A checkpoint that the database has yet to answer.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct SentPiece {
    pub(crate) request: u64,
    pub(crate) sent_at: Duration,
    pub(crate) tick: Tick,
    /// The entities that were kept in it, each with the version of its row.
    pub(crate) kept: Vec<(EntityId, u64)>,
    /// Whether it ends the zone's last round.
    pub(crate) is_last: bool,
    /// How many of the first orphans it adopts.
    #[serde(default)]
    pub(crate) orphans: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct CallsImage {
    /// By request, each with its deadline.
    pub(crate) pending: BTreeMap<u64, (Duration, CallReply)>,
    pub(crate) unlisted_through: u64,
}

//! What a zone asks of the database. Every request is safe to repeat, and none is waited for.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tickmesh_wire::worlds::WorldNumber;
use tickmesh_wire::{EntityId, Tick, ZoneId};

use super::Epoch;
use super::actor::{Address, MessageId, StoredMessage};
use super::actor_storage::StoredActor;
use super::ledger::{Balance, Holder, Outcome, Transfer};
use super::ticket::SessionId;
use super::travel::TravelFailure;
use super::unique::Unique;

/// The most that one entity's saved state may take.
pub const MAX_SAVED_BYTES: usize = 256 * 1024;
/// The most rows that one checkpoint saves or adopts. PostgreSQL takes about 70 ms for them.
pub const MAX_PIECE_ROWS: usize = 4_096;
/// A checkpoint takes no further row once it has this much saved state.
pub const MAX_PIECE_BYTES: usize = 4 << 20;

/// Who is asking. A zone whose generation is no longer the database's changes nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fence {
    /// The zone.
    pub zone: ZoneId,
    /// Its generation.
    pub generation: u32,
}

/// One entity, as it is saved.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    /// Which.
    pub id: EntityId,
    /// A row replaces only one with a lower or equal epoch and tick.
    pub epoch: Epoch,
    /// When it was saved.
    pub tick: Tick,
    /// The zone that has it.
    pub zone: ZoneId,
    /// That zone's generation. If it is not the zone's present one, the entity is live nowhere, and the zone adopts it.
    pub zone_generation: u32,
    /// A character's session, until that ends.
    pub session: Option<SessionId>,
    /// Its state; `None` for an entity that was despawned, or a character that has not played yet.
    pub saved: Option<Bytes>,
    /// Whose character a zone takes it for. A database that has lost its newest commits may not agree.
    #[serde(default)]
    pub owner: Option<Owner>,
    /// Whether the character has yet to learn how a transfer ended. The ledger then keeps its keys.
    #[serde(default)]
    pub awaits_transfer: bool,
}

/// Whose a character is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    /// The studio's id of its player.
    pub account: String,
    /// The character's name.
    pub name: String,
}

/// An entity whose row names a zone, and that is live nowhere.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Orphan {
    /// Which.
    pub id: EntityId,
    /// Its row's generation. Adoption raises it from this value only, so a repeated request changes nothing.
    pub generation: u32,
}

/// What a zone says of its doors.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Doors {
    /// The name of the zone's map.
    pub map: String,
    /// The zone, if it is an instance, and so has doors of its own.
    pub instance: Option<ZoneId>,
    /// The doors that have opened or closed, by name.
    pub changes: Vec<(String, bool)>,
    /// Whether to answer with the open ones.
    pub wants_open: bool,
}

/// One piece of a zone's saving and loading, which is one transaction.
#[derive(Debug, Default, Clone)]
pub struct Checkpoint {
    /// What to save, in order of id, so that two zones' saves cannot deadlock.
    pub rows: Vec<Row>,
    /// Whether all that `Game::populate` spawned is saved with this piece.
    pub populated: bool,
    /// The orphans to take.
    pub adopt: Vec<Orphan>,
    /// How many further orphans to name at most.
    pub max_orphans: usize,
    /// The zone's doors.
    pub doors: Doors,
}

/// A request for a private copy of a map.
#[derive(Debug, Clone)]
pub struct NewInstance {
    /// Its id.
    pub zone: ZoneId,
    /// What tells it from the other copies of its map. A journey that release 1 began has none.
    pub key: Option<String>,
    /// The index of its map.
    pub map: u16,
    /// The world that has the map there. Nothing is opened unless that is the present one.
    pub world: WorldNumber,
    /// The player who wants to go there, unless an operator asks.
    pub opener: Option<EntityId>,
    /// How many instances the cluster may have.
    pub max_instances: u32,
    /// How many of them one player may have opened.
    pub max_per_player: u32,
}

/// A character with all that a login needs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Character {
    /// The studio's id of its player.
    pub account: String,
    /// Its name.
    pub name: String,
    /// Why its account may not play, if so.
    pub ban: Option<String>,
    /// Its last checkpoint.
    pub row: Row,
    /// What it has in the ledger.
    pub balances: Vec<Balance>,
    /// The state that it was created with, unless that is the default or it has played since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_state: Option<Bytes>,
}

/// A transfer of an entity's, with what ties it to that entity's state.
#[derive(Debug, Clone)]
pub struct TransferRequest {
    /// What moves.
    pub transfer: Transfer,
    /// Tells a repeat of this request from another use of the transfer's key.
    pub nonce: u64,
    /// Who awaits it, unless an operator asks.
    pub asker: Option<EntityId>,
    /// A name that only one committed transfer may have.
    pub once: Option<String>,
    /// The asker's row, which is saved in the same transaction.
    pub row: Option<Row>,
}

impl TransferRequest {
    /// One that is tied to nothing.
    pub fn new(transfer: Transfer, nonce: u64, asker: Option<EntityId>) -> Self {
        Self { transfer, nonce, asker, once: None, row: None }
    }
}

/// What one entity has sent and handled.
#[derive(Debug, Clone)]
pub struct Exchange {
    /// Which entity.
    pub entity: EntityId,
    /// Its row, which is saved in the same transaction, if it is of a kind that is saved.
    pub row: Option<Row>,
    /// Its messages to actors, in order. Those that an earlier request stored are skipped.
    pub sent: Vec<StoredMessage>,
    /// The messages to it that are to be removed.
    pub handled: Vec<MessageId>,
}

/// What came of some exchanges.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exchanged {
    /// The entities that have been loaded again since, for which nothing was changed.
    pub outdated: Vec<EntityId>,
    /// Those whose rows the database would not take, for which nothing was changed either.
    pub failed: Vec<EntityId>,
    /// Those of which a message has come back, since too many wait for its actor.
    pub refused: Vec<EntityId>,
}

/// What a zone wants to hear of.
#[derive(Debug, Default, Clone)]
pub struct Poll {
    /// The entities whose messages it wants.
    pub entities: Vec<EntityId>,
    /// Whether to name the entities of any zone that are no characters and have messages.
    pub wants_others: bool,
    /// The actors that its players watch, each with the version that it has.
    pub actors: Vec<(Address, i64)>,
    /// Players, each with the sum of the versions of its balances as the zone has them.
    pub balances: Vec<(EntityId, i64)>,
}

/// What a poll found.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Polled {
    /// The first messages of the entities, in order.
    pub messages: Vec<StoredMessage>,
    /// The other entities that have messages.
    pub others: Vec<EntityId>,
    /// The actors that have a later version.
    pub actors: Vec<(Address, StoredActor)>,
    /// All balances of the players whose sum is behind.
    pub balances: Vec<(EntityId, Vec<Balance>)>,
}

/// A zone's request.
#[derive(Debug, Clone)]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum Request {
    /// Reads a character.
    Load(EntityId),
    /// Raises a character's generation from `generation`, and gives it to this zone and session. With `last_hop`, it fails
    /// if the row has been saved at a later hop, which shows that the character is live somewhere.
    Claim { character: EntityId, generation: u32, session: SessionId, last_hop: Option<u32> },
    /// Saves rows and doors, and adopts orphans.
    Checkpoint(Checkpoint),
    /// Commits a transfer.
    Transfer(Box<TransferRequest>),
    /// Reads what a holder has.
    Balances(Holder),
    /// Reads the first of a holder's unique items.
    Uniques(Holder),
    /// Stores and removes entities' messages. They are in order of id.
    Exchange(Vec<Exchange>),
    /// Removes a message to an entity, and tells its sender that it failed.
    Refuse(Box<StoredMessage>),
    /// Reads entities' messages, and actors.
    Poll(Poll),
    /// Opens an instance, unless it is open.
    OpenInstance(NewInstance),
    /// Closes the instance that asks.
    CloseInstance,
    /// Removes the zone that asks, which `world` lacks, unless that is no longer the present one. What is still saved
    /// in it goes to `heir`. A part is removed only if its zone's layout lacks it.
    CloseZone { world: WorldNumber, heir: ZoneId },
}

/// What a checkpoint found.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Checkpointed {
    /// Entities whose row has a later generation than the one sent, with that generation.
    pub fenced: Vec<(EntityId, u32)>,
    /// Rows that the database would not take.
    pub failed: Vec<EntityId>,
    /// Those of them that another transaction had locked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub locked: Vec<EntityId>,
    /// The orphans that the zone asked for and got, each at its new generation.
    pub adopted: Vec<Row>,
    /// Whether the zone has ever been populated.
    pub populated: bool,
    /// Orphans that wait.
    pub orphans: Vec<Orphan>,
    /// Whether the database is still removing what a crash left of an unfinished `Game::populate`.
    pub is_clearing: bool,
    /// The saved characters whose accounts are banned, each with the reason.
    pub banned: Vec<(EntityId, String)>,
    /// Those that an operator has renamed, each with its new name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub renamed: Vec<(EntityId, String)>,
    /// The open doors, if they were asked for.
    pub open_doors: Vec<String>,
    /// With them, an instance's key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance_key: Option<String>,
}

/// The database's answer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reply {
    /// To `Load` and `Claim`: the character, or `None` if there is none or the claim is refused.
    Character(Option<Character>),
    /// To `Checkpoint`.
    Checkpointed(Checkpointed),
    /// To `Transfer`: how it ended, and what the characters in it now have.
    Transferred(Outcome, Vec<(EntityId, Balance)>),
    /// To `Transfer`: its row's entity has been loaded again since, and nothing was changed.
    Outdated,
    /// To `Balances`.
    Balances(Vec<Balance>),
    /// To `Uniques`.
    Uniques(Vec<Unique>),
    /// To `Exchange`.
    Exchanged(Exchanged),
    /// To `Poll`.
    Polled(Polled),
    /// To `Refuse`, `OpenInstance`, `CloseInstance` and `CloseZone`.
    Done,
    /// To `OpenInstance`: the instance that stays closed, who asked for it, and the limit that it would pass.
    NotOpened(ZoneId, Option<EntityId>, TravelFailure),
    /// To anything: the zone has a newer owner.
    Deposed,
}

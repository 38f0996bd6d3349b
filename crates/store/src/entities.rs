//! Answers zones: loads, claims and checkpoints, each behind the fence of the zone's generation.

use std::time::Duration;

use sqlx::AnyConnection;
use tickmesh_core::Epoch;
use tickmesh_core::format::ledger::Holder;
use tickmesh_core::format::storage::{Character, Fence, Reply, Request};
use tickmesh_core::format::ticket::SessionId;
use tickmesh_wire::EntityId;

use crate::connect::{fetch, wall_ms};
use crate::rows::to_row;
use crate::{Store, StoreError, checkpoint, instances, ledger, messages, worlds};

/// Longer than another zone's checkpoint holds the row of an entity that has just crossed a border.
const LOCK_PATIENCE: Duration = Duration::from_millis(750);

/// A repeat of a request whose answer was lost raises no generation, and returns the same character.
async fn claim(
    transaction: &mut AnyConnection,
    fence: Fence,
    id: EntityId,
    generation: u32,
    last_hop: Option<u32>,
    session: SessionId,
) -> sqlx::Result<Option<Character>> {
    let text = "UPDATE entities SET generation = generation + 1, hop = 0, session = $2, zone = $3, zone_generation = $4
        WHERE id = $1 AND generation = $5 AND hop <= $6 AND id IN (SELECT id FROM characters WHERE id = $1)";
    let (zone, zone_generation) = (fence.zone.0 as i64, i64::from(fence.generation));
    let (from, last_hop) = (i64::from(generation), last_hop.map_or(i64::MAX, i64::from));
    let take = sql!(text, id.0 as i64, session.0 as i64, zone, zone_generation, from, last_hop);
    take.execute(&mut *transaction).await?;
    Ok(load(transaction, id).await?.filter(|Character { row, .. }| {
        let is_here = row.zone == fence.zone && row.zone_generation == fence.generation;
        is_here && row.session == Some(session) && row.epoch == Epoch::new(generation.saturating_add(1))
    }))
}

async fn load(connection: &mut AnyConnection, character: EntityId) -> sqlx::Result<Option<Character>> {
    type Found = (String, String, Option<String>, i64, i64, i64, i64, i64, Option<i64>, Blob, Blob);
    type Blob = Option<Vec<u8>>;
    let text = "SELECT characters.account, name, reason, generation, hop, tick, zone, zone_generation, session, saved,
        first_state FROM characters JOIN entities ON entities.id = characters.id
        LEFT JOIN bans ON bans.account = characters.account AND coalesce(until_ms, $2) >= $2
        WHERE characters.id = $1";
    let id = character.0 as i64;
    let Some(found) = fetch::<Found>(connection, sql!(text, id, wall_ms())).await?.pop() else { return Ok(None) };
    let (account, name, ban, generation, hop, tick, zone, zone_generation, session, saved, first_state) = found;
    let row = to_row((id, generation, hop, tick, zone, zone_generation, session, saved));
    let balances = ledger::balances(connection, &Holder::Character(character)).await?;
    let first_state = first_state.filter(|_| row.saved.is_none()).map(Into::into);
    Ok(Some(Character { account, name, ban, row, balances, first_state }))
}

/// The saved entities, as zones load and write them.
pub struct Entities<'a> {
    store: &'a Store,
}

impl<'a> Entities<'a> {
    pub(crate) fn new(store: &'a Store) -> Self {
        Self { store }
    }

    /// A character with its last checkpoint and its balances.
    pub async fn load(&self, character: EntityId) -> Result<Option<Character>, StoreError> {
        self.store.timed(async { load(self.store.hold().await?.get(), character).await }).await
    }

    /// Whether the zone is still at this generation. If so, it stays there until the transaction ends.
    pub(crate) async fn passes(&self, connection: &mut AnyConnection, fence: Fence) -> sqlx::Result<bool> {
        let text = match self.store.is_postgres() {
            true => "SELECT id FROM zones WHERE id = $1 AND generation = $2 FOR KEY SHARE",
            false => "SELECT id FROM zones WHERE id = $1 AND generation = $2",
        };
        Ok(!fetch::<(i64,)>(connection, sql!(text, fence.zone.0 as i64, i64::from(fence.generation))).await?.is_empty())
    }

    /// Answers a zone.
    pub async fn execute(&self, fence: Fence, request: Request) -> Result<Reply, StoreError> {
        match request {
            Request::Load(character) => self.load(character).await.map(Reply::Character),
            Request::Transfer(request) => self.store.ledger().transfer(Some(fence), &request).await,
            Request::Balances(holder) => self.store.ledger().balances(&holder).await.map(Reply::Balances),
            Request::Uniques(holder) => self.store.uniques().of(&holder, None).await.map(Reply::Uniques),
            Request::Poll(poll) => {
                self.store
                    .timed(async { messages::poll(self.store.hold().await?.get(), poll).await.map(Reply::Polled) })
                    .await
            }
            _ => self.store.timed(self.write(fence, request)).await,
        }
    }

    async fn write(&self, fence: Fence, request: Request) -> sqlx::Result<Reply> {
        let mut held = self.store.hold().await?;
        let mut transaction = self.store.begin(&mut held, LOCK_PATIENCE).await?;
        let reply = match request {
            _ if !self.passes(&mut transaction, fence).await? => Reply::Deposed,
            Request::Claim { character, generation, session, last_hop } => {
                Reply::Character(claim(&mut transaction, fence, character, generation, last_hop, session).await?)
            }
            Request::Checkpoint(piece) => {
                Reply::Checkpointed(checkpoint::run(&mut transaction, fence, piece, self.store.is_postgres()).await?)
            }
            Request::Exchange(exchanges) => Reply::Exchanged(messages::exchange(&mut transaction, exchanges).await?),
            Request::Refuse(message) => messages::refuse(&mut transaction, &message).await.map(|()| Reply::Done)?,
            Request::OpenInstance(instance) => instances::open(&mut transaction, instance).await?,
            Request::CloseInstance => instances::close(&mut transaction, fence.zone).await?,
            Request::CloseZone { world, heir } => worlds::close_zone(&mut transaction, fence.zone, world, heir).await?,
            Request::Load(_) | Request::Transfer(_) | Request::Balances(_) | Request::Uniques(_) | Request::Poll(_) => {
                unreachable!("`execute` answers these")
            }
        };
        transaction.commit().await.map(|()| reply)
    }
}

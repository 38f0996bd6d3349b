//! Transfers, balances and their history.

use std::collections::BTreeMap;
use std::time::Duration;

use sqlx::AnyConnection;
use tickmesh_core::format::actor_storage::ActorTransfer;
use tickmesh_core::format::ledger::{Balance, Holder, Outcome, Transfer};
use tickmesh_core::format::storage::{Fence, Reply, TransferRequest};
use tickmesh_wire::EntityId;

use crate::bulk::Bulk;
use crate::connect::{fetch, list, once, wall_time};
use crate::error::{LOCK_TIMEOUT, has_code};
use crate::locks::{Locks, Verdict, balances_of};
use crate::pool::Held;
use crate::{Store, StoreError, checkpoint, moves};

/// Many times what a transfer holds a balance for.
const LOCK_PATIENCE: Duration = Duration::from_millis(250);

/// One move of a committed transfer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    /// When it was committed, in microseconds since the Unix epoch; its key; and its place in its transfer.
    pub cursor: (i64, String, i64),
    /// The giver.
    pub from: String,
    /// The taker.
    pub to: String,
    /// What.
    pub item: String,
    /// How many.
    pub amount: i64,
}

pub(crate) async fn balances(connection: &mut AnyConnection, holder: &Holder) -> sqlx::Result<Vec<Balance>> {
    let all = sql!("SELECT item, amount, version FROM balances WHERE holder = $1", holder.to_string());
    let mut rows: Vec<(String, i64, i64)> = fetch(connection, all).await?;
    rows.sort();
    Ok(rows.into_iter().map(|(item, amount, version)| Balance { item, amount, version }).collect())
}

/// The balances of those of some characters whose versions add up to more than the sum that is given.
pub(crate) async fn newer(
    connection: &mut AnyConnection,
    known: &[(EntityId, i64)],
) -> sqlx::Result<Vec<(EntityId, Vec<Balance>)>> {
    let mut found = Vec::new();
    if known.is_empty() {
        return Ok(found);
    }
    let holders = list(known.iter().map(|&(id, _)| format!("'{}'", Holder::Character(id))));
    let text = format!(
        "SELECT holder, CAST(sum(version) AS BIGINT) FROM balances WHERE holder IN ({holders}) GROUP BY holder"
    );
    let stored: BTreeMap<String, i64> = fetch(connection, once(text)).await?.into_iter().collect();
    for &(id, versions) in known {
        if stored.get(&Holder::Character(id).to_string()) > Some(&versions) {
            found.push((id, balances(connection, &Holder::Character(id)).await?));
        }
    }
    Ok(found)
}

/// Commits transfers whose keys are new, in order. Returns what the characters in them now have, or else the index of
/// the first that cannot be made, and why. Then the transaction must be rolled back.
pub(crate) async fn commit_new(
    transaction: &mut AnyConnection,
    all: &[ActorTransfer],
) -> sqlx::Result<Result<Vec<(EntityId, Balance)>, (usize, Outcome)>> {
    let mut transfers = Vec::new();
    for ActorTransfer { transfer, once: name } in all {
        if !take_once(transaction, name.as_deref(), &transfer.key).await? {
            break;
        }
        transfers.push(transfer);
    }
    let news = match moves::apply(transaction, &transfers).await? {
        Err(index) => return Ok(Err((index, Outcome::Insufficient))),
        Ok(_) if transfers.len() < all.len() => return Ok(Err((transfers.len(), Outcome::AlreadyDone))),
        Ok(news) => news,
    };
    let (insert, at_us) = (
        Bulk { head: "INSERT INTO transfers (key, nonce, committed, at_us)", columns: 4, tail: "" },
        wall_time().as_micros() as i64,
    );
    insert
        .execute(transaction, all, |query, one| query.bind(one.transfer.key.clone()).bind(0i64).bind(1i64).bind(at_us))
        .await?;
    Ok(Ok(news))
}

/// Returns false if a payment that may happen only once has happened.
async fn take_once(transaction: &mut AnyConnection, name: Option<&str>, key: &str) -> sqlx::Result<bool> {
    let Some(name) = name else { return Ok(true) };
    let take = sql!("INSERT INTO paid_once (name, key) VALUES ($1, $2) ON CONFLICT DO NOTHING", name, key);
    Ok(take.execute(transaction).await?.rows_affected() > 0)
}

/// The answer to a transfer whose key has been used.
async fn recall(connection: &mut AnyConnection, transfer: &Transfer, nonce: i64) -> sqlx::Result<Reply> {
    let first = sql!("SELECT nonce, committed FROM transfers WHERE key = $1", &transfer.key);
    let outcome = match fetch::<(i64, i64)>(connection, first).await?.pop().ok_or(sqlx::Error::RowNotFound)? {
        (_, 0) => Outcome::Insufficient,
        (first, _) if first == nonce => Outcome::Done,
        _ => Outcome::AlreadyDone,
    };
    let mut news = Vec::new();
    for (holder, item) in transfer.changes().into_keys().collect::<Vec<_>>() {
        if let (&Holder::Character(id), Outcome::Done) = (holder, outcome) {
            news.extend(
                balances(connection, holder).await?.into_iter().filter(|it| it.item == item).map(|it| (id, it)),
            );
        }
    }
    Ok(Reply::Transferred(outcome, news))
}

/// Transfers and their history.
pub struct Ledger<'a> {
    store: &'a Store,
    locks: &'a Locks,
}

impl<'a> Ledger<'a> {
    pub(crate) fn new(store: &'a Store, locks: &'a Locks) -> Self {
        Self { store, locks }
    }

    /// What a holder has.
    pub async fn balances(&self, holder: &Holder) -> Result<Vec<Balance>, StoreError> {
        self.store.timed(async { balances(self.store.hold().await?.get(), holder).await }).await
    }

    /// Commits a valid transfer, for a zone or else for an operator.
    pub async fn transfer(&self, fence: Option<Fence>, request: &TransferRequest) -> Result<Reply, StoreError> {
        let balances = balances_of(&request.transfer);
        let attempt = async {
            let _turn = self.locks.take_turn().await;
            let is_doubtful = match self.locks.judge(&balances) {
                Verdict::Locked(balance) => return Ok(Err(balance)),
                verdict => matches!(verdict, Verdict::Doubtful),
            };
            let mut held = self.store.hold().await?;
            if is_doubtful && let Some(balance) = self.locks.look(held.get(), &balances).await? {
                return Ok(Err(balance));
            }
            match self.commit_transfer(&mut held, fence, request).await {
                Err(error) if has_code(&error, &[LOCK_TIMEOUT]) => {
                    self.locks.look(held.get(), &balances).await?.map(Err).ok_or(error)
                }
                reply => reply.map(Ok),
            }
        };
        self.store.timed(attempt).await?.map_err(|(holder, item)| StoreError::Locked { holder, item })
    }

    async fn commit_transfer(
        &self,
        held: &mut Held,
        fence: Option<Fence>,
        request: &TransferRequest,
    ) -> sqlx::Result<Reply> {
        let (transfer, nonce) = (&request.transfer, request.nonce as i64);
        let take_key = |committed: i64| {
            let text = "INSERT INTO transfers (key, nonce, committed, at_us, asker) VALUES ($1, $2, $3, $4, $5)
                ON CONFLICT DO NOTHING";
            let asker = request.asker.map(|asker| asker.0 as i64);
            sql!(text, &transfer.key, nonce, committed, wall_time().as_micros() as i64, asker)
        };
        let mut transaction = self.store.begin(held, LOCK_PATIENCE).await?;
        if let Some(fence) = fence
            && !self.store.entities().passes(&mut transaction, fence).await?
        {
            return Ok(Reply::Deposed);
        }
        if let Some(row) = &request.row
            && !checkpoint::save_payer(&mut transaction, row).await?
        {
            return Ok(Reply::Outdated);
        }
        if take_key(1).execute(&mut *transaction).await?.rows_affected() > 0 {
            if !take_once(&mut transaction, request.once.as_deref(), &transfer.key).await? {
                return Ok(Reply::Transferred(Outcome::AlreadyDone, Vec::new()));
            }
            if let Ok(news) = moves::apply(&mut transaction, &[transfer]).await? {
                return transaction.commit().await.map(|()| Reply::Transferred(Outcome::Done, news));
            }
        }
        transaction.rollback().await?;
        // A refusal uses the key up, or a delayed repeat could succeed after the game was told of the failure.
        take_key(0).execute(held.get()).await?;
        recall(held.get(), transfer, nonce).await
    }

    /// Whether the moves that were committed under a transfer's key are its own.
    pub async fn has_committed(&self, transfer: &Transfer) -> Result<bool, StoreError> {
        let stored = sql!(
            "SELECT giver, taker, item, amount FROM moves WHERE key = $1 AND position >= 0 ORDER BY position",
            &transfer.key
        );
        let own =
            transfer.moves.iter().map(|one| (one.from.to_string(), one.to.to_string(), one.item.clone(), one.amount));
        Ok(own.eq(self.store.rows::<(String, String, String, i64)>(stored).await?))
    }

    /// A holder's moves before a cursor, newest first.
    pub async fn history(
        &self,
        holder: &Holder,
        before: Option<(i64, String, i64)>,
        limit: i64,
    ) -> Result<Vec<Entry>, StoreError> {
        // Each half can stop early in its own index, which an OR could not.
        let text = "SELECT * FROM (SELECT at_us, key, position, giver, taker, item, amount FROM moves
                WHERE giver = $1 AND at_us <= $2 AND (at_us, key, position) < ($2, $3, $4)
                ORDER BY at_us DESC, key DESC, position DESC LIMIT $5) AS given
            UNION SELECT * FROM (SELECT at_us, key, position, giver, taker, item, amount FROM moves
                WHERE taker = $1 AND at_us <= $2 AND (at_us, key, position) < ($2, $3, $4)
                ORDER BY at_us DESC, key DESC, position DESC LIMIT $5) AS taken
            ORDER BY 1 DESC, 2 DESC, 3 DESC LIMIT $5";
        let (at_us, key, position) = before.unwrap_or((i64::MAX, String::new(), 0));
        let rows = self.store.rows(sql!(text, holder.to_string(), at_us, key, position, limit)).await?.into_iter();
        Ok(rows
            .map(|(at_us, key, position, from, to, item, amount)| Entry {
                cursor: (at_us, key, position),
                from,
                to,
                item,
                amount,
            })
            .collect())
    }
}

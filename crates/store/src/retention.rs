//! Forgets what is old, a page at a time, so that no call is long however much there is.

use std::collections::BTreeMap;
use std::time::Duration;

use sqlx::{AnyConnection, Connection};
use tickmesh_core::format::ledger::Holder;
use tickmesh_wire::Tick;

use crate::connect::{fetch, many_rows, wall_time};
use crate::{Store, StoreError};

const PAGE: i64 = 500;

/// The keys after the first of these, up to and with the second.
type Keys = (String, String);

/// Removes the keys of a page that are older than a time, with their moves. Returns how many.
async fn forget_page(transaction: &mut AnyConnection, (after, last): &Keys, before_us: i64) -> sqlx::Result<usize> {
    let date =
        "UPDATE transfers SET at_us = coalesce((SELECT max(at_us) FROM moves WHERE moves.key = transfers.key), $3)
        WHERE key > $1 AND key <= $2 AND at_us IS NULL";
    sql!(date, after, last, wall_time().as_micros() as i64).execute(&mut *transaction).await?;
    // A character that awaits an outcome asks again at its next login, and must not be paid again.
    let delete = "DELETE FROM transfers WHERE key > $1 AND key <= $2 AND at_us < $3
        AND NOT EXISTS (SELECT id FROM entities WHERE id = transfers.asker AND awaits_transfer = 1) RETURNING key";
    let keys: Vec<(String,)> = fetch(transaction, sql!(delete, after, last, before_us)).await?;
    if keys.is_empty() {
        return Ok(0);
    }
    let tail = ") AND position >= 0 RETURNING giver, taker, item, amount";
    let delete = many_rows("DELETE FROM moves WHERE key IN (", (keys.len(), 1), tail).persistent(false);
    let delete = keys.iter().fold(delete, |delete, (key,)| delete.bind(key));
    let mut gains = BTreeMap::<_, i128>::new();
    for (giver, taker, item, amount) in fetch::<(String, String, String, i64)>(transaction, delete).await? {
        *gains.entry((giver, item.clone())).or_default() -= i128::from(amount);
        *gains.entry((taker, item)).or_default() += i128::from(amount);
    }
    carry_forward(transaction, gains, before_us).await.map(|()| keys.len())
}

/// Adds what holders gained in forgotten moves to one move each from the world, so that history still adds up to their
/// balances. Its position, -1, is none that a transfer's move has.
async fn carry_forward(
    transaction: &mut AnyConnection,
    mut gains: BTreeMap<(String, String), i128>,
    at_us: i64,
) -> sqlx::Result<()> {
    let world = Holder::World.to_string();
    gains.retain(|(holder, _), gain| *holder != world && *gain != 0);
    for batch in Vec::from_iter(gains).chunks(PAGE as usize) {
        let head = "INSERT INTO moves (key, position, at_us, giver, taker, item, amount)";
        let tail =
            "ON CONFLICT (key, position) DO UPDATE SET amount = moves.amount + excluded.amount, at_us = excluded.at_us";
        let mut add = many_rows(head, (batch.len(), 7), tail).persistent(false);
        for ((holder, item), gain) in batch {
            let gain = i64::try_from(*gain).map_err(|error| sqlx::Error::Encode(error.into()))?;
            let key = format!("brought forward: {item:?} of {holder}");
            add = add.bind(key).bind(-1i64).bind(at_us).bind(&world).bind(holder).bind(item).bind(gain);
        }
        add.execute(&mut *transaction).await?;
    }
    Ok(())
}

/// The removal of old records.
pub struct Retention<'a> {
    store: &'a Store,
}

impl<'a> Retention<'a> {
    pub(crate) fn new(store: &'a Store) -> Self {
        Self { store }
    }

    /// Forgets the ledger's keys and moves that are older than this. Returns how many keys.
    pub async fn forget_transfers(&self, age: Duration) -> Result<usize, StoreError> {
        let (before_us, mut after, mut forgotten) =
            (wall_time().saturating_sub(age).as_micros() as i64, String::new(), 0);
        let page = "SELECT key FROM transfers WHERE key > $1 ORDER BY key LIMIT $2";
        while let Some((last,)) = self.store.rows::<(String,)>(sql!(page, &after, PAGE)).await?.pop() {
            let keys = (after, last);
            let forget = async {
                let mut held = self.store.hold().await?;
                let mut transaction = held.get().begin().await?;
                let count = forget_page(&mut transaction, &keys, before_us).await?;
                transaction.commit().await.map(|()| count)
            };
            forgotten += self.store.timed(forget).await?;
            after = keys.1;
        }
        Ok(forgotten)
    }

    /// Forgets the audit log's entries that are older than this.
    pub async fn forget_audit(&self, age: Duration) -> Result<(), StoreError> {
        let before_ms = wall_time().saturating_sub(age).as_millis() as i64;
        let text = "DELETE FROM audit WHERE at_ms < $1 AND id IN (SELECT id FROM audit ORDER BY id LIMIT $2)";
        while self.store.change(sql!(text, before_ms, PAGE)).await? {}
        Ok(())
    }

    /// Forgets what shared actors have left behind before a world time, and nothing can need any more.
    pub async fn forget_shared(&self, before_us: i64) -> Result<(), StoreError> {
        let statements = [
            // An actor at its default is the same as none.
            "DELETE FROM actors WHERE state IS NULL AND version < $1
             AND (kind, key) IN (SELECT kind, key FROM actors WHERE state IS NULL AND version < $1 LIMIT $2)",
            "DELETE FROM senders WHERE entity IN (SELECT entity FROM senders WHERE entity >= 4294967296 AND last_us < $1
             AND NOT EXISTS (SELECT id FROM entities WHERE id = entity) LIMIT $2)",
            // Answers for operators, and messages for entities that are gone.
            "DELETE FROM messages WHERE (kind, key, at_us, nonce) IN (SELECT kind, key, at_us, nonce FROM messages
             WHERE kind IN ('@operator', '@entity') AND kind <> '@character' AND at_us < $1 AND NOT EXISTS
             (SELECT id FROM entities WHERE id = CASE WHEN kind = '@entity' THEN CAST(key AS BIGINT) END) LIMIT $2)",
        ];
        for text in statements {
            while self.store.change(sql!(text, before_us, PAGE)).await? {}
        }
        Ok(())
    }

    /// Forgets entities that were despawned before a tick. Until then their rows refuse a late save.
    pub async fn forget_despawned(&self, before: Tick) -> Result<(), StoreError> {
        let text = "DELETE FROM entities WHERE saved IS NULL
            AND id IN (SELECT id FROM entities WHERE id >= 4294967296 AND saved IS NULL AND tick < $1 LIMIT $2)";
        while self.store.change(sql!(text, before.0 as i64, PAGE)).await? {}
        Ok(())
    }
}

//! Unique items and their histories.

use sqlx::AnyConnection;
use tickmesh_core::format::ledger::{Holder, Transfer};
use tickmesh_core::format::unique::{MAX_LISTED, Unique, UniqueId, UniqueMove};

use crate::connect::{Query, fetch};
use crate::{Store, StoreError};

/// One step in the history of a unique item.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UniqueEntry {
    /// Its place in the history, from 1.
    pub number: i64,
    /// When it was committed, in microseconds since the Unix epoch.
    pub at_us: i64,
    /// The key of its transfer.
    pub key: String,
    /// The giver.
    pub from: String,
    /// The taker.
    pub to: String,
    /// The data that it gave the item, if it made or changed that.
    pub json: Option<String>,
}

async fn select(connection: &mut AnyConnection, query: Query<'_>) -> sqlx::Result<Vec<Unique>> {
    let read = |(id, item, holder, json): (String, String, String, String)| {
        Some(Unique::new(id.parse().ok()?, item, Holder::from_stored(&holder), json))
    };
    Ok(fetch(connection, query).await?.into_iter().filter_map(read).collect())
}

pub(crate) async fn get(connection: &mut AnyConnection, id: UniqueId) -> sqlx::Result<Vec<Unique>> {
    select(connection, sql!("SELECT id, item, holder, data FROM uniques WHERE id = $1", id.to_string())).await
}

pub(crate) async fn of(
    connection: &mut AnyConnection,
    holder: &Holder,
    after: Option<UniqueId>,
) -> sqlx::Result<Vec<Unique>> {
    let text = "SELECT id, item, holder, data FROM uniques WHERE holder = $1 AND id > $2 ORDER BY id LIMIT $3";
    select(connection, sql!(text, holder.to_string(), after.map(String::from).unwrap_or_default(), MAX_LISTED as i64))
        .await
}

/// Moves a transfer's unique items. Returns false if one is not with its giver, or is made a second time.
pub(crate) async fn apply(transaction: &mut AnyConnection, transfer: &Transfer, at_us: i64) -> sqlx::Result<bool> {
    for UniqueMove { id, from, to, item, json } in &transfer.uniques {
        let (id, from, to) = (id.to_string(), from.to_string(), to.to_string());
        let make = "INSERT INTO uniques (id, holder, data, item, moves) VALUES ($1, $2, $3, $4, 1)
            ON CONFLICT DO NOTHING RETURNING moves";
        let pass = "UPDATE uniques SET holder = $2, data = coalesce($3, data), moves = moves + 1
            WHERE id = $1 AND holder = $4 RETURNING moves";
        let (text, last) = item.as_ref().map_or((pass, &from), |item| (make, item));
        let Some((number,)) = fetch::<(i64,)>(transaction, sql!(text, &id, &to, json.clone(), last)).await?.pop()
        else {
            return Ok(false);
        };
        let text =
            "INSERT INTO unique_moves (id, number, at_us, key, giver, taker, data) VALUES ($1, $2, $3, $4, $5, $6, $7)";
        sql!(text, id, number, at_us, &transfer.key, from, to, json.clone()).execute(&mut *transaction).await?;
    }
    Ok(true)
}

/// Unique items, as an operator sees them.
pub struct Uniques<'a> {
    store: &'a Store,
}

impl<'a> Uniques<'a> {
    pub(crate) fn new(store: &'a Store) -> Self {
        Self { store }
    }

    /// One, if it has ever been made.
    pub async fn get(&self, id: UniqueId) -> Result<Option<Unique>, StoreError> {
        self.store.timed(async { Ok(get(self.store.hold().await?.get(), id).await?.pop()) }).await
    }

    /// Up to 1,000 of a holder's, in order of id: the first, or those after an id.
    pub async fn of(&self, holder: &Holder, after: Option<UniqueId>) -> Result<Vec<Unique>, StoreError> {
        self.store.timed(async { of(self.store.hold().await?.get(), holder, after).await }).await
    }

    /// The steps of an item's history after a number, oldest first.
    pub async fn history(&self, id: UniqueId, after: i64, limit: i64) -> Result<Vec<UniqueEntry>, StoreError> {
        let text = "SELECT number, at_us, key, giver, taker, data FROM unique_moves WHERE id = $1 AND number > $2
            ORDER BY number LIMIT $3";
        let rows = self.store.rows(sql!(text, id.to_string(), after, limit)).await?.into_iter();
        Ok(rows
            .map(|(number, at_us, key, from, to, json)| UniqueEntry { number, at_us, key, from, to, json })
            .collect())
    }
}

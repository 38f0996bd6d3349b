//! Actors' collections.
//!
//! Counting a million rows takes too long for a rank. So the rows are counted as they are written, in buckets of scores
//! of six sizes, and a rank adds up at most 2,048 buckets of each size.

use std::collections::BTreeMap;

use sqlx::AnyConnection;
use tickmesh_core::format::actor::Address;
use tickmesh_core::format::actor_storage::{Cursor, Page, RowChanges, StoredRow};

use crate::bulk::{Bulk, MAX_LIST, with_list};
use crate::connect::{Query, fetch, list, once};

/// Each size of bucket is so many bits wider than the last.
const BITS: i64 = 11;
const SHIFTS: [i64; 6] = [0, BITS, 2 * BITS, 3 * BITS, 4 * BITS, 5 * BITS];

const INSERT: Bulk = Bulk { head: "INSERT INTO collection_rows (collection, key, score, value)", columns: 4, tail: "" };
const COUNT: Bulk = Bulk {
    head: "INSERT INTO collection_counts (collection, shift, bucket, amount)",
    columns: 4,
    tail: "ON CONFLICT (collection, shift, bucket) DO UPDATE SET amount = collection_counts.amount + excluded.amount
        RETURNING shift, bucket, amount",
};

type Columns = (Vec<u8>, i64, Vec<u8>);

fn to_row((key, score, value): Columns) -> StoredRow {
    StoredRow { cursor: Cursor { score, key: String::from_utf8_lossy(&key).into() }, value: value.into() }
}

/// One collection of one actor.
pub(crate) struct Collection(String);

impl Collection {
    pub(crate) fn new(actor: &Address, name: &str) -> Self {
        Self(serde_json::json!([actor.kind, actor.key, name]).to_string())
    }

    fn with_keys(&self, text: &str, keys: &[String]) -> Query<'static> {
        keys.iter().fold(with_list(text, &self.0, keys.len()), |query, key| query.bind(key.as_bytes().to_vec()))
    }

    /// Those of some rows that exist.
    pub(crate) async fn get(&self, connection: &mut AnyConnection, keys: &[String]) -> sqlx::Result<Vec<StoredRow>> {
        let mut rows = Vec::new();
        for keys in keys.chunks(MAX_LIST) {
            let text = "SELECT key, score, value FROM collection_rows WHERE collection = $1 AND key IN ({})";
            rows.extend(fetch(connection, self.with_keys(text, keys)).await?.into_iter().map(to_row));
        }
        Ok(rows)
    }

    pub(crate) async fn page(&self, connection: &mut AnyConnection, page: &Page) -> sqlx::Result<Vec<StoredRow>> {
        let (later, order) = if page.is_descending { ("<", "DESC") } else { (">", "ASC") };
        let after = if page.after.is_some() { format!("AND (score, key) {later} ($3, $4)") } else { String::new() };
        let text = format!(
            "SELECT key, score, value FROM collection_rows WHERE collection = $1 {after}
             ORDER BY score {order}, key {order} LIMIT $2"
        );
        let mut query = once(text).persistent(true).bind(&self.0).bind(page.limit as i64);
        if let Some(Cursor { score, key }) = &page.after {
            query = query.bind(*score).bind(key.as_bytes().to_vec());
        }
        Ok(fetch(connection, query).await?.into_iter().map(to_row).collect())
    }

    /// How many rows have this score or a higher.
    pub(crate) async fn at_least(&self, connection: &mut AnyConnection, score: i64) -> sqlx::Result<u64> {
        let select = |(index, shift): (usize, &i64)| {
            let (low, high) = (2 * index + 2, 2 * index + 3);
            format!(
                "SELECT amount FROM collection_counts WHERE collection = $1 AND shift = {shift} AND bucket BETWEEN ${low} AND ${high}"
            )
        };
        let parts: Vec<_> = SHIFTS.iter().enumerate().map(select).collect();
        let text =
            format!("SELECT CAST(coalesce(sum(amount), 0) AS BIGINT) FROM ({}) AS buckets", parts.join(" UNION ALL "));
        let mut query = once(text).persistent(true).bind(&self.0);
        for shift in SHIFTS {
            // The narrower buckets have counted the one that the score is in, and the wider count those past `high`.
            let (own, is_widest) = (score >> shift, shift + BITS >= 64);
            query =
                query.bind(own + i64::from(shift > 0)).bind(if is_widest { i64::MAX } else { own | ((1 << BITS) - 1) });
        }
        Ok(fetch::<(i64,)>(connection, query).await?.first().map_or(0, |&(count,)| count as u64))
    }

    async fn write(&self, transaction: &mut AnyConnection, keys: &[String], rows: &[StoredRow]) -> sqlx::Result<()> {
        let mut gains: Vec<_> = rows.iter().map(|row| (row.cursor.score, 1)).collect();
        for keys in keys.chunks(MAX_LIST) {
            let text = "DELETE FROM collection_rows WHERE collection = $1 AND key IN ({}) RETURNING score";
            gains.extend(
                fetch::<(i64,)>(transaction, self.with_keys(text, keys)).await?.into_iter().map(|(score,)| (score, -1)),
            );
        }
        let bind = |query: Query<'static>, StoredRow { cursor, value }: &StoredRow| {
            query.bind(self.0.clone()).bind(cursor.key.as_bytes().to_vec()).bind(cursor.score).bind(value.to_vec())
        };
        INSERT.execute(transaction, rows, bind).await?;
        self.count(transaction, gains).await
    }

    /// Takes each score with the rows that it has gained.
    async fn count(&self, transaction: &mut AnyConnection, gains: Vec<(i64, i64)>) -> sqlx::Result<()> {
        let mut buckets = BTreeMap::<_, i64>::new();
        for (score, gain) in gains {
            for shift in SHIFTS {
                *buckets.entry((shift, score >> shift)).or_default() += gain;
            }
        }
        let changed: Vec<_> = buckets.into_iter().filter(|&(_, gain)| gain != 0).collect();
        let bind = |query: Query<'static>, &((shift, bucket), gain): &((i64, i64), i64)| {
            query.bind(self.0.clone()).bind(shift).bind(bucket).bind(gain)
        };
        let mut empty = BTreeMap::<_, Vec<_>>::new();
        for (shift, bucket, amount) in COUNT.fetch::<_, (i64, i64, i64)>(transaction, &changed, bind).await? {
            if amount == 0 {
                empty.entry(shift).or_default().push(bucket);
            }
        }
        for (shift, buckets) in empty {
            let buckets = list(buckets);
            let text = format!(
                "DELETE FROM collection_counts WHERE collection = $1 AND shift = {shift} AND bucket IN ({buckets})"
            );
            once(text).bind(&self.0).execute(&mut *transaction).await?;
        }
        Ok(())
    }
}

pub(crate) async fn write(transaction: &mut AnyConnection, actor: &Address, changes: RowChanges) -> sqlx::Result<()> {
    let mut by_name = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
    for ((name, key), row) in changes {
        let (keys, rows) = by_name.entry(name).or_default();
        keys.push(key);
        rows.extend(row);
    }
    for (name, (keys, rows)) in by_name {
        Collection::new(actor, &name).write(transaction, &keys, &rows).await?;
    }
    Ok(())
}

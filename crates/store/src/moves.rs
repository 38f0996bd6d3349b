//! Changes balances and writes their history, with the same few statements for one transfer or a thousand.

use std::collections::BTreeMap;

use sqlx::AnyConnection;
use tickmesh_core::format::ledger::{Balance, Holder, MAX_AMOUNT, Move, Transfer};
use tickmesh_wire::EntityId;

use crate::bulk::Bulk;
use crate::connect::{Query, wall_time};
use crate::uniques;

const ADD: Bulk = Bulk {
    head: "INSERT INTO balances (holder, item, amount, version)",
    columns: 4,
    tail: "ON CONFLICT (holder, item) DO UPDATE SET amount = balances.amount + excluded.amount,
        version = balances.version + 1 RETURNING holder, item, amount, version",
};
const RECORD: Bulk =
    Bulk { head: "INSERT INTO moves (key, position, at_us, giver, taker, item, amount)", columns: 7, tail: "" };

/// By holder and item, which is the order in which every transaction locks balances.
type Amounts = BTreeMap<(Holder, String), i64>;

/// Adds transfers in turn to some amounts, until one would take an amount out of range. Returns how many it added.
fn add_up(amounts: &mut Amounts, transfers: &[&Transfer], least: i64) -> usize {
    for (index, transfer) in transfers.iter().enumerate() {
        let changes =
            transfer.changes().into_iter().map(|((holder, item), gain)| ((holder.clone(), item.to_owned()), gain));
        let after: Vec<_> = changes.map(|(key, gain)| (amounts.get(&key).unwrap_or(&0) + gain, key)).collect();
        if after.iter().any(|(amount, _)| !(least..=MAX_AMOUNT).contains(amount)) {
            return index;
        }
        amounts.extend(after.into_iter().map(|(amount, key)| (key, amount)));
    }
    transfers.len()
}

/// Makes transfers in order. Returns what the characters in them now have, or else the index of the first that cannot
/// be made. Then the transaction must be rolled back.
pub(crate) async fn apply(
    transaction: &mut AnyConnection,
    transfers: &[&Transfer],
) -> sqlx::Result<Result<Vec<(EntityId, Balance)>, usize>> {
    let mut gains = Amounts::new();
    let possible = add_up(&mut gains, transfers, -MAX_AMOUNT);
    let bind = |query: Query<'static>, ((holder, item), gain): &((Holder, String), i64)| {
        query.bind(holder.to_string()).bind(item.clone()).bind(*gain).bind(1i64)
    };
    let (mut before, mut news) = (Amounts::new(), Vec::new());
    for (holder, item, amount, version) in
        ADD.fetch::<_, (String, String, i64, i64)>(transaction, &Vec::from_iter(gains.clone()), bind).await?
    {
        let key = (Holder::from_stored(&holder), item.clone());
        if let Holder::Character(id) = key.0 {
            news.push((id, Balance { item, amount, version }));
        }
        let gain = gains.get(&key).unwrap_or(&0);
        before.insert(key, amount - gain);
    }
    let (paid, at_us) = (add_up(&mut before, &transfers[..possible], 0), wall_time().as_micros() as i64);
    for (index, transfer) in transfers[..paid].iter().enumerate() {
        if !uniques::apply(transaction, transfer, at_us).await? {
            return Ok(Err(index));
        }
    }
    if paid < transfers.len() {
        return Ok(Err(paid));
    }
    record(transaction, transfers, at_us).await?;
    news.sort_by(|a, b| (a.0, &a.1.item).cmp(&(b.0, &b.1.item)));
    Ok(Ok(news))
}

/// Each transfer gets a microsecond of its own, so that a history shows them in order.
async fn record(transaction: &mut AnyConnection, transfers: &[&Transfer], first_us: i64) -> sqlx::Result<()> {
    let mut rows = Vec::new();
    for (at_us, transfer) in (first_us..).zip(transfers) {
        rows.extend(
            (0i64..).zip(&transfer.moves).map(|(position, one)| (transfer.key.clone(), position, at_us, one.clone())),
        );
    }
    let bind = |query: Query<'static>, (key, position, at_us, one): &(String, i64, i64, Move)| {
        let query = query.bind(key.clone()).bind(*position).bind(*at_us);
        query.bind(one.from.to_string()).bind(one.to.to_string()).bind(one.item.clone()).bind(one.amount)
    };
    RECORD.execute(transaction, &rows, bind).await
}

//! The messages that wait for actors and entities.

use std::collections::{BTreeMap, BTreeSet};

use sqlx::AnyConnection;
use tickmesh_core::format::actor::{Address, Body, MAX_BACKLOG, MessageId, Refusal, StoredMessage};
use tickmesh_core::format::actor_storage::{MAX_LOADED, MAX_POLLED};
use tickmesh_core::format::storage::{Checkpointed, Exchange, Exchanged, Poll, Polled};
use tickmesh_core::format::{decode, encode};
use tickmesh_wire::EntityId;

use crate::bulk::Bulk;
use crate::connect::{Query, fetch, list, once};
use crate::{actors, checkpoint, ledger};

const INSERT: Bulk = Bulk { head: "INSERT INTO messages (kind, key, at_us, nonce, body)", columns: 5, tail: "" };
/// Locks each row too, so that a request and its repeat take turns.
const NOTE_SENDERS: Bulk = Bulk {
    head: "INSERT INTO senders (entity, last_us, previous_us)",
    columns: 3,
    tail: "ON CONFLICT (entity) DO UPDATE SET previous_us = senders.last_us,
        last_us = CASE WHEN excluded.last_us > senders.last_us THEN excluded.last_us ELSE senders.last_us END
        RETURNING entity, previous_us",
};
const FIND_FULL: Bulk = Bulk {
    head: "SELECT column1, column2 FROM (",
    columns: 3,
    tail: ") AS wanted WHERE EXISTS (SELECT 1 FROM messages
        WHERE kind = wanted.column1 AND key = wanted.column2 AND at_us <= wanted.column3 LIMIT 1 OFFSET 9999)",
};
const _: () = assert!(MAX_BACKLOG == 10_000, "the statement above has the number in it");

pub(crate) async fn insert(connection: &mut AnyConnection, messages: &[StoredMessage]) -> sqlx::Result<()> {
    let bind = |query: Query<'static>, StoredMessage { to, id, from, body }: &StoredMessage| {
        query
            .bind(to.kind.clone())
            .bind(to.key.clone())
            .bind(id.at_us)
            .bind(id.nonce)
            .bind(encode(&(from, body)).to_vec())
    };
    INSERT.execute(connection, messages, bind).await
}

/// Takes a query for `kind, key, at_us, nonce, body`. A message that only a later release can read stays.
async fn select(connection: &mut AnyConnection, query: Query<'_>) -> sqlx::Result<Vec<StoredMessage>> {
    let read = |(kind, key, at_us, nonce, bytes): (String, String, i64, i64, Vec<u8>)| {
        let (from, body): (Address, Body) = decode(&bytes).ok()?;
        Some(StoredMessage { to: Address { kind, key }, id: MessageId { at_us, nonce }, from, body })
    };
    Ok(fetch(connection, query).await?.into_iter().filter_map(read).collect())
}

/// The first for an address up to a time, in order.
pub(crate) async fn waiting(
    connection: &mut AnyConnection,
    to: &Address,
    until_us: i64,
) -> sqlx::Result<Vec<StoredMessage>> {
    let text = "SELECT kind, key, at_us, nonce, body FROM messages WHERE kind = $1 AND key = $2 AND at_us <= $3
        ORDER BY at_us, nonce LIMIT $4";
    select(connection, sql!(text, &to.kind, &to.key, until_us, MAX_LOADED as i64)).await
}

pub(crate) async fn remove(connection: &mut AnyConnection, to: &Address, ids: &[MessageId]) -> sqlx::Result<()> {
    let (Some(first), Some(last)) = (ids.iter().min(), ids.iter().max()) else { return Ok(()) };
    let nonces = list(ids.iter().map(|id| id.nonce));
    let delete = format!(
        "DELETE FROM messages WHERE kind = $1 AND key = $2 AND at_us BETWEEN $3 AND $4 AND nonce IN ({nonces})"
    );
    once(delete).bind(&to.kind).bind(&to.key).bind(first.at_us).bind(last.at_us).execute(connection).await.map(drop)
}

/// Removes a message, and tells its sender that it failed.
pub(crate) async fn refuse(transaction: &mut AnyConnection, message: &StoredMessage) -> sqlx::Result<()> {
    let text = "DELETE FROM messages WHERE kind = $1 AND key = $2 AND at_us = $3 AND nonce = $4";
    let delete = sql!(text, &message.to.kind, &message.to.key, message.id.at_us, message.id.nonce);
    let was_there = delete.execute(&mut *transaction).await?.rows_affected() > 0;
    insert(transaction, message.refuse(Refusal::Failed).filter(|_| was_there).as_slice()).await
}

/// The condition that a message is for one of these entities, unless there are none.
fn is_for(entities: impl Iterator<Item = EntityId> + Clone) -> Option<String> {
    let of_kind = |kind: &str| {
        let own = entities.clone().map(Address::of).filter(|address| address.kind == kind);
        let keys = list(own.map(|address| format!("'{}'", address.key)));
        (!keys.is_empty()).then(|| format!("kind = '{kind}' AND key IN ({keys})"))
    };
    let parts: Vec<_> = [Address::CHARACTER, Address::ENTITY].into_iter().filter_map(of_kind).collect();
    (!parts.is_empty()).then(|| format!("({})", parts.join(" OR ")))
}

/// Saves the entities' rows, stores what they have sent, and removes what they have handled.
pub(crate) async fn exchange(transaction: &mut AnyConnection, mut exchanges: Vec<Exchange>) -> sqlx::Result<Exchanged> {
    let mut saved = Checkpointed::default();
    let rows = exchanges.iter_mut().filter_map(|exchange| exchange.row.take()).collect();
    checkpoint::save_rows(transaction, rows, &mut saved).await?;
    let (outdated, failed): (Vec<_>, _) = (saved.fenced.into_iter().map(|(id, _)| id).collect(), saved.failed);
    exchanges.retain(|exchange| !outdated.contains(&exchange.entity) && !failed.contains(&exchange.entity));

    if let Some(is_theirs) = is_for(exchanges.iter().filter(|it| !it.handled.is_empty()).map(|it| it.entity)) {
        let nonces = list(exchanges.iter().flat_map(|exchange| &exchange.handled).map(|id| id.nonce));
        once(format!("DELETE FROM messages WHERE {is_theirs} AND nonce IN ({nonces})"))
            .execute(&mut *transaction)
            .await?;
    }
    let mut sent = skip_repeats(transaction, exchanges).await?;
    let refused = refuse_for_full_actors(transaction, &mut sent).await?;
    insert(transaction, &sent).await?;
    Ok(Exchanged { outdated, failed, refused })
}

/// The messages that no earlier request has stored.
async fn skip_repeats(transaction: &mut AnyConnection, exchanges: Vec<Exchange>) -> sqlx::Result<Vec<StoredMessage>> {
    let senders: Vec<_> =
        exchanges.iter().filter_map(|it| Some((it.entity.0 as i64, it.sent.last()?.id.at_us))).collect();
    let bind = |query: Query<'static>, &(entity, last_us): &(i64, i64)| query.bind(entity).bind(last_us).bind(0i64);
    let stored_through: BTreeMap<i64, i64> =
        NOTE_SENDERS.fetch(transaction, &senders, bind).await?.into_iter().collect();
    let mut sent = Vec::new();
    for exchange in exchanges {
        let through_us = stored_through.get(&(exchange.entity.0 as i64));
        sent.extend(exchange.sent.into_iter().filter(|message| Some(&message.id.at_us) > through_us));
    }
    Ok(sent)
}

/// Turns those messages back whose actors have too many waiting, and returns their senders.
async fn refuse_for_full_actors(
    transaction: &mut AnyConnection,
    sent: &mut [StoredMessage],
) -> sqlx::Result<Vec<EntityId>> {
    let actors = Vec::from_iter(BTreeMap::from_iter(sent.iter().map(|message| (message.to.clone(), message.id.at_us))));
    let bind = |query: Query<'static>, (to, now_us): &(Address, i64)| {
        query.bind(to.kind.clone()).bind(to.key.clone()).bind(*now_us)
    };
    let full: Vec<(String, String)> = FIND_FULL.fetch(transaction, &actors, bind).await?;
    let full: BTreeSet<_> = full.into_iter().map(|(kind, key)| Address { kind, key }).collect();
    let mut senders = BTreeSet::new();
    for message in sent.iter_mut().filter(|message| full.contains(&message.to)) {
        if let Some(refusal) = message.refuse(Refusal::Busy) {
            senders.extend(message.from.entity());
            *message = refusal;
        }
    }
    Ok(senders.into_iter().collect())
}

pub(crate) async fn poll(connection: &mut AnyConnection, poll: Poll) -> sqlx::Result<Polled> {
    let mut found = Polled { actors: actors::newer(connection, poll.actors).await?, ..Polled::default() };
    found.balances = ledger::newer(connection, &poll.balances).await?;
    if let Some(is_theirs) = is_for(poll.entities.iter().copied()) {
        let text = format!(
            "SELECT kind, key, at_us, nonce, body FROM messages WHERE {is_theirs} ORDER BY at_us, nonce LIMIT {MAX_LOADED}"
        );
        found.messages = select(connection, once(text)).await?;
    }
    if poll.wants_others {
        // The newest, since the old ones may be for entities that are gone.
        let text =
            "SELECT key FROM messages WHERE kind = '@entity' AND kind <> '@character' ORDER BY at_us DESC LIMIT $1";
        let keys: Vec<(String,)> = fetch(connection, sql!(text, MAX_POLLED as i64)).await?;
        let ids: BTreeSet<_> = keys.into_iter().filter_map(|(key,)| key.parse().ok()).map(EntityId).collect();
        found.others = ids.into_iter().collect();
    }
    Ok(found)
}

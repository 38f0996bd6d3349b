//! Shared actors: loaded with their messages, and committed under a compare-and-swap on their version.

use std::collections::BTreeMap;
use std::time::Duration;

use sqlx::{AnyConnection, Connection};
use tickmesh_core::format::actor::{Address, Body, Refusal, StoredMessage};
use tickmesh_core::format::actor_storage::{ActorReply, ActorRequest, Commit, Fact, MAX_POLLED, Query, StoredActor};
use tickmesh_core::format::{decode, encode};

use crate::bulk::with_list;
use crate::collections::{self, Collection};
use crate::connect::{fetch, list, once, wall_time};
use crate::locks::Locks;
use crate::{Store, StoreError, ledger, messages, players, uniques};

/// Longer than another commit of a busy actor takes.
const LOCK_PATIENCE: Duration = Duration::from_millis(750);

fn to_actor((version, state): (i64, Option<Vec<u8>>)) -> sqlx::Result<StoredActor> {
    let state = state.map(|bytes| decode(&bytes)).transpose().map_err(|why| sqlx::Error::Decode(why.into()))?;
    Ok(StoredActor { version, state })
}

async fn get(connection: &mut AnyConnection, Address { kind, key }: &Address) -> sqlx::Result<StoredActor> {
    let select = sql!("SELECT version, state FROM actors WHERE kind = $1 AND key = $2", kind, key);
    to_actor(fetch(connection, select).await?.pop().unwrap_or_default())
}

/// Those of some actors that have a later version than the one given.
pub(crate) async fn newer(
    connection: &mut AnyConnection,
    known: Vec<(Address, i64)>,
) -> sqlx::Result<Vec<(Address, StoredActor)>> {
    let mut by_kind = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (Address { kind, key }, version) in known {
        by_kind.entry(kind).or_default().insert(key, version);
    }
    let mut found = Vec::new();
    for (kind, versions) in by_kind {
        let with_keys = |text, keys: &[String]| {
            keys.iter().fold(with_list(text, &kind, keys.len()), |it, key| it.bind(key.clone()))
        };
        let all = with_keys(
            "SELECT key, version FROM actors WHERE kind = $1 AND key IN ({})",
            &Vec::from_iter(versions.keys().cloned()),
        );
        let stored: Vec<(String, i64)> = fetch(connection, all).await?;
        let keys: Vec<_> =
            stored.into_iter().filter(|(key, version)| versions.get(key) < Some(version)).map(|(key, _)| key).collect();
        if keys.is_empty() {
            continue;
        }
        let changed = with_keys("SELECT key, version, state FROM actors WHERE kind = $1 AND key IN ({})", &keys);
        for (key, version, state) in fetch::<(String, i64, Option<Vec<u8>>)>(connection, changed).await? {
            // One that is damaged must not keep a zone from its other views and messages.
            found.extend(to_actor((version, state)).ok().map(|actor| (Address::new(&kind, key), actor)));
        }
    }
    Ok(found)
}

async fn due(connection: &mut AnyConnection, kinds: &[&str], now_us: i64) -> sqlx::Result<Vec<(Address, i64)>> {
    // The names of kinds are letters and digits.
    let kinds = list(kinds.iter().map(|kind| format!("'{kind}'")));
    let text = format!(
        "SELECT kind, key, min(at_us) FROM messages WHERE kind IN ({kinds}) AND kind <> '@character' AND at_us <= $1
         GROUP BY kind, key ORDER BY 3 LIMIT {MAX_POLLED}"
    );
    let rows = fetch(connection, once(text).persistent(true).bind(now_us)).await?;
    Ok(rows.into_iter().map(|(kind, key, at_us)| (Address { kind, key }, at_us)).collect())
}

async fn read(connection: &mut AnyConnection, actor: &Address, queries: Vec<Query>) -> sqlx::Result<Vec<Fact>> {
    let mut keys = BTreeMap::<_, Vec<_>>::new();
    for query in &queries {
        if let Query::Row { collection, key } = query {
            keys.entry(collection.clone()).or_default().push(key.clone());
        }
    }
    let mut rows = BTreeMap::new();
    for (name, keys) in keys {
        for row in Collection::new(actor, &name).get(connection, &keys).await? {
            rows.insert((name.clone(), row.cursor.key.clone()), row);
        }
    }
    let mut facts = Vec::new();
    for query in queries {
        facts.push(match query {
            Query::Row { collection, key } => Fact::Rows(rows.remove(&(collection, key)).into_iter().collect()),
            Query::Page(page) => Fact::Rows(Collection::new(actor, &page.collection).page(connection, &page).await?),
            Query::AtLeast { collection, score } => {
                Fact::Count(Collection::new(actor, &collection).at_least(connection, score).await?)
            }
            Query::Balances(holder) => Fact::Balances(ledger::balances(connection, &holder).await?),
            Query::Unique(id) => Fact::Uniques(uniques::get(connection, id).await?),
            Query::Uniques(holder) => Fact::Uniques(uniques::of(connection, &holder, None).await?),
            Query::Named(name) => Fact::Players(players::named(connection, &name).await?),
            Query::Players(ids) => Fact::Players(players::with_ids(connection, &ids).await?),
            Query::Online { after, limit } => Fact::Players(players::online(connection, after, limit).await?),
        });
    }
    Ok(facts)
}

/// After any reply but `Committed`, the transaction must be rolled back.
async fn commit(transaction: &mut AnyConnection, commit: Commit) -> sqlx::Result<ActorReply> {
    let Commit { address, version, actor, handled, transfers, rows, sent } = commit;
    let text = "INSERT INTO actors (kind, key, version, state) VALUES ($1, $2, $3, $4)
        ON CONFLICT (kind, key) DO UPDATE SET version = excluded.version, state = excluded.state WHERE actors.version = $5";
    let state = actor.state.map(|state| encode(&state).to_vec());
    let swap = sql!(text, &address.kind, &address.key, actor.version, state, version);
    if swap.execute(&mut *transaction).await?.rows_affected() == 0 {
        return Ok(ActorReply::Conflict);
    }
    let balances = match ledger::commit_new(transaction, &transfers).await? {
        Ok(balances) => balances,
        Err((index, outcome)) => return Ok(ActorReply::Unpaid(index, outcome)),
    };
    messages::remove(transaction, &address, &handled).await?;
    messages::insert(transaction, &sent).await?;
    collections::write(transaction, &address, rows).await?;
    Ok(ActorReply::Committed(balances))
}

/// The key in the ledger that an operator's message uses up.
fn operator_key(message: &StoredMessage) -> String {
    format!("admin message:{}", message.from.key)
}

/// Tells the repeat of a message from another under the same key. It is FNV-1a, which is the same in every release.
fn fingerprint(message: &StoredMessage) -> i64 {
    let mix = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3);
    encode(&(&message.to, &message.body)).iter().fold(0xcbf2_9ce4_8422_2325, mix) as i64
}

/// Shared actors and their messages.
pub struct Actors<'a> {
    store: &'a Store,
    locks: &'a Locks,
}

impl<'a> Actors<'a> {
    pub(crate) fn new(store: &'a Store, locks: &'a Locks) -> Self {
        Self { store, locks }
    }

    /// Answers a server's shared actors.
    pub async fn execute(&self, request: ActorRequest) -> Result<ActorReply, StoreError> {
        let answer = async {
            // So that actors leave connections for checkpoints and logins.
            let _turn = self.locks.take_turn().await;
            let mut held = self.store.hold().await?;
            match request {
                ActorRequest::Due { kinds, now_us } => due(held.get(), &kinds, now_us).await.map(ActorReply::Due),
                ActorRequest::Load { address, until_us } => {
                    // In this order, since a commit between the two then fails the swap.
                    let actor = get(held.get(), &address).await?;
                    Ok(ActorReply::Loaded(actor, messages::waiting(held.get(), &address, until_us).await?))
                }
                ActorRequest::Read(address, queries) => {
                    read(held.get(), &address, queries).await.map(ActorReply::Facts)
                }
                ActorRequest::Commit(changes) => {
                    let mut transaction = self.store.begin(&mut held, LOCK_PATIENCE).await?;
                    match commit(&mut transaction, *changes).await? {
                        reply @ ActorReply::Committed(_) => transaction.commit().await.map(|()| reply),
                        reply => transaction.rollback().await.map(|()| reply),
                    }
                }
            }
        };
        self.store.timed(answer).await
    }

    /// An actor as it was last committed.
    pub async fn get(&self, address: &Address) -> Result<StoredActor, StoreError> {
        self.store.timed(async { get(self.store.hold().await?.get(), address).await }).await
    }

    /// Stores an operator's message, unless one has been stored from the same address. Returns whether it is new.
    pub async fn post(&self, message: StoredMessage) -> Result<bool, StoreError> {
        let post = async {
            let mut held = self.store.hold().await?;
            let mut transaction = held.get().begin().await?;
            let text =
                "INSERT INTO transfers (key, nonce, committed, at_us) VALUES ($1, $2, 1, $3) ON CONFLICT DO NOTHING";
            let take = sql!(text, operator_key(&message), fingerprint(&message), wall_time().as_micros() as i64);
            let is_new = take.execute(&mut *transaction).await?.rows_affected() > 0;
            if is_new {
                messages::insert(&mut transaction, &[message]).await?;
            }
            transaction.commit().await.map(|()| is_new)
        };
        self.store.timed(post).await
    }

    /// Whether what was stored from an operator's address had this recipient and body.
    pub async fn has_posted(&self, message: &StoredMessage) -> Result<bool, StoreError> {
        let select = sql!("SELECT nonce FROM transfers WHERE key = $1", operator_key(message));
        Ok(self.store.rows::<(i64,)>(select).await?.pop() == Some((fingerprint(message),)))
    }

    /// What an actor has answered to the message from an operator's address, if it has.
    pub async fn answer(&self, operator: &Address) -> Result<Option<Result<String, Refusal>>, StoreError> {
        let waiting = async { messages::waiting(self.store.hold().await?.get(), operator, i64::MAX).await };
        let mut bodies = self.store.timed(waiting).await?.into_iter().map(|message| message.body);
        Ok(bodies.find_map(|body| if let Body::Answer(answer) = body { Some(answer) } else { None }))
    }
}

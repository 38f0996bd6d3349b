//! Shared actors, their messages and collections, and unique items.

use std::collections::BTreeMap;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use tickmesh_core::format::actor::*;
use tickmesh_core::format::actor_storage::*;
use tickmesh_core::format::ledger::{Holder, MAX_AMOUNT, Move, Outcome, Transfer};
use tickmesh_core::format::storage::{Exchange, Exchanged, Poll, Polled, Reply, Request};
use tickmesh_core::format::ticket::SessionId;
use tickmesh_core::format::unique::{UniqueId, UniqueMove};
use tickmesh_wire::EntityId;

use crate::db::*;

suite!(
    all [
        of_two_commits_on_one_version_only_the_first_counts
        an_entitys_messages_are_stored_once_and_only_by_its_owner
        past_10_000_waiting_messages_an_entitys_come_back
        a_commit_names_its_first_payment_that_cannot_be_made_and_changes_nothing
        pages_and_ranks_agree_with_a_sorted_list
        players_are_found_by_name_and_are_online_only_while_their_zone_runs
    ]
    sql [
        a_unique_item_keeps_its_history
        an_operators_message_is_stored_once_and_what_is_left_over_is_forgotten
    ]
);

fn guild() -> Address {
    Address::new("guild", "O'Neil's \"é\" {}")
}

fn message(to: &Address, from: &Address, at_us: i64) -> StoredMessage {
    let (id, body) = (MessageId { at_us, nonce: 2 * at_us }, Body::Message("hello".into()));
    StoredMessage { to: to.clone(), id, from: from.clone(), body }
}

/// One that only raises the version.
fn commit(version: i64) -> Commit {
    let (actor, (handled, transfers, rows, sent)) =
        (StoredActor { version: version + 1, state: None }, Default::default());
    Commit { address: guild(), version, actor, handled, transfers, rows, sent }
}

async fn try_commit(db: &Db, commit: Commit) -> ActorReply {
    db.act(ActorRequest::Commit(Box::new(commit))).await
}

async fn load(db: &Db, until_us: i64) -> (i64, Vec<i64>) {
    let ActorReply::Loaded(actor, messages) = db.act(ActorRequest::Load { address: guild(), until_us }).await else {
        panic!()
    };
    (actor.version, messages.iter().map(|message| message.id.at_us).collect())
}

async fn read(db: &Db, query: Query) -> Fact {
    let ActorReply::Facts(mut facts) = db.act(ActorRequest::Read(guild(), vec![query])).await else { panic!() };
    facts.remove(0)
}

async fn exchange(db: &Db, exchange: Exchange) -> Exchanged {
    let Reply::Exchanged(found) = db.ask(A, Request::Exchange(vec![exchange])).await else { panic!() };
    found
}

async fn poll(db: &Db, entity: EntityId, version: i64) -> Polled {
    let poll = Poll {
        entities: vec![entity],
        wants_others: true,
        actors: vec![(guild(), version)],
        balances: vec![(entity, 0)],
    };
    let Reply::Polled(found) = db.ask(A, Request::Poll(poll)).await else { panic!() };
    found
}

async fn of_two_commits_on_one_version_only_the_first_counts(db: &Db) {
    let sent: Vec<_> = [30, 10, 20].map(|at_us| message(&guild(), &guild(), at_us)).into();
    for expected in [ActorReply::Committed(Vec::new()), ActorReply::Conflict] {
        assert_eq!(try_commit(db, Commit { sent: sent.clone(), ..commit(0) }).await, expected);
    }
    assert_eq!(load(db, 25).await, (1, vec![10, 20]));
    let (handled, to_crate) = (vec![sent[1].id], vec![message(&Address::of(CRATE), &guild(), 5)]);
    for expected in [ActorReply::Committed(Vec::new()), ActorReply::Conflict] {
        assert_eq!(
            try_commit(db, Commit { handled: handled.clone(), sent: to_crate.clone(), ..commit(1) }).await,
            expected
        );
    }
    for (kind, now_us, due) in [("guild", 19, vec![]), ("guild", 99, vec![(guild(), 20)]), ("party", 99, vec![])] {
        assert_eq!(db.act(ActorRequest::Due { kinds: vec![kind], now_us }).await, ActorReply::Due(due));
    }
    let actors = vec![(guild(), StoredActor { version: 2, state: None })];
    assert_eq!(
        poll(db, CRATE, 1).await,
        Polled { messages: to_crate, others: vec![CRATE], actors, balances: Vec::new() }
    );
    assert_eq!(poll(db, EntityId(1), 2).await, Polled { others: vec![CRATE], ..Polled::default() });
}

async fn an_entitys_messages_are_stored_once_and_only_by_its_owner(db: &Db) {
    let ada = db.create("ada").await;
    let waiting = message(&Address::of(ada), &guild(), 5);
    try_commit(db, Commit { sent: vec![waiting.clone()], ..commit(0) }).await;
    let sending = |times: &[i64], handled: &[MessageId]| Exchange {
        entity: ada,
        row: Some(character_row(ada, "ada")),
        sent: times.iter().map(|&at_us| message(&guild(), &Address::of(ada), at_us)).collect(),
        handled: handled.into(),
    };
    for times in [&[1, 2][..], &[1, 2, 3], &[1], &[3]] {
        assert_eq!(exchange(db, sending(times, &[])).await, Exchanged::default());
    }
    assert_eq!((load(db, 99).await.1, db.load(ada).await.row.saved), (vec![1, 2, 3], Some("played".into())));

    db.ask(B, Request::Claim { character: ada, generation: 1, session: SessionId(1), last_hop: None }).await;
    assert_eq!(exchange(db, sending(&[4], &[waiting.id])).await.outdated, [ada]);
    assert_eq!((load(db, 99).await.1.len(), poll(db, ada, 9).await.messages.len()), (3, 1));
    exchange(db, Exchange { row: None, ..sending(&[], &[waiting.id]) }).await;
    assert_eq!(poll(db, ada, 9).await.messages, []);

    try_commit(db, Commit { sent: vec![waiting.clone()], ..commit(1) }).await;
    for _ in 0..2 {
        db.ask(A, Request::Refuse(Box::new(waiting.clone()))).await;
    }
    assert_eq!((poll(db, ada, 9).await.messages, load(db, 99).await.1), (vec![], vec![1, 2, 3, 5]));
}

async fn past_10_000_waiting_messages_an_entitys_come_back(db: &Db) {
    let sent = (1..=9_999).chain([1 << 40]).map(|at_us| message(&guild(), &guild(), at_us)).collect();
    try_commit(db, Commit { sent, ..commit(0) }).await;
    for (at_us, refused) in [(10_000, vec![]), (10_001, vec![CRATE])] {
        let sent = vec![message(&guild(), &Address::of(CRATE), at_us)];
        assert_eq!(
            exchange(db, Exchange { entity: CRATE, row: None, sent, handled: Vec::new() }).await.refused,
            refused
        );
    }
    let back = poll(db, CRATE, 9).await.messages;
    assert!(
        matches!(&back[..], [StoredMessage { body: Body::Refused(it), .. }] if it.why == Refusal::Busy),
        "{back:?}"
    );
}

fn sword() -> UniqueId {
    "00000000000000ff".parse().unwrap()
}

/// Moves gold, and perhaps the sword. From the world, that makes the sword.
fn transfer(from: &Holder, to: &Holder, amount: i64, with_sword: bool, once: Option<&str>) -> ActorTransfer {
    let moves = vec![Move { from: from.clone(), to: to.clone(), item: "gold".into(), amount }];
    let mut transfer = Transfer::new(format!("test:{}", rand::random::<u64>()), moves);
    let (item, json) = (*from == Holder::World).then(|| ("sword".into(), "7".into())).unzip();
    if with_sword {
        transfer.uniques.push(UniqueMove { id: sword(), from: from.clone(), to: to.clone(), item, json });
    }
    ActorTransfer { transfer, once: once.map(String::from) }
}

async fn a_commit_names_its_first_payment_that_cannot_be_made_and_changes_nothing(db: &Db) {
    let id = db.create("ada").await;
    let (world, ada, bank) = (&Holder::World, &Holder::Character(id), &Holder::named("guild", "a"));
    let good = [transfer(world, ada, 5, true, Some("prize")), transfer(ada, bank, 3, true, None)];
    let cases = [
        (vec![transfer(ada, bank, 3, false, None), transfer(world, ada, 9, false, None)], 2, Outcome::Insufficient),
        (vec![transfer(ada, bank, 1, true, None), transfer(ada, bank, 9, false, None)], 2, Outcome::Insufficient),
        (vec![transfer(world, ada, 1, true, None)], 2, Outcome::Insufficient),
        (
            vec![transfer(bank, ada, 1, true, None), transfer(ada, bank, 99, false, Some("prize"))],
            3,
            Outcome::AlreadyDone,
        ),
        (vec![transfer(world, bank, MAX_AMOUNT - 3, false, None); 2_000], 3, Outcome::Insufficient),
    ];
    for (more, index, outcome) in cases {
        let transfers = good.iter().cloned().chain(more).collect();
        assert_eq!(try_commit(db, Commit { transfers, ..commit(0) }).await, ActorReply::Unpaid(index, outcome));
        assert_eq!((db.gold(id).await, read(db, Query::Unique(sword())).await), (0, Fact::Uniques(Vec::new())));
    }
    let ActorReply::Committed(news) = try_commit(db, Commit { transfers: good.into(), ..commit(0) }).await else {
        panic!()
    };
    assert_eq!(news.iter().map(|(id, balance)| (*id, balance.amount)).collect::<Vec<_>>(), [(id, 2)]);
    assert_eq!(poll(db, id, 9).await.balances, [(id, vec![news[0].1.clone()])]);
    let Fact::Uniques(held) = read(db, Query::Uniques(bank.clone())).await else { panic!() };
    assert_eq!((held.len(), &held[0].holder, held[0].read()), (1, bank, Ok(7)));
}

async fn pages_and_ranks_agree_with_a_sorted_list(db: &Db) {
    let (rng, mut model) = (&mut Xoshiro256PlusPlus::seed_from_u64(1), BTreeMap::new());
    let score = |rng: &mut Xoshiro256PlusPlus| match rng.random_range(0..4) {
        0 => [i64::MIN, i64::MAX, -1, 2_047, 2_048][rng.random_range(0..5)],
        _ => rng.random::<i64>() >> rng.random_range(0..64),
    };
    for version in 0..6 {
        let mut rows = RowChanges::new();
        for _ in 0..700 {
            let key = format!(
                "{}{}",
                ["", "a", "B", "é", "\0"][rng.random_range(0..5)],
                "x".repeat(rng.random_range(0..190))
            );
            let row = StoredRow { cursor: Cursor { score: score(rng), key: key.clone() }, value: key.clone().into() };
            rows.insert(("rows".into(), key), rng.random_bool(0.7).then_some(row));
        }
        model.extend(rows.clone());
        assert_eq!(try_commit(db, Commit { rows, ..commit(version) }).await, ActorReply::Committed(Vec::new()));
        let mut sorted: Vec<_> = model.values().flatten().cloned().collect();
        sorted.sort_by(|a, b| a.cursor.cmp(&b.cursor));
        for _ in 0..30 {
            let (score, at) = (score(rng), rng.random_range(0..sorted.len()));
            let count = sorted.iter().filter(|row| row.cursor.score >= score).count() as u64;
            assert_eq!(
                read(db, Query::AtLeast { collection: "rows".into(), score }).await,
                Fact::Count(count),
                "{score}"
            );
            let page = |is_descending| {
                Query::Page(Page {
                    collection: "rows".into(),
                    is_descending,
                    after: Some(sorted[at].cursor.clone()),
                    limit: 9,
                })
            };
            assert_eq!(read(db, page(false)).await, Fact::Rows(sorted[at + 1..].iter().take(9).cloned().collect()));
            assert_eq!(read(db, page(true)).await, Fact::Rows(sorted[..at].iter().rev().take(9).cloned().collect()));
        }
        let queries = model.keys().cloned().map(|(collection, key)| Query::Row { collection, key }).collect();
        let expected = model.values().map(|row| Fact::Rows(row.clone().into_iter().collect())).collect();
        assert_eq!(db.act(ActorRequest::Read(guild(), queries)).await, ActorReply::Facts(expected));
    }
}

async fn players_are_found_by_name_and_are_online_only_while_their_zone_runs(db: &Db) {
    let ids = [db.create("ada").await, db.create("Ada").await, db.create("bo").await];
    db.ask(A, Request::Claim { character: ids[0], generation: 0, session: SessionId(1), last_hop: None }).await;
    let find = async |query| {
        let Fact::Players(players) = read(db, query).await else { panic!() };
        players.into_iter().map(|player| (player.id, player.zone.is_some())).collect::<Vec<_>>()
    };
    assert_eq!(find(Query::Named("Ada".into())).await, [(ids[1], false), (ids[0], true)]);
    assert_eq!(find(Query::Players(vec![ids[2], EntityId(99)])).await, [(ids[2], false)]);
    assert_eq!(find(Query::Online { after: EntityId(0), limit: 9 }).await, [(ids[0], true)]);
    db.restart(A.zone, A.generation).await;
    assert_eq!(find(Query::Online { after: EntityId(0), limit: 9 }).await, []);
}

async fn a_unique_item_keeps_its_history(db: &Db) {
    let (world, ada, bank) = (&Holder::World, &Holder::Character(EntityId(1)), &Holder::named("guild", "a"));
    let transfers = vec![transfer(world, ada, 1, true, None), transfer(ada, bank, 1, true, None)];
    try_commit(db, Commit { transfers, ..commit(0) }).await;
    assert_eq!(db.store().retention().forget_transfers(std::time::Duration::ZERO).await.unwrap(), 2);
    let history = db.store().uniques().history(sword(), 0, 9).await.unwrap();
    let steps: Vec<_> = history.iter().map(|step| (step.number, step.to.as_str(), step.json.as_deref())).collect();
    assert_eq!(steps, [(1, "character:1", Some("7")), (2, "named:guild:a", None)]);
}

async fn an_operators_message_is_stored_once_and_what_is_left_over_is_forgotten(db: &Db) {
    let (actors, operator) = (db.store().actors(), Address::new(Address::OPERATOR, "key"));
    for (at_us, is_new) in [(1, true), (2, false)] {
        assert_eq!(actors.post(message(&guild(), &operator, at_us)).await.unwrap(), is_new);
    }
    let answer = StoredMessage { body: Body::Answer(Ok("1".into())), ..message(&operator, &guild(), 3) };
    let [offline, gone] = [EntityId(1), CRATE].map(|id| message(&Address::of(id), &guild(), 4));
    try_commit(db, Commit { sent: vec![answer, offline, gone], ..commit(0) }).await;
    let sent = vec![message(&guild(), &Address::of(CRATE), 5)];
    exchange(db, Exchange { entity: CRATE, row: None, sent, handled: Vec::new() }).await;
    assert_eq!(actors.answer(&operator).await.unwrap(), Some(Ok("1".into())));

    for (before_us, counts) in [(1, [1, 1, 5]), (99, [0, 0, 3])] {
        db.store().retention().forget_shared(before_us).await.unwrap();
        for (table, count) in ["actors", "senders", "messages"].into_iter().zip(counts) {
            assert_eq!(db.number(&format!("SELECT count(*) FROM {table}")).await, count, "{table}");
        }
    }
}

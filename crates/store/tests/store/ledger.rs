//! Transfers and their history.

use std::time::Duration;

use sqlx::{AnyConnection, Connection};
use tickmesh_core::format::ledger::{Holder, MAX_AMOUNT, Move, Outcome, Transfer};
use tickmesh_core::format::storage::TransferRequest;
use tickmesh_core::format::storage::{Reply, Request};
use tickmesh_core::format::ticket::SessionId;
use tickmesh_store::StoreError;
use tickmesh_wire::Tick;

use crate::db::{A, CRATE, Db, character_row, row, run_sql};

#[tokio::test]
#[ignore = "needs TICKMESH_TEST_DATABASE"]
async fn a_forgotten_transaction_holds_up_only_the_character_whose_rows_it_has_locked() {
    let db = Db::postgres().await.placed().await;
    let Db::Sql(store, url, _) = &db else { unreachable!() };
    let ids = [db.create("stuck").await, db.create("free").await];
    let ([stuck, free], world) = (&ids.map(Holder::Character), &Holder::World);
    db.pay("mint", 1, &[(world, stuck, 100), (world, free, 100)]).await;
    let mut forgotten = AnyConnection::connect(url).await.unwrap();
    let lock = "BEGIN; SELECT 1 FROM balances WHERE holder = 'character:1' FOR UPDATE; SELECT 1 FROM entities WHERE id = 1 FOR UPDATE";
    sqlx::raw_sql(lock).execute(&mut forgotten).await.unwrap();

    let mut waiting = tokio::task::JoinSet::new();
    for number in 0..64 {
        let one = Move { from: stuck.clone(), to: world.clone(), item: "gold".into(), amount: 1 };
        let (store, transfer) = (store.clone(), Transfer::new(format!("{number}"), vec![one]));
        waiting.spawn(async move {
            store.ledger().transfer(Some(A), &TransferRequest::new(transfer.clone(), 1, Some(CRATE))).await
        });
    }
    tokio::task::yield_now().await;
    assert_eq!(db.pay("other", 1, &[(free, world, 1)]).await, Outcome::Done);
    let found = db.save(A, vec![character_row(ids[0], "stuck"), character_row(ids[1], "free")]).await;
    assert_eq!((found.failed, db.load(ids[1]).await.row.tick), (vec![ids[0]], Tick(1)));
    for refusal in waiting.join_all().await {
        assert!(matches!(&refusal, Err(StoreError::Locked { holder, .. }) if holder == "character:1"), "{refusal:?}");
    }
    let waiters =
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    assert_eq!(db.number(waiters).await, 0);

    forgotten.close().await.unwrap();
    let transfer =
        Transfer::new("0", vec![Move { from: stuck.clone(), to: world.clone(), item: "gold".into(), amount: 1 }]);
    let retry = async {
        while store.ledger().transfer(Some(A), &TransferRequest::new(transfer.clone(), 1, Some(CRATE))).await.is_err() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), retry).await.unwrap();
    assert_eq!(db.gold(ids[0]).await, 99);
    db.remove().await;
}

async fn a_transfer_is_whole_once_and_never_overdraws(db: &Db) {
    let ids = [db.create("a").await, db.create("b").await];
    let ([a, b], world) = (&ids.map(Holder::Character), &Holder::World);
    assert_eq!(db.pay("mint", 1, &[(world, a, 10)]).await, Outcome::Done);
    assert_eq!(db.pay("mint", 1, &[(world, a, 10)]).await, Outcome::Done, "a repeat of the request");
    assert_eq!(db.pay("mint", 2, &[(world, a, 10)]).await, Outcome::AlreadyDone);
    assert_eq!(db.pay("swap", 3, &[(world, b, 1), (a, b, 11)]).await, Outcome::Insufficient);
    assert_eq!(db.pay("more", 4, &[(world, a, 5)]).await, Outcome::Done);
    assert_eq!(
        db.pay("swap", 3, &[(world, b, 1), (a, b, 11)]).await,
        Outcome::Insufficient,
        "a late repeat of a refusal"
    );
    assert_eq!(db.pay("huge", 5, &[(world, a, MAX_AMOUNT)]).await, Outcome::Insufficient);
    assert_eq!((db.gold(ids[0]).await, db.gold(ids[1]).await), (15, 0));
}

async fn racing_transfers_conserve_the_total(db: &Db) {
    let ids = [db.create("a").await, db.create("b").await];
    let [a, b] = &ids.map(Holder::Character);
    db.pay("mint", 1, &[(&Holder::World, a, 20)]).await;
    let race = async |name: &str, from, to| {
        let mut done = 0;
        for number in 0..40 {
            done += i64::from(
                db.pay(&format!("{name}{number}"), rand::random::<u32>().into(), &[(from, to, 3)]).await
                    == Outcome::Done,
            );
        }
        done
    };
    let (one, two, back) = tokio::join!(race("there", a, b), race("there", a, b), race("back", b, a));
    assert!(one + two >= 6 && one + two <= 40);
    assert_eq!((db.gold(ids[0]).await, db.gold(ids[1]).await), (20 - 3 * (one + two - back), 3 * (one + two - back)));
}

async fn a_transfer_that_fails_at_its_last_write_changes_nothing(db: &Db) {
    let Db::Sql(store, url, folder) = db else { unreachable!() };
    let refusal = match folder {
        None => "ALTER TABLE moves ADD CHECK (amount <> 13)",
        Some(_) => "CREATE TRIGGER no BEFORE INSERT ON moves WHEN new.amount = 13 BEGIN SELECT raise(ABORT, 'no'); END",
    };
    run_sql(url, refusal).await;
    let ids = [db.create("a").await, db.create("b").await];
    let [a, b] = &ids.map(Holder::Character);
    db.pay("mint", 1, &[(&Holder::World, a, 20)]).await;
    let doomed = Transfer::new("trade", vec![Move { from: a.clone(), to: b.clone(), item: "gold".into(), amount: 13 }]);
    assert!(store.ledger().transfer(Some(A), &TransferRequest::new(doomed.clone(), 2, Some(CRATE))).await.is_err());
    assert_eq!((db.gold(ids[0]).await, db.gold(ids[1]).await), (20, 0));
    assert_eq!(db.pay("trade", 3, &[(a, b, 7)]).await, Outcome::Done, "its key was used up");
}

async fn history_pages_and_a_deleted_character_is_fenced(db: &Db) {
    let id = db.create("a").await;
    let (me, world) = (&Holder::Character(id), &Holder::World);
    for amount in 1..=5 {
        db.pay(&amount.to_string(), 1, &[(world, me, amount), (me, world, 1)]).await;
    }
    let (mut amounts, mut cursor) = (Vec::new(), None);
    while let page @ [_, ..] = &db.store().ledger().history(me, cursor, 3).await.unwrap()[..] {
        amounts.extend(page.iter().map(|entry| entry.amount));
        cursor = page.last().map(|entry| entry.cursor.clone());
    }
    assert_eq!(amounts, [1, 5, 1, 4, 1, 3, 1, 2, 1, 1]);
    assert!(
        !db.store().characters().delete("b", id).await.unwrap()
            && db.store().characters().delete("a", id).await.unwrap()
    );
    assert_eq!(db.save(A, vec![row(id, A, (5, 0, 1), "back")]).await.fenced.len(), 1);
    assert_eq!(
        db.ask(A, Request::Claim { character: id, generation: u32::MAX, session: SessionId(1), last_hop: None }).await,
        Reply::Character(None)
    );
    assert!(db.create("a").await > id, "an id was used twice");
}

suite!(all [
    a_transfer_is_whole_once_and_never_overdraws
    racing_transfers_conserve_the_total
] sql [
    a_transfer_that_fails_at_its_last_write_changes_nothing
    history_pages_and_a_deleted_character_is_fenced
]);

//! One suite for PostgreSQL, SQLite and the simulator's store.
#![allow(clippy::disallowed_methods, reason = "each test needs a database of its own")]

use std::sync::Mutex;

use sqlx::{AnyConnection, AssertSqlSafe, Connection};
use tickmesh_core::Epoch;
use tickmesh_core::ledger::{Holder, MAX_AMOUNT, Move, Outcome, Transfer};
use tickmesh_core::memory_store::MemoryStore;
use tickmesh_core::placement::Change;
use tickmesh_core::storage::{Character, Checkpointed, Fence, Reply, Request, Row};
use tickmesh_core::ticket::SessionId;
use tickmesh_store::{Created, Store};
use tickmesh_wire::{EntityId, ServerId, Tick, ZoneId};

const A: Fence = Fence { zone: ZoneId(1), generation: 1 };
const B: Fence = Fence { zone: ZoneId(2), generation: 2 };
const CRATE: EntityId = EntityId(1 << 32 | 1);

enum Db {
    Memory(Box<Mutex<MemoryStore>>),
    Sql(Store, String, Option<tempfile::TempDir>),
}

async fn run_sql(url: &str, sql: &str) {
    sqlx::any::install_default_drivers();
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut AnyConnection::connect(url).await.unwrap()).await.unwrap();
}

async fn empty_postgres() -> String {
    let server = std::env::var("TICKMESH_TEST_DATABASE").expect("set TICKMESH_TEST_DATABASE");
    let name = format!("tickmesh_test_{}", rand::random::<u64>());
    run_sql(&server, &format!("CREATE DATABASE {name}")).await;
    format!("{}/{name}", server.rsplit_once('/').unwrap().0)
}

impl Db {
    async fn memory() -> Self {
        Self::Memory(Box::default())
    }

    async fn sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("test.sqlite");
        Self::Sql(Store::sqlite(&path).await.unwrap(), format!("sqlite:{}", path.display()), Some(folder))
    }

    async fn postgres() -> Self {
        let url = empty_postgres().await;
        Self::Sql(Store::postgres(&url, 8).await.unwrap(), url, None)
    }

    /// Gives it the zones of [`A`] and [`B`].
    async fn placed(self) -> Self {
        let zones = [(A.zone, 0), (B.zone, 0)];
        match &self {
            Self::Memory(store) => store.lock().unwrap().add_zones(zones),
            Self::Sql(store, ..) => store.set_zones(&zones).await.unwrap(),
        }
        self.restart(A.zone, 0).await;
        self.restart(B.zone, 0).await;
        self
    }

    async fn remove(self) {
        if let Self::Sql(store, url, None) = self {
            store.close().await;
            let (server, name) = (std::env::var("TICKMESH_TEST_DATABASE").unwrap(), url.rsplit_once('/').unwrap().1);
            run_sql(&server, &format!("DROP DATABASE {name} WITH (FORCE)")).await;
        }
    }

    fn store(&self) -> &Store {
        if let Self::Sql(store, ..) = self { store } else { unreachable!() }
    }

    async fn restart(&self, zone: ZoneId, generation: u32) {
        let change = Change::Restart { zone, epoch: Epoch::new(generation), server: ServerId(1) };
        match self {
            Self::Memory(store) => store.lock().unwrap().apply(change),
            Self::Sql(store, ..) => _ = store.apply(change).await.unwrap(),
        }
    }

    async fn create(&self, name: &str) -> EntityId {
        match self {
            Self::Memory(store) => store.lock().unwrap().create_character(name, name),
            Self::Sql(store, ..) => match store.create_character(name, name).await.unwrap() {
                Created::New(profile) => profile.id,
                other => panic!("{other:?}"),
            },
        }
    }

    async fn ask(&self, fence: Fence, request: Request) -> Reply {
        match self {
            Self::Memory(store) => store.lock().unwrap().execute(fence, request),
            Self::Sql(store, ..) => store.execute(fence, request).await.unwrap(),
        }
    }

    async fn load(&self, id: EntityId) -> Character {
        let Reply::Character(Some(character)) = self.ask(A, Request::Load(id)).await else { panic!("it is not there") };
        character
    }

    async fn save(&self, fence: Fence, rows: Vec<Row>) -> Checkpointed {
        let Reply::Checkpointed(found) = self.ask(fence, Request::Checkpoint { rows, populated: false }).await else {
            panic!()
        };
        found
    }

    async fn pay(&self, key: &str, nonce: u64, moves: &[(&Holder, &Holder, i64)]) -> Outcome {
        let gold = |&(from, to, amount): &(&Holder, &Holder, i64)| Move {
            from: from.clone(),
            to: to.clone(),
            item: "gold".into(),
            amount,
        };
        let transfer = Transfer::new(key, moves.iter().map(gold).collect());
        let Reply::Transferred(outcome, _) = self.ask(A, Request::Transfer { transfer, nonce }).await else { panic!() };
        outcome
    }

    async fn gold(&self, id: EntityId) -> i64 {
        self.load(id).await.balances.first().map_or(0, |balance| balance.amount)
    }
}

fn row(id: EntityId, fence: Fence, (generation, hop, tick): (u32, u32, u64), saved: &'static str) -> Row {
    let (epoch, saved) = (Epoch { generation, hop }, Some(saved.into()));
    Row { id, epoch, tick: Tick(tick), zone: fence.zone, zone_generation: fence.generation, session: None, saved }
}

async fn a_slow_save_that_lands_after_a_handoff_or_a_login_is_refused(db: &Db) {
    let id = db.create("Ærø 龍 '; --").await;
    db.save(B, vec![row(id, B, (0, 1, 5), "moved on")]).await;
    assert_eq!(db.save(A, vec![row(id, A, (0, 0, 9), "late")]).await, Checkpointed::default());
    db.save(B, vec![row(id, B, (0, 1, 4), "earlier")]).await;
    assert_eq!(
        (db.load(id).await.row, db.load(id).await.name),
        (row(id, B, (0, 1, 5), "moved on"), "Ærø 龍 '; --".into())
    );

    let claim = |session, resume| db.ask(A, Request::Claim { character: id, session: SessionId(session), resume });
    assert!(
        matches!(claim(7, false).await, Reply::Character(Some(it)) if it.row.epoch == Epoch::new(1) && it.row.zone == A.zone)
    );
    assert_eq!(claim(9, true).await, Reply::Character(None));
    assert_eq!(db.save(B, vec![row(id, B, (0, 9, 99), "fenced")]).await.fenced, [(id, 1)]);
    assert_eq!(db.load(id).await.row.saved.unwrap(), "moved on");
}

async fn a_deposed_zone_changes_nothing_and_its_heir_adopts_its_entities(db: &Db) {
    let (id, gone) = (db.create("a").await, EntityId(CRATE.0 + 1));
    db.save(A, vec![row(CRATE, A, (0, 3, 1), "crate"), Row { saved: None, ..row(gone, A, (0, 0, 1), "") }]).await;
    db.restart(A.zone, A.generation).await;
    db.restart(A.zone, A.generation).await;
    let transfer = Transfer::new(
        "k",
        vec![Move { from: Holder::World, to: Holder::Character(id), item: "gold".into(), amount: 1 }],
    );
    for request in [
        Request::Checkpoint { rows: vec![row(CRATE, A, (9, 9, 9), "stale")], populated: true },
        Request::Claim { character: id, session: SessionId(1), resume: false },
        Request::Transfer { transfer, nonce: 1 },
        Request::CloseInstance,
    ] {
        assert_eq!(db.ask(A, request).await, Reply::Deposed);
    }
    let found = db.save(Fence { generation: 3, ..A }, Vec::new()).await;
    assert_eq!(
        (found.adopted, found.populated, db.gold(id).await),
        (vec![row(CRATE, A, (1, 0, 1), "crate")], false, 0)
    );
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

async fn one_row_that_cannot_be_saved_holds_up_no_other(db: &Db) {
    let Db::Sql(_, url, folder) = db else { unreachable!() };
    let refusal = match folder {
        None => "ALTER TABLE entities ADD CHECK (tick <> 13)",
        Some(_) => {
            "CREATE TRIGGER no BEFORE INSERT ON entities WHEN new.tick = 13 BEGIN SELECT raise(ABORT, 'no'); END"
        }
    };
    run_sql(url, refusal).await;
    let ids = (0..700).map(|n| EntityId(CRATE.0 + n));
    let found = db.save(A, ids.map(|id| row(id, A, (0, 0, if id.0 % 300 == 0 { 13 } else { 1 }), "x")).collect()).await;
    db.restart(A.zone, A.generation).await;
    assert_eq!((found.failed.len(), db.save(Fence { generation: 3, ..A }, Vec::new()).await.adopted.len()), (2, 698));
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
    assert!(store.transfer(Some(A), &doomed, 2).await.is_err());
    assert_eq!((db.gold(ids[0]).await, db.gold(ids[1]).await), (20, 0));
    assert_eq!(db.pay("trade", 3, &[(a, b, 7)]).await, Outcome::Done, "its key was used up");
}

#[tokio::test]
async fn a_database_that_hangs_is_given_up_on() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://nobody@{}/nothing", silent.local_addr().unwrap());
    let opened = tokio::time::timeout(std::time::Duration::from_secs(20), Store::postgres(&url, 1)).await;
    assert!(opened.expect("it waits for ever").is_err_and(|error| error.may_pass()));
}

async fn history_pages_and_a_deleted_character_is_fenced(db: &Db) {
    let id = db.create("a").await;
    let (me, world) = (&Holder::Character(id), &Holder::World);
    for amount in 1..=5 {
        db.pay(&amount.to_string(), 1, &[(world, me, amount), (me, world, 1)]).await;
    }
    let (mut amounts, mut cursor) = (Vec::new(), None);
    while let page @ [_, ..] = &db.store().history(me, cursor, 3).await.unwrap()[..] {
        amounts.extend(page.iter().map(|entry| entry.amount));
        cursor = page.last().map(|entry| entry.cursor.clone());
    }
    assert_eq!(amounts, [1, 5, 1, 4, 1, 3, 1, 2, 1, 1]);
    assert!(
        !db.store().delete_character("b", id).await.unwrap() && db.store().delete_character("a", id).await.unwrap()
    );
    assert_eq!(db.save(A, vec![row(id, A, (5, 0, 1), "back")]).await.fenced.len(), 1);
    assert_eq!(
        db.ask(A, Request::Claim { character: id, session: SessionId(1), resume: false }).await,
        Reply::Character(None)
    );
    assert!(db.create("a").await > id, "an id was used twice");
}

async fn characters_are_refused_past_100_in_an_account_and_when_their_ids_run_out(db: &Db) {
    let Db::Sql(store, url, _) = db else { unreachable!() };
    for number in 0..100 {
        assert!(matches!(store.create_character("a", &number.to_string()).await.unwrap(), Created::New(_)));
    }
    assert_eq!(store.create_character("a", "100").await.unwrap(), Created::TooMany);
    assert!(matches!(store.create_character("a", "99").await.unwrap(), Created::Existing(_)));

    run_sql(url, "UPDATE counters SET value = 4294967293 WHERE name = 'character'").await;
    let last = db.create("b").await;
    assert_eq!((last.0, db.load(last).await.row.id), ((1 << 32) - 2, last));
    assert_eq!(store.create_character("c", "c").await.unwrap(), Created::OutOfIds);
}

async fn a_schema_that_is_one_migration_newer_opens(db: &Db) {
    let Db::Sql(_, url, folder) = db else { unreachable!() };
    let later =
        "ALTER TABLE entities ADD COLUMN later BIGINT NOT NULL DEFAULT 0; ALTER TABLE characters ADD COLUMN later TEXT;
        INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
        SELECT version + 1, 'later', success, checksum, 0 FROM _sqlx_migrations ORDER BY version DESC LIMIT 1";
    run_sql(url, later).await;
    let store = match folder {
        None => Store::postgres(url, 1).await,
        Some(folder) => Store::sqlite(&folder.path().join("test.sqlite")).await,
    };
    a_slow_save_that_lands_after_a_handoff_or_a_login_is_refused(&Db::Sql(store.unwrap(), url.clone(), None)).await;
}

async fn the_entities_of_a_zone_that_a_new_level_lacks_go_to_another(db: &Db) {
    db.save(B, vec![row(CRATE, B, (0, 0, 1), "crate")]).await;
    db.store().set_zones(&[(A.zone, 0)]).await.unwrap();
    assert_eq!(db.save(A, Vec::new()).await.adopted.iter().map(|row| row.id).collect::<Vec<_>>(), [CRATE]);
}

#[tokio::test]
#[ignore = "needs TICKMESH_TEST_DATABASE"]
async fn a_read_only_database_counts_as_away_and_its_connections_are_replaced() {
    let (db, server) = (Db::postgres().await, std::env::var("TICKMESH_TEST_DATABASE").unwrap());
    let Db::Sql(_, url, _) = &db else { unreachable!() };
    // The setting holds for connections that are opened under it, and for as long as they last.
    let alter = format!("ALTER DATABASE {} SET default_transaction_read_only =", url.rsplit_once('/').unwrap().1);
    run_sql(&server, &format!("{alter} on")).await;
    let store = db.store().reserve();
    store.clock().await.unwrap();
    assert!(store.check_writable().await.unwrap_err().to_string().contains("read-only"));
    assert!(store.clock().await.unwrap_err().to_string().contains("read-only"));
    assert!(Store::postgres(url, 1).await.is_err_and(|error| error.may_pass()));

    run_sql(&server, &format!("{alter} off")).await;
    let mut tries = 0;
    while store.check_writable().await.is_err() {
        tries += 1;
        assert!(tries < 100, "it kept its read-only connection");
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
    store.close().await;
    db.remove().await;
}

#[tokio::test]
#[ignore = "needs TICKMESH_TEST_DATABASE"]
async fn a_start_that_meets_a_lock_gives_up_and_can_be_tried_again() {
    let db = Db::postgres().await;
    let Db::Sql(_, url, _) = &db else { unreachable!() };
    let mut other = AnyConnection::connect(url).await.unwrap();
    sqlx::raw_sql("BEGIN; LOCK TABLE _sqlx_migrations").execute(&mut other).await.unwrap();
    assert!(Store::postgres(url, 1).await.is_err_and(|error| error.may_pass()));
    other.close().await.unwrap();
    Store::postgres(url, 1).await.unwrap().close().await;
    db.remove().await;
}

macro_rules! suite {
    ($backend:ident $(#[$ignore:meta])? [$test:ident $($rest:ident)*]) => {
        #[tokio::test]
        $(#[$ignore])?
        async fn $test() {
            let db = super::Db::$backend().await.placed().await;
            super::$test(&db).await;
            db.remove().await;
        }
        suite!($backend $(#[$ignore])? [$($rest)*]);
    };
    ($backend:ident $(#[$ignore:meta])? []) => {};
    (all [$($all:ident)*] sql [$($sql:ident)*]) => {
        mod memory { suite!(memory [$($all)*]); }
        mod sqlite { suite!(sqlite [$($all)* $($sql)*]); }
        mod postgres { suite!(postgres #[ignore = "needs TICKMESH_TEST_DATABASE"] [$($all)* $($sql)*]); }
    };
}

suite!(all [
    a_slow_save_that_lands_after_a_handoff_or_a_login_is_refused
    a_deposed_zone_changes_nothing_and_its_heir_adopts_its_entities
    a_transfer_is_whole_once_and_never_overdraws
    racing_transfers_conserve_the_total
] sql [
    one_row_that_cannot_be_saved_holds_up_no_other
    a_transfer_that_fails_at_its_last_write_changes_nothing
    history_pages_and_a_deleted_character_is_fenced
    characters_are_refused_past_100_in_an_account_and_when_their_ids_run_out
    a_schema_that_is_one_migration_newer_opens
    the_entities_of_a_zone_that_a_new_level_lacks_go_to_another
]);

//! A database of any of the three kinds, and rows to save in it.

use std::sync::Mutex;

use sqlx::{AnyConnection, AssertSqlSafe, Connection};
use tickmesh_core::Epoch;
use tickmesh_core::cluster::placement::Change;
use tickmesh_core::format::actor_storage::{ActorReply, ActorRequest};
use tickmesh_core::format::ledger::{Holder, Move, Outcome, Transfer};
use tickmesh_core::format::storage::{
    Character, Checkpoint, Checkpointed, Fence, Owner, Reply, Request, Row, TransferRequest,
};
use tickmesh_core::memory_store::MemoryStore;
use tickmesh_store::{Created, Store};
use tickmesh_wire::{EntityId, ServerId, Tick, ZoneId};

pub(crate) const A: Fence = Fence { zone: ZoneId(1), generation: 1 };
pub(crate) const B: Fence = Fence { zone: ZoneId(2), generation: 2 };
/// Spawned by a generation of another zone.
pub(crate) const CRATE: EntityId = EntityId(9 << 32 | 1);

pub(crate) enum Db {
    Memory(Box<Mutex<MemoryStore>>),
    Sql(Store, String, Option<tempfile::TempDir>),
}

pub(crate) async fn run_sql(url: &str, sql: &str) {
    sqlx::any::install_default_drivers();
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut AnyConnection::connect(url).await.unwrap()).await.unwrap();
}

pub(crate) async fn empty_postgres() -> String {
    let server = std::env::var("TICKMESH_TEST_DATABASE").expect("set TICKMESH_TEST_DATABASE");
    let name = format!("tickmesh_test_{}", rand::random::<u64>());
    run_sql(&server, &format!("CREATE DATABASE {name}")).await;
    format!("{}/{name}", server.rsplit_once('/').unwrap().0)
}

impl Db {
    pub(crate) async fn memory() -> Self {
        Self::Memory(Box::default())
    }

    pub(crate) async fn sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("test.sqlite");
        Self::Sql(Store::sqlite(&path).await.unwrap(), format!("sqlite:{}", path.display()), Some(folder))
    }

    pub(crate) async fn postgres() -> Self {
        let url = empty_postgres().await;
        Self::Sql(Store::postgres(&url, 8).await.unwrap(), url, None)
    }

    /// Gives it the zones of [`A`] and [`B`].
    pub(crate) async fn placed(self) -> Self {
        let zones = [(A.zone, 0), (B.zone, 0)];
        match &self {
            Self::Memory(store) => store.lock().unwrap().add_zones(zones),
            Self::Sql(store, ..) => store.cluster().set_zones(&zones).await.unwrap(),
        }
        self.restart(A.zone, 0).await;
        self.restart(B.zone, 0).await;
        self
    }

    pub(crate) async fn remove(self) {
        if let Self::Sql(store, url, None) = self {
            store.close().await;
            let (server, name) = (std::env::var("TICKMESH_TEST_DATABASE").unwrap(), url.rsplit_once('/').unwrap().1);
            run_sql(&server, &format!("DROP DATABASE {name} WITH (FORCE)")).await;
        }
    }

    pub(crate) fn store(&self) -> &Store {
        if let Self::Sql(store, ..) = self { store } else { unreachable!() }
    }

    pub(crate) async fn restart(&self, zone: ZoneId, generation: u32) {
        let change = Change::Restart { zone, epoch: Epoch::new(generation), server: ServerId(1) };
        match self {
            Self::Memory(store) => store.lock().unwrap().apply(change),
            Self::Sql(store, ..) => _ = store.cluster().apply(change).await.unwrap(),
        }
    }

    pub(crate) async fn create(&self, name: &str) -> EntityId {
        match self {
            Self::Memory(store) => store.lock().unwrap().create_character(name, name, None),
            Self::Sql(store, ..) => match store.characters().create(name, name, None).await.unwrap() {
                Created::New(profile) => profile.id,
                other => panic!("{other:?}"),
            },
        }
    }

    pub(crate) async fn ask(&self, fence: Fence, request: Request) -> Reply {
        match self {
            Self::Memory(store) => store.lock().unwrap().execute(fence, request),
            Self::Sql(store, ..) => store.entities().execute(fence, request).await.unwrap(),
        }
    }

    pub(crate) async fn act(&self, request: ActorRequest) -> ActorReply {
        match self {
            Self::Memory(store) => store.lock().unwrap().execute_for_actors(request),
            Self::Sql(store, ..) => store.actors().execute(request).await.unwrap(),
        }
    }

    pub(crate) async fn load(&self, id: EntityId) -> Character {
        let Reply::Character(Some(character)) = self.ask(A, Request::Load(id)).await else { panic!("it is not there") };
        character
    }

    pub(crate) async fn save(&self, fence: Fence, rows: Vec<Row>) -> Checkpointed {
        self.checkpoint(fence, Checkpoint { rows, max_orphans: 1_000, ..Checkpoint::default() }).await
    }

    pub(crate) async fn checkpoint(&self, fence: Fence, piece: Checkpoint) -> Checkpointed {
        let Reply::Checkpointed(found) = self.ask(fence, Request::Checkpoint(piece)).await else { panic!() };
        found
    }

    /// Finds a zone's orphans, and adopts them.
    pub(crate) async fn adopt(&self, fence: Fence) -> Checkpointed {
        let adopt = self.save(fence, Vec::new()).await.orphans;
        self.checkpoint(fence, Checkpoint { adopt, max_orphans: 1_000, ..Checkpoint::default() }).await
    }

    pub(crate) async fn number(&self, query: &str) -> i64 {
        let Self::Sql(_, url, _) = self else { unreachable!() };
        let mut connection = AnyConnection::connect(url).await.unwrap();
        sqlx::query_scalar(AssertSqlSafe(query)).fetch_one(&mut connection).await.unwrap()
    }

    pub(crate) async fn pay(&self, key: &str, nonce: u64, moves: &[(&Holder, &Holder, i64)]) -> Outcome {
        let gold = |&(from, to, amount): &(&Holder, &Holder, i64)| Move {
            from: from.clone(),
            to: to.clone(),
            item: "gold".into(),
            amount,
        };
        let transfer = Transfer::new(key, moves.iter().map(gold).collect());
        let request = Request::Transfer(Box::new(TransferRequest::new(transfer, nonce, Some(CRATE))));
        let Reply::Transferred(outcome, _) = self.ask(A, request).await else { panic!() };
        outcome
    }

    pub(crate) async fn gold(&self, id: EntityId) -> i64 {
        self.load(id).await.balances.first().map_or(0, |balance| balance.amount)
    }
}

pub(crate) fn row(id: EntityId, fence: Fence, (generation, hop, tick): (u32, u32, u64), saved: &'static str) -> Row {
    let (epoch, saved) = (Epoch { generation, hop }, Some(saved.into()));
    Row { id, epoch, tick: Tick(tick), zone: fence.zone, zone_generation: fence.generation, saved, ..Row::default() }
}

pub(crate) fn character_row(id: EntityId, name: &str) -> Row {
    Row { owner: Some(Owner { account: name.into(), name: name.into() }), ..row(id, A, (1, 0, 1), "played") }
}

//! Opens the database, and bounds the time that anything waits for it.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use sqlx::any::{AnyArguments, AnyConnectOptions, AnyRow};
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::{Any, AnyConnection, AssertSqlSafe, ConnectOptions, Connection, Executor, FromRow, SqlSafeStr, Transaction};
use tickmesh_core::{Placements, Rules};
use tickmesh_world::World;

use crate::counters::HighestSeen;
use crate::error::{READ_ONLY, describe, has_code, may_pass};
use crate::locks::Locks;
use crate::pool::{Held, Pool, WRITE_NOTHING};
use crate::{
    Access, Actors, Archive, Characters, ClusterState, Counters, DatabaseUrl, Entities, Instances, Ledger, LoginQueue,
    Retention, StoreError, Uniques, Worlds, placements,
};

/// The most that a call takes. Zones wait a little longer for its answer.
const TIMEOUT: Duration = Duration::from_secs(5);
/// So that connections follow a changed address even while the old server still works.
const LIFETIME: Option<Duration> = Some(Duration::from_secs(30));
/// A frozen server's locks go before its lease does, so that they cannot hold up a failover.
const POSTGRES_SESSION: &str = "SET idle_in_transaction_session_timeout = '2s'; SET statement_timeout = '5s';
    SET default_transaction_isolation = 'read committed'";
/// Migrating takes a lock that every start needs, so a frozen service must lose it. A change that waits for a table
/// holds up every save behind it, so it gives up and is tried again. Before version 14 one of the settings is missing.
const POSTGRES_MIGRATION: &str = "SET lock_timeout = '2s';
    SELECT count(set_config(name, '5s', false)) FROM pg_settings
    WHERE name IN ('idle_session_timeout', 'idle_in_transaction_session_timeout')";
const SQLITE_SESSION: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL";

pub(crate) type Query<'a> = sqlx::query::Query<'a, Any, AnyArguments>;

/// What opening a database does about its schema.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Schema {
    /// Applies the migrations that it lacks. Many may do so at once.
    Migrate,
    /// Changes nothing, for a tool that only reads.
    Leave,
}

/// The database. Clones share its connections. Each job has a type that borrows it, such as [`Ledger`].
#[derive(Clone)]
pub struct Store {
    pool: Pool,
    is_postgres: bool,
    /// Only a database that was opened as it is can lack that migration.
    has_schema_3: bool,
    highest: Arc<HighestSeen>,
    locks: Arc<Locks>,
}

async fn timed<T>(work: impl Future<Output = sqlx::Result<T>>) -> Result<T, StoreError> {
    Ok(tokio::time::timeout(TIMEOUT, work).await.or(Err(StoreError::Timeout))??)
}

pub(crate) async fn fetch<T>(connection: &mut AnyConnection, query: Query<'_>) -> sqlx::Result<Vec<T>>
where
    T: for<'r> FromRow<'r, AnyRow>,
{
    query.fetch_all(connection).await?.iter().map(T::from_row).collect()
}

/// A statement that has numbers written into it, and so is not worth preparing.
pub(crate) fn once(text: String) -> Query<'static> {
    sqlx::query(AssertSqlSafe(text)).persistent(false)
}

/// Values for an `IN (...)`.
pub(crate) fn list(values: impl IntoIterator<Item = impl ToString>) -> String {
    values.into_iter().map(|value| value.to_string()).collect::<Vec<_>>().join(",")
}

/// `head`, placeholders for some rows, and `tail`.
pub(crate) fn many_rows(head: &str, (rows, columns): (usize, usize), tail: &str) -> Query<'static> {
    let row = |row| (1..=columns).map(|column| format!("${}", row * columns + column)).collect::<Vec<_>>().join(",");
    sqlx::query(AssertSqlSafe(format!("{head} VALUES ({}) {tail}", (0..rows).map(row).collect::<Vec<_>>().join("),("))))
}

pub(crate) fn wall_time() -> Duration {
    SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}

pub(crate) fn wall_ms() -> i64 {
    wall_time().as_millis() as i64
}

fn sqlite_url(path: &Path, mode: &str) -> String {
    let path =
        percent_encoding::percent_encode(path.as_os_str().as_encoded_bytes(), percent_encoding::NON_ALPHANUMERIC);
    format!("sqlite:{path}?mode={mode}")
}

async fn migrate(connection: &mut AnyConnection, is_postgres: bool) -> Result<(), StoreError> {
    if is_postgres {
        timed(connection.execute(POSTGRES_MIGRATION)).await?;
    }
    let migrations = tickmesh_migrations::ALL.iter().map(|&(version, name, sql)| {
        Migration::new(version, name.into(), MigrationType::Simple, sql.into_sql_str(), false)
    });
    // A later release's migrations may be there already.
    let mut migrator = Migrator::with_migrations(migrations.collect());
    migrator.set_ignore_missing(true).run_direct(None, connection, false).await.map_err(|error| match error {
        MigrateError::Execute(error) => error.into(),
        MigrateError::ExecuteMigration(error, _) if may_pass(&error) => error.into(),
        MigrateError::ExecuteMigration(error, version) => {
            StoreError::Schema(format!("migration {version}: {}", describe(&error)))
        }
        other => StoreError::Schema(other.to_string()),
    })
}

impl Store {
    /// Connects to PostgreSQL, and applies the migrations that it lacks.
    pub async fn postgres(url: &str, connections: u32) -> Result<Self, StoreError> {
        Self::open(url.parse::<DatabaseUrl>()?.for_sqlx(), connections, true, Schema::Migrate).await
    }

    /// Opens or creates a SQLite file, for one process alone.
    pub async fn sqlite(path: &Path) -> Result<Self, StoreError> {
        // One connection, since SQLite has one writer and waiting in the pool is fairer than its own retries.
        Self::open(&sqlite_url(path, "rwc"), 1, false, Schema::Migrate).await
    }

    /// Connects to PostgreSQL only to read its [`Archive`], which an earlier release may be writing.
    pub async fn postgres_as_it_is(url: &str) -> Result<Self, StoreError> {
        Self::open(url.parse::<DatabaseUrl>()?.for_sqlx(), 1, true, Schema::Leave).await
    }

    /// The same for a SQLite file.
    pub async fn sqlite_as_it_is(path: &Path) -> Result<Self, StoreError> {
        Self::open(&sqlite_url(path, "ro"), 1, false, Schema::Leave).await
    }

    async fn open(url: &str, connections: u32, is_postgres: bool, schema: Schema) -> Result<Self, StoreError> {
        sqlx::any::install_default_drivers();
        let options = url.parse::<AnyConnectOptions>()?.disable_statement_logging();
        let mut connection = timed(options.connect()).await?;
        if schema == Schema::Migrate {
            migrate(&mut connection, is_postgres).await?;
        }
        let applied = sql!("SELECT version FROM _sqlx_migrations WHERE version = 3");
        let has_schema_3 = !timed(fetch::<(i64,)>(&mut connection, applied)).await?.is_empty();
        connection.close().await?;
        let (session, lifetime) = match schema {
            _ if is_postgres => (POSTGRES_SESSION, LIFETIME),
            Schema::Migrate => (SQLITE_SESSION, None),
            Schema::Leave => ("PRAGMA query_only = 1", None),
        };
        let (pool, locks) = (Pool::new(options, connections, session, lifetime), Locks::new(connections).into());
        Ok(Self { pool, is_postgres, has_schema_3, highest: Arc::default(), locks })
    }

    /// The same database through a connection that nothing else queues for.
    pub fn reserve(&self) -> Self {
        let options = self.pool.connections.connect_options();
        let own = self.is_postgres.then(|| Pool::new((*options).clone(), 1, POSTGRES_SESSION, LIFETIME));
        Self { pool: own.unwrap_or_else(|| self.pool.clone()), ..self.clone() }
    }

    /// Closes the connections.
    pub async fn close(&self) {
        _ = tokio::time::timeout(Duration::from_secs(1), self.pool.connections.close()).await;
    }

    /// Bans, API keys and the audit log.
    pub fn access(&self) -> Access<'_> {
        Access::new(self)
    }

    /// Shared actors and their messages.
    pub fn actors(&self) -> Actors<'_> {
        Actors::new(self, &self.locks)
    }

    /// Saved entities in bulk.
    pub fn archive(&self) -> Archive<'_> {
        Archive::new(self)
    }

    /// Gives each of a world's markers its entity, if it has none.
    pub async fn place(&self, world: &World, rules: &Rules) -> Result<Placements, StoreError> {
        placements::place(self, world, rules).await
    }

    /// Accounts' characters.
    pub fn characters(&self) -> Characters<'_> {
        Characters::new(self)
    }

    /// Leases, the placement of zones, and cluster-wide values.
    pub fn cluster(&self) -> ClusterState<'_> {
        ClusterState::new(self)
    }

    /// The counters that ids come from.
    pub fn counters(&self) -> Counters<'_> {
        Counters::new(self, &self.highest)
    }

    /// The saved entities, as zones load and write them.
    pub fn entities(&self) -> Entities<'_> {
        Entities::new(self)
    }

    /// The instances that are open.
    pub fn instances(&self) -> Instances<'_> {
        Instances::new(self)
    }

    /// Transfers and their history.
    pub fn ledger(&self) -> Ledger<'_> {
        Ledger::new(self, &self.locks)
    }

    /// The characters that wait to log in.
    pub fn login_queue(&self) -> LoginQueue<'_> {
        LoginQueue::new(self)
    }

    /// The removal of old records.
    pub fn retention(&self) -> Retention<'_> {
        Retention::new(self)
    }

    /// Unique items and their histories.
    pub fn uniques(&self) -> Uniques<'_> {
        Uniques::new(self)
    }

    /// The versions of the world, and their packs.
    pub fn worlds(&self) -> Worlds<'_> {
        Worlds::new(self)
    }

    pub(crate) fn has_schema_3(&self) -> bool {
        self.has_schema_3
    }

    pub(crate) fn is_postgres(&self) -> bool {
        self.is_postgres
    }

    pub(crate) async fn hold(&self) -> sqlx::Result<Held> {
        self.pool.hold().await
    }

    /// Begins a transaction that waits no longer than this for a lock.
    pub(crate) async fn begin<'a>(&self, held: &'a mut Held, patience: Duration) -> sqlx::Result<Transaction<'a, Any>> {
        if !self.is_postgres {
            return held.get().begin().await;
        }
        held.get().begin_with(AssertSqlSafe(format!("BEGIN; SET LOCAL lock_timeout = {}", patience.as_millis()))).await
    }

    /// Bounds a call's time. A database that has become read-only counts as away.
    pub(crate) async fn timed<T>(&self, work: impl Future<Output = sqlx::Result<T>>) -> Result<T, StoreError> {
        let note = |error: &sqlx::Error| {
            if has_code(error, &[READ_ONLY]) {
                self.pool.fail(error);
            }
        };
        timed(async { work.await.inspect_err(note) }).await
    }

    pub(crate) async fn rows<T: for<'r> FromRow<'r, AnyRow>>(&self, query: Query<'_>) -> Result<Vec<T>, StoreError> {
        self.timed(async { fetch(self.hold().await?.get(), query).await }).await
    }

    /// Returns whether it changed anything.
    pub(crate) async fn change(&self, query: Query<'_>) -> Result<bool, StoreError> {
        self.timed(async { Ok(query.execute(self.hold().await?.get()).await?.rows_affected() > 0) }).await
    }

    /// Fails unless the database answers, and takes writes.
    pub async fn check_writable(&self) -> Result<(), StoreError> {
        self.change(sql!(WRITE_NOTHING)).await.map(drop)
    }

    /// The database's own wall clock, which all control replicas share.
    pub async fn clock(&self) -> Result<Duration, StoreError> {
        if !self.is_postgres {
            return Ok(wall_time());
        }
        let rows: Vec<(i64,)> = self.rows(sql!("SELECT (extract(epoch FROM clock_timestamp()) * 1e6)::bigint")).await?;
        Ok(Duration::from_micros(rows.first().map_or(0, |row| row.0 as u64)))
    }
}

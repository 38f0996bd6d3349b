//! One suite for PostgreSQL, SQLite and the simulator's store.
#![allow(clippy::disallowed_methods, reason = "each test needs a database of its own")]

/// Runs the tests of `all` on every kind of database, and those of `sql` on PostgreSQL and SQLite.
macro_rules! suite {
    ($backend:ident $(#[$ignore:meta])? [$test:ident $($rest:ident)*]) => {
        #[tokio::test]
        $(#[$ignore])?
        async fn $test() {
            let db = crate::db::Db::$backend().await.placed().await;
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

mod actors;
mod characters;
mod connections;
mod db;
mod entities;
mod instances;
mod ledger;
mod payments;
mod retention;
mod worlds;

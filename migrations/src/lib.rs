//! tickmesh's schema, as SQL that both PostgreSQL and SQLite run.
//!
//! A migration only adds, is never edited once released, and leaves a schema on which the release before still runs.

/// Each migration's version, name and SQL, in order.
pub const ALL: &[(i64, &str, &str)] = &[
    (1, "schema", include_str!("../0001_schema.sql")),
    (2, "doors and retention", include_str!("../0002_doors_and_retention.sql")),
    (3, "payments and placements", include_str!("../0003_payments_and_placements.sql")),
    (4, "shared state", include_str!("../0004_shared_state.sql")),
    (5, "players online", include_str!("../0005_players_online.sql")),
    (6, "worlds", include_str!("../0006_worlds.sql")),
    (7, "layouts", include_str!("../0007_layouts.sql")),
];

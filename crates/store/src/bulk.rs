//! Statements for many rows at once.

use sqlx::any::AnyRow;
use sqlx::{AnyConnection, AssertSqlSafe, FromRow};

use crate::connect::{Query, many_rows};

/// A statement has one of these sizes or a smaller, so that few need be prepared.
const SIZES: [usize; 3] = [256, 32, 8];
/// Values in one `IN (...)`.
pub(crate) const MAX_LIST: usize = 512;

/// A statement with a list of `VALUES` in it.
pub(crate) struct Bulk {
    pub(crate) head: &'static str,
    pub(crate) columns: usize,
    pub(crate) tail: &'static str,
}

impl Bulk {
    /// Runs it for all the rows in their order, and returns what it selects.
    pub(crate) async fn fetch<R: Sync, T: for<'r> FromRow<'r, AnyRow>>(
        &self,
        connection: &mut AnyConnection,
        mut rows: &[R],
        bind: impl Fn(Query<'static>, &R) -> Query<'static> + Sync,
    ) -> sqlx::Result<Vec<T>> {
        let mut found = Vec::new();
        while !rows.is_empty() {
            let size = SIZES.into_iter().find(|&size| size <= rows.len()).unwrap_or(rows.len());
            let query = rows[..size].iter().fold(many_rows(self.head, (size, self.columns), self.tail), &bind);
            for row in query.fetch_all(&mut *connection).await? {
                found.push(T::from_row(&row)?);
            }
            rows = &rows[size..];
        }
        Ok(found)
    }

    pub(crate) async fn execute<R: Sync>(
        &self,
        connection: &mut AnyConnection,
        rows: &[R],
        bind: impl Fn(Query<'static>, &R) -> Query<'static> + Sync,
    ) -> sqlx::Result<()> {
        self.fetch::<R, ()>(connection, rows, bind).await.map(drop)
    }
}

/// A statement whose `{}` is a list of so many placeholders. `$1` is bound before those.
pub(crate) fn with_list(text: &str, first: &str, count: usize) -> Query<'static> {
    let list = (2..count + 2).map(|number| format!("${number}")).collect::<Vec<_>>().join(",");
    sqlx::query(AssertSqlSafe(text.replace("{}", &list))).persistent(count <= 2).bind(first.to_owned())
}

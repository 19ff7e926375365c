//! Reading a table a page at a time, in the order of its ids.

use std::fmt::Write;

use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, query};
use toolgate_core::caller::now;

use super::error::DatabaseError;
use super::handle::{Database, time};

/// Up to `limit` rows whose id comes after `after`.
#[derive(Clone, Copy)]
pub struct Page<'a> {
    pub after: &'a str,
    pub limit: u32,
}

impl Database {
    /// `select` ends in `WHERE` or `AND`, and has the present time as `$3`. Each filter that has a value is a column that
    /// must equal it.
    pub(super) async fn fetch_page<T>(
        &self,
        select: &str,
        filters: &[(&'static str, Option<&str>)],
        page: Page<'_>,
        read: fn(&AnyRow) -> Result<T, sqlx::Error>,
    ) -> Result<Vec<T>, DatabaseError> {
        let given = || filters.iter().filter_map(|(column, value)| Some((column, (*value)?)));
        let mut statement = format!("{select} id > $1");
        for (number, (column, _)) in (4..).zip(given()) {
            let _ = write!(statement, " AND {column} = ${number}");
        }
        statement += " ORDER BY id LIMIT $2";
        let mut statement =
            query(AssertSqlSafe(statement)).bind(page.after).bind(i64::from(page.limit)).bind(time(now()));
        for (_, value) in given() {
            statement = statement.bind(value);
        }
        Ok(self.fetch_all(statement).await?.iter().map(read).collect::<Result<_, _>>()?)
    }
}

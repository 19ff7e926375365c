//! The table of the last good copy of each spec that comes from a URL.

use sqlx::{Row, query};
use toolgate_core::caller::now;

use super::error::DatabaseError;
use super::handle::{Database, time, unsigned};
use super::server_ref::ServerRef;

/// For how long a copy outlasts its last use.
const KEPT_SECONDS: u64 = 30 * 24 * 3600;
/// Past this, the owner's copies go that have been out of use for longest.
const MAX_BYTES_OF_OWNER: i64 = 256 << 20;
/// A copy counts as at least this, which bounds the rows too.
const MIN_BYTES: u64 = 16 << 10;

/// All of a copy but its content.
#[derive(Clone, Debug, PartialEq)]
pub struct SpecVersion {
    pub id: String,
    pub digest: String,
    /// Names the key that sealed it.
    pub key_id: String,
    /// When its host last gave this version.
    pub fetched_at: u64,
}

impl Database {
    /// Returns the sealed copy, and when its host last gave it.
    pub async fn spec(&self, id: &str) -> Result<Option<(String, u64)>, DatabaseError> {
        let select = query("SELECT sealed, fetched_at FROM specs WHERE id = $1").bind(id);
        let Some(row) = self.fetch_optional(select).await? else { return Ok(None) };
        Ok(Some((row.try_get(0)?, unsigned(row.try_get(1)?))))
    }

    /// Notes that `version` is in use. Returns `false` if it is not the one that is stored.
    pub async fn renew_spec(&self, version: &SpecVersion) -> Result<bool, DatabaseError> {
        let update = query(
            "UPDATE specs SET expires_at = $5, fetched_at = CASE WHEN fetched_at < $4 THEN $4 ELSE fetched_at END
             WHERE id = $1 AND digest = $2 AND key_id = $3",
        );
        let update = update.bind(&*version.id).bind(&*version.digest).bind(&*version.key_id);
        Ok(self.execute(update.bind(time(version.fetched_at)).bind(time(now() + KEPT_SECONDS))).await? == 1)
    }

    /// Takes the place of a copy with the same id, unless that was fetched later.
    pub async fn put_spec(&self, owner: &ServerRef, version: &SpecVersion, sealed: &str) -> Result<(), DatabaseError> {
        let mut transaction = self.begin().await?;
        let upsert = query(
            "INSERT INTO specs (id, digest, key_id, fetched_at, expires_at, size, sealed, server, owner)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
             ON CONFLICT (id) DO UPDATE SET digest = $2, key_id = $3, fetched_at = $4, expires_at = $5, size = $6,
                sealed = $7, server = $8, owner = $9
             WHERE specs.fetched_at <= $4",
        );
        let upsert = upsert.bind(&*version.id).bind(&*version.digest).bind(&*version.key_id);
        let upsert = upsert.bind(time(version.fetched_at)).bind(time(now() + KEPT_SECONDS));
        let upsert = upsert.bind(time(MIN_BYTES.max(sealed.len() as u64))).bind(sealed);
        transaction.execute(upsert.bind(&*owner.id).bind(&*owner.owner)).await?;
        let trim = query(
            "DELETE FROM specs WHERE id IN (SELECT id FROM (
                SELECT id, SUM(size) OVER (ORDER BY id = $2 DESC, expires_at DESC, id) AS total FROM specs WHERE owner = $1
             ) AS own WHERE total > $3)",
        );
        transaction.execute(trim.bind(&*owner.owner).bind(&*version.id).bind(MAX_BYTES_OF_OWNER)).await?;
        transaction.commit().await
    }
}

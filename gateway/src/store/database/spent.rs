//! What may be used only once, and is worthless anyway after some time.

use sqlx::query;
use toolgate_core::crypto::hex;

use super::error::DatabaseError;
use super::handle::{Database, time};

/// A row outlasts what it stands for by this, in case another replica's clock is behind.
const CLOCK_MARGIN_SECONDS: u64 = 300;

impl Database {
    /// Returns `true` to only one of all who try. `id` is a digest, whose first part names the purpose.
    pub async fn spend(&self, id: [u8; 32], expires_at: u64) -> Result<bool, DatabaseError> {
        let insert = query("INSERT INTO spent (id, expires_at) VALUES ($1, $2) ON CONFLICT DO NOTHING");
        let kept_until = time(expires_at.saturating_add(CLOCK_MARGIN_SECONDS));
        Ok(self.execute(insert.bind(hex(&id)).bind(kept_until)).await? == 1)
    }

    pub async fn is_spent(&self, id: [u8; 32]) -> Result<bool, DatabaseError> {
        Ok(self.fetch_optional(query("SELECT id FROM spent WHERE id = $1").bind(hex(&id))).await?.is_some())
    }
}

//! Storing what cannot be had again, such as the successor of a refresh token that works only once.

use std::time::Duration;

use tokio::time::Instant;

use super::error::DatabaseError;

/// For how long it is kept in hand while the database is down.
const PATIENCE: Duration = Duration::from_secs(120);
const INTERVAL: Duration = Duration::from_millis(500);

/// `store` must be safe to repeat, since an attempt that failed may have taken effect.
pub async fn until_stored<T, F>(store: impl Fn() -> F) -> Result<T, DatabaseError>
where
    F: Future<Output = Result<T, DatabaseError>>,
{
    let deadline = Instant::now() + PATIENCE;
    loop {
        match store().await {
            Err(_) if Instant::now() < deadline => tokio::time::sleep(INTERVAL).await,
            outcome => return outcome,
        }
    }
}

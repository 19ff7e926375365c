//! Moving the stored connections to the first of the keys, so that the others can be withdrawn.

use std::time::Duration;

use super::connection::Connection;
use super::registration::Registration;
use crate::identity::seal::Sealer;
use crate::store::database::{Database, DatabaseError};

const BATCH_ROWS: i64 = 100;
/// Leaves the database to others for a moment.
const BATCH_PAUSE: Duration = Duration::from_millis(10);

#[derive(Default)]
struct Pass {
    resealed: usize,
    /// Rows that none of the keys opens.
    unreadable: usize,
}

/// Returns once a pass has found nothing to do, and says so in the log.
pub(super) async fn reseal_connections(database: &Database, sealer: &Sealer) -> Result<(), DatabaseError> {
    reseal_registrations(database, sealer).await?;
    let mut resealed = 0;
    let unreadable = loop {
        let pass = pass(database, sealer).await?;
        if pass.resealed == 0 {
            break pass.unreadable;
        }
        resealed += pass.resealed;
    };
    if unreadable > 0 {
        tracing::warn!(resealed, unreadable, "some connections were sealed with a key that is not among `state_keys`");
    } else if sealer.key_ids().count() > 1 {
        tracing::info!(resealed, "every connection is sealed with the first of `state_keys`");
    }
    Ok(())
}

/// A connection is refreshed as the client that it was made with. There is at most one of these for each source.
async fn reseal_registrations(database: &Database, sealer: &Sealer) -> Result<(), DatabaseError> {
    let Some(first_key) = sealer.key_ids().next() else { return Ok(()) };
    for row in database.registrations_under_other_keys(first_key).await? {
        if let Some(registration) = Registration::open(&row, sealer) {
            database.reseal_registration(&row, &registration.row(&row.id, sealer)).await?;
        }
    }
    Ok(())
}

async fn pass(database: &Database, sealer: &Sealer) -> Result<Pass, DatabaseError> {
    let mut pass = Pass::default();
    let Some(first_key) = sealer.key_ids().next() else { return Ok(pass) };
    let mut after = String::new();
    loop {
        let rows = database.connections_under_other_keys(first_key, &after, BATCH_ROWS).await?;
        let Some(last) = rows.last() else { return Ok(pass) };
        after = last.key.id();
        let resealed: Vec<_> =
            rows.iter().filter_map(|row| Some(Connection::open(row, sealer)?.row(&row.key, sealer))).collect();
        database.reseal_connections(&resealed).await?;
        pass.resealed += resealed.len();
        pass.unreadable += rows.len() - resealed.len();
        tokio::time::sleep(BATCH_PAUSE).await;
    }
}

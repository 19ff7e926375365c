//! Moving the stored connections and tenants to the first of the keys, so that the others can be withdrawn.

use std::time::Duration;

use super::connection::Connection;
use super::registration::Registration;
use super::tenant::TenantContent;
use crate::identity::seal::Sealer;
use crate::store::database::{Database, DatabaseError, Page};

const BATCH_ROWS: u32 = 100;
/// Leaves the database to others for a moment.
const BATCH_PAUSE: Duration = Duration::from_millis(10);

#[derive(Default)]
struct Pass {
    resealed: usize,
    /// Rows that none of the keys opens.
    unreadable: usize,
}

/// Returns once a pass has found nothing to do, and says so in the log.
pub(super) async fn reseal_all(database: &Database, sealer: &Sealer) -> Result<(), DatabaseError> {
    reseal_registrations(database, sealer).await?;
    let mut resealed = 0;
    let unreadable = loop {
        let mut pass = Pass::default();
        reseal_connections(database, sealer, &mut pass).await?;
        reseal_tenants(database, sealer, &mut pass).await?;
        if pass.resealed == 0 {
            break pass.unreadable;
        }
        resealed += pass.resealed;
    };
    if unreadable > 0 {
        tracing::warn!(
            resealed,
            unreadable,
            "some connections or tenants were sealed with a key that is not among `state_keys`"
        );
    } else if sealer.key_ids().count() > 1 {
        tracing::info!(resealed, "every connection and tenant is sealed with the first of `state_keys`");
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

async fn reseal_connections(database: &Database, sealer: &Sealer, pass: &mut Pass) -> Result<(), DatabaseError> {
    let Some(first_key) = sealer.key_ids().next() else { return Ok(()) };
    let mut after = String::new();
    loop {
        let rows = database.connections_under_other_keys(first_key, &after, BATCH_ROWS.into()).await?;
        let Some(last) = rows.last() else { return Ok(()) };
        after = last.key.id();
        let resealed: Vec<_> =
            rows.iter().filter_map(|row| Some(Connection::open(row, sealer)?.row(&row.key, sealer))).collect();
        database.reseal_connections(&resealed).await?;
        pass.resealed += resealed.len();
        pass.unreadable += rows.len() - resealed.len();
        tokio::time::sleep(BATCH_PAUSE).await;
    }
}

async fn reseal_tenants(database: &Database, sealer: &Sealer, pass: &mut Pass) -> Result<(), DatabaseError> {
    let Some(first_key) = sealer.key_ids().next() else { return Ok(()) };
    let mut after = String::new();
    loop {
        let mut rows = database.tenants_under_other_keys(first_key, Page { after: &after, limit: BATCH_ROWS }).await?;
        let Some(last) = rows.last() else { return Ok(()) };
        after = last.server.id.to_string();
        let found = rows.len();
        rows.retain_mut(|row| TenantContent::open(row, sealer).map(|content| content.seal_into(row, sealer)).is_some());
        database.reseal_tenants(&rows).await?;
        pass.resealed += rows.len();
        pass.unreadable += found - rows.len();
        tokio::time::sleep(BATCH_PAUSE).await;
    }
}

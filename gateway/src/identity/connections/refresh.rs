//! Refreshing a connection once, however many replicas need it, and storing the outcome before it is used.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Instant;

use toolgate_upstream::credential::{CodeFlow, TokenError};

use super::connector::revoke;
use crate::identity::directory::{Connection, Directory, Entry};
use crate::store::database::{Leased, until_stored};

pub(super) struct Refresh {
    pub directory: Arc<Directory>,
    pub entry: Arc<Entry>,
    pub flow: Arc<CodeFlow>,
    /// The version that is to be replaced.
    pub connection: Arc<Connection>,
}

impl Refresh {
    /// Returns the connection once it is past that version, whoever brought that about.
    pub async fn run(self) -> Result<Arc<Connection>, Arc<TokenError>> {
        match self.refresh_once().await {
            Ok(connection) => Ok(connection.ok_or(TokenError::NotConnected)?),
            Err(error) => {
                let (server, subject) = (&*self.entry.key.server.id, &*self.entry.key.subject);
                tracing::warn!(server, subject, "a connection was not refreshed: {}", error.detail());
                let error = Arc::new(error);
                self.entry.state().failure = Some((Instant::now(), error.clone()));
                Err(error)
            }
        }
    }

    async fn refresh_once(&self) -> Result<Option<Arc<Connection>>, TokenError> {
        let replaced = || async {
            let present = self.directory.read_connection(&self.entry).await?;
            let is_pending = present.as_ref().is_some_and(|present| present.version == self.connection.version);
            Ok(if is_pending { None } else { Some(present) })
        };
        let name = format!("connection {}", self.entry.key.id());
        match self.directory.leases().take_unless(name, replaced).await.map_err(unavailable)? {
            Leased::Needless(present) => Ok(present),
            Leased::Held(_lease) => self.refresh().await,
        }
    }

    async fn refresh(&self) -> Result<Option<Arc<Connection>>, TokenError> {
        let (old, key, database) = (&self.connection, &self.entry.key, self.directory.database());
        let new = match self.flow.refresh(old.refresh_token.as_deref().unwrap_or_default()).await {
            Ok(reply) => Arc::new(old.refreshed(reply)),
            Err(error) if error.is_invalid_grant() => {
                tracing::info!(server = &*key.server.id, subject = &*key.subject, "a third party ended a connection");
                database.remove_connection(key, old.version).await.map_err(unavailable)?;
                return self.directory.read_connection(&self.entry).await.map_err(unavailable);
            }
            Err(error) => return Err(error),
        };
        let written_at = self.directory.connections().tick();
        let store = || async {
            // It is sealed for each attempt, since the keys may change during an outage.
            let row = new.row(key, &self.directory.sealer());
            database.update_connection(&row, old.version).await
        };
        if until_stored(store).await.map_err(unavailable)? {
            self.directory.connections().keep(&self.entry, written_at, Some(new.clone()));
            return Ok(Some(new));
        }
        let present = self.directory.read_connection(&self.entry).await.map_err(unavailable)?;
        if present.is_none() {
            // The person removed the connection meanwhile, which could not revoke these tokens.
            revoke(&self.flow, &new).await?;
        }
        Ok(present)
    }
}

pub(super) fn unavailable(cause: impl Display) -> TokenError {
    TokenError::Unavailable(cause.to_string())
}

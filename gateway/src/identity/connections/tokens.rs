//! Giving a call the caller's own token: from memory, or else from the database or a refresh.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;
use toolgate_core::caller::Proof;
use toolgate_core::ledger::{Holder, Tenant};
use toolgate_core::{BoxFuture, Caller};
use toolgate_upstream::credential::{Account, TokenError, UserTokens};

use super::connector::{Connector, Method};
use super::refresh::{Refresh, unavailable};
use crate::identity::directory::{Connection, Entry, State};
use crate::identity::scopes::add_scopes;
use crate::store::database::ConnectionKey;

/// A failure stands this long, so that the calls which waited for it do not each try again.
const FAILURE_TTL: Duration = Duration::from_secs(1);
/// After this, the call is told to try again, and a refresh goes on without it.
const PATIENCE: Duration = Duration::from_secs(25);

/// What went wrong with the caller's connection during a call.
pub enum Setback {
    /// The third party has ended it.
    Ended,
    /// The service refused a token that only the person can replace.
    Refused,
    /// The service refused a token that the next call will refresh.
    Outdated,
    NotRefreshed(Arc<TokenError>),
    /// The service wants scopes that the person has not been asked for, and that the link now adds.
    NeedsScopes,
    /// The service wants scopes, and connecting again would ask for no others.
    DeniedScopes,
}

impl Connector {
    /// For a call that began at `since` with a token in hand, and has failed.
    pub fn setback(&self, caller: &Caller, since: Instant) -> Option<Setback> {
        let entry = self.entry(caller)?;
        let state = entry.state();
        let Some(connection) = &state.connection else { return Some(Setback::Ended) };
        if state.lacking.as_ref().is_some_and(|(at, _)| *at >= since) {
            drop(state);
            return Some(if self.scopes_to_ask_for(caller).is_some() {
                Setback::NeedsScopes
            } else {
                Setback::DeniedScopes
            });
        }
        state.refused_at.filter(|refused_at| *refused_at >= since)?;
        Some(match &state.failure {
            Some((_, error)) if matches!(**error, TokenError::NotConnected) => Setback::Ended,
            _ if connection.refresh_token.is_none() => Setback::Refused,
            Some((_, error)) => Setback::NotRefreshed(error.clone()),
            None => Setback::Outdated,
        })
    }

    /// Whether the service has refused the caller's connection for scopes that connecting again would not add.
    pub fn is_denied_scopes(&self, caller: &Caller) -> bool {
        let Some(entry) = self.entry(caller) else { return false };
        let state = entry.state();
        let lacks_only_scopes = state.lacking.is_some() && state.refused_at.is_none();
        drop(state);
        lacks_only_scopes && self.scopes_to_ask_for(caller).is_none()
    }

    /// Lets the home page say so on every replica. The call does not wait for it.
    fn store_refusal(&self, key: ConnectionKey, version: i64) {
        let database = self.directory.database().clone();
        tokio::spawn(async move {
            if let Err(error) = database.note_refused_connection(&key, version).await {
                tracing::debug!("the refusal of a connection was not stored: {error}");
            }
        });
    }

    fn entry_or_new(&self, caller: &Caller) -> Arc<Entry> {
        let holder = Holder::new(Tenant::named(&self.server.id), Some(caller));
        self.directory.connections().get_or_add(self.key(caller), holder)
    }

    /// This is asked before each request, because one may be sent long after its caller was admitted.
    fn check_caller(&self, caller: &Caller) -> Result<(), TokenError> {
        if matches!(caller.proof(), Proof::Asserted) {
            return Err(TokenError::CannotConnect("claims alone prove nothing; give the person's token"));
        }
        self.directory.check(caller).map_err(|_| TokenError::CannotConnect("they are no longer admitted"))
    }

    /// The connection, unless it is for other origins or its token is to be refreshed after a refusal.
    fn sendable<'a>(&self, state: &'a State) -> Option<&'a Connection> {
        let connection = state.connection.as_deref().filter(|connection| self.fits(connection))?;
        if state.refused_at.is_some() && connection.refresh_token.is_some() { None } else { Some(connection) }
    }

    fn current_token(&self, entry: &Entry) -> Option<Arc<str>> {
        let state = entry.state();
        let connection = self.sendable(&state).filter(|connection| !connection.is_due())?;
        self.directory.connections().is_current(&state).then(|| connection.access_token.clone())
    }

    async fn find_token(&self, caller: &Caller) -> Result<Arc<str>, Arc<TokenError>> {
        self.check_is_person(caller)?;
        self.check_caller(caller)?;
        let entry = self.entry_or_new(caller);
        let outcome = tokio::time::timeout(PATIENCE, self.read_or_refresh(&entry)).await;
        let error = match outcome.unwrap_or_else(|_| Err(unavailable("the refresh is taking too long").into())) {
            Err(error) if !matches!(*error, TokenError::NotConnected) => error,
            outcome => return outcome,
        };
        // During an outage, what is known stands.
        let state = entry.state();
        let known = self.sendable(&state).filter(|connection| !connection.has_expired());
        known.map(|connection| connection.access_token.clone()).ok_or(error)
    }

    async fn read_or_refresh(&self, entry: &Arc<Entry>) -> Result<Arc<str>, Arc<TokenError>> {
        if self.directory.is_up() == Some(false) {
            return Err(unavailable("the database is down").into());
        }
        let turn = entry.turn.clone().lock_owned().await;
        if let Some(token) = self.current_token(entry) {
            return Ok(token);
        }
        if let Some((_, error)) = entry.state().failure.as_ref().filter(|(at, _)| at.elapsed() < FAILURE_TTL) {
            return Err(error.clone());
        }

        let place = self.reads.acquire().await;
        let found = self.directory.read_connection(entry).await.map_err(unavailable)?;
        drop(place);
        let connection = found.filter(|connection| self.fits(connection)).ok_or(TokenError::NotConnected)?;
        let is_refused = entry.state().refused_at.is_some() && connection.refresh_token.is_some();
        if !is_refused && !connection.is_due() {
            return Ok(connection.access_token.clone());
        }
        let (Method::OAuth(third_party), Some(_)) = (&self.method, &connection.refresh_token) else {
            return Err(TokenError::NotConnected.into());
        };

        let place = self.refreshes.clone().acquire_owned().await;
        let flow = third_party.flow_for(&connection.origins).await?;
        if !connection.origins.are_at(&flow) {
            return Err(out_of_reach(entry));
        }
        let refresh =
            Refresh { directory: self.directory.clone(), entry: entry.clone(), flow: flow.clone(), connection };
        // It has a task of its own: if the caller hung up, the third party's new token would be lost with the call.
        let task = self.directory.refreshes().spawn(async move {
            let _held = (turn, place);
            refresh.run().await
        });
        let refreshed = match task.await.map_err(unavailable)? {
            Err(error) if self.forget_unknown_client(&flow, &error).await => return Err(out_of_reach(entry)),
            outcome => outcome?,
        };
        if self.fits(&refreshed) { Ok(refreshed.access_token.clone()) } else { Err(TokenError::NotConnected.into()) }
    }
}

/// For a connection whose authorization server or client is no longer the source's. It is kept, as that may change back.
fn out_of_reach(entry: &Entry) -> Arc<TokenError> {
    let error = Arc::new(TokenError::NotConnected);
    entry.state().failure = Some((Instant::now(), error.clone()));
    error
}

impl UserTokens for Connector {
    fn cached(&self, caller: &Caller) -> Option<Arc<str>> {
        self.check_is_person(caller).and_then(|()| self.check_caller(caller)).ok()?;
        self.current_token(&*self.entry(caller)?)
    }

    fn obtain<'a>(&'a self, caller: &'a Caller) -> BoxFuture<'a, Result<Arc<str>, Arc<TokenError>>> {
        Box::pin(self.find_token(caller))
    }

    fn refused(&self, caller: &Caller, token: &str) {
        let Some(entry) = self.entry(caller) else { return };
        let mut state = entry.state();
        // A refusal that comes late says nothing about the token's successor.
        let Some(connection) = state.connection.as_ref().filter(|own| *own.access_token == *token) else { return };
        if connection.refresh_token.is_none() && state.refused_at.is_none() {
            self.store_refusal(entry.key.clone(), connection.version);
        }
        (state.refused_at, state.needs_reading) = (Some(Instant::now()), true);
    }

    fn lacks_scopes(&self, caller: &Caller, scopes: &[String]) {
        // What a pasted token may do is up to its person.
        let (Method::OAuth(_), Some(entry)) = (&self.method, self.entry(caller)) else { return };
        let mut valid = Vec::new();
        add_scopes(&mut valid, scopes);
        entry.state().lacking = Some((Instant::now(), valid));
    }

    fn account(&self, caller: &Caller) -> Account {
        if self.check_is_person(caller).is_err() || matches!(caller.proof(), Proof::Asserted) {
            return Account::Impossible;
        }
        let Some(entry) = self.entry(caller) else { return Account::Unknown };
        let state = entry.state();
        match state.connection.as_deref().filter(|connection| self.fits(connection)) {
            Some(connection) if connection.is_alive() => Account::Connected(connection.id),
            _ if state.has_been_read() => Account::NotConnected,
            _ => Account::Unknown,
        }
    }

    fn account_changes(&self, caller: &Caller) -> watch::Receiver<()> {
        self.entry_or_new(caller).state().changes()
    }
}

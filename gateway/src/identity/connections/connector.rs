//! One source's connections: who may have one, the link to make one, and making and removing it.

use std::fmt;
use std::sync::Arc;

use tokio::sync::Semaphore;
use toolgate_core::Caller;
use toolgate_core::caller::now;
use toolgate_core::crypto::{digest, hex};
use toolgate_core::settings::HttpUrl;
use toolgate_upstream::credential::{CodeFlow, TokenError, TokenReply};

use super::discovery::Discovery;
use super::third_party::{ThirdParty, origin_of};
use crate::identity::api_key::API_KEY_ISSUER;
use crate::identity::directory::{BorrowedKey, Connection, Directory, Entry, IssuedTo, Origins};
use crate::identity::scopes::add_scopes;
use crate::store::database::{ConnectionKey, ConnectionRow, DatabaseError, ServerRef};

/// The server's id and the source's [`Connector::slug`] follow.
pub const LINK_PATH: &str = "/connections/link/";
const LINK_PURPOSE: &str = "connection link";
/// Of one source at a time, so that its callers leave the database to the others.
const MAX_READS: usize = 4;
const MAX_REFRESHES: usize = 32;

pub struct Connector {
    pub server: ServerRef,
    /// What its connections are stored under.
    pub source: Arc<str>,
    /// The origin of the service that gets the tokens.
    pub api: String,
    pub method: Method,
    /// The `iss` of the people who can connect.
    issuer: Arc<str>,
    /// As in [`Origins`].
    proxies: Vec<String>,
    pub(super) directory: Arc<Directory>,
    pub(super) reads: Semaphore,
    pub(super) refreshes: Arc<Semaphore>,
}

/// How a person connects.
pub enum Method {
    OAuth(ThirdParty),
    /// Without a header of its own, the token is sent after `Bearer`.
    Token {
        help: String,
        has_own_header: bool,
    },
}

/// What became of a removed connection at the third party.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Revocation {
    Revoked,
    /// Only the person can revoke it there.
    NotPossible,
    Failed,
}

impl Connector {
    pub fn new(
        server: ServerRef,
        source: &str,
        api: &HttpUrl,
        method: Method,
        issuer: &str,
        proxies: Vec<String>,
        directory: Arc<Directory>,
    ) -> Self {
        Self {
            server,
            source: source.into(),
            api: origin_of(api),
            method,
            issuer: issuer.into(),
            proxies,
            directory,
            reads: Semaphore::new(MAX_READS),
            refreshes: Semaphore::new(MAX_REFRESHES).into(),
        }
    }

    /// Names the source in a URL.
    pub fn slug(&self) -> String {
        hex(&digest(&[self.source.as_bytes()])[..8])
    }

    /// The service's host, with its port, as people are shown it.
    pub fn host(&self) -> &str {
        self.api.split_once("://").map_or(&self.api, |(_, host)| host)
    }

    /// Refuses a caller who could never sign in to the gateway's pages.
    pub fn check_is_person(&self, caller: &Caller) -> Result<(), TokenError> {
        if caller.issuer == API_KEY_ISSUER {
            Err(TokenError::CannotConnect("an API key is no person"))
        } else if *caller.issuer != *self.issuer {
            Err(TokenError::CannotConnect("their issuer is not the one that people sign in to the gateway with"))
        } else if caller.claim("sub").is_none() {
            Err(TokenError::CannotConnect("their token is a program's, and names no person"))
        } else {
            Ok(())
        }
    }

    pub(super) fn key(&self, person: &Caller) -> ConnectionKey {
        let (issuer, subject) = (person.issuer.as_str().into(), person.subject.as_str().into());
        ConnectionKey { server: self.server.clone(), source: self.source.clone(), issuer, subject }
    }

    /// Where `person` connects. It opens nothing by itself, and tells nobody whose it is.
    pub fn link(&self, public_url: &str, person: &Caller) -> String {
        let scopes = self.scopes_to_ask_for(person).unwrap_or_default().join(" ");
        let tag = self.directory.sealer().seal(self.key(person).digest(LINK_PURPOSE), scopes.as_bytes());
        format!("{public_url}{LINK_PATH}{}/{}/{tag}", self.server.id, self.slug())
    }

    /// The scopes that the link which ends in `tag` adds to the usual ones. `None` unless it was made for `person`.
    pub fn open_link(&self, tag: &str, person: &Caller) -> Option<Vec<String>> {
        let opened = self.directory.sealer().open(self.key(person).digest(LINK_PURPOSE), tag)?;
        Some(str::from_utf8(&opened.content).ok()?.split_ascii_whitespace().map(str::to_owned).collect())
    }

    /// Those of the person's connection, with the ones that the service has found it to lack. `None` if asking for
    /// them would change nothing.
    pub(super) fn scopes_to_ask_for(&self, person: &Caller) -> Option<Vec<String>> {
        self.discovery().filter(|discovery| discovery.may_step_up())?;
        let entry = self.entry(person)?;
        let state = entry.state();
        let (asked, (_, lacking)) = (&state.connection.as_ref()?.scopes, state.lacking.as_ref()?);
        let mut scopes = asked.clone();
        add_scopes(&mut scopes, lacking);
        (scopes != *asked).then_some(scopes)
    }

    pub(super) fn entry(&self, caller: &Caller) -> Option<Arc<Entry>> {
        let (issuer, subject) = (&caller.issuer, &caller.subject);
        self.directory.connections().get(&BorrowedKey { server: &self.server, source: &self.source, issuer, subject })
    }

    fn discovery(&self) -> Option<&Discovery> {
        match &self.method {
            Method::OAuth(third_party) => third_party.discovery(),
            Method::Token { .. } => None,
        }
    }

    /// Follows a failure at the token endpoint. Returns whether the gateway will register there anew.
    pub async fn forget_unknown_client(&self, flow: &CodeFlow, error: &TokenError) -> bool {
        match self.discovery() {
            Some(discovery) if error.is_invalid_client() => discovery.forget_client(flow).await,
            _ => false,
        }
    }

    /// Whether `connection` was made for the origins that the source has now.
    pub(super) fn fits(&self, connection: &Connection) -> bool {
        let Origins { api, token, proxies, client, .. } = &connection.origins;
        let has_same_issuer = match (&self.method, token) {
            (Method::OAuth(third_party), Some(origin)) => third_party.may_issue_at(origin, client.as_deref()),
            (Method::Token { .. }, None) => true,
            _ => false,
        };
        has_same_issuer && *api == self.api && *proxies == self.proxies
    }

    /// This source's among the `rows` of one person.
    pub fn own_row<'a>(&self, rows: &'a [ConnectionRow]) -> Option<&'a ConnectionRow> {
        rows.iter().find(|row| row.key.server == self.server && row.key.source == self.source)
    }

    /// When the person connected, if `row` is a connection that this source can use.
    pub fn connected_at(&self, row: &ConnectionRow) -> Option<u64> {
        let connection = Connection::open(row, &self.directory.sealer())?;
        (connection.is_alive() && self.fits(&connection)).then_some(connection.created_at)
    }

    /// Where the tokens of a new connection may go. `flow` is absent for a pasted token.
    fn origins(&self, flow: Option<&CodeFlow>) -> Origins {
        Origins {
            api: self.api.clone(),
            token: flow.map(|flow| origin_of(&flow.token.url)),
            revoke: flow.and_then(|flow| flow.revoke_url.as_ref()).map(origin_of),
            proxies: self.proxies.clone(),
            client: self.discovery().and(flow).map(|flow| IssuedTo::of(flow).into()),
        }
    }

    /// Differs for another person, source or origin. A step of connecting carries it to the next, which compares.
    pub fn terms(&self, person: &Caller, flow: Option<&CodeFlow>) -> String {
        let origins = serde_json::json!(self.origins(flow)).to_string();
        hex(&digest(&[&self.key(person).digest("connection terms"), origins.as_bytes()])[..16])
    }

    /// The flow of a source whose people connect by OAuth, with the scopes that a link adds.
    pub async fn flow(&self, more_scopes: &[String]) -> Result<Option<Arc<CodeFlow>>, TokenError> {
        let Method::OAuth(third_party) = &self.method else { return Ok(None) };
        let mut flow = third_party.flow().await?;
        if self.discovery().is_some_and(Discovery::may_step_up) {
            add_scopes(&mut Arc::make_mut(&mut flow).scopes, more_scopes);
        }
        Ok(Some(flow))
    }

    pub async fn save_pasted(&self, person: &Caller, token: &str) -> Result<(), DatabaseError> {
        self.save(person, Connection::pasted(token, self.origins(None), now())).await
    }

    pub async fn save_issued(&self, person: &Caller, flow: &CodeFlow, reply: TokenReply) -> Result<(), DatabaseError> {
        let scopes = self.discovery().map(|_| flow.scopes.clone()).unwrap_or_default();
        self.save(person, Connection { scopes, ..Connection::issued(reply, self.origins(Some(flow)), now()) }).await
    }

    async fn save(&self, person: &Caller, connection: Connection) -> Result<(), DatabaseError> {
        let key = self.key(person);
        let row = connection.row(&key, &self.directory.sealer());
        self.directory.database().put_connection(&row).await?;
        tracing::info!(
            server = &*self.server.id,
            source = &*self.source,
            subject = person.subject,
            "a person connected"
        );
        // If this fails, the announcement still comes.
        let _ = self.directory.follow_connection(&key).await;
        Ok(())
    }

    /// `None` if the person had no connection.
    pub async fn remove(&self, person: &Caller) -> Result<Option<Revocation>, DatabaseError> {
        self.remove_by_key(&self.key(person)).await
    }

    /// `key` is of this source.
    pub async fn remove_by_key(&self, key: &ConnectionKey) -> Result<Option<Revocation>, DatabaseError> {
        let Some(row) = self.directory.remove_connection(key).await? else { return Ok(None) };
        let connection = Connection::open(&row, &self.directory.sealer()).filter(|connection| self.fits(connection));
        let outcome = match (self.flow(&[]).await, connection) {
            (Ok(Some(flow)), Some(connection)) => revoke(&flow, &connection).await,
            (Err(error), Some(_)) => Err(error),
            _ => Ok(Revocation::NotPossible),
        };
        Ok(Some(outcome.unwrap_or_else(|error| {
            tracing::warn!(server = &*self.server.id, "a removed connection was not revoked: {}", error.detail());
            Revocation::Failed
        })))
    }
}

impl fmt::Debug for Connector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Connector").field(&self.server).field(&self.source).finish()
    }
}

/// The tokens go only to an origin that the connection was made for.
pub(super) async fn revoke(flow: &CodeFlow, connection: &Connection) -> Result<Revocation, TokenError> {
    let origin = flow.revoke_url.as_ref().map(origin_of);
    if origin.is_none()
        || !connection.origins.are_at(flow)
        || (origin != connection.origins.revoke && origin != connection.origins.token)
    {
        return Ok(Revocation::NotPossible);
    }
    match &connection.refresh_token {
        Some(refresh_token) => {
            flow.revoke(refresh_token, "refresh_token").await?;
            // A server should have ended this with the refresh token, and may then refuse to be asked.
            let _ = flow.revoke(&connection.access_token, "access_token").await;
        }
        None => flow.revoke(&connection.access_token, "access_token").await?,
    }
    Ok(Revocation::Revoked)
}

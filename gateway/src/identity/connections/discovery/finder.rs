//! The steps of discovery, and keeping what they found.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use toolgate_core::settings::{At, ConfigError};
use toolgate_upstream::credential::{ClientRegistration, CodeFlow, TokenError, UserOAuth};
use toolgate_upstream::{Tls, Upstream};

use super::client::OwnClient;
use super::error::{DiscoveryError, quoted, unusable};
use super::hosts::Hosts;
use super::metadata::{Metadata, is_same_issuer};
use super::probe::challenge_of;
use super::resource::Resource;
use crate::identity::connections::callback::redirect_uri;
use crate::identity::directory::IssuedTo;
use crate::identity::scopes::add_scopes;

/// For how long refreshes go by what was found. Connecting always looks again.
const FRESH_FOR: Duration = Duration::from_secs(600);
const TIMEOUT: Duration = Duration::from_secs(20);

pub struct Discovery {
    settings: UserOAuth,
    /// The source with its `headers`, and without a credential.
    upstream: Upstream,
    hosts: Hosts,
    own_client: OwnClient,
    /// Held while looking, so that a source has one search at a time.
    latest_search: tokio::sync::Mutex<Option<Search>>,
    last_good: Mutex<Option<(Instant, Arc<CodeFlow>)>>,
}

struct Search {
    ended_at: Instant,
    outcome: Result<Arc<CodeFlow>, DiscoveryError>,
}

impl Discovery {
    pub fn new(
        settings: &UserOAuth,
        upstream: Upstream,
        hosts: Hosts,
        own_client: OwnClient,
    ) -> Result<Self, ConfigError> {
        let has_issuer = settings.issuer.is_some();
        let misplaced = [
            ("revoke_url", settings.revoke_url.is_some(), "this needs `authorize_url` and `token_url`"),
            (
                "client_secret",
                settings.client_secret.is_some() && settings.client_id.is_none(),
                "`client_id` is missing",
            ),
            ("client_id", settings.client_id.as_deref() == Some(""), "this is empty"),
            (
                "registration",
                settings.registration != ClientRegistration::Auto && settings.client_id.is_some(),
                "with a `client_id` there is nothing to register",
            ),
            (
                "tls",
                settings.tls != Tls::default() && !has_issuer,
                "this is for the host of `issuer`, which is missing",
            ),
            ("proxy", settings.proxy.is_some() && !has_issuer, "this is for the host of `issuer`, which is missing"),
        ];
        if let Some((key, _, message)) = misplaced.into_iter().find(|(_, is_misplaced, _)| *is_misplaced) {
            return Err(ConfigError::new(message)).at(key);
        }
        let settings = settings.clone();
        Ok(Self {
            settings,
            upstream,
            hosts,
            own_client,
            latest_search: Default::default(),
            last_good: Mutex::default(),
        })
    }

    /// The flow at the authorization server that the MCP server names now. During an outage, the last one stands.
    pub async fn flow(&self) -> Result<Arc<CodeFlow>, TokenError> {
        let error = match self.search().await {
            Ok(flow) => return Ok(flow),
            Err(error) => error,
        };
        match (&error, &*self.last_good.lock()) {
            (DiscoveryError::Unusable(_), _) => Err(TokenError::NotDiscovered(error.to_string())),
            (_, Some((_, flow))) => Ok(flow.clone()),
            (_, None) => Err(TokenError::Unavailable(error.to_string())),
        }
    }

    /// Like [`Discovery::flow`], but a recent one will do if it is that of `client`.
    pub async fn flow_of(&self, client: Option<&IssuedTo>) -> Result<Arc<CodeFlow>, TokenError> {
        let recent = self.last_good.lock().clone().filter(|(found_at, _)| found_at.elapsed() < FRESH_FOR);
        match recent {
            Some((_, flow)) if client == Some(&IssuedTo::of(&flow)) => Ok(flow),
            _ => self.flow().await,
        }
    }

    /// Whether the settings allow what was issued to `client`.
    pub fn may_be(&self, client: &IssuedTo) -> bool {
        self.settings.issuer.as_ref().is_none_or(|issuer| is_same_issuer(issuer, &client.issuer))
    }

    /// Configured scopes are all that people are ever asked for.
    pub fn may_step_up(&self) -> bool {
        self.settings.scopes.is_empty()
    }

    /// Follows an `invalid_client`. Returns whether the gateway will register anew.
    pub async fn forget_client(&self, flow: &CodeFlow) -> bool {
        let is_forgotten =
            self.settings.client_id.is_none() && self.own_client.unregister(&flow.token.id).await.unwrap_or(false);
        if is_forgotten {
            *self.last_good.lock() = None;
        }
        is_forgotten
    }

    /// Those who ask together share one search.
    async fn search(&self) -> Result<Arc<CodeFlow>, DiscoveryError> {
        let asked_at = Instant::now();
        let mut latest = self.latest_search.lock().await;
        if let Some(search) = latest.as_ref().filter(|search| search.ended_at > asked_at) {
            return search.outcome.clone();
        }
        let outcome = tokio::time::timeout(TIMEOUT, Box::pin(self.find())).await;
        let outcome = outcome.unwrap_or(Err(DiscoveryError::TimedOut)).map(Arc::new);
        let OwnClient { server, source, public_url, .. } = &self.own_client;
        match &outcome {
            Ok(flow) => {
                let earlier = self.last_good.lock().replace((Instant::now(), flow.clone()));
                if earlier.is_none_or(|(_, earlier)| earlier.token.url != flow.token.url) {
                    let (issuer, redirect_uri) = (&flow.issuer, redirect_uri(public_url, &flow.token.url));
                    tracing::info!(server = &*server.id, source, issuer, redirect_uri, "found an authorization server");
                }
            }
            Err(error) => tracing::warn!(server = &*server.id, source, "no authorization server to use: {error}"),
        }
        *latest = Some(Search { ended_at: Instant::now(), outcome: outcome.clone() });
        outcome
    }

    async fn find(&self) -> Result<CodeFlow, DiscoveryError> {
        let Self { settings, hosts, .. } = self;
        let (source, _) = &hosts.source;
        let challenge = challenge_of(&self.upstream, source, &self.own_client.server.id).await;
        let resource = Resource::fetch(hosts, &challenge).await?;
        let metadata = Metadata::fetch(hosts, &self.issuer_of(resource.as_ref())?).await?;

        let supported = resource.as_ref().map_or(&[][..], |resource| &resource.scopes);
        let mut scopes = settings.scopes.clone();
        if scopes.is_empty() {
            add_scopes(&mut scopes, if challenge.scopes.is_empty() { supported } else { &challenge.scopes });
            // By itself, it would take the place of the server's default scopes.
            if metadata.has_offline_access && !scopes.is_empty() {
                scopes.push("offline_access".to_owned());
            }
        }
        let mut possible_scopes = scopes.clone();
        add_scopes(&mut possible_scopes, supported);
        let token = self.own_client.client(settings, hosts, &metadata, &possible_scopes).await?;

        // It is reached by the token endpoint's client, which may have a wider reach than this URL is allowed.
        let is_reached_alike = |url: &_| hosts.client_for(url).is_ok_and(|client| Arc::ptr_eq(client, &token.client));
        let found_resource = resource.map_or_else(|| source.trimmed().to_owned(), |resource| resource.id);
        Ok(CodeFlow {
            authorize_url: metadata.authorize_url,
            revoke_url: metadata.revoke_url.filter(is_reached_alike),
            token,
            issuer: Some(metadata.issuer),
            names_itself: metadata.always_sends_iss,
            scopes,
            resource: Some(settings.resource.clone().unwrap_or(found_resource)),
            parameters: settings.parameters.clone(),
        })
    }

    fn issuer_of(&self, resource: Option<&Resource>) -> Result<String, DiscoveryError> {
        let (source, _) = &self.hosts.source;
        match (&self.settings.issuer, resource) {
            (Some(issuer), Some(resource)) if !resource.issuers.iter().any(|named| is_same_issuer(named, issuer)) => {
                let named = quoted(&resource.issuers.join(" "));
                Err(unusable(format!("the MCP server names {named}, and not the configured `issuer`")))
            }
            (Some(issuer), _) => Ok(issuer.clone()),
            (None, Some(resource)) => resource
                .issuers
                .first()
                .cloned()
                .ok_or_else(|| unusable("the MCP server names no authorization server")),
            // In revision 2025-03-26, a server is its own.
            (None, None) => Ok(source.0.origin().ascii_serialization()),
        }
    }
}

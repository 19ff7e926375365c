//! Which client the gateway is at the authorization server: a configured one, its own document, or a registered one.

use std::sync::Arc;

use serde_json::Value;
use toolgate_core::caller::now;
use toolgate_core::crypto::{digest, hex};
use toolgate_core::settings::SecretValue;
use toolgate_upstream::credential::{ClientAuth, ClientRegistration, OAuthClient, UserOAuth};

use super::error::{DiscoveryError, quoted, unusable};
use super::hosts::Hosts;
use super::metadata::{Metadata, is_same_issuer};
use super::registration::{description, register, usual_auth};
use crate::identity::connections::callback::{CALLBACK_PATH, callback_id, redirect_uri};
use crate::identity::directory::{Directory, Registered, Registration};
use crate::store::database::{DatabaseError, Leased, ServerRef};

/// The id of a callback follows, and then that of a source. So what a person allows one source, they allow no other.
pub const DOCUMENT_PATH: &str = "/connections/client/";
const ID_LENGTH: usize = 32;

/// What decides the client of one source.
pub struct OwnClient {
    pub server: ServerRef,
    pub source: String,
    pub public_url: String,
    /// The value of `client_secret`.
    pub secret: Option<SecretValue>,
    pub directory: Arc<Directory>,
}

/// The client ID metadata document whose URL has `rest` after [`DOCUMENT_PATH`]. Any replica can give it.
pub fn client_document(public_url: &str, rest: &str) -> Option<Value> {
    let (callback, source) = rest.split_once('/')?;
    let is_id = |text: &str| text.len() == ID_LENGTH && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    if !has_documents(public_url) || !is_id(callback) || !is_id(source) {
        return None;
    }
    let mut document = description(&format!("{public_url}{CALLBACK_PATH}{callback}"), "none");
    document["client_id"] = format!("{public_url}{DOCUMENT_PATH}{rest}").into();
    Some(document)
}

fn has_documents(public_url: &str) -> bool {
    public_url.starts_with("https://")
}

impl OwnClient {
    pub(super) async fn client(
        &self,
        settings: &UserOAuth,
        hosts: &Hosts,
        metadata: &Metadata,
        scopes: &[String],
    ) -> Result<OAuthClient, DiscoveryError> {
        let client = hosts.client_for(&metadata.token_url)?;
        let with = |id, secret, auth| OAuthClient {
            client: client.clone(),
            url: metadata.token_url.clone(),
            id,
            secret,
            auth,
        };
        if let Some(id) = &settings.client_id {
            if settings.issuer.is_none() {
                self.pin(id, &metadata.issuer).await?;
            }
            let auth = settings.client_auth.unwrap_or_else(|| usual_auth(metadata));
            return Ok(with(id.clone(), self.secret.clone(), auth));
        }
        let redirect_uri = redirect_uri(&self.public_url, &metadata.token_url);
        // A registration comes before the document, since people's refresh tokens are for that client.
        let (id, registered) = match self.registered(&metadata.issuer, &redirect_uri).await? {
            Some(found) => found,
            None if metadata.takes_client_documents
                && has_documents(&self.public_url)
                && settings.registration == ClientRegistration::Auto =>
            {
                let (callback, source) = (callback_id(&metadata.token_url), &self.id()[..ID_LENGTH]);
                let url = format!("{}{DOCUMENT_PATH}{callback}/{source}", self.public_url);
                return Ok(with(url, None, ClientAuth::default()));
            }
            None => self.register_once(hosts, metadata, &redirect_uri, scopes).await?,
        };
        let secret = registered.secret.map(|secret| SecretValue::fixed(&secret, "the registered client's secret"));
        Ok(with(id, secret.transpose().map_err(|error| unusable(error.to_string()))?, registered.auth))
    }

    /// Keeps a configured client with the issuer that the MCP server named first.
    async fn pin(&self, client_id: &str, issuer: &str) -> Result<(), DiscoveryError> {
        let pinned = || async {
            let stored = self.stored().await?;
            Ok(stored.filter(|stored| stored.client_id == client_id).map(|stored| stored.issuer))
        };
        match self.directory.leases().take_unless(self.lease(), pinned).await? {
            Leased::Needless(pinned) if is_same_issuer(&pinned, issuer) => Ok(()),
            Leased::Needless(pinned) => Err(unusable(format!(
                "`client_id` is a client of {}, and the MCP server now names {}; if that is right, give it as `issuer`",
                quoted(&pinned),
                quoted(issuer)
            ))),
            Leased::Held(_lease) => {
                let pin = Registration { issuer: issuer.to_owned(), client_id: client_id.to_owned(), registered: None };
                Ok(self.store(&pin).await?)
            }
        }
    }

    /// The stored client, if it is still good at this issuer. The redirect URI stands for the token endpoint.
    async fn registered(
        &self,
        issuer: &str,
        redirect_uri: &str,
    ) -> Result<Option<(String, Registered)>, DatabaseError> {
        let stored = self.stored().await?.filter(|stored| stored.issuer == issuer);
        let client = stored.and_then(|stored| Some((stored.client_id, stored.registered?)));
        Ok(client.filter(|(_, it)| it.redirect_uri == redirect_uri && it.expires_at.is_none_or(|at| at > now())))
    }

    async fn register_once(
        &self,
        hosts: &Hosts,
        metadata: &Metadata,
        redirect_uri: &str,
        scopes: &[String],
    ) -> Result<(String, Registered), DiscoveryError> {
        let Some(url) = metadata.register_url.clone().transpose()? else {
            return Err(unusable(format!("{} registers no clients; give a `client_id`", quoted(&metadata.issuer))));
        };
        let stored = || self.registered(&metadata.issuer, redirect_uri);
        let _lease = match self.directory.leases().take_unless(self.lease(), stored).await? {
            Leased::Needless(client) => return Ok(client),
            Leased::Held(lease) => lease,
        };
        let (client_id, registered) = register(hosts, metadata, &url, redirect_uri, scopes).await?;
        let issuer = metadata.issuer.clone();
        tracing::info!(server = &*self.server.id, source = self.source, issuer, "registered as a client");
        let registration = Registration { issuer, client_id: client_id.clone(), registered: Some(registered.clone()) };
        self.store(&registration).await?;
        Ok((client_id, registered))
    }

    /// Returns whether `client_id` is a registered client, or was one until another replica did this.
    pub(super) async fn unregister(&self, client_id: &str) -> Result<bool, DiscoveryError> {
        if client_id.starts_with(&format!("{}{DOCUMENT_PATH}", self.public_url)) {
            return Ok(false);
        }
        let is_replaced = || async {
            let stored = self.stored().await?;
            Ok(stored.is_none_or(|stored| stored.client_id != client_id).then_some(()))
        };
        if let Leased::Held(_lease) = self.directory.leases().take_unless(self.lease(), is_replaced).await? {
            self.directory.database().remove_registration(&self.id()).await?;
        }
        Ok(true)
    }

    async fn stored(&self) -> Result<Option<Registration>, DatabaseError> {
        let row = self.directory.database().registration(&self.id()).await?;
        Ok(row.and_then(|row| Registration::open(&row, &self.directory.sealer())))
    }

    async fn store(&self, registration: &Registration) -> Result<(), DatabaseError> {
        let row = registration.row(&self.id(), &self.directory.sealer());
        self.directory.database().put_registration(&self.server, &row).await
    }

    /// A source has one row, so an MCP server that keeps naming new issuers fills no table.
    fn id(&self) -> String {
        hex(&digest(&["registration", &self.server.id, &self.server.owner, &self.source].map(str::as_bytes)))
    }

    fn lease(&self) -> String {
        format!("registration {}", self.id())
    }
}

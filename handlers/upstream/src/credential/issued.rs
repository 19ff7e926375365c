//! The short-lived tokens of one credential, which are issued on demand and then cached.

use std::sync::Arc;

use toolgate_core::ledger::{Holder, Tenant};
use toolgate_core::settings::ConfigError;
use toolgate_core::{Caller, unique_id};

use super::cache::{TokenCache, TokenEntry, TokenKey};
use super::context::{CredentialContext, Identity};
use super::error::TokenError;
use super::identity_signer::IdentitySigner;
use super::settings::{SignedIdentity, TokenRequest};
use super::sts::Sts;
use super::token_endpoint::{GrantType, TokenEndpoint};

pub(super) struct IssuedTokens {
    issuer: TokenIssuer,
    credential_id: u64,
    cache: Arc<TokenCache>,
}

enum TokenIssuer {
    AuthorizationServer(Box<TokenEndpoint>),
    Gateway(IdentitySigner),
    Sts(Box<Sts>),
}

impl IssuedTokens {
    /// Tokens that an authorization server issues.
    pub fn fetched(
        grant_type: GrantType,
        settings: &TokenRequest,
        context: &CredentialContext<'_>,
    ) -> Result<Self, ConfigError> {
        let endpoint = TokenEndpoint::new(grant_type, settings, context)?;
        Ok(Self::new(TokenIssuer::AuthorizationServer(Box::new(endpoint)), context))
    }

    /// Tokens that the gateway signs itself.
    pub fn signed(settings: &SignedIdentity, context: &CredentialContext<'_>) -> Result<Self, ConfigError> {
        let signer = IdentitySigner::new(settings, context)?;
        Ok(Self::new(TokenIssuer::Gateway(signer), context))
    }

    /// The temporary keys of an AWS role.
    pub fn assumed(sts: Sts, context: &CredentialContext<'_>) -> Self {
        Self::new(TokenIssuer::Sts(Box::new(sts)), context)
    }

    fn new(issuer: TokenIssuer, context: &CredentialContext<'_>) -> Self {
        Self { issuer, credential_id: unique_id(), cache: context.cache.clone() }
    }

    pub fn carries_caller(&self) -> bool {
        match &self.issuer {
            TokenIssuer::AuthorizationServer(endpoint) => endpoint.carries_caller(),
            TokenIssuer::Gateway(_) => true,
            TokenIssuer::Sts(_) => false,
        }
    }

    pub fn cached(&self, identity: Identity<'_>) -> Option<Arc<str>> {
        self.cache.get(&self.key(identity))
    }

    /// Has a token issued, unless another call already has or is about to.
    pub async fn obtain(&self, identity: Identity<'_>) -> Result<Arc<str>, Arc<TokenError>> {
        let holder = Holder::new(Tenant::named(identity.server), identity.caller);
        self.cache.get_or_issue(holder, self.key(identity), self.issue(identity)).await
    }

    pub fn invalidate(&self, identity: Identity<'_>, refused: &str) {
        self.cache.invalidate(&self.key(identity), refused);
    }

    async fn issue(&self, identity: Identity<'_>) -> TokenEntry {
        let outcome = match &self.issuer {
            TokenIssuer::AuthorizationServer(endpoint) => endpoint.request_token(identity.caller).await,
            TokenIssuer::Gateway(signer) => signer.sign(identity),
            TokenIssuer::Sts(sts) => sts.assume_role().await,
        };
        match outcome {
            Ok(entry) => entry,
            Err(error) => {
                let subject = identity.caller.map(|caller| caller.subject.as_str());
                tracing::warn!(server = identity.server, subject, "no credential for the upstream: {}", error.detail());
                TokenEntry::error(error)
            }
        }
    }

    fn key(&self, identity: Identity<'_>) -> TokenKey {
        let caller = if self.carries_caller() { identity.caller.map(Caller::fingerprint) } else { None };
        let tool = match self.issuer {
            TokenIssuer::AuthorizationServer(_) | TokenIssuer::Sts(_) => None,
            TokenIssuer::Gateway(_) => Some(identity.tool.into()),
        };
        TokenKey { credential_id: self.credential_id, caller, tool }
    }
}

//! The tokens with which approvers decide. They are for one audience, which no server can have.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;
use toolgate_core::Caller;
use toolgate_core::settings::ConfigError;

use super::cache::VerifiedTokens;
use super::credential_kind::CredentialKind;
use super::directory::Directory;
use super::guard::Guard;
use super::issuer::{Issuer, Issuers};
use super::rejection::{Check, Rejection};
use crate::config::AuthConfig;
use crate::store::database::ServerRef;

/// Under `public_url`, this is the audience, and the page that lists the requests.
pub const APPROVALS_PATH: &str = "/approvals";

/// A guard for each issuer, by its name.
pub struct ApproverTokens(IndexMap<String, Guard>);

impl ApproverTokens {
    pub fn new(issuers: &Issuers, directory: &Arc<Directory>, audience: &str) -> Result<Self, ConfigError> {
        let mut guards = IndexMap::new();
        for name in issuers.keys() {
            let config =
                AuthConfig { issuers: vec![name.clone()], claims: Some(Default::default()), ..AuthConfig::default() };
            let pages = ServerRef::in_files(ServerRef::PAGES.into());
            guards.insert(name.clone(), Guard::new(&config, issuers, directory.clone(), pages, audience, Vec::new())?);
        }
        Ok(Self(guards))
    }

    /// `server` is the guard of the request in question. It settles which issuer is meant, where several could be.
    pub async fn admit(
        &self,
        token: &str,
        server: Option<&Guard>,
        cache: &VerifiedTokens,
    ) -> Result<Arc<Caller>, Rejection> {
        if CredentialKind::of(token) != CredentialKind::IssuersToken {
            return Err(Check::Audience.fails("the gateway's own tokens and keys are for one server"));
        }
        self.guard_for(token, server)?.admit(token, cache).await
    }

    fn guard_for(&self, token: &str, server: Option<&Guard>) -> Result<&Guard, Rejection> {
        let claims = jsonwebtoken::dangerous::insecure_decode_claims::<Value>(token).ok().filter(Value::is_object);
        let could_be_its = |issuer: &Issuer| match &claims {
            Some(claims) => claims["iss"] == issuer.url(),
            None => issuer.introspects(),
        };
        let all = self.0.values().flat_map(Guard::issuers);
        let candidates: Vec<&String> = all.filter(|(_, issuer)| could_be_its(issuer)).map(|(name, _)| name).collect();
        let is_the_servers = |name: &&String| server.is_some_and(|guard| guard.issuers().any(|(own, _)| own == *name));
        let name = match candidates.iter().copied().find(is_the_servers) {
            Some(name) => Some(name),
            // An opaque token is never shown to an issuer on a guess.
            None if claims.is_none() && candidates.len() > 1 => None,
            None => candidates.first().copied(),
        };
        name.and_then(|name| self.0.get(name)).ok_or_else(|| Check::Issuer.fails("no issuer can check it"))
    }
}

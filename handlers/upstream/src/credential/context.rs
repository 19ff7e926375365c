//! What a credential is given when it is built, and when it is used.

use std::sync::Arc;

use toolgate_core::settings::Environment;
use toolgate_core::{Call, Caller};

use super::cache::TokenCache;
use super::signing_keys::SigningKeys;
use super::user_tokens::UserTokens;
use crate::clients::Clients;

/// What the credentials of all sources share.
pub struct CredentialContext<'a> {
    pub environment: &'a dyn Environment,
    pub clients: &'a Clients,
    pub cache: &'a Arc<TokenCache>,
    pub signing_keys: Option<&'a Arc<SigningKeys>>,
    /// The source's URL.
    pub audience: &'a str,
    /// The source's connections, where each person has their own.
    pub user_tokens: Option<Arc<dyn UserTokens>>,
}

/// On whose behalf a request is made.
#[derive(Clone, Copy, Default)]
pub struct Identity<'a> {
    pub caller: Option<&'a Caller>,
    pub server: &'a str,
    pub tool: &'a str,
}

impl<'a> From<Call<'a>> for Identity<'a> {
    fn from(call: Call<'a>) -> Self {
        Self { caller: call.caller, server: call.server, tool: call.name }
    }
}

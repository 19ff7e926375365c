//! A source that each person uses with an account of their own, which they may not have connected yet.

use std::sync::Arc;

use toolgate_core::lists::Capabilities;
use toolgate_core::lists::ListError;
use toolgate_core::{Caller, Tool, ToolSet};
use toolgate_upstream::credential::{Account, TokenError, UserTokens};

/// A client learns these once, and must be ready for whatever there is after connecting.
pub(crate) const CAPABILITIES_UNTIL_CONNECTED: Capabilities =
    Capabilities { prompts: true, resources: true, subscriptions: true, completions: true, apps: true };

#[derive(Clone)]
pub struct Accounts {
    pub(crate) tokens: Arc<dyn UserTokens>,
    pub(crate) connect_tools: Arc<ToolSet>,
}

impl Accounts {
    /// `connect_tool` is listed to those who have not connected. The gateway answers its calls itself.
    pub fn new(tokens: Arc<dyn UserTokens>, connect_tool: Tool) -> Self {
        Self { tokens, connect_tools: Arc::new(ToolSet::for_connecting(connect_tool)) }
    }

    /// Brings what is known of the caller's account up to date.
    pub(crate) async fn find(&self, caller: &Caller) -> Result<Account, ListError> {
        if self.tokens.cached(caller).is_none()
            && let Err(error) = self.tokens.obtain(caller).await
            && !matches!(*error, TokenError::NotConnected | TokenError::CannotConnect(_))
        {
            return Err(ListError(error.to_string()));
        }
        Ok(self.tokens.account(caller))
    }
}

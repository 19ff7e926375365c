//! Each person's own token for one source. The gateway keeps these, since it has the database and the pages.

use std::sync::Arc;

use tokio::sync::watch;
use toolgate_core::{BoxFuture, Caller};

use super::error::TokenError;

/// What this process knows of a caller's account at a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Account {
    /// [`UserTokens::obtain`] finds out.
    Unknown,
    /// This caller cannot have one, as an API key cannot.
    Impossible,
    NotConnected,
    /// The number outlasts a refresh, and is new each time that the person connects.
    Connected(u64),
}

pub trait UserTokens: Send + Sync {
    /// The caller's token, if it is at hand and good to send.
    fn cached(&self, caller: &Caller) -> Option<Arc<str>>;

    /// The caller's token, read or refreshed if need be.
    fn obtain<'a>(&'a self, caller: &'a Caller) -> BoxFuture<'a, Result<Arc<str>, Arc<TokenError>>>;

    /// Tells that the service answered 401 to `token`, so that it is replaced if it can be.
    fn refused(&self, caller: &Caller, token: &str);

    /// Tells that the service wants `scopes` of the caller's token, so that the next link asks for them.
    fn lacks_scopes(&self, caller: &Caller, scopes: &[String]);

    fn account(&self, caller: &Caller) -> Account;

    /// Tells when [`UserTokens::account`] may have changed, on whichever replica.
    fn account_changes(&self, caller: &Caller) -> watch::Receiver<()>;
}

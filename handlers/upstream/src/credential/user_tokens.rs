//! Each person's own token for one source. The gateway keeps these, since it has the database and the pages.

use std::sync::Arc;

use toolgate_core::{BoxFuture, Caller};

use super::error::TokenError;

pub trait UserTokens: Send + Sync {
    /// The caller's token, if it is at hand and good to send.
    fn cached(&self, caller: &Caller) -> Option<Arc<str>>;

    /// The caller's token, read or refreshed if need be.
    fn obtain<'a>(&'a self, caller: &'a Caller) -> BoxFuture<'a, Result<Arc<str>, Arc<TokenError>>>;

    /// Tells that the service answered 401 to `token`, so that it is replaced if it can be.
    fn refused(&self, caller: &Caller, token: &str);
}

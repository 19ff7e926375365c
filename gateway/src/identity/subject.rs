//! Whether a token says whose it is.

use serde_json::Value;
use toolgate_core::subject::possible_user_claims;

use super::rejection::{Check, Rejection};

/// With any prefix that a subject gets, this fits in a block and in an index of PostgreSQL.
const MAX_NAME_BYTES: usize = 900;

/// A token needs `sub`, unless a client got it for itself.
pub(super) fn check_subject(claims: &Value) -> Result<(), Rejection> {
    let has_text = |name: &str| claims[name].as_str().is_some_and(|text| !text.is_empty());
    if has_text("sub") {
        return check_can_be_stored(claims, "sub");
    }
    if !claims["sub"].is_null() {
        return Err(Check::Subject.fails("`sub` is empty or not text"));
    }
    if !has_text("client_id") {
        return Err(Check::Subject.fails("it has neither `sub` nor `client_id`"));
    }
    if !claims["username"].is_null() {
        return Err(Check::Subject.fails("`sub` is missing, and `username` shows that it is a user's"));
    }
    check_can_be_stored(claims, "client_id")
}

/// A caller whose subject the database cannot hold could not be blocked. `name` is the claim that it is made of.
pub fn check_can_be_stored(claims: &Value, name: &str) -> Result<(), Rejection> {
    if claims[name].as_str().is_some_and(|text| text.len() > MAX_NAME_BYTES || text.contains('\0')) {
        return Err(Check::Subject.fails(format!("`{name}` has over {MAX_NAME_BYTES} bytes, or a NUL")));
    }
    Ok(())
}

/// A JWT without `sub` must have only what a client's own token has. Introspection cannot be held to that, as RFC 7662
/// makes `sub` optional and issuers add members of their own; there, those members are part of the subject.
pub(super) fn check_is_not_an_unnamed_users(claims: &Value) -> Result<(), Rejection> {
    if !claims["sub"].is_null() {
        return Ok(());
    }
    match possible_user_claims(claims).next() {
        Some((name, _)) => Err(Check::Subject.fails(format!("`sub` is missing, and {name:?} may be about a user"))),
        None => Ok(()),
    }
}

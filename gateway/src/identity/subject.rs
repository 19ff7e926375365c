//! Whether a token says whose it is.

use serde_json::Value;

use super::rejection::{Check, Rejection};

/// Claims that show a token to be a user's.
const USER_CLAIMS: [&str; 14] = [
    "username",
    "preferred_username",
    "user_name",
    "user_id",
    "uid",
    "oid",
    "upn",
    "unique_name",
    "name",
    "email",
    "sid",
    "session_state",
    "auth_time",
    "amr",
];

/// A token needs `sub`, unless a client got it for itself.
pub(super) fn check_subject(claims: &Value) -> Result<(), Rejection> {
    let has_text = |name: &str| claims[name].as_str().is_some_and(|text| !text.is_empty());
    if has_text("sub") {
        return Ok(());
    }
    if !claims["sub"].is_null() {
        return Err(Check::Subject.fails("`sub` is empty or not text"));
    }
    if !has_text("client_id") {
        return Err(Check::Subject.fails("it has neither `sub` nor `client_id`"));
    }
    // All users of the client would be one caller, and share its sessions and confirmations.
    match USER_CLAIMS.iter().find(|name| !claims[name].is_null()) {
        Some(name) => Err(Check::Subject.fails(format!("`sub` is missing, and `{name}` shows that it is a user's"))),
        None => Ok(()),
    }
}

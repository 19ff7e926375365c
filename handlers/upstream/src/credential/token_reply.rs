//! Reading what a token endpoint answers.

use serde_json::Value;
use toolgate_core::json::{self, excerpt};

use super::error::TokenError;
use crate::headers::secret_header;
use crate::message::Reply;

/// It has no `Debug`, so that the tokens cannot slip into a log.
pub struct TokenReply {
    /// It can stand in a header.
    pub access_token: String,
    pub token_type: Option<String>,
    /// What `access_token` holds, after an exchange (RFC 8693).
    pub issued_token_type: Option<String>,
    pub expires_in: Option<u64>,
    pub refresh_token: Option<String>,
    pub id_token: Option<String>,
    /// `None` means those that were asked for.
    pub scopes: Option<Vec<String>>,
}

impl TokenReply {
    pub(super) fn read(reply: &Reply) -> Result<Self, TokenError> {
        let whole = parse(&reply.body);
        // Slack has the person's token here, and at the top that of the app's bot.
        let body = if whole["authed_user"]["access_token"].is_string() { &whole["authed_user"] } else { &whole };
        let text = |name: &str| body[name].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let access_token = text("access_token");
        // Slack and GitHub answer errors with 200.
        if !reply.status.is_success() || (access_token.is_none() && body["error"].is_string()) {
            return Err(TokenError::Refused { status: reply.status, code: error_code(body) });
        }
        // Entra ID's older endpoint gives the number as text.
        let expires_in = body["expires_in"].as_f64().or_else(|| text("expires_in")?.parse().ok());
        let scopes = json::strings(&body["scope"]).flat_map(str::split_ascii_whitespace).map(str::to_owned);
        Ok(Self {
            access_token: access_token.filter(|token| secret_header(token).is_ok()).ok_or(TokenError::MissingToken)?,
            token_type: text("token_type"),
            issued_token_type: text("issued_token_type"),
            expires_in: expires_in.map(|seconds| seconds as u64),
            refresh_token: text("refresh_token"),
            id_token: text("id_token"),
            scopes: (!body["scope"].is_null()).then(|| scopes.collect()),
        })
    }
}

/// Some servers answer with a form, whatever they are asked for.
fn parse(body: &[u8]) -> Value {
    serde_json::from_slice(body).unwrap_or_else(|_| form_urlencoded::parse(body.trim_ascii()).collect())
}

/// Only the code of an error is passed on, because a description may quote the token or the client's secret.
fn error_code(body: &Value) -> String {
    match body["error"].as_str() {
        Some(code) if code.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_') => {
            excerpt(code, 40).into_owned()
        }
        _ => "no error code".to_owned(),
    }
}

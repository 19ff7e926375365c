//! JSON-RPC errors, each with the HTTP status that it travels under, and how the gateway's errors become them.

use std::time::Duration;

use bytes::Bytes;
use http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderName, HeaderValue, StatusCode};
use serde_json::{Value, json};
use toolgate_core::failure::{Classify, Retry};
use toolgate_core::json::{JsonError, excerpt};
use toolgate_core::memory::NoRoom;
use toolgate_core::{Revision, rpc_code};

use super::payload::Payload;
use super::session::SessionError;
use crate::call::{CallContext, CallError, HeaderMismatch};
use crate::identity::{METADATA_PATH, Rejection, step_up_scopes};
use crate::limits::PoolError;
use crate::state::server_url;
use crate::store::database::DatabaseError;

/// Boxed, so that a result which may hold one stays small.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", .0.message)]
pub struct RpcError(pub(super) Box<Details>);

#[derive(Clone, Debug)]
pub struct Details {
    pub status: StatusCode,
    pub code: i64,
    pub message: String,
    pub data: Option<Value>,
    pub header: Option<(HeaderName, HeaderValue)>,
}

impl From<PoolError> for RpcError {
    fn from(error: PoolError) -> Self {
        match error {
            PoolError::Busy => Self::http(StatusCode::TOO_MANY_REQUESTS, error.to_string()).with_retry_of(&error),
            PoolError::OverBudget => Self::http(StatusCode::PAYLOAD_TOO_LARGE, error.to_string()),
            PoolError::Failed => Self::internal(error.to_string()),
        }
    }
}

impl From<NoRoom> for RpcError {
    fn from(error: NoRoom) -> Self {
        Self::http(StatusCode::TOO_MANY_REQUESTS, error.to_string()).with_retry_of(&error)
    }
}

impl RpcError {
    fn new(status: StatusCode, code: i64, message: impl Into<String>) -> Self {
        Self(Box::new(Details { status, code, message: message.into(), data: None, header: None }))
    }

    /// A refusal that JSON-RPC has no code for. Its code is the status, which lies outside the reserved range.
    pub fn http(status: StatusCode, message: impl Into<String>) -> Self {
        Self::new(status, status.as_u16().into(), message)
    }

    /// Whether the same request may be served after a wait.
    pub fn is_overload(&self) -> bool {
        self.0.status == StatusCode::TOO_MANY_REQUESTS
    }

    pub fn into_details(self) -> Details {
        *self.0
    }

    /// Appends the error object.
    pub(super) fn write(&self, payload: &mut Payload) {
        payload.raw(r#"{"code":"#).raw(self.0.code.to_string()).raw(r#","message":"#).string(&self.0.message);
        if let Some(data) = &self.0.data {
            payload.raw(r#","data":"#).value(data);
        }
        payload.raw("}");
    }

    pub(super) fn to_json(&self) -> Bytes {
        let mut payload = Payload::default();
        self.write(&mut payload);
        payload.into_bytes()
    }

    fn with_data(mut self, data: Value) -> Self {
        self.0.data = Some(data);
        self
    }

    pub fn with_status(mut self, status: StatusCode) -> Self {
        self.0.status = status;
        self
    }

    pub fn with_header(mut self, name: HeaderName, value: &str) -> Self {
        self.0.header = HeaderValue::try_from(value).ok().map(|value| (name, value));
        self
    }

    pub fn with_challenge(self, challenge: &str) -> Self {
        self.with_header(WWW_AUTHENTICATE, challenge)
    }

    pub fn retry_after(self, wait: Duration) -> Self {
        self.with_header(RETRY_AFTER, &wait.as_secs().to_string())
    }

    /// Adds `Retry-After` where the error says when to try again.
    pub fn with_retry_of(self, error: &impl Classify) -> Self {
        match error.retry() {
            Retry::After(wait) => self.retry_after(wait),
            Retry::Safe | Retry::Useless | Retry::Unsafe => self,
        }
    }

    pub fn invalid_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, rpc_code::INVALID_REQUEST, message)
    }

    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(StatusCode::OK, rpc_code::INVALID_PARAMS, message)
    }

    /// For a caller who was admitted, and has been stopped since.
    pub fn stopped(rejection: &Rejection) -> Self {
        Self::http(StatusCode::FORBIDDEN, rejection.check.caller_message())
    }

    pub fn invalid_cursor() -> Self {
        Self::invalid_params("This cursor is not valid; list again from the start")
    }

    pub fn malformed_arguments() -> Self {
        Self::invalid_params("`arguments` must be an object")
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(StatusCode::OK, rpc_code::INTERNAL_ERROR, message)
    }

    /// To an older client, a 404 would mean that its session has ended.
    pub fn unknown_method(method: &str, revision: Revision) -> Self {
        let status = if revision.is_modern() { StatusCode::NOT_FOUND } else { StatusCode::OK };
        Self::new(status, rpc_code::METHOD_NOT_FOUND, format!("Method not found: {}", excerpt(method, 128)))
    }

    pub fn unsupported_version(requested: &str) -> Self {
        let data = json!({"supported": [Revision::MODERN.as_str()], "requested": excerpt(requested, 64)});
        Self::new(StatusCode::BAD_REQUEST, rpc_code::UNSUPPORTED_VERSION, "Unsupported protocol version")
            .with_data(data)
    }

    pub fn missing_capability(message: &str, required: Value) -> Self {
        Self::new(StatusCode::BAD_REQUEST, rpc_code::MISSING_CAPABILITY, message)
            .with_data(json!({"requiredCapabilities": required}))
    }

    pub fn resource_not_found(uri: &str, revision: Revision) -> Self {
        Self::of_source(rpc_code::RESOURCE_NOT_FOUND, "Resource not found".into(), revision)
            .with_data(json!({"uri": uri}))
    }

    /// A call's error in the terms of the caller's revision.
    pub fn of_call(error: CallError, context: &CallContext, revision: Revision) -> Self {
        let message = error.to_string();
        match error {
            CallError::NoSuchTool { .. } | CallError::InvalidAnswers(_) => Self::invalid_params(message),
            CallError::NeedsScopes { scopes, .. } => {
                let held = context.caller().map_or(&[][..], |caller| &caller.scopes);
                let scopes = step_up_scopes(&context.server.scopes, &scopes, held);
                let challenge =
                    challenge(context, Some(("insufficient_scope", "This tool needs more scopes")), &scopes);
                Self::http(StatusCode::FORBIDDEN, message).with_challenge(&challenge)
            }
            CallError::TooManyCalls
            | CallError::NoRoom(_)
            | CallError::Pool(PoolError::Busy)
            | CallError::RateLimited { .. } => Self::http(StatusCode::TOO_MANY_REQUESTS, message).with_retry_of(&error),
            CallError::HeaderMismatch(mismatch) => mismatch.into(),
            CallError::CannotConfirm => {
                let message = "This call needs the client's `elicitation` capability";
                Self::missing_capability(message, json!({"elicitation": {}}))
            }
            CallError::UrlElicitationRequired(params) => {
                Self::new(StatusCode::OK, rpc_code::URL_ELICITATION_REQUIRED, message)
                    .with_data(json!({"elicitations": [params]}))
            }
            CallError::Source(error) => {
                let mut rendered = Self::of_source(error.code, message, revision);
                rendered.0.data = error.data;
                rendered
            }
            // A tool call has these as error results, which a prompt or a resource cannot have.
            _ => Self::internal(message),
        }
    }

    fn of_source(code: i64, message: String, revision: Revision) -> Self {
        match code {
            rpc_code::RESOURCE_NOT_FOUND if revision.is_modern() => Self::invalid_params(message),
            rpc_code::MISSING_CAPABILITY if revision.is_modern() => Self::new(StatusCode::BAD_REQUEST, code, message),
            _ => Self::new(StatusCode::OK, code, message),
        }
    }
}

/// The cause is for the operator.
impl From<DatabaseError> for RpcError {
    fn from(error: DatabaseError) -> Self {
        tracing::debug!("a request could not be answered: {error}");
        Self::http(StatusCode::SERVICE_UNAVAILABLE, "The gateway's database is unavailable just now")
            .retry_after(Duration::from_secs(1))
    }
}

impl From<HeaderMismatch> for RpcError {
    fn from(mismatch: HeaderMismatch) -> Self {
        Self::new(StatusCode::BAD_REQUEST, rpc_code::HEADER_MISMATCH, mismatch.to_string())
    }
}

impl From<JsonError> for RpcError {
    fn from(error: JsonError) -> Self {
        let code =
            if matches!(error, JsonError::Syntax(_)) { rpc_code::PARSE_ERROR } else { rpc_code::INVALID_REQUEST };
        Self::new(StatusCode::BAD_REQUEST, code, format!("The request is refused: {error}"))
    }
}

impl From<SessionError> for RpcError {
    fn from(error: SessionError) -> Self {
        let message = error.to_string();
        let rendered = match error {
            SessionError::StoreDown(_) => Self::http(StatusCode::SERVICE_UNAVAILABLE, message),
            SessionError::TooManySessions => Self::http(StatusCode::TOO_MANY_REQUESTS, message),
            SessionError::Ended => Self::http(StatusCode::NOT_FOUND, message),
            SessionError::TooManySubscriptions => Self::invalid_params(message),
        };
        rendered.with_retry_of(&error)
    }
}

/// A `WWW-Authenticate` value for a server. `error` is an RFC 6750 code with its description.
pub fn challenge(context: &CallContext, error: Option<(&str, &str)>, scopes: &[String]) -> String {
    let mut parameters = Vec::new();
    if let Some((code, description)) = error {
        parameters.push(format!(r#"error="{code}", error_description="{description}""#));
    }
    let profile = &context.server.profile;
    // A client of a server that takes only keys must not be sent to look for an issuer.
    if profile.guard.as_ref().is_some_and(|guard| !guard.has_issuers()) {
        parameters.push(format!(r#"realm="{}""#, profile.id));
        return format!("Bearer {}", parameters.join(", "));
    }
    let metadata = server_url(&format!("{}{METADATA_PATH}", profile.public_url), &profile.id);
    parameters.push(format!(r#"resource_metadata="{metadata}{}""#, context.url_form.suffix()));
    if !scopes.is_empty() {
        parameters.push(format!(r#"scope="{}""#, scopes.join(" ")));
    }
    format!("Bearer {}", parameters.join(", "))
}

pub(super) fn is_error_result(error: &CallError, revision: Revision) -> bool {
    match error {
        // Since 2026-07-28, the protocol has an error for a missing capability.
        CallError::CannotConfirm => !revision.is_modern(),
        // As in `answer_error`, but the message has the wait already.
        CallError::RateLimited { .. } => !revision.is_modern(),
        other => other.is_for_model(),
    }
}

//! What is audited besides tool calls.

use std::net::IpAddr;

use serde_json::Value;
use toolgate_core::Caller;
use toolgate_core::json::excerpt;

use super::line::MAX_TEXT_BYTES;
use super::outcome::Outcome;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    PromptGet,
    ResourceRead,
    /// One that is not a call, with a good token that the server refuses.
    Request,
    SignIn,
    SignInEnded,
    ConnectionMade,
    ConnectionRemoved,
    ApprovalRequested,
    ApprovalGranted,
    ApprovalRejected,
    ApprovalWithdrawn,
    KeyCreated,
    KeyRevoked,
    Blocked,
    Unblocked,
    TenantCreated,
    TenantChanged,
    TenantDeleted,
    /// Lines about strangers are being left out.
    Flood,
}

impl Action {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::PromptGet => "prompt_get",
            Self::ResourceRead => "resource_read",
            Self::Request => "request",
            Self::SignIn => "sign_in",
            Self::SignInEnded => "sign_in_ended",
            Self::ConnectionMade => "connection_made",
            Self::ConnectionRemoved => "connection_removed",
            Self::ApprovalRequested => "approval_requested",
            Self::ApprovalGranted => "approval_granted",
            Self::ApprovalRejected => "approval_rejected",
            Self::ApprovalWithdrawn => "approval_withdrawn",
            Self::KeyCreated => "key_created",
            Self::KeyRevoked => "key_revoked",
            Self::Blocked => "blocked",
            Self::Unblocked => "unblocked",
            Self::TenantCreated => "tenant_created",
            Self::TenantChanged => "tenant_changed",
            Self::TenantDeleted => "tenant_deleted",
            Self::Flood => "flood",
        }
    }
}

/// Something that was done or refused, for [`super::Telemetry::audit_event`].
#[must_use]
pub struct Event<'a> {
    pub(super) action: Action,
    pub(super) outcome: Outcome,
    pub(super) server: Option<&'a str>,
    pub(super) caller: Option<&'a Caller>,
    pub(super) client_id: Option<&'a str>,
    pub(super) address: Option<IpAddr>,
    pub(super) details: Vec<(&'static str, Value)>,
}

impl<'a> Event<'a> {
    /// Its outcome is `ok` until another is given.
    pub fn new(action: Action) -> Self {
        let outcome = Outcome::Ok;
        Self { action, outcome, server: None, caller: None, client_id: None, address: None, details: Vec::new() }
    }

    pub fn outcome(self, outcome: Outcome) -> Self {
        Self { outcome, ..self }
    }

    /// The id of a server that exists, and never one that a request merely names.
    pub fn on(self, server: &'a str) -> Self {
        Self { server: Some(server), ..self }
    }

    /// Who did it. Their identity has been verified.
    pub fn by(self, caller: impl Into<Option<&'a Caller>>) -> Self {
        Self { caller: caller.into(), ..self }
    }

    /// The client, where the caller's claims do not name it.
    pub fn through(self, client_id: &'a str) -> Self {
        Self { client_id: Some(client_id), ..self }
    }

    pub fn at(self, address: Option<IpAddr>) -> Self {
        Self { address, ..self }
    }

    /// Takes the address from a request to a page or to the authorization server.
    pub fn during<B>(self, request: &http::Request<B>) -> Self {
        self.at(request.extensions().get().copied())
    }

    /// Adds a member to the line, under a name that no line has anyway. Long text is cut.
    pub fn with(mut self, name: &'static str, value: impl Into<Value>) -> Self {
        let value = match value.into() {
            Value::String(text) => excerpt(&text, MAX_TEXT_BYTES).into(),
            other => other,
        };
        self.details.push((name, value));
        self
    }

    /// Whether it is a refusal that takes no access to cause.
    pub(super) fn is_by_stranger(&self) -> bool {
        match self.action {
            Action::PromptGet | Action::ResourceRead => false,
            _ => self.outcome != Outcome::Ok,
        }
    }
}

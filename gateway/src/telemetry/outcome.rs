//! How a call ended, as every output of the telemetry is told it.

use std::net::IpAddr;
use std::time::Duration;

use toolgate_core::Caller;

use crate::policy::RuleName;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Ok,
    /// The tool ran, and its result is an error.
    Error,
    /// The caller went away first.
    Cancelled,
    AwaitingInput,
    Declined,
    /// A confirmation was needed, and could not be asked for or was not valid.
    Unconfirmed,
    /// The call waits for a second person, and the caller was given the link.
    AwaitingApproval,
    /// An approver said no.
    Rejected,
    /// An approval was needed, and could not be requested, checked or spent.
    Unapproved,
    /// The caller has not connected their own account, and was given the link.
    NotConnected,
    Unauthenticated,
    Forbidden,
    InsufficientScope,
    UnknownTool,
    Invalid,
    RateLimited,
    Overloaded,
    /// The audit log is required, and did not take the `started` line.
    Unrecorded,
}

impl Outcome {
    pub const ALL: [Self; 18] = [
        Self::Ok,
        Self::Error,
        Self::Cancelled,
        Self::AwaitingInput,
        Self::Declined,
        Self::Unconfirmed,
        Self::AwaitingApproval,
        Self::Rejected,
        Self::Unapproved,
        Self::NotConnected,
        Self::Unauthenticated,
        Self::Forbidden,
        Self::InsufficientScope,
        Self::UnknownTool,
        Self::Invalid,
        Self::RateLimited,
        Self::Overloaded,
        Self::Unrecorded,
    ];

    /// Whether the caller is to send the call again, with an answer or once it is approved.
    pub fn is_waiting(self) -> bool {
        matches!(self, Self::AwaitingInput | Self::AwaitingApproval)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Error => "error",
            Self::Cancelled => "cancelled",
            Self::AwaitingInput => "awaiting_input",
            Self::Declined => "declined",
            Self::Unconfirmed => "unconfirmed",
            Self::AwaitingApproval => "awaiting_approval",
            Self::Rejected => "rejected",
            Self::Unapproved => "unapproved",
            Self::NotConnected => "not_connected",
            Self::Unauthenticated => "unauthenticated",
            Self::Forbidden => "forbidden",
            Self::InsufficientScope => "insufficient_scope",
            Self::UnknownTool => "unknown_tool",
            Self::Invalid => "invalid",
            Self::RateLimited => "rate_limited",
            Self::Overloaded => "overloaded",
            Self::Unrecorded => "unrecorded",
        }
    }
}

pub(super) struct FinishedCall<'a> {
    pub server: &'a str,
    pub tool: Option<&'a str>,
    pub caller: Option<&'a Caller>,
    pub address: Option<IpAddr>,
    pub outcome: Outcome,
    /// Whether a failure is told as a result with `isError`.
    pub has_error_result: bool,
    pub rule: Option<RuleName>,
    pub upstream_status: Option<u16>,
    pub duration: Duration,
    /// `None` if the handler was not called.
    pub upstream_time: Option<Duration>,
}

impl FinishedCall<'_> {
    pub fn decision(&self) -> &'static str {
        match (self.upstream_time, self.outcome) {
            (Some(_), _) | (None, Outcome::Ok) => "allow",
            (None, Outcome::AwaitingInput | Outcome::AwaitingApproval | Outcome::NotConnected) => "ask",
            (None, _) => "deny",
        }
    }
}

//! Why a call has no result. Each interface renders these in one place.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderName;
use serde_json::Value;
use toolgate_core::failure::{Blame, Classify, Retry};
use toolgate_core::json::excerpt;
use toolgate_core::memory::NoRoom;
use toolgate_upstream::credential::TokenError;

use crate::catalogue::{ArgumentError, ClaimError};
use crate::limits::PoolError;
use crate::policy::{Effect, Refusal, RuleName};
use crate::state::SEARCH_TOOLS;
use crate::store::database::{DatabaseError, MAX_PENDING_OF_CALLER, timestamp};
use crate::telemetry::Outcome;

/// The messages are for the caller, and give away nothing that the rules keep from them.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("{}", describe_missing_tool(.name, *.via))]
    NoSuchTool { name: String, via: Via, cause: Absence },
    #[error("This tool needs the scopes: {}", .scopes.join(" "))]
    NeedsScopes { scopes: Vec<String>, rule: RuleName },
    #[error("`{name}` may change things, so nothing was sent. Call it with {}.", SEARCH_TOOLS[3])]
    NotReadOnly { name: String },
    #[error("Too many calls are in flight on this server, where one caller may have half of the limit")]
    TooManyCalls,
    #[error(transparent)]
    Pool(#[from] PoolError),
    #[error(transparent)]
    NoRoom(#[from] NoRoom),
    #[error(transparent)]
    HeaderMismatch(#[from] HeaderMismatch),
    #[error(transparent)]
    InvalidArguments(#[from] ArgumentError),
    /// A search tool or a handler refuses the arguments, in its own words.
    #[error("{0}")]
    RefusedArguments(String),
    #[error(transparent)]
    UnusableClaim(ClaimError),
    #[error("{}", describe_refusal(.0))]
    Refused(Box<Refusal>),
    #[error("Over the rate limit; try again in {} s", whole_seconds(*.retry_after).as_secs())]
    RateLimited { retry_after: Duration },
    #[error(
        "This tool acts with the user's own account at {host}, which is not connected. Nothing was sent. Ask the user \
         to connect it at this link, and then repeat the call: {link}"
    )]
    NotConnected { host: Box<str>, link: Box<str> },
    #[error(
        "The user's token was refused by {host}. It may be mistyped, expired or revoked. Ask them to connect again at \
         this link, and then repeat the call: {link}"
    )]
    TokenRefused { host: Box<str>, link: Box<str> },
    /// Either of those, for a client of 2025-11-25 that opens links. With the parameters of the elicitation.
    #[error("Connect your account to use this tool: {}", .0["url"].as_str().unwrap_or_default())]
    UrlElicitationRequired(Box<Value>),
    #[error("This tool acts with each user's own account, and nothing was sent: {}.{}", .0, advice(.0))]
    NoUserToken(Arc<TokenError>),
    #[error("This tool runs only after the user confirms, and this client cannot be asked. Nothing was sent.")]
    CannotConfirm,
    #[error(transparent)]
    InvalidAnswers(#[from] InvalidAnswers),
    #[error("The user declined this call. Nothing was sent.")]
    Declined,
    #[error("This confirmation has been used already. Nothing was sent this time.")]
    ConfirmationUsed,
    #[error("Confirmations cannot be checked just now. Nothing was sent; try again later.")]
    ConfirmationStoreDown,
    #[error("This call cannot be recorded in the audit log just now. Nothing was sent; try again later.")]
    Unrecorded,
    #[error(transparent)]
    Unapproved(#[from] Unapproved),
    #[error("This needs an answer from the client, which cannot be asked without a session.")]
    CannotAsk,
    /// With the `message` of the client's error.
    #[error("This needs an answer from the client, which gave none: {0}")]
    Unanswered(Box<Value>),
    #[error("The tool keeps asking for more input.")]
    TooManyRounds,
    #[error(
        "The call has run, but its result took too much work to trim or redact, and is withheld. Do not repeat a write."
    )]
    NotTrimmed,
    #[error(
        "The tool asked for input. Its question is withheld, because only some fields of its results may be shown."
    )]
    QuestionWithheld,
    /// The source answered with a protocol error, which is passed on.
    #[error("{}", .0.message)]
    Source(Box<SourceError>),
}

#[derive(Clone, Debug)]
pub struct SourceError {
    pub code: i64,
    pub message: String,
    pub data: Option<Value>,
}

/// Why a call that needs a second person's approval does not run.
#[derive(Debug, thiserror::Error)]
pub enum Unapproved {
    #[error(
        "This call needs a second person's approval. Nothing was sent. An approver decides at {link} before {}. Tell \
         the user, and once it is approved, repeat the call with exactly the same arguments.",
        timestamp(*.expires_at)
    )]
    Pending { id: Box<str>, link: Box<str>, expires_at: u64 },
    #[error(
        "An approver rejected this call. Nothing was sent, and repeating it changes nothing before {}.{}",
        timestamp(*.expires_at),
        .reason.as_ref().map(|reason| format!(" Their reason: {reason}")).unwrap_or_default()
    )]
    Rejected { reason: Option<Box<str>>, expires_at: u64 },
    #[error("The approval of this call has just been used, or has expired. Nothing was sent this time.")]
    Used,
    #[error(
        "This call needs an approval, and too many wait for one on this server, where a caller may have \
         {MAX_PENDING_OF_CALLER}. Nothing was sent; try again once some are decided."
    )]
    TooManyPending,
    #[error("Approvals cannot be checked just now. Nothing was sent; try again later.")]
    Unavailable,
    #[error(
        "This call needs an approval, which nobody can give until the server's configuration is mended. Nothing was sent."
    )]
    NotSetUp,
}

impl From<DatabaseError> for Unapproved {
    fn from(error: DatabaseError) -> Self {
        tracing::debug!("an approval could not be checked: {error}");
        Self::Unavailable
    }
}

/// How a tool was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Via {
    Name,
    /// Through a search tool that does not care whether it reads or writes.
    SearchTool,
    /// Through the search tool that clients approve as only reading.
    ReadTool,
}

/// Why there is no such tool for this caller. They are told the same in each case.
#[derive(Clone, Copy, Debug)]
pub enum Absence {
    Unknown,
    NotGranted,
    DeniedBy(RuleName),
}

/// A header that must repeat a part of the request's body, and does not.
#[derive(Debug, thiserror::Error)]
pub enum HeaderMismatch {
    #[error("The {0} header is missing")]
    Missing(HeaderName),
    #[error("The {0} header is repeated or malformed")]
    Malformed(HeaderName),
    #[error("The {0} header does not match the body")]
    DiffersFromBody(HeaderName),
    #[error("The {0} header does not match the arguments")]
    DiffersFromArguments(HeaderName),
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidAnswers {
    #[error("`inputResponses` must be an object")]
    NotAnObject,
    #[error("`requestState` is not valid for this caller, request and arguments")]
    ForeignState,
    #[error("`requestState` has expired; send the request afresh")]
    ExpiredState,
    #[error("An answer's `action` is accept, decline or cancel")]
    UnknownAction,
}

impl CallError {
    /// What the audit log and the metrics call it.
    pub fn outcome(&self) -> Outcome {
        match self {
            Self::NoSuchTool { cause: Absence::Unknown, .. } => Outcome::UnknownTool,
            Self::NoSuchTool { .. } | Self::UnusableClaim(_) | Self::Refused(_) => Outcome::Forbidden,
            Self::NeedsScopes { .. } => Outcome::InsufficientScope,
            Self::NotReadOnly { .. }
            | Self::HeaderMismatch(_)
            | Self::InvalidArguments(_)
            | Self::RefusedArguments(_) => Outcome::Invalid,
            Self::TooManyCalls | Self::NoRoom(_) | Self::Pool(PoolError::Busy) => Outcome::Overloaded,
            Self::Pool(PoolError::OverBudget) => Outcome::Invalid,
            Self::Pool(PoolError::Failed) => Outcome::Error,
            Self::RateLimited { .. } => Outcome::RateLimited,
            Self::NotConnected { .. } | Self::TokenRefused { .. } | Self::UrlElicitationRequired(_) => {
                Outcome::NotConnected
            }
            Self::NoUserToken(error) if error.blame() == Blame::Caller => Outcome::Forbidden,
            Self::NoUserToken(_) => Outcome::Error,
            Self::Unrecorded => Outcome::Unrecorded,
            Self::Declined => Outcome::Declined,
            Self::Unapproved(Unapproved::Pending { .. }) => Outcome::AwaitingApproval,
            Self::Unapproved(Unapproved::Rejected { .. }) => Outcome::Rejected,
            Self::Unapproved(_) => Outcome::Unapproved,
            Self::CannotConfirm
            | Self::InvalidAnswers(_)
            | Self::ConfirmationUsed
            | Self::ConfirmationStoreDown
            | Self::CannotAsk
            | Self::Unanswered(_) => Outcome::Unconfirmed,
            Self::TooManyRounds | Self::NotTrimmed | Self::QuestionWithheld | Self::Source(_) => Outcome::Error,
        }
    }

    /// The rule that refused the call, if one did.
    pub fn rule(&self) -> Option<RuleName> {
        match self {
            Self::NoSuchTool { cause: Absence::DeniedBy(rule), .. } | Self::NeedsScopes { rule, .. } => Some(*rule),
            Self::Refused(refusal) => Some(refusal.rule),
            _ => None,
        }
    }

    /// Whether it is told as an error result, which the model reads and can act on. The rest are for the client.
    pub fn is_for_model(&self) -> bool {
        match self {
            Self::NoSuchTool { via, .. } => *via != Via::Name,
            Self::Pool(error) => *error != PoolError::Busy,
            Self::NeedsScopes { .. }
            | Self::TooManyCalls
            | Self::NoRoom(_)
            | Self::HeaderMismatch(_)
            | Self::RateLimited { .. }
            | Self::InvalidAnswers(_)
            | Self::UrlElicitationRequired(_)
            | Self::Source(_) => false,
            Self::NotReadOnly { .. }
            | Self::InvalidArguments(_)
            | Self::RefusedArguments(_)
            | Self::UnusableClaim(_)
            | Self::Refused(_)
            | Self::NotConnected { .. }
            | Self::TokenRefused { .. }
            | Self::NoUserToken(_)
            | Self::Unrecorded
            | Self::CannotConfirm
            | Self::Declined
            | Self::Unapproved(_)
            | Self::ConfirmationUsed
            | Self::ConfirmationStoreDown
            | Self::CannotAsk
            | Self::Unanswered(_)
            | Self::TooManyRounds
            | Self::NotTrimmed
            | Self::QuestionWithheld => true,
        }
    }
}

impl Classify for CallError {
    fn blame(&self) -> Blame {
        match self {
            Self::InvalidArguments(error) => error.blame(),
            Self::Refused(refusal) => refusal.blame(),
            Self::Pool(error) => error.blame(),
            Self::NoUserToken(error) => error.blame(),
            Self::TooManyCalls | Self::NoRoom(_) | Self::Unrecorded => Blame::Gateway,
            Self::NotTrimmed | Self::QuestionWithheld => Blame::Gateway,
            Self::ConfirmationStoreDown | Self::TooManyRounds | Self::Source(_) => Blame::Upstream,
            Self::Unapproved(Unapproved::Unavailable) => Blame::Upstream,
            Self::Unapproved(Unapproved::NotSetUp) => Blame::Gateway,
            _ => Blame::Caller,
        }
    }

    fn retry(&self) -> Retry {
        match self {
            Self::TooManyCalls | Self::NoRoom(_) => Retry::After(Duration::from_secs(1)),
            Self::RateLimited { retry_after } => Retry::After(whole_seconds(*retry_after)),
            Self::Pool(error) => error.retry(),
            Self::NoUserToken(error) => error.retry(),
            Self::ConfirmationStoreDown
            | Self::Unrecorded
            | Self::Unapproved(Unapproved::Pending { .. } | Unapproved::TooManyPending | Unapproved::Unavailable) => {
                Retry::Safe
            }
            // The handler was called, or may have been in an earlier round.
            Self::ConfirmationUsed
            | Self::Unapproved(Unapproved::Used)
            | Self::CannotAsk
            | Self::Unanswered(_)
            | Self::TooManyRounds
            | Self::NotTrimmed
            | Self::QuestionWithheld
            | Self::Source(_) => Retry::Unsafe,
            _ => Retry::Useless,
        }
    }
}

/// Rounded up, so that a client which waits this long is not refused again.
fn whole_seconds(wait: Duration) -> Duration {
    Duration::from_secs(wait.as_millis().div_ceil(1000).max(1) as u64)
}

fn describe_missing_tool(name: &str, via: Via) -> String {
    let name = excerpt(name, 128);
    match via {
        Via::Name => format!("Unknown tool: {name}"),
        Via::SearchTool | Via::ReadTool => format!("There is no tool `{name}`. Find one with {}.", SEARCH_TOOLS[0]),
    }
}

fn describe_refusal(refusal: &Refusal) -> String {
    let verb = if refusal.rule.effect == Effect::Deny { "forbids it when" } else { "allows it only when" };
    let text = format!("This call is refused, and nothing was sent. A rule {verb} `{}`.", refusal.condition);
    match &refusal.error {
        Some(error) => format!("{text} That could not be decided: {error}."),
        None => text,
    }
}

/// What follows the text of `error`. Some third parties have their own word for `invalid_grant`.
pub(super) fn advice(error: &TokenError) -> &'static str {
    if matches!(error, TokenError::Refused { .. }) && error.retry() == Retry::Useless {
        " If this goes on, the user can connect their account again on the gateway's home page."
    } else {
        ""
    }
}

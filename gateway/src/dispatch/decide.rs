//! The decision on one call. Serving, `explain` and `test` all take it from here.

use serde_json::Value;
use toolgate_core::{Arguments, Caller, Tool};

use crate::catalogue::Unfit;
use crate::catalogue::trim::Picked;
use crate::mcp::RpcError;
use crate::policy::{Hidden, Permit, Refusal, ResolvedTool, RuleName};
use crate::state::{Server, Source};
use crate::telemetry::Outcome;

pub struct Decided<'a> {
    pub source: &'a Source,
    pub target: ResolvedTool<'a>,
    pub grant: Permit,
    pub picked: Option<Picked>,
}

pub enum Denial {
    UnknownTool,
    Hidden(Hidden),
    Malformed(RpcError),
    /// The message is for the model.
    Invalid(String),
    /// The token lacks a claim that the call needs. The message is for the model.
    Unbindable(String),
    Refused(Refusal),
}

/// Afterwards, `arguments` are the ones that the rules saw, and that are to be sent.
pub fn decide<'a>(
    server: &'a Server,
    caller: Option<&Caller>,
    name: &'a str,
    arguments: &mut Arguments,
    max_depth: usize,
    check_as_sent: impl FnOnce(&Tool, &Value) -> Result<(), RpcError>,
) -> Result<Decided<'a>, Denial> {
    let policy = &server.profile.policy;
    let (source, target) = server.find(name).ok_or(Denial::UnknownTool)?;
    policy.shows(target, caller).map_err(Denial::Hidden)?;
    check_as_sent(target.tool, arguments.as_value()).map_err(Denial::Malformed)?;
    source.curation.prepare(target.tool, arguments, caller, max_depth).map_err(|fault| match fault {
        Unfit::Arguments(message) => Denial::Invalid(message),
        Unfit::Token(message) => Denial::Unbindable(message),
    })?;
    let picked = target.tool.take_picked(arguments).map_err(Denial::Invalid)?;
    let grant = policy.judge(target, caller, arguments).map_err(Denial::Refused)?;
    Ok(Decided { source, target, grant, picked })
}

impl Denial {
    pub fn outcome(&self) -> Outcome {
        match self {
            Self::UnknownTool => Outcome::UnknownTool,
            Self::Hidden(Hidden::NeedsScopes(..)) => Outcome::InsufficientScope,
            Self::Hidden(_) | Self::Refused(_) | Self::Unbindable(_) => Outcome::Forbidden,
            Self::Invalid(_) | Self::Malformed(_) => Outcome::Invalid,
        }
    }

    pub fn rule(&self) -> Option<RuleName> {
        match self {
            Self::Hidden(Hidden::NeedsScopes(_, rule) | Hidden::DeniedBy(rule))
            | Self::Refused(Refusal { rule, .. }) => Some(*rule),
            _ => None,
        }
    }
}

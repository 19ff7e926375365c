//! The stage that validates the arguments, fills in those that the gateway sets, and applies the rules.

use toolgate_core::Arguments;

use super::context::CallContext;
use super::error::CallError;
use super::resolve::Resolved;
use crate::catalogue::PrepareError;
use crate::catalogue::trim::Picked;
use crate::policy::Permit;

pub struct Decided {
    pub permit: Permit,
    /// The fields of the result that the model asked for.
    pub picked: Option<Picked>,
}

/// Afterwards, `arguments` are the ones that the rules saw, and that are to be sent.
pub fn decide(context: &CallContext, resolved: Resolved<'_>, arguments: &mut Arguments) -> Result<Decided, CallError> {
    let Resolved { source, tool } = resolved;
    let caller = context.caller();
    match source.curation.prepare(tool.tool, arguments, caller, context.settings.limits.json_depth) {
        Ok(()) => {}
        Err(PrepareError::Arguments(error)) => return Err(CallError::InvalidArguments(error)),
        Err(PrepareError::Token(error)) => return Err(CallError::UnusableClaim(error)),
    }
    let picked = tool.tool.take_picked(arguments)?;
    let permit = context.server.profile.policy.decide(tool, caller, arguments);
    Ok(Decided { permit: permit.map_err(|refusal| CallError::Refused(refusal.into()))?, picked })
}

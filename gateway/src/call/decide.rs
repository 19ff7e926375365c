//! The stage that validates the arguments, fills in those that the gateway sets, and applies the rules.
//!
//! A small call is decided on its I/O worker. Any other goes on in the pool, from the step that it could not finish.

use toolgate_core::Arguments;
use toolgate_core::arguments::TooManyNodes;
use toolgate_core::budget::{self, OverBudget};
use toolgate_core::handler::Reading;

use super::context::CallContext;
use super::error::CallError;
use super::offload::{are_small, in_pool};
use super::resolve::Resolved;
use crate::catalogue::trim::Picked;
use crate::catalogue::{ArgumentError, PrepareError};
use crate::limits::{INLINE_STEPS, PoolError};
use crate::policy::Permit;

pub struct Decided {
    pub permit: Permit,
    /// The fields of the result that the model asked for.
    pub picked: Option<Picked>,
    /// What the result is to say about the arguments.
    pub note: Option<String>,
}

/// Validating and applying the rules can begin again. Filling in cannot, since a filled argument would be refused.
enum Progress {
    NotValidated,
    Filled { picked: Option<Picked>, note: Option<String> },
}

/// Afterwards, `arguments` are the ones that the rules saw, and that are to be sent.
pub async fn decide(
    context: &CallContext,
    resolved: Resolved<'_>,
    arguments: &mut Arguments,
) -> Result<Decided, CallError> {
    let mut progress = Progress::NotValidated;
    if are_small(arguments)
        && let Some(accepted) = resolved.tool.tool.accept_within(INLINE_STEPS, arguments)
    {
        let picked = fill(context, resolved, arguments)?;
        match budget::within(INLINE_STEPS, || apply_rules(context, resolved, arguments)) {
            Ok(permit) => return Ok(Decided { permit: permit?, picked, note: accepted.note }),
            Err(OverBudget) => progress = Progress::Filled { picked, note: accepted.note },
        }
    }
    // Boxed, so that a plain call's future stays small.
    Box::pin(decide_in_pool(context, resolved, arguments, progress)).await
}

async fn decide_in_pool(
    context: &CallContext,
    resolved: Resolved<'_>,
    arguments: &mut Arguments,
    progress: Progress,
) -> Result<Decided, CallError> {
    let (own_context, server, name) = (context.clone(), resolved.server.clone(), resolved.tool.name.to_owned());
    let job = move |arguments: &mut Arguments| {
        let (source, tool) = server.find(&name).ok_or(PoolError::Failed)?;
        finish(&own_context, Resolved { server: &server, source, tool }, arguments, progress)
    };
    in_pool(context, arguments, job).await?
}

fn finish(
    context: &CallContext,
    resolved: Resolved<'_>,
    arguments: &mut Arguments,
    progress: Progress,
) -> Result<Decided, CallError> {
    let (picked, note) = match progress {
        Progress::Filled { picked, note } => (picked, note),
        Progress::NotValidated => {
            let note = resolved.tool.tool.validate(arguments, context.settings.limits.json_depth)?;
            if budget::is_spent() {
                return Err(PoolError::OverBudget.into());
            }
            (fill(context, resolved, arguments)?, note)
        }
    };
    Ok(Decided { permit: apply_rules(context, resolved, arguments)?, picked, note })
}

fn fill(context: &CallContext, resolved: Resolved<'_>, arguments: &mut Arguments) -> Result<Option<Picked>, CallError> {
    let tool = resolved.tool.tool;
    match resolved.source.curation.fill(tool, arguments, context.caller()) {
        Ok(()) => {}
        Err(PrepareError::Arguments(error)) => return Err(CallError::InvalidArguments(error)),
        Err(PrepareError::Token(error)) => return Err(CallError::UnusableClaim(error)),
    }
    if resolved.source.handler.reading() == Reading::AsTree {
        TooManyNodes::check(arguments.root().node_count()).map_err(ArgumentError::from)?;
    }
    Ok(tool.take_picked(arguments)?)
}

fn apply_rules(context: &CallContext, resolved: Resolved<'_>, arguments: &Arguments) -> Result<Permit, CallError> {
    let permit = context.server.decide(resolved.tool, context.caller(), arguments);
    permit.map_err(|refusal| CallError::Refused(refusal.into()))
}

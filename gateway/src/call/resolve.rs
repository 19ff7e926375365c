//! The stage that finds the tool, among those that the caller sees.

use std::sync::Arc;

use toolgate_core::Caller;
use toolgate_core::handler::ToolListing;

use super::context::CallContext;
use super::error::{Absence, CallError, Via};
use crate::policy::{Hidden, ResolvedTool};
use crate::state::{Server, Source};

/// A tool that the caller sees, and the source that runs it.
#[derive(Clone, Copy)]
pub struct Resolved<'a> {
    /// The server with the tools that this caller's name was looked up in.
    pub server: &'a Arc<Server>,
    pub source: &'a Source,
    pub tool: ResolvedTool<'a>,
}

/// `listed` is where a server with newer tools is kept, if it takes one, for as long as the result is in use.
pub async fn resolve<'a>(
    context: &'a CallContext,
    name: &'a str,
    via: Via,
    listed: &'a mut Option<Arc<Server>>,
) -> Result<Resolved<'a>, CallError> {
    let mut server = &context.server;
    let mut found = server.find(name);
    if !found.is_some_and(|(source, _)| source.handler.tool_listing() == ToolListing::Fixed) {
        // Boxed, so that a plain call's future stays small.
        server = listed.insert(Box::pin(context.server_for_tool(name)).await);
        found = server.find(name).or_else(|| server.connect_tool_in_place_of(name));
    }
    // What comes through a search tool comes from the model.
    let Some((source, tool)) = found.filter(|(_, found)| via == Via::Name || found.tool.is_for_model()) else {
        return Err(CallError::NoSuchTool { name: name.to_owned(), via, cause: Absence::Unknown });
    };
    check_shown(&context.server, context.caller(), tool, via)?;
    if via == Via::ReadTool && !tool.tool.is_read_only() {
        return Err(CallError::NotReadOnly { name: name.to_owned() });
    }
    Ok(Resolved { server, source, tool })
}

fn check_shown(server: &Server, caller: Option<&Caller>, tool: ResolvedTool<'_>, via: Via) -> Result<(), CallError> {
    let cause = match server.check_visible(tool, caller) {
        Ok(()) => return Ok(()),
        Err(Hidden::NeedsScopes { scopes, rule }) => return Err(CallError::NeedsScopes { scopes, rule }),
        Err(Hidden::DeniedBy(rule)) => Absence::DeniedBy(rule),
        Err(Hidden::NotGranted) => Absence::NotGranted,
    };
    Err(CallError::NoSuchTool { name: tool.name.to_owned(), via, cause })
}

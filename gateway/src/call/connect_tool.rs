//! The one tool that an MCP source offers a person until they have connected. The gateway answers it itself.

use std::sync::Arc;
use std::time::Duration;

use toolgate_core::{Arguments, Caller, Handler, ToolResult};
use toolgate_upstream::credential::UserTokens;

use super::client::Client;
use super::connect::{Reason, ask_to_connect, denied_scopes, is_connected, wait_if_link_was_opened};
use super::context::{CallContext, UPSTREAM_LIST_TIMEOUT};
use super::error::{Absence, CallError};
use super::filter::Reply;
use super::input_required::RequestState;
use super::resolve::Resolved;

const CONNECTED: &str = "The user's account is connected. List the tools again to see those of the service.";

pub async fn answer(
    context: &CallContext,
    resolved: Resolved<'_>,
    client: &impl Client,
    arguments: &mut Arguments,
) -> Result<Reply<ToolResult>, CallError> {
    let Resolved { source, tool, .. } = resolved;
    let (Some(connector), Some(caller)) = (&source.curation.connector, &context.caller) else {
        return Ok(Reply::Complete(ToolResult::error("There is no account to connect.")));
    };
    let mut request = RequestState { context, method: "tools/call", target: tool.name, arguments };
    if !is_connected(connector, caller, client, &mut request).await? {
        return ask_to_connect(Reason::NotConnected, connector, caller, client, &mut request)
            .await
            .map(Reply::InputRequired);
    }
    // They may have connected a moment ago, or have a token that the source does not accept.
    let account = connector.account(caller);
    let has_connected_anew = || connector.cached(caller).is_some() && connector.account(caller) != account;
    let handler = &*source.handler;
    if accepts_token(handler, caller).await
        || (wait_if_link_was_opened(client, &mut request, has_connected_anew).await?
            && accepts_token(handler, caller).await)
    {
        let is_by_own_name = tool.view.find(tool.name).is_some();
        return Ok(Reply::Complete(ToolResult { is_error: !is_by_own_name, ..ToolResult::text(CONNECTED) }));
    }
    if connector.is_denied_scopes(caller) {
        return Ok(Reply::Complete(ToolResult::error(denied_scopes(connector.host()))));
    }
    ask_to_connect(Reason::TokenRefused, connector, caller, client, &mut request).await.map(Reply::InputRequired)
}

async fn accepts_token(handler: &dyn Handler, caller: &Arc<Caller>) -> bool {
    let listing = handler.refresh_tools(Some(caller), Duration::ZERO);
    let _ = tokio::time::timeout(UPSTREAM_LIST_TIMEOUT, listing).await;
    !handler.tools_for(Some(caller)).is_some_and(|tools| tools.is_for_connecting())
}

/// The tool is no longer listed once the person has connected, which is just when their client repeats the call.
pub async fn answer_late(context: &CallContext, error: CallError) -> Result<Reply<ToolResult>, CallError> {
    let CallError::NoSuchTool { name, cause: Absence::Unknown, .. } = &error else { return Err(error) };
    let server = context.server_as_listed().await;
    let has_real_tools = server.sources.iter().filter(|source| source.tools.is_some() && !source.awaits_connection());
    for source in has_real_tools {
        let unprefixed = name.strip_prefix(source.view.catalogue.prefix());
        let offer = source.handler.tools_for_connecting();
        if offer.is_some_and(|offer| offer.tools().iter().any(|tool| unprefixed == Some(&tool.name))) {
            return Ok(Reply::Complete(ToolResult::text(CONNECTED)));
        }
    }
    Err(error)
}

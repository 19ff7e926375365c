//! Reaching a server that speaks both eras in that of an older client.
//!
//! Many such servers can ask and log only in a session, as their tools were written for one. A server need not say in
//! `server/discover` that it has the older era too, so `initialize` is simply tried.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexSet;
use parking_lot::Mutex;
use tokio::time::Instant;
use toolgate_core::crypto::digest;
use toolgate_core::lists::ListKind;
use toolgate_core::{Requester, Tool, rpc_code};
use toolgate_upstream::Failure;

use crate::client::McpClient;
use crate::error::McpError;
use crate::handshake::ensure_handshake;
use crate::links::Links;
use crate::opening::ClientCapabilities;

/// A server that gave no session is not asked for one again for this long.
const REFUSAL_TTL: Duration = Duration::from_secs(5 * 60);
const MAX_MODERN_TOOLS: usize = 1024;

/// The tools of a source that may have tried to ask as only the modern era can, by the digests of their ids.
#[derive(Default)]
pub(crate) struct ModernTools(Mutex<IndexSet<[u8; 32]>>);

impl ModernTools {
    pub fn contains(&self, tool: &Tool) -> bool {
        let key = digest(&[tool.id.as_bytes()]);
        self.0.lock().contains(&key)
    }

    /// Past the bound, the oldest is forgotten.
    pub fn add(&self, tool: &Tool) {
        let mut keys = self.0.lock();
        keys.insert(digest(&[tool.id.as_bytes()]));
        if keys.len() > MAX_MODERN_TOOLS {
            keys.shift_remove_index(0);
        }
    }
}

/// Whether the request is from an older client with a session, and the era is the gateway's to choose. A child process
/// keeps to one era.
pub(crate) fn is_wanted(usual: &McpClient, requester: &Requester) -> bool {
    let source = &usual.connection.source;
    requester.peer.as_ref().is_some_and(|peer| peer.can_be_asked())
        && source.revision.is_none()
        // Answers go back to the era that asked for them.
        && !["requestState", "inputResponses"].iter().any(|key| requester.params.contains_key(*key))
        && !source.transport.is_child()
}

/// The caller's legacy session with a server that `usual` finds to be modern, if the server gives one. Without a
/// session it could not ask at all, whereas the gateway can put a modern server's questions to the client.
pub(crate) async fn find(links: &Links, usual: &McpClient, requester: &Requester) -> Option<Arc<McpClient>> {
    if !ensure_handshake(&usual.connection).await.ok()?.session.is_modern() {
        return None;
    }
    let capabilities = ClientCapabilities::of(&requester.capabilities);
    let was_refused = usual.legacy_refused_at.lock().is_some_and(|at| at.elapsed() < REFUSAL_TTL);
    let client = if was_refused {
        links.get_legacy(requester.caller.as_deref(), capabilities)?
    } else {
        links.get_or_open_legacy(requester.caller.as_ref(), capabilities)
    };
    match ensure_handshake(&client.connection).await {
        Ok(handshake) if handshake.session.has_id() => Some(client),
        Err(error) if !error.is_rejection() && !is_silence(&error) => None,
        _ => {
            *usual.legacy_refused_at.lock() = Some(Instant::now());
            links.remove(&client);
            None
        }
    }
}

/// As [`find`], unless the server has `tool` only in the modern era.
pub(crate) async fn find_with_tool(
    links: &Links,
    usual: &McpClient,
    requester: &Requester,
    tool: &Tool,
) -> Option<Arc<McpClient>> {
    let client = find(links, usual, requester).await?;
    let listed = client.lists.get(ListKind::Tools, client.connection.source.max_list_ttl).await.ok()?;
    let has_tool = listed.tools()?.tools().iter().any(|own| own.id == tool.id);
    if has_tool { Some(client) } else { None }
}

/// Whether a request for a prompt or a resource that failed so in the legacy session may succeed in the modern era.
pub(crate) fn leaves_read_to_modern_era(error: &McpError) -> bool {
    let not_found = [rpc_code::RESOURCE_NOT_FOUND, rpc_code::INVALID_PARAMS, rpc_code::METHOD_NOT_FOUND];
    matches!(error, McpError::Handshake(_))
        || may_be_unsendable_question(error)
        || error.rpc_code().is_some_and(|code| not_found.contains(&code))
}

/// Whether the tool says that running it twice does no harm.
pub(crate) fn is_repeatable(tool: &Tool) -> bool {
    tool.is_read_only() || tool.annotations.get("idempotentHint").is_some_and(|hint| *hint == true)
}

/// The Python SDK says this when a handler returns `input_required` in a legacy session, but also when one has done its
/// work and returns anything else that is not valid.
pub(crate) fn may_be_unsendable_question(error: &McpError) -> bool {
    let McpError::Rpc(error) = error else { return false };
    error["code"] == rpc_code::INTERNAL_ERROR && error["message"] == "Handler returned an invalid result"
}

fn is_silence(error: &McpError) -> bool {
    matches!(error, McpError::Handshake(cause) if matches!(**cause, McpError::Transport(Failure::TimedOut(_))))
}

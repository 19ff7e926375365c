//! `tools/list`, from definitions that were serialized at load.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use fixedbitset::FixedBitSet;
use futures_util::future::join_all;
use serde_json::Value;
use toolgate_core::Caller;

use super::Exchange;
use crate::mcp::{Request, ResultWriter, Revision, RpcError};
use crate::policy::View;
use crate::state::Server;

/// How long a listing waits for an upstream MCP server before it does without.
pub(super) const UPSTREAM_PATIENCE: Duration = Duration::from_secs(3);

impl Exchange {
    /// The server with its upstream MCP servers' tools listed afresh. For a call, that is done only if `tool` is not
    /// known, and only where it could be. An upstream that does not answer keeps the tools that it had.
    pub(super) async fn with_fresh_tools(&self, tool: Option<&str>) -> Arc<Server> {
        let caller = self.caller.as_ref();
        if let Some(known) =
            tool.map(|name| (self.server.for_caller(caller), name)).filter(|(it, name)| it.find(name).is_some())
        {
            return known.0;
        }
        // A name that is not known may be new, but does not cause a fetch more than once a second.
        let good_for = Duration::from_secs(tool.is_some().into());
        let relays = self.server.changing().filter(|(prefix, _)| tool.is_none_or(|name| name.starts_with(prefix)));
        join_all(relays.map(|(_, relay)| {
            let is_first = relay.tool_listing() == toolgate_core::handler::ToolListing::PerCaller
                && relay.tools_for(caller).is_none();
            let patience = if is_first { self.settings.limits.upstream_time.0 } else { UPSTREAM_PATIENCE };
            tokio::time::timeout(patience, relay.refresh_tools(caller, good_for))
        }))
        .await;
        self.server.for_caller(caller)
    }

    /// The server with the tools that are known, once each upstream has been asked for this caller's.
    pub async fn with_known_tools(&self) -> Arc<Server> {
        match self.server.changing().any(|(_, relay)| {
            relay.tool_listing() == toolgate_core::handler::ToolListing::PerCaller
                && relay.tools_for(self.caller.as_ref()).is_none()
        }) && self.caller.is_some()
        {
            true => self.with_fresh_tools(None).await,
            false => self.server.for_caller(self.caller.as_ref()),
        }
    }

    pub(super) async fn list_tools(
        &self,
        request: &Request,
        mut result: ResultWriter,
        revision: Revision,
    ) -> Result<ResultWriter, RpcError> {
        let server = if self.server.changing().next().is_some() {
            Box::pin(self.with_fresh_tools(None)).await
        } else {
            self.server.clone()
        };
        let shown = |view| (view, listed(&server, view, self.caller.as_deref()));
        let mut parts: Vec<(&View, FixedBitSet)> = server.sources.iter().map(|source| shown(&source.view)).collect();
        skip_to_cursor(&mut parts, &request.param("cursor")).ok_or_else(RpcError::invalid_cursor)?;
        let next_cursor = server.profile.page_size.and_then(|size| keep_one_page(&mut parts, size));
        let (tools, mut separator) = (result.member("tools").raw("["), "");
        if server.profile.search.is_some() && request.param("cursor").is_null() {
            tools.shared(&super::search::LISTING);
            separator = ",";
        }
        for (view, visible) in parts.into_iter().filter(|(_, visible)| !visible.is_clear()) {
            let joined = self.gateway.listings.joined(&view.catalogue, visible, revision.output_form());
            tools.raw(std::mem::replace(&mut separator, ",")).shared(&joined);
        }
        tools.raw("]");
        if let Some(cursor) = next_cursor {
            result.member("nextCursor").string(&cursor);
        }
        Ok(result.cacheable(self.caller.is_some()))
    }
}

fn listed(server: &Server, view: &View, caller: Option<&Caller>) -> FixedBitSet {
    let visible = || server.profile.policy.visible(view, caller);
    match server.profile.search.as_ref().map(|search| search.pinned) {
        None => visible(),
        Some(None) => FixedBitSet::new(),
        Some(pinned) => &visible() & view.selected(pinned),
    }
}

/// A cursor is the name of the last tool that was shown, so any replica can go on from it.
fn skip_to_cursor(parts: &mut [(&View, FixedBitSet)], cursor: &Value) -> Option<()> {
    if cursor.is_null() {
        return Some(());
    }
    let name = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(cursor.as_str()?).ok()?).ok()?;
    for (view, visible) in parts {
        // A tool that the caller does not see is no more a cursor than one that is not there.
        if let Some(target) = view.find(&name).filter(|target| visible.contains(target.position)) {
            visible.remove_range(..target.position + 1);
            return Some(());
        }
        visible.clear();
    }
    None
}

/// Returns the next page's cursor, if there is more.
fn keep_one_page(parts: &mut [(&View, FixedBitSet)], size: usize) -> Option<String> {
    let (index, last) = {
        let mut all = parts
            .iter()
            .enumerate()
            .flat_map(|(index, (_, visible))| visible.ones().map(move |position| (index, position)));
        all.nth(size - 1).filter(|_| all.next().is_some())?
    };
    parts[index].1.remove_range(last + 1..);
    parts[index + 1..].iter_mut().for_each(|(_, visible)| visible.clear());
    Some(BASE64_URL_SAFE_NO_PAD.encode(parts[index].0.catalogue.name(last)))
}

/// Changes when the caller's listing does.
pub(super) fn fingerprint(server: &Server, caller: Option<&Caller>) -> u64 {
    let of_source = |view: &View| view.catalogue.fingerprint(listed(server, view, caller).ones());
    server.sources.iter().fold(0, |so_far, source| so_far.wrapping_add(of_source(&source.view)))
}

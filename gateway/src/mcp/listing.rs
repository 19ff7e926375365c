//! `tools/list`, from definitions that were serialized at load.

use std::hash::BuildHasher;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use foldhash::quality::FixedState;
use serde_json::Value;
use toolgate_core::tool::OutputForm;
use toolgate_core::{Caller, Revision};

use super::envelope::Request;
use super::error::RpcError;
use super::exchange::Exchange;
use super::render::{Answer, CacheScope, ResultWriter};
use crate::call::filter::{self, ListedTools};
use crate::state::Server;

pub(super) async fn list_tools(exchange: &Exchange, request: &Request, revision: Revision) -> Result<Answer, RpcError> {
    let context = &exchange.context;
    let server = if context.server.changing_sources().next().is_some() {
        Box::pin(context.server_listed_afresh()).await
    } else {
        context.server.clone()
    };
    let mut parts: Vec<ListedTools<'_>> = filter::tools(&server, context.caller()).into_inner().collect();
    let cursor = request.param("cursor");
    if !cursor.is_null() {
        skip_past(&mut parts, &name_in(&cursor).ok_or_else(RpcError::invalid_cursor)?)?;
    }
    let next_cursor = server.profile.page_size.and_then(|size| keep_one_page(&mut parts, size));

    let mut result = ResultWriter::new(request.id.as_ref(), revision);
    let definitions = result.member("tools").raw("[");
    let mut separator = "";
    if cursor.is_null()
        && let Some(search_tools) = filter::search_tools(&server, context.caller()).into_inner()
    {
        definitions.shared(&search_tools.into());
        separator = ",";
    }
    for part in parts.into_iter().filter(|part| !part.tools.is_clear()) {
        let listings = &context.gateway.listings;
        let form = filter::listed_form(&server, context.caller(), revision.output_form());
        let joined = match part.definitions_with_links_dropped(form) {
            Some(text) if text.is_empty() => continue,
            Some(text) => text.into(),
            None => listings.joined(&part.view.catalogue, part.tools, form, &server.profile.id, context.caller()),
        };
        definitions.raw(separator).shared(&joined);
        separator = ",";
    }
    definitions.raw("]");
    if let Some(cursor) = next_cursor {
        result.member("nextCursor").string(&cursor);
    }
    // A client that does not listen for changes would go on showing only the tool for connecting.
    let ttl =
        if server.sources.iter().any(|source| source.awaits_connection()) { Duration::ZERO } else { Duration::MAX };
    Ok(result.cacheable_for(ttl, CacheScope::of_caller(context.caller())).complete())
}

/// Changes when the caller's listing does.
pub(super) fn fingerprint(server: &Server, caller: Option<&Caller>) -> u64 {
    let parts = filter::tools(server, caller).into_inner();
    let form = filter::listed_form(server, caller, OutputForm::Any);
    let of_search_tools = FixedState::default().hash_one((filter::search_tools(server, caller).into_inner(), form));
    let of_part = |part: ListedTools<'_>| {
        let catalogue = &part.view.catalogue;
        catalogue.fingerprint(part.tools.ones()) ^ catalogue.fingerprint(part.unlinked.ones()).rotate_left(1)
    };
    parts.map(of_part).fold(of_search_tools, u64::wrapping_add)
}

/// A cursor is the name of the last tool that was shown, so any replica can go on from it.
fn name_in(cursor: &Value) -> Option<String> {
    String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(cursor.as_str()?).ok()?).ok()
}

fn skip_past(parts: &mut [ListedTools<'_>], name: &str) -> Result<(), RpcError> {
    for part in parts {
        // A tool that the caller does not see is refused as a cursor, like one that is not there.
        if let Some(tool) = part.view.find(name)
            && part.tools.contains(tool.position)
        {
            part.tools.remove_range(..tool.position + 1);
            return Ok(());
        }
        part.tools.clear();
    }
    Err(RpcError::invalid_cursor())
}

/// Returns the next page's cursor, if there is more.
fn keep_one_page(parts: &mut [ListedTools<'_>], size: usize) -> Option<String> {
    let mut cursor = None;
    let mut has_more = false;
    let mut room = size;
    for part in parts {
        let count = part.tools.count_ones(..);
        has_more |= count > room;
        if room == 0 {
            part.tools.clear();
        } else if let Some(last) = part.tools.ones().nth(room - 1) {
            part.tools.remove_range(last + 1..);
            cursor = Some(BASE64_URL_SAFE_NO_PAD.encode(part.view.catalogue.name(last)));
        }
        room = room.saturating_sub(count);
    }
    if has_more { cursor } else { None }
}

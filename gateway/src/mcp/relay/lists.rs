//! What a server offers one caller besides tools.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::Value;
use tokio::time::timeout;
use toolgate_core::Revision;
use toolgate_core::json::JsonText;
use toolgate_core::lists::{Item, ListKind};

use crate::call::{CallContext, UPSTREAM_LIST_TIMEOUT, filter};
use crate::mcp::envelope::Request;
use crate::mcp::error::RpcError;
use crate::mcp::exchange::Exchange;
use crate::mcp::render::{Answer, CacheScope, ResultWriter};
use crate::policy::Feature;

/// Other tasks get to run after this much of a long list.
const BYTES_PER_TURN: usize = 64 << 10;

#[derive(Clone, Copy, Default)]
pub struct Offered {
    pub prompts: bool,
    pub resources: bool,
    pub subscriptions: bool,
    pub completions: bool,
    pub apps: bool,
    /// A source did not answer, and may have more.
    pub is_uncertain: bool,
}

/// Whether the caller may use the prompt or resource `name`. Without a name, whether there could be any such.
pub fn grants(context: &CallContext, feature: Feature, name: Option<&str>) -> bool {
    context.server.prompts_and_resources().next().is_some() && context.server.grants(feature, name, context.caller())
}

pub async fn offered(context: &CallContext) -> Offered {
    offered_within(context, UPSTREAM_LIST_TIMEOUT).await
}

/// What is offered by the sources that answer within `wait`.
pub async fn offered_within(context: &CallContext, wait: Duration) -> Offered {
    let mut offered = Offered::default();
    let grants_prompts = grants(context, Feature::Prompts, None);
    let grants_resources = grants(context, Feature::Resources, None);
    if !grants_prompts && !grants_resources {
        return offered;
    }
    let sources = context.server.prompts_and_resources();
    let asked = sources.map(|(_, source)| timeout(wait, source.capabilities(context.caller.as_ref())));
    for answer in join_all(asked.collect::<Vec<_>>()).await {
        let Ok(Some(capabilities)) = answer else {
            offered.is_uncertain = true;
            continue;
        };
        offered.prompts |= grants_prompts && capabilities.prompts;
        offered.resources |= grants_resources && capabilities.resources;
        offered.subscriptions |= grants_resources && capabilities.subscriptions;
        offered.completions |= capabilities.completions;
        offered.apps |= grants_resources && capabilities.apps;
    }
    // Before 2025-03-26 there was no capability for completions, and some servers still leave it out.
    offered.completions |= offered.prompts;
    offered
}

/// One page with the items of every source that answers.
pub async fn list(
    exchange: &Exchange,
    kind: ListKind,
    request: &Request,
    revision: Revision,
) -> Result<Answer, RpcError> {
    let context = &exchange.context;
    check_offered(context, kind, revision).await?;
    if !request.param("cursor").is_null() {
        return Err(RpcError::invalid_cursor());
    }
    let sources: Vec<_> = context.server.prompts_and_resources().collect();
    let mut asked = Vec::new();
    for (_, source) in &sources {
        asked.push(timeout(UPSTREAM_LIST_TIMEOUT, source.list(kind, context.caller.as_ref(), Duration::ZERO)));
    }
    let mut items = Vec::new();
    let mut names = foldhash::HashSet::default();
    let mut bytes_in_turn = 0;
    let mut ttl = Duration::MAX;
    let mut scope = CacheScope::of_caller(context.caller());
    for (answer, (prefix, _)) in join_all(asked).await.into_iter().zip(sources) {
        let Ok(Ok(list)) = answer else {
            ttl = Duration::ZERO;
            continue;
        };
        ttl = ttl.min(list.ttl);
        if list.is_private {
            scope = CacheScope::Private;
        }
        for item in &list.items {
            bytes_in_turn += item.definition.bytes().len();
            if bytes_in_turn > BYTES_PER_TURN {
                bytes_in_turn = 0;
                tokio::task::yield_now().await;
            }
            let item =
                if kind == ListKind::Prompts && !prefix.is_empty() { prefixed(item, prefix) } else { item.clone() };
            if names.insert(item.name.clone()) {
                items.push(item);
            }
        }
    }
    let mut result = ResultWriter::new(request.id.as_ref(), revision);
    let array = result.member(kind.key()).raw("[");
    let mut separator = "";
    for item in filter::list(context, kind, items).await.into_inner() {
        array.raw(separator).shared(item.definition.bytes());
        separator = ",";
    }
    array.raw("]");
    Ok(result.cacheable_for(ttl, scope).complete())
}

fn prefixed(prompt: &Item, prefix: &str) -> Item {
    let name = format!("{prefix}{}", prompt.name);
    let mut definition: Value = serde_json::from_slice(prompt.definition.bytes()).unwrap_or_default();
    if let Some(own_name) = definition.get_mut("name") {
        *own_name = name.as_str().into();
    }
    Item { name, definition: JsonText::from(&definition) }
}

async fn check_offered(context: &CallContext, kind: ListKind, revision: Revision) -> Result<(), RpcError> {
    let offered = offered(context).await;
    let (feature, is_offered) = match kind {
        ListKind::Prompts => (Feature::Prompts, offered.prompts),
        _ => (Feature::Resources, offered.resources),
    };
    if is_offered {
        Ok(())
    } else if offered.is_uncertain && grants(context, feature, None) {
        Err(RpcError::internal("An MCP server behind the gateway does not answer; try again later"))
    } else {
        Err(RpcError::unknown_method(kind.method(), revision))
    }
}

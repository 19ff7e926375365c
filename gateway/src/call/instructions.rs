//! The instructions that one caller gets: the server's own, and those of the sources of which they see anything.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::timeout;
use toolgate_core::json::excerpt;
use toolgate_core::lists::ListKind;

use super::context::{CallContext, UPSTREAM_LIST_TIMEOUT};
use super::overview::overview;
use crate::policy::Feature;
use crate::state::{SEARCH_TOOLS, ServedSource};

/// The sources share this equally, so that none crowds out another.
const MAX_PASSED_BYTES: usize = 16 << 10;
/// Any list that was fetched lately will do to tell whether the caller sees something.
const MAX_LIST_AGE: Duration = Duration::from_secs(60);

pub struct Instructions {
    pub text: Option<String>,
    /// A source has not answered yet, and may have more.
    pub is_uncertain: bool,
}

pub(super) async fn for_caller(context: &CallContext) -> Instructions {
    let profile = &context.server.profile;
    let has_overview = profile.search.is_some() && profile.instructions.is_none();
    let is_wanted = |source: &ServedSource| has_overview || source.passes_instructions();
    if !context.server.sources.iter().any(is_wanted) {
        return Instructions { text: profile.instructions.clone(), is_uncertain: false };
    }
    let server = context.server_listed_briefly(is_wanted).await;
    let mut sections = Vec::from_iter(profile.instructions.clone());
    if has_overview {
        let [search, describe, ..] = SEARCH_TOOLS;
        let about = overview(&server, context.caller());
        sections.push(format!("Find this server's tools with {search}, and read one with {describe}.{about}"));
    }

    let passing = server.sources.iter().filter(|source| source.passes_instructions());
    let with_text: Vec<_> = passing.filter_map(|source| Some((source, text_of(source)?))).collect();
    let are_seen = join_all(with_text.iter().map(|(source, _)| is_seen(context, source)).collect::<Vec<_>>()).await;
    let seen: Vec<_> = with_text.into_iter().zip(are_seen).filter(|(_, is_seen)| *is_seen).collect();
    let share = MAX_PASSED_BYTES / seen.len().max(1);
    for ((source, text), _) in seen {
        // The source does not know of the prefix, and names its tools without it.
        let section = match source.prefix() {
            "" => text,
            prefix => format!("About the tools whose names begin with `{prefix}`:\n{text}"),
        };
        sections.push(excerpt(&section, share).into_owned());
    }
    Instructions {
        text: if sections.is_empty() { None } else { Some(sections.join("\n\n")) },
        is_uncertain: server.sources.iter().any(|source| is_wanted(source) && source.tools.is_none()),
    }
}

fn text_of(source: &ServedSource) -> Option<String> {
    let about = source.tools.as_ref()?.about();
    // An MCP server's instructions stand by themselves, while a spec's description goes with its title.
    let title = if source.handler.prompts_and_resources().is_some() { "" } else { &about.title };
    let text = format!("{title}\n{}", about.instructions).trim().to_owned();
    if text.is_empty() { None } else { Some(text) }
}

/// Whether the caller sees any tool, prompt or resource of `source`.
async fn is_seen(context: &CallContext, source: &ServedSource) -> bool {
    let server = &context.server;
    if !server.visible(&source.view, context.caller()).is_clear() {
        return true;
    }
    let Some(lists) = source.handler.prompts_and_resources() else { return false };
    let grants_any = async |kind, feature, prefix: &str| {
        if !server.grants(feature, None, context.caller()) {
            return false;
        }
        let listing = timeout(UPSTREAM_LIST_TIMEOUT, lists.list(kind, context.caller.as_ref(), MAX_LIST_AGE));
        let Ok(Ok(list)) = listing.await else { return false };
        list.items.iter().any(|item| server.grants(feature, Some(&format!("{prefix}{}", item.name)), context.caller()))
    };
    let (prompts, resources, templates) = tokio::join!(
        grants_any(ListKind::Prompts, Feature::Prompts, source.prefix()),
        grants_any(ListKind::Resources, Feature::Resources, ""),
        grants_any(ListKind::Templates, Feature::Resources, ""),
    );
    prompts || resources || templates
}

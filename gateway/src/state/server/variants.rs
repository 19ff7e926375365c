//! Building and caching a server with the tools that its upstreams list later, or to one caller.

use std::sync::Arc;
use std::time::Duration;

use toolgate_core::handler::ToolListing;
use toolgate_core::settings::ConfigError;
use toolgate_core::{Caller, ToolSet};

use super::Server;
use crate::policy::Review;
use crate::state::source::{ServedSource, Source};

/// How many variants of one server are kept built.
const MAX_VARIANTS: usize = 64;
/// Whoever holds the variants for longer is building one.
const LONGEST_LOOKUP: Duration = Duration::from_micros(100);

/// The same server with tools that its sources have listed since it was built, or for one caller.
pub(super) struct Variant {
    tool_set_ids: Vec<Option<u64>>,
    /// `None` if these tools were refused.
    server: Option<Arc<Server>>,
    /// Whether some of its tools are restricted for what other listings had.
    has_doubts: bool,
}

impl Server {
    /// The server with the tools that its sources last listed for `caller`. Where [`Server::new`] refuses those, it
    /// has the last good ones.
    pub fn for_caller(self: &Arc<Self>, caller: Option<&Arc<Caller>>) -> Arc<Self> {
        self.with_latest_tools(&[ToolListing::Changing, ToolListing::PerCaller], caller)
            .or_else(|| self.with_latest_tools(&[ToolListing::PerCaller], caller))
            .unwrap_or_else(|| self.clone())
    }

    /// What [`Server::for_caller`] gives, if that takes no building.
    pub fn built_for_caller(self: &Arc<Self>, caller: Option<&Arc<Caller>>) -> Option<Arc<Self>> {
        let (_, tool_set_ids) = self.latest_tools(&[ToolListing::Changing, ToolListing::PerCaller], caller);
        if self.has_tools(&tool_set_ids) {
            return Some(self.clone());
        }
        let variants = self.variants.try_lock_for(LONGEST_LOOKUP)?;
        variants.iter().find(|variant| variant.tool_set_ids == tool_set_ids)?.server.clone()
    }

    /// The tools of each source, and their ids. Only the sources with one of `listings` get their latest ones.
    fn latest_tools(
        &self,
        listings: &[ToolListing],
        caller: Option<&Arc<Caller>>,
    ) -> (Vec<Option<Arc<ToolSet>>>, Vec<Option<u64>>) {
        let mut tool_sets = Vec::with_capacity(self.sources.len());
        for ServedSource { source, .. } in &self.sources {
            let is_chosen = listings.contains(&source.handler.tool_listing());
            let latest = if is_chosen { source.handler.tools_for(caller) } else { None };
            tool_sets.push(latest.or_else(|| source.tools.clone()));
        }
        let tool_set_ids = tool_sets.iter().map(|set| set.as_ref().map(|set| set.id())).collect();
        (tool_sets, tool_set_ids)
    }

    fn has_tools(&self, tool_set_ids: &[Option<u64>]) -> bool {
        self.sources.iter().map(|source| source.tool_set_id()).eq(tool_set_ids.iter().copied())
    }

    fn with_latest_tools(
        self: &Arc<Self>,
        listings: &[ToolListing],
        caller: Option<&Arc<Caller>>,
    ) -> Option<Arc<Self>> {
        let (tool_sets, tool_set_ids) = self.latest_tools(listings, caller);
        if self.has_tools(&tool_set_ids) {
            return Some(self.clone());
        }
        let mut variants = self.variants.lock();
        if let Some(variant) = variants.iter().find(|variant| variant.tool_set_ids == tool_set_ids) {
            return variant.server.clone();
        }
        let mut variant = Variant { tool_set_ids, server: None, has_doubts: false };
        let id = &*self.profile.id;
        match self.with_tools(tool_sets) {
            Ok(mut server) => {
                let review = server.review_listings();
                if review.has_news {
                    variants.retain(|variant| !variant.has_doubts);
                }
                for warning in server.warnings.iter().chain(&review.doubts) {
                    if !self.warnings.contains(warning) {
                        tracing::warn!(server = id, "{warning}");
                    }
                }
                variant.has_doubts = !review.doubts.is_empty();
                variant.server = Some(Arc::new(server));
            }
            Err(error) => tracing::error!(server = id, "an upstream's new tools are not served: {error}"),
        }
        let server = variant.server.clone();
        variants.retain(|variant| variant.server.as_ref().is_none_or(|server| !self.has_outlived(server)));
        variants.truncate(MAX_VARIANTS - 1);
        variants.push_front(variant);
        server
    }

    /// Whether `variant` keeps tools alive that no longer count against the cache of lists.
    fn has_outlived(&self, variant: &Self) -> bool {
        variant.sources.iter().zip(&self.sources).any(|(source, own)| {
            source.tool_set_id() != own.tool_set_id()
                && source.source.tools.as_ref().is_some_and(|set| set.is_retired())
        })
    }

    fn with_tools(&self, tool_sets: Vec<Option<Arc<ToolSet>>>) -> Result<Self, ConfigError> {
        let sources =
            self.sources.iter().zip(tool_sets).map(|(source, tools)| Source { tools, ..source.source.clone() });
        let mut server = Self::new(self.profile.clone(), sources.collect())?;
        for (position, old) in self.sources.iter().enumerate() {
            server.check_keeps_protections(position, &old.bound_tools())?;
            server.sources[position].seen.clone_from(&old.seen);
        }
        if let Some(rules) = &self.top_level_rules {
            server.set_top_level_rules(rules);
        }
        Ok(server)
    }

    /// Compares the tools that were listed for one caller with all that their sources have listed so far.
    fn review_listings(&mut self) -> Review {
        let mut whole = Review::default();
        for source in &mut self.sources {
            let Some(seen) = source.seen.as_ref().filter(|_| !source.view.is_for_connecting) else { continue };
            let bound = source.bound_tools();
            let review = seen.lock().review(&self.profile.policy, &bound, &mut source.view);
            whole.doubts.extend(review.doubts);
            whole.has_news |= review.has_news;
        }
        whole
    }
}

//! Choosing the sources that a request for a prompt or a resource goes to, so that the others do not learn of it.

use std::time::Duration;

use futures_util::future::join_all;
use toolgate_core::lists::{ListKind, PromptsAndResources};

use crate::call::{CallContext, UPSTREAM_LIST_TIMEOUT};
use crate::policy::Feature;

/// A name that is not known may be new, but does not cause a fetch more often than this.
const LIST_MAX_AGE: Duration = Duration::from_secs(1);

pub struct Candidate<'a> {
    /// Among the server's sources that have prompts and resources.
    pub position: usize,
    pub source: &'a dyn PromptsAndResources,
    /// The prompt or resource, as the source knows it.
    pub name: &'a str,
}

/// What a source's lists say of a prompt or resource, from the least promising up.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    Absent,
    Possible,
    FitsTemplate,
    Listed,
}

/// The sources that are most likely to have `target`.
pub async fn candidates<'a>(context: &'a CallContext, feature: Feature, target: &'a str) -> Vec<Candidate<'a>> {
    let mut possible = Vec::new();
    for (position, (prefix, source)) in context.server.prompts_and_resources().enumerate() {
        let name = match feature {
            Feature::Prompts => target.strip_prefix(prefix),
            Feature::Resources => Some(target),
        };
        if let Some(name) = name {
            possible.push(Candidate { position, source, name });
        }
    }
    if feature == Feature::Resources && possible.len() == 1 {
        return possible;
    }
    if feature == Feature::Resources && target.starts_with("ui://") {
        let linking = sources_linking_to(context, target).await;
        if !linking.is_empty() {
            possible.retain(|candidate| linking.contains(&candidate.position));
            return possible;
        }
    }
    let asked: Vec<_> = possible.iter().map(|candidate| candidate.evidence(context, feature)).collect();
    let evidence = join_all(asked).await;
    let best = evidence.iter().copied().fold(Evidence::Possible, Ord::max);
    possible.into_iter().zip(evidence).filter(|(_, own)| *own == best).map(|(candidate, _)| candidate).collect()
}

/// The positions of the sources that have a tool with this app, which they need not list as a resource.
async fn sources_linking_to(context: &CallContext, uri: &str) -> Vec<usize> {
    let server = context.server_listed_once().await;
    let mut positions = Vec::new();
    let sources = server.sources.iter().filter(|source| source.handler.prompts_and_resources().is_some());
    for (position, source) in sources.enumerate().filter(|(_, source)| source.has_apps()) {
        if source.view.catalogue.served().any(|(_, tool)| tool.app_links().any(|link| link == uri)) {
            positions.push(position);
        }
    }
    positions
}

impl Candidate<'_> {
    async fn evidence(&self, context: &CallContext, feature: Feature) -> Evidence {
        if feature == Feature::Prompts {
            return match self.is_on_list(context, ListKind::Prompts).await {
                Some(true) => Evidence::Listed,
                Some(false) => Evidence::Absent,
                None => Evidence::Possible,
            };
        }
        // A source can have resources that it does not list.
        match tokio::join!(self.is_on_list(context, ListKind::Resources), self.is_on_list(context, ListKind::Templates))
        {
            (Some(true), _) => Evidence::Listed,
            (_, Some(true)) => Evidence::FitsTemplate,
            _ => Evidence::Possible,
        }
    }

    /// `None` if the source does not give its list in time.
    async fn is_on_list(&self, context: &CallContext, kind: ListKind) -> Option<bool> {
        let list = self.source.list(kind, context.caller.as_ref(), LIST_MAX_AGE);
        let list = tokio::time::timeout(UPSTREAM_LIST_TIMEOUT, list).await.ok()?.ok()?;
        let mut names = list.items.iter().map(|item| item.name.as_str());
        Some(names.any(|listed| match kind {
            ListKind::Templates => self.name.starts_with(listed.split('{').next().unwrap_or_default()),
            _ => self.name == listed,
        }))
    }
}

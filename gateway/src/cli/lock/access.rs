//! Which callers of a test suite gain or lose a tool by a change, with today's rules on both sides.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use toolgate_core::{Caller, ToolSet};

use crate::catalogue::lock::{LockedSources, LockedTools};
use crate::catalogue::{Catalogue, Choice, Curation};
use crate::cli::test::Suite;
use crate::identity::{Credentials, VerifiedTokens};
use crate::policy::{SpecScopes, View};
use crate::state::Server;

pub(super) struct AccessReport {
    suite: Suite,
    tokens: VerifiedTokens,
    /// The key is the address of the locked tools, so that what tenants share is rebuilt once.
    rebuilt: HashMap<usize, Arc<ToolSet>>,
}

impl AccessReport {
    pub fn new(suite: Suite) -> Self {
        Self { suite, tokens: VerifiedTokens::default(), rebuilt: HashMap::default() }
    }

    pub async fn describe_server(
        &mut self,
        server: &Server,
        before: &LockedSources,
        after: &LockedSources,
    ) -> Vec<String> {
        let old_views = self.views(server, before);
        let new_views = self.views(server, after);
        let mut lines = Vec::new();
        for (name, claims) in &self.suite.callers {
            let credentials = Credentials::Claims(claims.clone().into());
            let Ok(caller) = credentials.admit(server.profile.guard.as_ref(), &self.tokens).await else { continue };
            let old = visible_names(server, &old_views, caller.as_deref());
            let new = visible_names(server, &new_views, caller.as_deref());
            for (verb, tools) in [("gains", new.difference(&old)), ("loses", old.difference(&new))] {
                let tools: Vec<&str> = tools.map(String::as_str).collect();
                if !tools.is_empty() {
                    lines.push(format!("{name} {verb}: {}", tools.join(", ")));
                }
            }
        }
        lines
    }

    /// The views that the server would have if it served `sources`.
    fn views(&mut self, server: &Server, sources: &LockedSources) -> Vec<View> {
        let mut views = Vec::new();
        for (name, source) in sources {
            let address = Arc::as_ptr(&source.tools).addr();
            let tools = self.rebuilt.entry(address).or_insert_with(|| Arc::new(rebuild(&source.tools)));
            let choice = Choice { source: name.clone(), prefix: source.prefix.clone(), ..Choice::default() };
            let Ok(catalogue) = Catalogue::new(tools, &Curation::default(), &choice) else { continue };
            let served = server.sources.iter().find(|served| served.choice.source == *name);
            let spec_scopes = served.map_or(SpecScopes::Ignored, |served| served.spec_scopes);
            views.push(server.view_of(catalogue, spec_scopes));
        }
        views
    }
}

fn rebuild(tools: &LockedTools) -> ToolSet {
    ToolSet::new(tools.iter().map(|(name, locked)| locked.to_tool(name)).collect())
}

fn visible_names(server: &Server, views: &[View], caller: Option<&Caller>) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for view in views {
        let visible = server.visible(view, caller);
        names.extend(visible.ones().map(|position| view.catalogue.name(position)));
    }
    names
}

//! One server as it is served: its rules, and its sources' tools with the rules resolved against them.

mod variants;

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use parking_lot::Mutex;
use toolgate_core::handler::ToolListing;
use toolgate_core::lists::PromptsAndResources;
use toolgate_core::settings::{At, ConfigError};
use toolgate_core::{Arguments, Caller};

use self::variants::Variant;
use super::profile::{Profile, SEARCH_TOOLS};
use super::scopes::advertised_scopes;
use super::source::{ServedSource, Source};
use crate::catalogue::{Catalogue, CuratedCatalogue};
use crate::policy::{Completeness, Feature, Hidden, Permit, Refusal, ResolvedTool, SpecScopes, TopLevelRules, View};

pub struct Server {
    pub profile: Arc<Profile>,
    pub sources: Box<[ServedSource]>,
    /// The scopes that clients are told to ask for.
    pub scopes: Vec<String>,
    /// Those about held-back tools come first.
    pub warnings: Vec<ConfigError>,
    held_warning_count: usize,
    variants: Mutex<VecDeque<Variant>>,
    top_level_rules: Option<Arc<TopLevelRules>>,
    /// What [`Server::under`] last gave, so that publishing again builds nothing anew.
    under_top_level_rules: Mutex<Option<Arc<Server>>>,
}

/// Whose tools are to be shown.
#[derive(Clone, Copy)]
pub enum Viewer<'a> {
    /// Sees all that are served.
    Operator,
    /// Sees those that the rules grant. An anonymous server has no caller.
    Caller(Option<&'a Caller>),
}

impl Server {
    /// Fails where names collide, or where a protection no longer finds what it protects.
    pub fn new(profile: Arc<Profile>, sources: Vec<Source>) -> Result<Self, ConfigError> {
        let mut served = Vec::with_capacity(sources.len());
        let mut held_warnings = Vec::new();
        let mut warnings = Vec::new();
        for (position, source) in sources.into_iter().enumerate() {
            let mut own_warnings = Vec::new();
            let source = ServedSource::new(source, &profile.policy, &mut own_warnings).at(position).at("sources")?;
            check_names(&source.view.catalogue, &served).at(position).at("sources")?;
            warnings.extend(own_warnings.into_iter().map(|warning| warning.at(position).at("sources")));
            if let Some(warning) = source.held_warning() {
                held_warnings.push(warning.at(position).at("sources"));
            }
            served.push(source);
        }
        if profile.search.is_some() {
            check_search_tool_names(&served)?;
            // They are cached. They are found now, so that no request has to.
            for source in &served {
                source.view.catalogue.tool_set().topics();
            }
        }
        let views: Vec<&View> = served.iter().map(|source| &source.view).collect();
        warnings.extend(profile.policy.check_coverage(&views)?);
        warnings.extend(selector_warnings(&profile, &views));
        if served.iter().all(|source| source.handler.prompts_and_resources().is_none()) {
            warnings.extend(profile.policy.warnings_without_features());
        }
        let scopes = advertised_scopes(&profile, &served, &mut warnings);
        let held_warning_count = held_warnings.len();
        warnings.splice(..0, held_warnings);
        Ok(Self {
            profile,
            sources: served.into(),
            scopes,
            warnings,
            held_warning_count,
            variants: Mutex::default(),
            top_level_rules: None,
            under_top_level_rules: Mutex::default(),
        })
    }

    /// The same tools under other rules, without the sources at the positions `withdrawn`. The rules need not match
    /// any tool, so they must only add to the present ones.
    pub fn restricted(&self, profile: Arc<Profile>, withdrawn: &[usize]) -> Self {
        let kept = self.sources.iter().enumerate().filter(|(position, _)| !withdrawn.contains(position));
        let under_profile = |old: &ServedSource| ServedSource {
            seen: old.seen.clone(),
            ..ServedSource::under(&profile.policy, old.source.clone(), old.view.catalogue.clone())
        };
        let sources: Box<[ServedSource]> = kept.map(|(_, source)| under_profile(source)).collect();
        let scopes = advertised_scopes(&profile, &sources, &mut Vec::new());
        self.with_parts(profile, sources, scopes)
    }

    fn with_parts(&self, profile: Arc<Profile>, sources: Box<[ServedSource]>, scopes: Vec<String>) -> Self {
        Self {
            profile,
            sources,
            scopes,
            warnings: self.warnings.clone(),
            held_warning_count: self.held_warning_count,
            variants: Mutex::default(),
            top_level_rules: None,
            under_top_level_rules: Mutex::default(),
        }
    }

    /// The server with the main file's `deny` rules added. This cannot fail, so they reach a stale server too.
    pub fn under(self: &Arc<Self>, rules: &Arc<TopLevelRules>) -> Arc<Self> {
        let mut latest = self.under_top_level_rules.lock();
        if rules.is_empty() {
            *latest = None;
            return self.clone();
        }
        if let Some(server) = &*latest
            && server.top_level_rules.as_ref().is_some_and(|own| Arc::ptr_eq(own, rules))
        {
            return server.clone();
        }
        let mut server = self.with_parts(self.profile.clone(), self.sources.clone(), self.scopes.clone());
        server.set_top_level_rules(rules);
        latest.insert(server.into()).clone()
    }

    fn set_top_level_rules(&mut self, rules: &Arc<TopLevelRules>) {
        for source in &mut self.sources {
            rules.resolve(&mut source.view);
        }
        self.top_level_rules = Some(rules.clone());
    }

    pub fn has_rules_of(&self, other: &Self) -> bool {
        let top_level = |server: &Self| server.top_level_rules.as_ref().map(Arc::as_ptr);
        Arc::ptr_eq(&self.profile, &other.profile) && top_level(self) == top_level(other)
    }

    /// The view that the server would have of other tools than its own.
    pub fn view_of(&self, catalogue: Arc<Catalogue>, spec_scopes: SpecScopes) -> View {
        let mut view = self.profile.policy.view(catalogue, spec_scopes, Completeness::Complete);
        if let Some(rules) = &self.top_level_rules {
            rules.resolve(&mut view);
        }
        view
    }

    /// The positions of the tools of `view` that `caller` sees.
    pub fn visible(&self, view: &View, caller: Option<&Caller>) -> FixedBitSet {
        let mut visible = self.profile.policy.visible(view, caller);
        if let Some(rules) = &self.top_level_rules {
            rules.hide(&mut visible, view, caller);
        }
        visible
    }

    /// Like [`Server::visible`], without the tools that are only for apps.
    pub fn visible_to_model(&self, source: &ServedSource, caller: Option<&Caller>) -> FixedBitSet {
        let mut visible = self.visible(&source.view, caller);
        if source.has_apps() {
            for (position, _) in source.view.catalogue.served().filter(|(_, tool)| !tool.is_for_model()) {
                visible.remove(position);
            }
        }
        visible
    }

    /// Says why `caller` does not see `tool`, which is one of this server's.
    pub fn check_visible(&self, tool: ResolvedTool<'_>, caller: Option<&Caller>) -> Result<(), Hidden> {
        if let Some(rules) = &self.top_level_rules {
            rules.check_visible(tool, caller)?;
        }
        self.profile.policy.check_visible(tool, caller)
    }

    /// Decides a call of a tool that has passed [`Server::check_visible`].
    pub fn decide(
        &self,
        tool: ResolvedTool<'_>,
        caller: Option<&Caller>,
        arguments: &Arguments,
    ) -> Result<Permit, Refusal> {
        if tool.view.is_for_connecting
            && let Ok(allowed_by) = self.profile.policy.check_may_connect(tool.view, caller)
        {
            return Ok(Permit { allowed_by, confirm_by: None, approve_by: Vec::new() });
        }
        if let Some(rules) = &self.top_level_rules {
            rules.check_call(tool, caller, arguments)?;
        }
        self.profile.policy.decide(tool, caller, arguments)
    }

    /// Whether `caller` may use the prompt or resource `name`. Without a name, whether there could be any such.
    pub fn grants(&self, feature: Feature, name: Option<&str>, caller: Option<&Caller>) -> bool {
        let is_denied = self.top_level_rules.as_ref().is_some_and(|rules| rules.denies(feature, name, caller));
        !is_denied && self.profile.policy.grants(feature, name, caller)
    }

    /// Refuses the tools of the source at `position` if one has lost a binding, an override or a rule that it had `before`.
    pub fn check_keeps_protections(&self, position: usize, before: &CuratedCatalogue) -> Result<(), ConfigError> {
        let Some(source) = self.sources.get(position) else { return Ok(()) };
        source.bound_tools().check_keeps_bindings(before).at(position).at("sources")?;
        source.bound_tools().check_keeps_restrictions(before).at(position).at("sources")?;
        self.profile.policy.check_keeps_rules(&source.view, &before.catalogue)
    }

    pub fn find<'a>(&'a self, name: &'a str) -> Option<(&'a Source, ResolvedTool<'a>)> {
        self.sources.iter().find_map(|source| Some((&source.source, source.view.find(name)?)))
    }

    /// The tool that gives the link, if an unknown `name` can only be meant for a source that is not connected yet.
    pub fn connect_tool_in_place_of<'a>(&'a self, name: &'a str) -> Option<(&'a Source, ResolvedTool<'a>)> {
        let candidates = || self.sources.iter().filter(|source| name.starts_with(source.view.catalogue.prefix()));
        let source = candidates().max_by_key(|source| source.prefix().len())?;
        if !source.awaits_connection() || candidates().filter(|other| other.prefix() == source.prefix()).count() > 1 {
            return None;
        }
        let (position, tool) = source.view.catalogue.served().next()?;
        Some((&source.source, ResolvedTool { view: &source.view, position, tool, name }))
    }

    /// The sources that have prompts and resources, each with its prefix.
    pub fn prompts_and_resources(&self) -> impl Iterator<Item = (&str, &dyn PromptsAndResources)> {
        let sources = self.sources.iter().map(|source| &source.source);
        sources.filter_map(|source| Some((source.prefix(), source.handler.prompts_and_resources()?)))
    }

    /// The sources whose tools can change while they are served.
    pub fn changing_sources(&self) -> impl Iterator<Item = &Source> {
        let sources = self.sources.iter().map(|source| &source.source);
        sources.filter(|source| source.handler.tool_listing() != ToolListing::Fixed)
    }

    /// Whether a call may have messages for the client before its result.
    pub fn may_stream(&self) -> bool {
        self.sources.iter().any(|source| source.handler.needs_requester())
    }

    /// The positions of the tools of `view` that `viewer` sees.
    pub fn shown(&self, view: &View, viewer: Viewer<'_>) -> FixedBitSet {
        match viewer {
            Viewer::Operator => view.served(),
            Viewer::Caller(caller) => self.visible(view, caller),
        }
    }

    pub fn names_seen_by<'a>(&'a self, viewer: Viewer<'a>) -> impl Iterator<Item = String> {
        self.sources.iter().flat_map(move |ServedSource { view, .. }| {
            self.shown(view, viewer).into_ones().map(|position| view.catalogue.name(position))
        })
    }

    pub fn tool_count(&self) -> usize {
        let selected = self.sources.iter().map(|source| source.view.catalogue.served_positions().count_ones(..));
        selected.sum::<usize>() - self.held_count()
    }

    pub fn held_count(&self) -> usize {
        self.sources.iter().map(ServedSource::held_count).sum()
    }

    pub fn held_names(&self) -> impl Iterator<Item = String> {
        self.sources.iter().flat_map(ServedSource::held_names)
    }

    /// For a report that lists the held-back tools by themselves.
    pub fn warnings_besides_held(&self) -> &[ConfigError] {
        self.warnings.get(self.held_warning_count..).unwrap_or_default()
    }

    /// Each operation that became no tool, and why.
    pub fn skipped(&self) -> impl Iterator<Item = Cow<'_, str>> {
        let diagnostics = self.sources.iter().filter_map(|source| source.diagnostics());
        let unbound = self.sources.iter().flat_map(|ServedSource { view, .. }| {
            let names = view.catalogue.skipped().map(|(position, _)| view.catalogue.name(position));
            names.map(|name| format!("{name}: no binding reaches it").into())
        });
        diagnostics.flat_map(|diagnostics| &diagnostics.skipped).map(Cow::from).chain(unbound)
    }

    /// Whether both were built from the same profile, tools and lock.
    pub fn is_built_like(&self, other: &Self) -> bool {
        let inputs = |source: &ServedSource| (source.tool_set_id(), source.pinned.as_ref().map(Arc::as_ptr));
        Arc::ptr_eq(&self.profile, &other.profile)
            && self.sources.iter().map(inputs).eq(other.sources.iter().map(inputs))
    }
}

/// Warnings about the selectors that are part of no rule.
fn selector_warnings(profile: &Profile, views: &[&View]) -> Vec<ConfigError> {
    let mut warnings = Vec::new();
    for (position, limit) in profile.rate_limits.iter().enumerate() {
        let Some(tools) = limit.tools else { continue };
        let of_limit = profile.policy.limit_warnings(tools, views);
        warnings.extend(of_limit.into_iter().map(|warning| warning.at("tools").at(position).at("rate_limits")));
    }
    if let Some(pinned) = profile.search.as_ref().and_then(|search| search.pinned) {
        let of_pinned = profile.policy.selector_warnings(pinned, views);
        warnings.extend(of_pinned.into_iter().map(|warning| warning.at("pinned").at("search")));
    }
    warnings
}

fn check_names(catalogue: &Catalogue, earlier: &[ServedSource]) -> Result<(), ConfigError> {
    for other in earlier.iter().map(|source| &source.view.catalogue) {
        let may_collide =
            other.prefix().starts_with(catalogue.prefix()) || catalogue.prefix().starts_with(other.prefix());
        if !may_collide {
            continue;
        }
        let mut names = catalogue.served().map(|(position, _)| catalogue.name(position));
        if let Some(name) = names.find(|name| other.find(name).is_some()) {
            let source = other.source();
            return Err(ConfigError::new(format!(
                "the source `{source}` has a tool named `{name}` too; give one of the sources a `prefix`"
            )));
        }
    }
    Ok(())
}

fn check_search_tool_names(sources: &[ServedSource]) -> Result<(), ConfigError> {
    for name in SEARCH_TOOLS {
        if sources.iter().any(|source| source.view.find(name).is_some()) {
            let message = format!("a source has a tool named `{name}` too; give it a `prefix`");
            return Err(ConfigError::new(message).at("listing"));
        }
    }
    Ok(())
}

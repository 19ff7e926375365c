//! One server as it is served: its rules, and its sources' tools with the rules resolved against them.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use toolgate_core::handler::ToolListing;
use toolgate_core::lists::PromptsAndResources;
use toolgate_core::settings::{At, ConfigError};
use toolgate_core::{Caller, Handler, ToolSet};

use crate::catalogue::lock::Pinned;
use crate::catalogue::search::Synonyms;
use crate::catalogue::{Catalogue, Choice, Curation};
use crate::config::{Per, SessionsConfig};
use crate::identity::{Guard, METADATA_PATH};
use crate::policy::{Policy, ResolvedTool, SelectorId, View};
use crate::store::Quota;
use crate::telemetry::Stats;

/// How many different listings of upstream MCP servers are kept built.
const MOST_VARIANTS: usize = 64;

/// What `listing: search` lists.
pub const SEARCH_TOOLS: [&str; 4] = ["search_tools", "describe_tool", "call_read_tool", "call_write_tool"];

pub struct Server {
    pub profile: Arc<Profile>,
    pub sources: Box<[ServedSource]>,
    pub warnings: Vec<ConfigError>,
    variants: Mutex<VecDeque<Variant>>,
}

/// The server with other tool sets, given by their ids; `None` if those were refused.
type Variant = (Vec<Option<u64>>, Option<Arc<Server>>);

/// The part of a server that does not depend on its sources' tools.
pub struct Profile {
    pub id: Arc<str>,
    pub public_url: Arc<str>,
    pub instructions: Option<String>,
    /// `None` on an anonymous server.
    pub guard: Option<Guard>,
    pub policy: Policy,
    pub rate_limits: Box<[RateLimit]>,
    pub page_size: Option<usize>,
    /// Set with `listing: search`.
    pub search: Option<SearchSettings>,
    pub sessions: Option<SessionsConfig>,
    pub has_legacy_sse: bool,
    pub stats: Arc<Stats>,
}

#[derive(Default)]
pub struct SearchSettings {
    pub pinned: Option<SelectorId>,
    pub synonyms: Synonyms,
}

pub struct RateLimit {
    pub per: Per,
    pub tools: Option<SelectorId>,
    /// Its key depends only on what the limit says, so counts carry over a reload and agree between replicas.
    pub quota: Quota,
}

/// A source before its tools are curated.
#[derive(Clone)]
pub struct Source {
    pub handler: Arc<dyn Handler>,
    pub curation: Arc<Curation>,
    pub choice: Arc<Choice>,
    pub needs_spec_scopes: bool,
    /// `None` while an MCP server has not listed them.
    pub tools: Option<Arc<ToolSet>>,
    /// The reviewed tools, where a lock applies.
    pub pinned: Option<Arc<Pinned>>,
}

pub struct ServedSource {
    pub supply: Source,
    pub view: View,
}

impl ServedSource {
    fn new(supply: Source, policy: &Policy, warnings: &mut Vec<ConfigError>) -> Result<Self, ConfigError> {
        // What one caller is shown says nothing about the tools that there are.
        let is_whole = supply.tools.is_some() && supply.handler.tool_listing() != ToolListing::PerCaller;
        let catalogue = match &supply.tools {
            Some(tools) => Catalogue::new(tools, &supply.curation, &supply.choice)?,
            None => Catalogue::new(&ToolSet::empty(), &Curation::default(), &supply.choice)?,
        };
        if is_whole {
            warnings.extend(catalogue.warnings());
            supply.curation.check_reach(&catalogue)?;
        }
        if supply.needs_spec_scopes && catalogue.by_security().next().is_none() {
            return Err(ConfigError::new("the spec's `security` gives no served tool a scope").at("scopes_from_spec"));
        }
        let mut view = policy.view(catalogue, supply.needs_spec_scopes, is_whole);
        view.held = supply.pinned.as_ref().map(|pinned| pinned.held(&view.catalogue));
        let source = Self { view, supply };
        warnings.extend(source.held_warning().map(ConfigError::new));
        Ok(source)
    }

    pub fn held_warning(&self) -> Option<String> {
        let held: Vec<String> = self.held_names().take(11).collect();
        let (some, more) = (held[..held.len().min(10)].join(", "), if held.len() > 10 { " and more" } else { "" });
        (!held.is_empty()).then(|| format!("held back until `toolgate lock` is run, as new or changed: {some}{more}"))
    }

    fn held_names(&self) -> impl Iterator<Item = String> {
        self.view.held.iter().flat_map(|held| held.ones()).map(|position| self.view.catalogue.name(position))
    }
}

impl Server {
    /// Fails where names collide, or where a protection no longer finds what it protects.
    pub fn new(profile: Arc<Profile>, supplies: Vec<Source>) -> Result<Self, ConfigError> {
        let (mut sources, mut warnings) = (Vec::with_capacity(supplies.len()), Vec::new());
        for (position, supply) in supplies.into_iter().enumerate() {
            let mut own_warnings = Vec::new();
            let source = ServedSource::new(supply, &profile.policy, &mut own_warnings).at(position).at("sources")?;
            check_names(&source.view.catalogue, &sources).at(position).at("sources")?;
            warnings.extend(own_warnings.into_iter().map(|warning| warning.at(position).at("sources")));
            sources.push(source);
        }
        let is_taken = |name: &&&str| sources.iter().any(|source| source.view.find(name).is_some());
        if let Some(name) = profile.search.iter().flat_map(|_| &SEARCH_TOOLS).find(is_taken) {
            return Err(
                ConfigError::new(format!("a source has a tool named `{name}` too; give it a `prefix`")).at("listing")
            );
        }
        let pinned = profile.search.as_ref().and_then(|search| search.pinned);
        if pinned.is_some() && sources.iter().all(|it| it.supply.tools.is_some() && it.view.selected(pinned).is_clear())
        {
            warnings.push(ConfigError::new("this matches no tool").at("pinned").at("search"));
        }
        warnings.extend(profile.policy.check_coverage(&sources.iter().map(|source| &source.view).collect::<Vec<_>>())?);
        Ok(Self { profile, sources: sources.into(), warnings, variants: Mutex::default() })
    }

    /// The server with the tools that its upstream MCP servers last listed for `caller`.
    /// Listings that [`Server::new`] refuses leave it with the last good ones.
    pub fn for_caller(self: &Arc<Self>, caller: Option<&Arc<Caller>>) -> Arc<Self> {
        let with_latest = |is_taken: fn(ToolListing) -> bool| {
            let latest = |supply: &Source| {
                if is_taken(supply.handler.tool_listing()) { supply.handler.tools_for(caller) } else { None }
            };
            self.variant(
                self.sources
                    .iter()
                    .map(|ServedSource { supply, .. }| latest(supply).or(supply.tools.clone()))
                    .collect(),
            )
        };
        with_latest(|listing| listing != ToolListing::Fixed)
            .or_else(|| with_latest(|listing| listing == ToolListing::PerCaller))
            .unwrap_or_else(|| self.clone())
    }

    fn variant(self: &Arc<Self>, sets: Vec<Option<Arc<ToolSet>>>) -> Option<Arc<Self>> {
        let id = |set: &Option<Arc<ToolSet>>| set.as_ref().map(|set| set.id());
        let ids: Vec<Option<u64>> = sets.iter().map(id).collect();
        if self.sources.iter().map(|source| id(&source.supply.tools)).eq(ids.iter().copied()) {
            return Some(self.clone());
        }
        let mut variants = self.variants.lock();
        if let Some((_, known)) = variants.iter().find(|(own, _)| *own == ids) {
            return known.clone();
        }
        let supplies = self.sources.iter().zip(sets).map(|(source, tools)| Source { tools, ..source.supply.clone() });
        let refuse = |mistake: &ConfigError| {
            tracing::error!(server = &*self.profile.id, "an upstream's new tools are not served: {mistake}")
        };
        let built = Self::new(self.profile.clone(), supplies.collect()).inspect_err(refuse).ok().map(Arc::new);
        let is_new = |warning: &&ConfigError| self.warnings.iter().all(|known| known.message != warning.message);
        for warning in built.iter().flat_map(|server| &server.warnings).filter(is_new) {
            tracing::warn!(server = &*self.profile.id, "{warning}");
        }
        variants.truncate(MOST_VARIANTS - 1);
        variants.push_front((ids, built.clone()));
        built
    }

    pub fn find<'a>(&'a self, name: &'a str) -> Option<(&'a Source, ResolvedTool<'a>)> {
        self.sources.iter().find_map(|source| Some((&source.supply, source.view.find(name)?)))
    }

    /// The sources that have prompts and resources, each with its prefix.
    pub fn relays(&self) -> impl Iterator<Item = (&str, &dyn PromptsAndResources)> {
        self.sources.iter().filter_map(|ServedSource { supply, .. }| {
            Some((supply.choice.prefix.as_str(), supply.handler.prompts_and_resources()?))
        })
    }

    /// The sources whose tools can change while they are served, each with its prefix.
    pub fn changing(&self) -> impl Iterator<Item = (&str, &Arc<dyn Handler>)> {
        let changing = self.sources.iter().filter(|source| source.supply.handler.tool_listing() != ToolListing::Fixed);
        changing.map(|source| (source.supply.choice.prefix.as_str(), &source.supply.handler))
    }

    /// Whether a call may have messages for the client before its result.
    pub fn may_stream(&self) -> bool {
        self.sources.iter().any(|source| source.supply.handler.needs_requester())
    }

    pub fn names_seen_by<'a>(&'a self, caller: Option<&'a Caller>) -> impl Iterator<Item = String> {
        self.sources.iter().flat_map(move |ServedSource { view, .. }| {
            self.profile.policy.visible(view, caller).into_ones().map(|position| view.catalogue.name(position))
        })
    }

    pub fn tool_count(&self) -> usize {
        self.sources.iter().map(|source| source.view.catalogue.served_positions().count_ones(..)).sum::<usize>()
            - self.held_count()
    }

    pub fn held_count(&self) -> usize {
        self.sources.iter().flat_map(|source| &source.view.held).map(|held| held.count_ones(..)).sum()
    }

    pub fn held_names(&self) -> impl Iterator<Item = String> {
        self.sources.iter().flat_map(ServedSource::held_names)
    }

    /// Whether both were built from the same plan, tools and lock.
    pub fn is_built_like(&self, other: &Self) -> bool {
        let parts = |ServedSource { supply, .. }: &ServedSource| {
            (supply.tools.as_ref().map(|it| it.id()), supply.pinned.as_ref().map(Arc::as_ptr))
        };
        Arc::ptr_eq(&self.profile, &other.profile) && self.sources.iter().map(parts).eq(other.sources.iter().map(parts))
    }

    pub fn skipped(&self) -> impl Iterator<Item = &String> {
        self.sources.iter().flat_map(|source| source.supply.handler.diagnostics()).flat_map(|spec| &spec.skipped)
    }
}

fn check_names(catalogue: &Catalogue, earlier: &[ServedSource]) -> Result<(), String> {
    let may_collide = |other: &&Catalogue| {
        other.prefix().starts_with(catalogue.prefix()) || catalogue.prefix().starts_with(other.prefix())
    };
    for other in earlier.iter().map(|source| &*source.view.catalogue).filter(may_collide) {
        if let Some(name) =
            catalogue.served().map(|(position, _)| catalogue.name(position)).find(|name| other.find(name).is_some())
        {
            return Err(format!(
                "the source `{}` has a tool named `{name}` too; give one of the sources a `prefix`",
                other.source()
            ));
        }
    }
    Ok(())
}

pub fn server_url(public_url: &str, id: &str) -> String {
    format!("{public_url}/server/{id}")
}

impl Profile {
    pub fn url(&self) -> String {
        server_url(&self.public_url, &self.id)
    }

    /// A `WWW-Authenticate` value. `error` is an RFC 6750 code with its description.
    pub fn challenge(&self, error: Option<(&str, &str)>, scopes: &[String]) -> String {
        let error = error.map(|(code, description)| format!(r#"error="{code}", error_description="{description}", "#));
        let scopes = (!scopes.is_empty()).then(|| format!(r#", scope="{}""#, scopes.join(" ")));
        let metadata = server_url(&format!("{}{METADATA_PATH}", self.public_url), &self.id);
        format!(r#"Bearer {}resource_metadata="{metadata}"{}"#, error.unwrap_or_default(), scopes.unwrap_or_default())
    }
}

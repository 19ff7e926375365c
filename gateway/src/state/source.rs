//! One source of a server, before and after the configuration is applied to its tools.

use std::ops::Deref;
use std::sync::Arc;

use parking_lot::Mutex;
use toolgate_core::handler::{Diagnostics, ToolListing};
use toolgate_core::settings::ConfigError;
use toolgate_core::{Handler, ToolSet};

use super::tool_warnings;
use crate::catalogue::lock::Pinned;
use crate::catalogue::{Catalogue, Choice, CuratedCatalogue, Curation};
use crate::policy::{Completeness, Policy, SeenTools, SpecScopes, View};

/// How many held-back tools a warning names.
const MAX_NAMED: usize = 10;

/// Whether clients get the instructions that a source gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PassInstructions {
    Always,
    /// A lock is there so that a model reads nothing that was not reviewed, and it does not record instructions.
    UnlessLocked,
    Never,
}

/// A handler, with what the configuration says about its tools.
#[derive(Clone)]
pub struct Source {
    pub handler: Arc<dyn Handler>,
    pub curation: Arc<Curation>,
    pub choice: Arc<Choice>,
    pub spec_scopes: SpecScopes,
    pub instructions: PassInstructions,
    /// `None` while the handler has not listed them.
    pub tools: Option<Arc<ToolSet>>,
    /// The reviewed tools, where a lock applies.
    pub pinned: Option<Arc<Pinned>>,
}

impl Source {
    pub fn prefix(&self) -> &str {
        &self.choice.prefix
    }

    pub fn has_apps(&self) -> bool {
        self.tools.as_ref().is_some_and(|tools| tools.has_apps())
    }

    pub fn passes_instructions(&self) -> bool {
        match self.instructions {
            PassInstructions::Always => true,
            PassInstructions::UnlessLocked => self.pinned.is_none(),
            PassInstructions::Never => false,
        }
    }

    /// How its tools were made, from a spec or from an upstream's listing.
    pub fn diagnostics(&self) -> Option<&Arc<Diagnostics>> {
        self.handler.diagnostics().or_else(|| self.tools.as_ref()?.diagnostics())
    }

    /// What the source calls itself, unless a lock keeps that from the model.
    pub fn title(&self) -> Option<&str> {
        let title = &self.tools.as_ref()?.about().title;
        if self.shows_unreviewed_text() && !title.is_empty() { Some(title) } else { None }
    }

    /// Whether a model may read text of the source that the lock does not record.
    pub fn shows_unreviewed_text(&self) -> bool {
        self.pinned.is_none() || self.instructions == PassInstructions::Always
    }

    /// Whether it has only the tool that gives the link for connecting.
    pub fn awaits_connection(&self) -> bool {
        self.tools.as_ref().is_some_and(|tools| tools.is_for_connecting())
    }

    /// What one caller is shown says nothing about the tools that there are.
    fn completeness(&self) -> Completeness {
        if self.awaits_connection() {
            Completeness::NotConnected
        } else if self.tools.is_some() && self.handler.tool_listing() != ToolListing::PerCaller {
            Completeness::Complete
        } else {
            Completeness::Partial
        }
    }

    pub(super) fn tool_set_id(&self) -> Option<u64> {
        self.tools.as_ref().map(|tools| tools.id())
    }
}

/// A source whose tools are curated, and have the server's rules resolved against them.
#[derive(Clone)]
pub struct ServedSource {
    pub(super) source: Source,
    pub view: View,
    /// Only for a source that lists its tools per caller. It passes from each build of a server to the next.
    pub seen: Option<Arc<Mutex<SeenTools>>>,
}

impl Deref for ServedSource {
    type Target = Source;

    fn deref(&self) -> &Source {
        &self.source
    }
}

impl ServedSource {
    pub(super) fn new(source: Source, policy: &Policy, warnings: &mut Vec<ConfigError>) -> Result<Self, ConfigError> {
        let catalogue = match &source.tools {
            // Selectors, overrides and bindings are about the source's own tools.
            Some(tools) if tools.is_for_connecting() => {
                let choice = Choice { include: None, exclude: None, unbound: None, ..Choice::clone(&source.choice) };
                Catalogue::new(tools, &Curation::default(), &choice)?
            }
            Some(tools) => Catalogue::new(tools, &source.curation, &source.choice)?,
            None => Catalogue::new(&ToolSet::empty(), &Curation::default(), &source.choice)?,
        };
        source.curation.check_hidden_are_optional(&catalogue)?;
        warnings.extend(catalogue.skipped_warning());
        if source.completeness() == Completeness::Complete {
            warnings.extend(catalogue.warnings());
            warnings.extend(tool_warnings::of(&*source.handler, &catalogue));
            warnings.extend(source.curation.idle_overrides(&catalogue));
            warnings.extend(source.curation.check_selectors(&catalogue)?);
            source.curation.check_binding_coverage(&catalogue)?;
        }
        if source.spec_scopes == SpecScopes::Required && catalogue.by_security().next().is_none() {
            return Err(ConfigError::new("the spec's `security` gives no served tool a scope").at("scopes_from_spec"));
        }
        Ok(Self::under(policy, source, catalogue))
    }

    pub(super) fn under(policy: &Policy, source: Source, catalogue: Arc<Catalogue>) -> Self {
        let mut view = policy.view(catalogue, source.spec_scopes, source.completeness());
        let pinned = source.pinned.as_ref().filter(|_| !source.awaits_connection());
        view.held = pinned.map(|pinned| pinned.held(&view.catalogue));
        let seen = (source.handler.tool_listing() == ToolListing::PerCaller).then(Arc::default);
        Self { source, view, seen }
    }

    pub fn bound_tools(&self) -> CuratedCatalogue {
        CuratedCatalogue { curation: self.curation.clone(), catalogue: self.view.catalogue.clone() }
    }

    /// The names of the tools that are held back, because they differ from the lock.
    pub(super) fn held_names(&self) -> impl Iterator<Item = String> {
        self.view.held.iter().flat_map(|held| held.ones()).map(|position| self.view.catalogue.name(position))
    }

    pub(super) fn held_count(&self) -> usize {
        self.view.held.as_ref().map_or(0, |held| held.count_ones(..))
    }

    pub(super) fn held_warning(&self) -> Option<ConfigError> {
        let count = self.held_count();
        if count == 0 {
            return None;
        }
        let names = self.held_names().take(MAX_NAMED).collect::<Vec<_>>().join(", ");
        let more = if count > MAX_NAMED { " and more" } else { "" };
        Some(ConfigError::new(format!("held back until `toolgate lock` is run, as new or changed: {names}{more}")))
    }
}

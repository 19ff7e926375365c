//! Tenants that are built on first use, from their template's example and their values.
//!
//! Building one reads no state of its own but its counters, so it can be dropped and built again at any time.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use serde::Deserialize;
use toolgate_core::Caller;
use toolgate_core::settings::ConfigError;

use super::known_tools::KnownTools;
use super::refused_file::RefusedEdits;
use super::served::Served;
use crate::config::{ClaimConditions, ServerConfig, Template};
use crate::identity::ClaimTests;
use crate::load::constants::Constants;
use crate::load::definition::{Definition, Filling};
use crate::load::templates::{author, fill};
use crate::load::validate::{Globals, Plan};
use crate::policy::TopLevelRules;
use crate::state::{Entry, LazyTenant, Origin, Server};
use crate::telemetry::Stats;

/// What all lazy tenants are built under.
pub struct BuildContext {
    pub globals: Globals,
    pub constants: Arc<Constants>,
    pub refused: RefusedEdits,
    pub top_level_rules: Arc<TopLevelRules>,
    /// Counts the builds since tenants were last dropped, and those that were kept then.
    pub built: Arc<AtomicUsize>,
}

/// A version of a template whose example was served whole, with the tools that it had.
pub struct TemplateVersion {
    pub template: Arc<Template>,
    pub tools: Arc<KnownTools>,
}

/// What the tenants of one template are built from.
pub struct TenantBuilder {
    /// As it is in force.
    pub template: Arc<Template>,
    pub version: Option<Arc<TemplateVersion>>,
    /// The example, with the origin of the main file's tenants.
    pub example: Entry,
    pub context: Arc<BuildContext>,
}

pub struct Tenant {
    pub id: Arc<str>,
    pub given: Arc<ServerConfig>,
    /// `None` if its template is missing.
    pub builder: Option<Arc<TenantBuilder>>,
    /// The latest that its values fit.
    pub version: Option<Arc<TemplateVersion>>,
    /// Set if it has another origin or problem than the example.
    pub summary: Option<Box<Entry>>,
    pub stats: OnceLock<Arc<Stats>>,
    pub built: OnceLock<Box<Entry>>,
    /// How many calls it had had when idle tenants were last looked for.
    pub calls_seen: AtomicU64,
}

impl TenantBuilder {
    /// Whether a tenant that `earlier` has built would come out the same.
    pub fn builds_like(&self, earlier: &Self) -> bool {
        let server = |builder: &Self| builder.example.server.as_ref().map(Arc::as_ptr);
        self.template == earlier.template
            && server(self) == server(earlier)
            && self.context.refused.is_same(&earlier.context.refused)
    }

    /// The server without the top-level rules. `None` if restrictions leave nothing of it.
    pub fn build(
        &self,
        id: &Arc<str>,
        given: &Arc<ServerConfig>,
        origin: &Origin,
        version: &TemplateVersion,
        stats: Arc<Stats>,
    ) -> Result<Option<Arc<Server>>, ConfigError> {
        let BuildContext { globals, constants, refused, .. } = &*self.context;
        let filling = Filling { template: version.template.clone(), given: given.clone() };
        let config = Arc::new(fill(id, &filling, author(origin))?);
        let definition =
            Definition { filling: Some(filling), ..Definition::new(id.clone(), config.clone(), origin.clone()) };
        let plan = Plan::validate(&definition, &config, stats, globals, constants, &mut Vec::new())?;
        let tools = |position| version.tools.earlier(&config, position);
        let Some(assembled) = plan.assemble(tools, globals.lock())? else { return Ok(None) };
        let served = Served::new(assembled.server.into(), config.clone(), plan.secret_files.clone());

        let mut later = refused.restrictions(&definition, &served, globals);
        if version.template != self.template {
            later.push(self.template.restrictions(id, &given.values, author(origin)));
        }
        Ok(served.narrowed(&later.iter().collect::<Vec<_>>(), globals))
    }
}

impl Tenant {
    /// The same tenant, without its server.
    pub fn unbuilt(&self) -> Self {
        Self {
            id: self.id.clone(),
            given: self.given.clone(),
            builder: self.builder.clone(),
            version: self.version.clone(),
            summary: self.summary.clone(),
            stats: self.stats.clone(),
            built: OnceLock::new(),
            calls_seen: self.calls_seen.load(Ordering::Relaxed).into(),
        }
    }

    /// Whether it has nothing in flight, and has had no call since this was last asked.
    pub fn has_been_idle(&self) -> bool {
        let Some(stats) = self.stats.get() else { return true };
        let calls = stats.all_calls();
        self.calls_seen.swap(calls, Ordering::Relaxed) == calls && stats.in_flight() + stats.open_streams() == 0
    }

    pub fn unbuilt_summary(&self) -> &Entry {
        static NOTHING: Entry =
            Entry { server: None, problem: None, has_outage: false, is_pending: false, origin: Origin::CommandLine };
        self.summary.as_deref().or(self.builder.as_ref().map(|builder| &builder.example)).unwrap_or(&NOTHING)
    }

    fn build(&self, builder: &TenantBuilder, version: &TemplateVersion) -> Entry {
        let mut entry = Entry { server: None, ..self.unbuilt_summary().clone() };
        builder.context.built.fetch_add(1, Ordering::Relaxed);
        match builder.build(&self.id, &self.given, &entry.origin, version, self.stats.get_or_init(Arc::default).clone())
        {
            Ok(Some(server)) => entry.server = Some(server.under(&builder.context.top_level_rules)),
            Ok(None) => {
                entry.problem.get_or_insert_with(|| "the latest restrictions leave nothing to serve".into());
            }
            Err(error) => {
                let problem = entry.origin.describe(&self.id, error);
                tracing::error!(server = &*self.id, "the server is not served: {problem}");
                entry.problem = Some(problem.into());
            }
        }
        entry
    }

    fn claim_tests(&self) -> Option<ClaimTests> {
        let template = &self.version.as_ref()?.template;
        let values = template.resolve(&self.id, &self.given.values, author(&self.unbuilt_summary().origin)).ok()?;
        let claims = Option::<ClaimConditions>::deserialize(template.claims(&values)).ok()?;
        ClaimTests::new(&claims.unwrap_or_default()).ok()
    }
}

impl LazyTenant for Tenant {
    fn entry(&self) -> &Entry {
        match (&self.builder, &self.version) {
            // Whatever has withdrawn the example, such as a deleted secret, withdraws its tenants.
            (Some(builder), Some(version)) if builder.example.server.is_some() => {
                self.built.get_or_init(|| self.build(builder, version).into())
            }
            _ => self.unbuilt_summary(),
        }
    }

    fn summary(&self) -> &Entry {
        self.built.get().map_or_else(|| self.unbuilt_summary(), Box::as_ref)
    }

    fn stats(&self) -> Option<&Stats> {
        self.stats.get().map(Arc::as_ref)
    }

    fn is_open_to(&self, person: &Caller) -> bool {
        let Some(server) = &self.summary().server else { return false };
        match &server.profile.guard {
            Some(guard) if self.built.get().is_none() => {
                self.claim_tests().is_some_and(|tests| guard.would_sign_in_under(person, Some(&tests)))
            }
            _ => server.profile.is_open_to(person),
        }
    }
}

//! From a server's definition to a server, in two steps: a plan of all that needs no tools, and then the tools.

use std::sync::Arc;

use toolgate_core::files::Stamp;
use toolgate_core::ledger::Tenant;
use toolgate_core::settings::{At, ConfigError, Environment, WordOr};
use toolgate_upstream::credential::CredentialSettings;

use super::globals::Globals;
use super::webhooks::webhooks;
use crate::catalogue::check_max_name_length;
use crate::catalogue::lock::Lock;
use crate::catalogue::search::Synonyms;
use crate::config::{Anonymous, AuthConfig, Listing, Per, RateLimitConfig, ServerConfig};
use crate::identity::{APPROVALS_PATH, Guard};
use crate::limits::RateLimit;
use crate::load::constants::Constants;
use crate::load::definition::{Definition, check_id};
use crate::load::environment::{LocalEnvironment, TenantEnvironment};
use crate::load::feeds::Feed;
use crate::load::secret_files::SecretFiles;
use crate::load::sources::{Revision, SourceContext, SourcePlan, Tools};
use crate::policy::{Policy, check_selector};
use crate::redact::Redaction;
use crate::state::{Origin, Profile, RegistryEntry, SearchSettings, Server, UrlForm, server_url};
use crate::store::database::ServerRef;
use crate::store::{self, Quota};
use crate::telemetry::Stats;

/// A checked definition. It lasts as long as that does, so its credentials and connections outlive a change of a spec.
pub struct Plan {
    pub profile: Arc<Profile>,
    pub secret_files: Arc<SecretFiles>,
    sources: Box<[SourcePlan]>,
    lock_id: Arc<str>,
    /// Whether anyone who can reach the listener may use one of the server's credentials.
    exposes_credential: bool,
}

pub struct Assembled {
    pub server: Server,
    /// That of each source.
    pub revisions: Vec<Revision>,
}

impl Plan {
    /// `config` is that of `definition`. Adds to `files` each file that the outcome depends on, good or bad.
    pub fn validate(
        definition: &Definition,
        config: &ServerConfig,
        stats: Arc<Stats>,
        globals: &Globals,
        constants: &Constants,
        files: &mut Vec<Stamp>,
    ) -> Result<Self, ConfigError> {
        let folder = match &definition.origin {
            Origin::OwnFile(file) => file.folder(),
            _ => globals.folder.clone(),
        };
        let local = LocalEnvironment::new(folder.clone(), constants.secrets);
        let with_values = TenantEnvironment { local: &local, values: &config.values, home: definition.origin.home() };
        let environment: &dyn Environment = match &definition.tenancy {
            Some(tenancy) => &**tenancy,
            None => &with_values,
        };
        let context = SourceContext {
            definition,
            server: config,
            settings: &globals.settings,
            stats: &stats,
            constants,
            environment,
            folder: &folder,
            main_folder: &globals.folder,
            connector: None,
        };
        let plan = Self::new(&context, globals, local.secret_files());
        files.extend(local.into_files());
        plan
    }

    fn new(
        context: &SourceContext<'_>,
        globals: &Globals,
        secret_files: Arc<SecretFiles>,
    ) -> Result<Self, ConfigError> {
        let id = &context.definition.id;
        let config = context.server;
        if !context.definition.origin.is_example() {
            check_id(id)?;
        }
        auth(config)?;
        let url = server_url(&globals.public_url, id);
        if let Some(tenancy) = &context.definition.tenancy {
            tenancy.check(config, &url)?;
            // A tenant must not have each replica make a file of its own.
            if config.needs_database() && !globals.settings.has_database {
                return Err(ConfigError::new("this needs a database, and the gateway's operator has set none up"));
            }
        }
        check_sessions(config)?;
        check_has_approvers(config)?;

        let sources = sources(context).at("sources")?;
        let names: Vec<&str> = sources.iter().map(SourcePlan::name).collect();
        check_selectors(config, &names).at("sources")?;
        let server = context.definition.origin.server_ref(id.clone());
        let mut profile = profile(server, config, &names, context.stats.clone(), globals)?;
        profile.webhooks = webhooks(context).at("approve")?;
        let exposes_credential = profile.guard.is_none()
            && !context.constants.address.ip().is_loopback()
            && config.sources.iter().any(|source| source.credential.is_some());
        Ok(Self {
            profile: profile.into(),
            secret_files,
            sources: sources.into(),
            lock_id: context.definition.lock_id(),
            exposes_credential,
        })
    }

    pub fn feeds(&self) -> impl Iterator<Item = &Feed> {
        self.sources.iter().filter_map(SourcePlan::feed)
    }

    /// Finds the faults that show with the specs which other servers have loaded already.
    pub fn check_with_tools_at_hand(&self) -> Result<(), ConfigError> {
        self.assemble(|_| Tools::Latest(None), None).map(drop)
    }

    /// Why the latest attempt at a spec or an upstream's listing failed, if one did.
    pub fn feed_error(&self) -> Option<ConfigError> {
        for (position, source) in self.sources.iter().enumerate() {
            if let Some(error) = source.feed().and_then(Feed::error) {
                return Some(error.at(position).at("sources"));
            }
        }
        None
    }

    /// The server, with the `tools` that are chosen for the source at each position. `None` while a spec is lacking.
    pub fn assemble<'a>(
        &self,
        tools: impl Fn(usize) -> Tools<'a>,
        lock: Option<&Lock>,
    ) -> Result<Option<Assembled>, ConfigError> {
        let mut revisions = Vec::with_capacity(self.sources.len());
        let mut sources = Vec::with_capacity(self.sources.len());
        let mut warnings = Vec::new();
        for (position, plan) in self.sources.iter().enumerate() {
            let Some(assembled) = plan.assemble(&self.lock_id, tools(position), lock).at(position).at("sources")?
            else {
                return Ok(None);
            };
            warnings.extend(assembled.warnings.into_iter().map(|warning| warning.at(position).at("sources")));
            sources.push(assembled.source);
            revisions.push(assembled.revision);
        }
        if self.exposes_credential {
            let message = "`listen` is not loopback, so anyone who can reach it acts with this server's credential";
            warnings.push(ConfigError::new(message).at("auth"));
        }
        let mut server = Server::new(self.profile.clone(), sources)?;
        server.warnings.extend(warnings);
        Ok(Some(Assembled { server, revisions }))
    }
}

/// `names` are those of the server's sources, here and below.
pub fn profile(
    server: ServerRef,
    config: &ServerConfig,
    names: &[&str],
    stats: Arc<Stats>,
    globals: &Globals,
) -> Result<Profile, ConfigError> {
    let id = &server.id;
    check_max_name_length(config.max_name_length)?;
    let mut policy = Policy::new(config, names)?;
    let rate_limits = rate_limits(&server, config, &mut policy, names).at("rate_limits")?;
    let search = search(config, &mut policy, names).at("search")?;
    let guard = match auth(config)? {
        WordOr::Word(_) => None,
        WordOr::Other(auth) => {
            let url = server_url(&globals.public_url, id);
            let (directory, scopes) = (globals.settings.directory.clone(), policy.granting_scopes());
            let mut guard = Guard::new(auth, &globals.issuers, directory, server.clone(), &url, scopes).at("auth")?;
            if guard.accepts_audience(&format!("{}{APPROVALS_PATH}", globals.public_url)) {
                let message = "no server can have the audience of approvers' tokens, or its callers could approve";
                return Err(ConfigError::new(message).at("audiences").at("auth"));
            }
            if globals.settings.has_management_audience(&guard) {
                let message = "no server can have an audience of the management API, or its callers could manage";
                return Err(ConfigError::new(message).at("audiences").at("auth"));
            }
            if config.sources.iter().filter_map(|source| source.credential.as_deref()).any(exchanges_tokens) {
                guard.require_provider_token();
            }
            guard.accept_alias(&url, format!("{url}{}", UrlForm::TrailingSlash.suffix()));
            if config.legacy_sse {
                guard.accept_alias(&url, format!("{url}{}", UrlForm::Sse.suffix()));
            }
            Some(guard)
        }
    };
    let registry_entry = config.registry.as_ref().map(|registry| RegistryEntry::new(registry, &globals.public_url, id));
    let registry_entry = registry_entry.transpose().at("registry")?.map(Box::new);
    Ok(Profile {
        id: server.id,
        owner: server.owner,
        public_url: globals.public_url.clone(),
        instructions: config.instructions.clone(),
        guard,
        policy,
        redaction: Redaction::new(config).at("redact")?,
        rate_limits: rate_limits.into(),
        page_size: config.page_size.map(|size| size.get() as usize),
        task_after: config.task_after.unwrap_or(ServerConfig::DEFAULT_TASK_AFTER).0,
        search,
        sessions: config.sessions,
        has_legacy_sse: config.legacy_sse,
        registry_entry,
        webhooks: Vec::new(),
        stats,
    })
}

fn exchanges_tokens(credential: &CredentialSettings) -> bool {
    matches!(credential, CredentialSettings::TokenExchange(_) | CredentialSettings::OnBehalfOf(_))
}

fn auth(config: &ServerConfig) -> Result<&WordOr<Anonymous, Box<AuthConfig>>, ConfigError> {
    let missing = || ConfigError::new("`auth` is missing; name its `issuers`, or write `auth: anonymous`");
    config.auth.as_ref().ok_or_else(missing)
}

/// This is not a fault of the rules, which still hold calls back when an edit with it is refused.
fn check_has_approvers(config: &ServerConfig) -> Result<(), ConfigError> {
    let has_issuers = matches!(&config.auth, Some(WordOr::Other(auth)) if !auth.issuers.is_empty());
    if !config.approve.is_empty() && !has_issuers {
        let message = "an approver is of one of the server's `auth.issuers`, so a server that is anonymous or has \
                       only API keys cannot have this";
        return Err(ConfigError::new(message).at("approve"));
    }
    Ok(())
}

fn check_sessions(config: &ServerConfig) -> Result<(), ConfigError> {
    if config.legacy_sse && config.sessions.is_none() {
        return Err(ConfigError::new("HTTP+SSE cannot work without sessions; add `sessions: {}`").at("legacy_sse"));
    }
    if config.sessions.is_some_and(|sessions| sessions.max == 0 || sessions.idle_timeout.0.as_millis() < 100) {
        return Err(ConfigError::new("`max` is at least 1, and `idle_timeout` at least 100ms").at("sessions"));
    }
    Ok(())
}

fn sources(context: &SourceContext<'_>) -> Result<Vec<SourcePlan>, ConfigError> {
    let mut plans: Vec<SourcePlan> = Vec::with_capacity(context.server.sources.len());
    for (position, config) in context.server.sources.iter().enumerate() {
        let plan = SourcePlan::new(position, config, context).at(position)?;
        if plans.iter().any(|other| other.name() == plan.name()) {
            return Err(ConfigError::new("another source has this name").at("name").at(position));
        }
        if plan.connection_id().is_some() && plans.iter().any(|other| other.connection_id() == plan.connection_id()) {
            let message =
                "another source has the same origin and prefix; give each a `name`, to tell their connections apart";
            return Err(ConfigError::new(message).at(position));
        }
        plans.push(plan);
    }
    Ok(plans)
}

fn check_selectors(config: &ServerConfig, names: &[&str]) -> Result<(), ConfigError> {
    for (position, source) in config.sources.iter().enumerate() {
        if let Some(selector) = &source.include {
            check_selector(selector, names).at("include").at(position)?;
        }
        if let Some(selector) = &source.exclude {
            check_selector(selector, names).at("exclude").at(position)?;
        }
        if let Some(selector) = &source.unbound {
            check_selector(selector, names).at("unbound").at(position)?;
        }
    }
    Ok(())
}

fn search(config: &ServerConfig, policy: &mut Policy, names: &[&str]) -> Result<Option<SearchSettings>, ConfigError> {
    match (config.listing, &config.search) {
        (Listing::All, None) => Ok(None),
        (Listing::All, Some(_)) => Err(ConfigError::new("this is only for a server with `listing: search`")),
        (Listing::Search, None) => Ok(Some(SearchSettings::default())),
        (Listing::Search, Some(search)) => {
            let pinned = match &search.pinned {
                Some(selector) => Some(policy.add_selector(selector, names).at("pinned")?),
                None => None,
            };
            Ok(Some(SearchSettings { pinned, synonyms: Synonyms::new(&search.synonyms) }))
        }
    }
}

fn rate_limits(
    server: &ServerRef,
    config: &ServerConfig,
    policy: &mut Policy,
    names: &[&str],
) -> Result<Vec<RateLimit>, ConfigError> {
    let is_anonymous = matches!(config.auth, Some(WordOr::Word(_)));
    let mut limits = Vec::with_capacity(config.rate_limits.len());
    for (position, limit) in config.rate_limits.iter().enumerate() {
        if config.rate_limits[..position].contains(limit) {
            return Err(ConfigError::new("this limit is stated twice").at(position));
        }
        if limit.per == Per::Caller && is_anonymous {
            let message = "an anonymous server cannot tell its callers apart; use `per: server`";
            return Err(ConfigError::new(message).at("per").at(position));
        }
        limits.push(rate_limit(server, limit, policy, names).at(position)?);
    }
    Ok(limits)
}

fn rate_limit(
    server: &ServerRef,
    config: &RateLimitConfig,
    policy: &mut Policy,
    names: &[&str],
) -> Result<RateLimit, ConfigError> {
    if config.window.0.as_millis() == 0 {
        return Err(ConfigError::new("a window lasts at least 1ms").at("window"));
    }
    let tools = match &config.tools {
        Some(selector) => Some(policy.add_selector(selector, names).at("tools")?),
        None => None,
    };
    let key = store::key(&[b"limit", server.state_name().as_bytes(), serde_json::json!(config).to_string().as_bytes()]);
    let quota = Quota { key, tenant: Tenant::named(&server.id), uses: config.requests.get(), window: config.window.0 };
    Ok(RateLimit { per: config.per, tools, quota })
}

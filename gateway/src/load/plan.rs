//! From a server's configuration to a server, in two steps: all that needs no tools, and then the tools.

use std::path::Path;
use std::sync::Arc;

use toolgate_core::settings::{At, ConfigError, Environment, WordOr};
use toolgate_upstream::credential::TokenCache;

use super::Events;
use super::main_file::{Constants, Main};
use super::source::{Feed, SourcePlan};
use super::specs::Specs;
use super::tenancy::Tenancy;
use crate::catalogue::lock::Lock;
use crate::catalogue::search::Synonyms;
use crate::config::{Listing, Per, RateLimitConfig, ServerConfig};
use crate::identity::Guard;
use crate::policy::{Policy, check_selector};
use crate::state::{Profile, RateLimit, SearchSettings, Server, server_url};
use crate::store;
use crate::store::Quota;
use crate::telemetry::Stats;

/// What a server is built with.
pub struct Context<'a> {
    pub main: &'a Main,
    pub constants: &'a Constants,
    pub specs: &'a Specs,
    pub tokens: &'a Arc<TokenCache>,
    pub environment: &'a dyn Environment,
    /// Where its relative paths start.
    pub folder: &'a Path,
    pub tenancy: Option<&'a Tenancy>,
    pub events: &'a Events,
}

/// Lasts as long as the server's configuration, so its credentials and connections outlive a change of a spec.
pub struct Plan {
    pub profile: Arc<Profile>,
    sources: Box<[SourcePlan]>,
    /// Anyone who can reach the listener may use a credential of its.
    is_exposed: bool,
}

impl Plan {
    pub fn new(
        id: &Arc<str>,
        config: &ServerConfig,
        stats: Arc<Stats>,
        context: &Context<'_>,
    ) -> Result<Self, ConfigError> {
        if !is_server_id(id) {
            return Err(ConfigError::new(
                "a server's id has up to 128 letters, digits, `_`, `-` and `.`, and begins with none of the last two",
            ));
        }
        let auth = config
            .auth
            .as_ref()
            .ok_or_else(|| ConfigError::new("`auth` is missing; name its `issuers`, or write `auth: anonymous`"))?;
        context.tenancy.map_or(Ok(()), |tenancy| tenancy.check(config, &server_url(&context.main.public_url, id)))?;
        let is_anonymous = matches!(auth, WordOr::Word(_));
        if config.sources.is_empty() {
            return Err(ConfigError::new("list at least one source").at("sources"));
        }
        if config.legacy_sse && config.sessions.is_none() {
            return Err(ConfigError::new("HTTP+SSE cannot work without sessions; add `sessions: {}`").at("legacy_sse"));
        }
        if config.sessions.is_some_and(|sessions| sessions.max == 0 || sessions.idle_timeout.0.as_millis() < 100) {
            return Err(ConfigError::new("`max` is at least 1, and `idle_timeout` at least 100ms").at("sessions"));
        }
        let mut sources: Vec<SourcePlan> = Vec::with_capacity(config.sources.len());
        for (position, source) in config.sources.iter().enumerate() {
            let source = SourcePlan::new(position, source, (id, config), context).at(position).at("sources")?;
            if sources.iter().any(|other| other.name() == source.name()) {
                return Err(ConfigError::new("another source has this name").at("name").at(position).at("sources"));
            }
            sources.push(source);
        }
        let names: Vec<&str> = sources.iter().map(SourcePlan::name).collect();
        for (position, source) in config.sources.iter().enumerate() {
            for (key, selector) in [("include", &source.include), ("exclude", &source.exclude)] {
                selector.iter().try_for_each(|it| check_selector(it, &names)).at(key).at(position).at("sources")?;
            }
        }
        let mut policy = Policy::new(config, &names)?;
        let mut rate_limits = Vec::with_capacity(config.rate_limits.len());
        for (position, limit) in config.rate_limits.iter().enumerate() {
            if config.rate_limits[..position].contains(limit) {
                return Err(ConfigError::new("this limit is stated twice").at(position).at("rate_limits"));
            }
            rate_limits.push(rate_limit(id, limit, is_anonymous, &mut policy, &names).at(position).at("rate_limits")?);
        }
        let search = search(config, &mut policy, &names).at("search")?;
        let public_url = context.main.public_url.clone();
        let guard = match auth {
            WordOr::Word(_) => None,
            WordOr::Other(auth) => Some(
                Guard::new(auth, &context.main.issuers, &server_url(&public_url, id), policy.granting_scopes())
                    .at("auth")?,
            ),
        };
        let instructions = config.instructions.clone();
        let profile = Profile {
            id: id.clone(),
            public_url,
            instructions,
            guard,
            policy,
            rate_limits: rate_limits.into(),
            page_size: config.page_size.map(|size| size.get() as usize),
            search,
            sessions: config.sessions,
            has_legacy_sse: config.legacy_sse,
            stats,
        };
        let is_exposed = is_anonymous
            && !context.constants.address.ip().is_loopback()
            && config.sources.iter().any(|source| source.credential.is_some());
        Ok(Self { profile: profile.into(), sources: sources.into(), is_exposed })
    }

    pub fn feeds(&self) -> impl Iterator<Item = Feed<'_>> {
        self.sources.iter().filter_map(SourcePlan::feed)
    }

    /// Why the latest attempt at a spec or an upstream's listing failed, if one did.
    pub fn feed_error(&self) -> Option<ConfigError> {
        let mut sources = self.sources.iter().enumerate();
        sources.find_map(|(position, source)| Some(source.feed()?.error()?.at(position).at("sources")))
    }

    /// `None` while a spec has never loaded.
    pub fn assemble(&self, lock: Option<&Lock>) -> Result<Option<Server>, ConfigError> {
        let (mut supplies, mut warnings) = (Vec::with_capacity(self.sources.len()), Vec::new());
        for (position, source) in self.sources.iter().enumerate() {
            let Some((mut supply, warning)) = source.supply().at(position).at("sources")? else { return Ok(None) };
            warnings.extend(warning.map(|warning| warning.at(position).at("sources")));
            let lock = lock.filter(|_| source.feed().is_some_and(Feed::is_remote));
            supply.pinned = lock.map(|lock| lock.pinned(&self.profile.id, source.name()));
            supplies.push(supply);
        }
        let exposure = "`listen` is not loopback, so anyone who can reach it acts with this server's credential";
        warnings.extend(self.is_exposed.then(|| ConfigError::new(exposure).at("auth")));
        let mut server = Server::new(self.profile.clone(), supplies)?;
        server.warnings.extend(warnings);
        Ok(Some(server))
    }
}

fn is_server_id(id: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
    (1..=128).contains(&id.len()) && id.bytes().all(is_allowed) && !id.starts_with(['-', '.'])
}

fn search(config: &ServerConfig, policy: &mut Policy, names: &[&str]) -> Result<Option<SearchSettings>, ConfigError> {
    match (config.listing, &config.search) {
        (Listing::All, None) => Ok(None),
        (Listing::All, Some(_)) => Err(ConfigError::new("this is only for a server with `listing: search`")),
        (Listing::Search, None) => Ok(Some(SearchSettings::default())),
        (Listing::Search, Some(search)) => {
            let pinned = search.pinned.as_ref().map(|selector| policy.add_selector(selector, names));
            Ok(Some(SearchSettings {
                pinned: pinned.transpose().at("pinned")?,
                synonyms: Synonyms::new(&search.synonyms),
            }))
        }
    }
}

fn rate_limit(
    id: &str,
    config: &RateLimitConfig,
    is_anonymous: bool,
    policy: &mut Policy,
    names: &[&str],
) -> Result<RateLimit, ConfigError> {
    if config.per == Per::Caller && is_anonymous {
        return Err(ConfigError::new("an anonymous server cannot tell its callers apart; use `per: server`").at("per"));
    }
    if config.window.0.as_millis() == 0 {
        return Err(ConfigError::new("a window lasts at least 1ms").at("window"));
    }
    let tools = config.tools.as_ref().map(|selector| policy.add_selector(selector, names)).transpose().at("tools")?;
    let key = store::key(&[b"limit", id.as_bytes(), serde_json::json!(config).to_string().as_bytes()]);
    Ok(RateLimit { per: config.per, tools, quota: Quota { key, uses: config.requests.get(), window: config.window.0 } })
}

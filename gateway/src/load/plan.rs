//! From a server's configuration to a server, in two steps: all that needs no tools, and then the tools.

use std::path::Path;
use std::sync::Arc;

use toolgate_handlers::catalogue::Catalogue;
use toolgate_handlers::settings::{At, Environment, Mistake, WordOr};
use toolgate_handlers::upstream::credential::TokenCache;

use super::main_file::{Constants, Main};
use super::source::SourcePlan;
use super::specs::{SpecSlot, Specs};
use super::tenancy::Tenancy;
use crate::auth::Guard;
use crate::config::{Per, RateLimitConfig, ServerConfig};
use crate::policy::Policy;
use crate::snapshot::{Profile, RateLimit, Server, Source, server_url};
use crate::store::{self, Quota};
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
}

/// Lasts as long as the server's configuration, so its credentials and connections outlive a change of a spec.
pub struct Plan {
    pub profile: Arc<Profile>,
    sources: Box<[SourcePlan]>,
}

impl Plan {
    pub fn new(
        id: &Arc<str>,
        config: &ServerConfig,
        stats: Arc<Stats>,
        context: &Context<'_>,
    ) -> Result<Self, Mistake> {
        if !is_server_id(id) {
            return Err(Mistake::new(
                "a server's id has up to 128 letters, digits, `_`, `-` and `.`, and begins with none of the last two",
            ));
        }
        let auth = config
            .auth
            .as_ref()
            .ok_or_else(|| Mistake::new("`auth` is missing; name its `issuers`, or write `auth: anonymous`"))?;
        context.tenancy.map_or(Ok(()), |tenancy| tenancy.check(config, &server_url(&context.main.public_url, id)))?;
        let is_anonymous = matches!(auth, WordOr::Word(_));
        if config.sources.is_empty() {
            return Err(Mistake::new("list at least one source").at("sources"));
        }
        let mut sources: Vec<SourcePlan> = Vec::with_capacity(config.sources.len());
        for (position, source) in config.sources.iter().enumerate() {
            let source = SourcePlan::new(position, source, is_anonymous, context).at(position).at("sources")?;
            if sources.iter().any(|other| other.name() == source.name()) {
                return Err(Mistake::new("another source has this name").at("name").at(position).at("sources"));
            }
            sources.push(source);
        }
        let names: Vec<&str> = sources.iter().map(SourcePlan::name).collect();
        let mut policy = Policy::new(config, &names)?;
        let mut rate_limits = Vec::with_capacity(config.rate_limits.len());
        for (position, limit) in config.rate_limits.iter().enumerate() {
            if config.rate_limits[..position].contains(limit) {
                return Err(Mistake::new("this limit is stated twice").at(position).at("rate_limits"));
            }
            rate_limits.push(rate_limit(id, limit, is_anonymous, &mut policy, &names).at(position).at("rate_limits")?);
        }
        let public_url = context.main.public_url.clone();
        let guard = match auth {
            WordOr::Word(_) => None,
            WordOr::Other(auth) => Some(
                Guard::new(auth, &context.main.issuers, &server_url(&public_url, id), policy.granting_scopes())
                    .at("auth")?,
            ),
        };
        let instructions = config.instructions.clone();
        let profile =
            Profile { id: id.clone(), public_url, instructions, guard, policy, rate_limits: rate_limits.into(), stats };
        Ok(Self { profile: profile.into(), sources: sources.into() })
    }

    pub fn specs(&self) -> impl Iterator<Item = &Arc<SpecSlot>> {
        self.sources.iter().filter_map(SourcePlan::spec)
    }

    /// Why a spec's latest attempt failed, if one did.
    pub fn spec_error(&self) -> Option<Mistake> {
        let mut sources = self.sources.iter().enumerate();
        sources.find_map(|(position, source)| Some(source.spec()?.state().error?.at(position).at("sources")))
    }

    /// `None` while a spec has never loaded.
    pub fn assemble(&self) -> Result<Option<Server>, Mistake> {
        let (mut sources, mut warnings) = (Vec::with_capacity(self.sources.len()), Vec::new());
        for (position, plan) in self.sources.iter().enumerate() {
            let mut own_warnings = Vec::new();
            let Some(source) = plan.assemble(&self.profile.policy, &mut own_warnings).at(position).at("sources")?
            else {
                return Ok(None);
            };
            check_names(&source.view.catalogue, &sources).at(position).at("sources")?;
            warnings.extend(own_warnings.into_iter().map(|warning| warning.at(position).at("sources")));
            sources.push(source);
        }
        warnings.extend(
            self.profile.policy.check_coverage(&sources.iter().map(|source| &source.view).collect::<Vec<_>>())?,
        );
        Ok(Some(Server { profile: self.profile.clone(), sources: sources.into(), warnings }))
    }
}

fn is_server_id(id: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
    (1..=128).contains(&id.len()) && id.bytes().all(is_allowed) && !id.starts_with(['-', '.'])
}

fn rate_limit(
    id: &str,
    config: &RateLimitConfig,
    is_anonymous: bool,
    policy: &mut Policy,
    names: &[&str],
) -> Result<RateLimit, Mistake> {
    if config.per == Per::Caller && is_anonymous {
        return Err(Mistake::new("an anonymous server cannot tell its callers apart; use `per: server`").at("per"));
    }
    if config.window.0.as_millis() == 0 {
        return Err(Mistake::new("a window lasts at least 1ms").at("window"));
    }
    let tools = config.tools.as_ref().map(|selector| policy.add_selector(selector, names)).transpose().at("tools")?;
    let key = store::key(&[b"limit", id.as_bytes(), serde_json::json!(config).to_string().as_bytes()]);
    Ok(RateLimit { per: config.per, tools, quota: Quota { key, uses: config.requests.get(), window: config.window.0 } })
}

fn check_names(catalogue: &Catalogue, earlier: &[Source]) -> Result<(), String> {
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

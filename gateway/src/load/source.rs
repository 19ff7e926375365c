//! Building one source of a server.

use std::sync::Arc;

use toolgate_core::Handler;
use toolgate_core::mirror::Mirrored;
use toolgate_core::settings::{At, ConfigError, HttpUrl, WordOr, nearest};
use toolgate_mcp::{Address, Command, McpHandler};
use toolgate_module::Guarded;
use toolgate_openapi::OpenApiHandler;
use toolgate_upstream::credential::{Credential, CredentialContext};
use toolgate_upstream::{Tls, Upstream, UpstreamLimits, resolve_headers};

use super::plan::Context;
use super::spec_source::spec_slot;
use super::specs::SpecSlot;
use super::upstreams::UpstreamSlot;
use crate::catalogue::{Choice, Curation};
use crate::config::{ServerConfig, SourceConfig};
use crate::state::Source;

pub struct SourcePlan {
    kind: Kind,
    curation: Arc<Curation>,
    choice: Arc<Choice>,
    needs_spec_scopes: bool,
}

enum Kind {
    OpenApi { slot: Arc<SpecSlot>, base_url: Option<HttpUrl>, upstream: Arc<Upstream> },
    Mcp(Arc<UpstreamSlot>),
    Module(Arc<dyn Handler>),
}

/// Where a source's tools come from, if they can change while it is served.
#[derive(Clone, Copy)]
pub enum Feed<'a> {
    Spec(&'a SpecSlot),
    Upstream(&'a UpstreamSlot),
}

impl Feed<'_> {
    /// Zero until the first attempt has ended.
    pub fn version(self) -> u64 {
        match self {
            Self::Spec(slot) => slot.version(),
            Self::Upstream(slot) => slot.version(),
        }
    }

    /// Whether something other than the operator's own files decides what it gives.
    pub fn is_remote(self) -> bool {
        !matches!(self, Self::Spec(slot) if !slot.is_remote)
    }

    pub fn error(self) -> Option<ConfigError> {
        match self {
            Self::Spec(slot) => slot.state().error,
            Self::Upstream(slot) => slot.error().map(ConfigError::transient),
        }
    }

    pub async fn tried(self) {
        match self {
            Self::Spec(slot) => slot.tried().await,
            Self::Upstream(slot) => slot.tried().await,
        }
    }
}

impl SourcePlan {
    pub fn new(
        position: usize,
        config: &SourceConfig,
        server: (&str, &ServerConfig),
        context: &Context<'_>,
    ) -> Result<Self, ConfigError> {
        check_keys(config, matches!(server.1.auth, Some(WordOr::Word(_))))?;
        let mut preset = Vec::new();
        let relay = |address| {
            let may_ask = server.1.sessions.is_some() || context.constants.has_sessions;
            let handler =
                McpHandler::new(address, server.0, limits(config, context)?, config.refresh_interval(), may_ask);
            Ok::<_, ConfigError>(Kind::Mcp(UpstreamSlot::start(
                handler,
                config.refresh_interval(),
                context.events.clone(),
            )))
        };
        let kind = if let Some(url) = &config.mcp {
            relay(Address::Url(url.clone(), upstream(config, Some(url), context)?.into()))?
        } else if let Some(words) = &config.command {
            relay(Address::Command(command(words, config, context)?))?
        } else if let Some(name) = &config.module {
            let modules = &context.constants.modules;
            let unknown =
                || format!("this program has no module `{name}`.{}", nearest(name, modules.keys().map(String::as_str)));
            let handler = modules.get(name).ok_or_else(unknown).at("module")?.clone();
            for tool in handler.tools().tools() {
                Mirrored::all_in(&tool.input.advertised())
                    .map_err(|why| format!("the tool `{}`: {why}", tool.id))
                    .at("module")?;
            }
            Kind::Module(Arc::new(Guarded { handler, timeout: limits(config, context)?.timeout }))
        } else {
            let upstream = Arc::new(upstream(config, config.base_url.as_ref(), context)?);
            preset = upstream.preset();
            Kind::OpenApi { slot: spec_slot(config, context)?, base_url: config.base_url.clone(), upstream }
        };
        let choice = Choice {
            source: config.name.clone().unwrap_or_else(|| format!("source{}", position + 1)),
            prefix: config.prefix.clone(),
            include: config.include.clone(),
            exclude: config.exclude.clone(),
        };
        let mut curation = Curation::new(config.overrides.clone(), config.bind.clone(), preset);
        curation.is_for_one_caller = matches!(&kind, Kind::Mcp(slot) if slot.handler.tool_listing() == toolgate_core::handler::ToolListing::PerCaller);
        (curation.is_pickable, curation.max_result_size) = (config.pick_fields, config.max_result_size);
        Ok(Self { kind, curation: curation.into(), choice: choice.into(), needs_spec_scopes: config.scopes_from_spec })
    }

    pub fn name(&self) -> &str {
        &self.choice.source
    }

    pub fn feed(&self) -> Option<Feed<'_>> {
        match &self.kind {
            Kind::OpenApi { slot, .. } => Some(Feed::Spec(slot)),
            Kind::Mcp(slot) => Some(Feed::Upstream(slot)),
            Kind::Module(_) => None,
        }
    }

    /// The source as it is now, with any warning; `None` while its spec has never loaded.
    pub fn supply(&self) -> Result<Option<(Source, Option<ConfigError>)>, ConfigError> {
        let supply = |handler: Arc<dyn Handler>| Source {
            tools: handler.tools_for(None),
            handler,
            curation: self.curation.clone(),
            choice: self.choice.clone(),
            needs_spec_scopes: self.needs_spec_scopes,
            pinned: None,
        };
        Ok(Some(match &self.kind {
            Kind::Module(handler) => (supply(handler.clone()), None),
            Kind::Mcp(slot) => {
                let relay = &slot.handler;
                let unbound = "bindings reach tools only, so grant this source's prompts and resources with care";
                let warning = self.curation.has_bindings().then(|| ConfigError::new(unbound).at("bind"));
                (supply(relay.clone()), warning)
            }
            Kind::OpenApi { slot, base_url, upstream } => {
                let Some(spec) = slot.state().spec else { return Ok(None) };
                let handler = OpenApiHandler::new(spec, base_url.as_ref(), upstream.clone())?;
                let warning = handler.base_url_warning().map(|warning| ConfigError::new(warning).at("base_url"));
                (supply(Arc::new(handler)), warning)
            }
        }))
    }
}

/// No key is accepted where it would have no effect.
fn check_keys(config: &SourceConfig, is_anonymous: bool) -> Result<(), ConfigError> {
    let kinds = [
        ("openapi", config.openapi.is_some()),
        ("mcp", config.mcp.is_some()),
        ("command", config.command.is_some()),
        ("module", config.module.is_some()),
    ];
    let [(kind, _)] = kinds.into_iter().filter(|(_, is_set)| *is_set).collect::<Vec<_>>()[..] else {
        return Err(ConfigError::new("a source has exactly one of `openapi`, `mcp`, `command` and `module`"));
    };
    let (of_specs, of_http): (&[&str], &[&str]) = (&["openapi"], &["openapi", "mcp"]);
    let limited = [
        ("base_url", config.base_url.is_some(), of_specs),
        ("overlays", !config.overlays.is_empty(), of_specs),
        ("spec_headers", !config.spec_headers.is_empty(), of_specs),
        ("output_schema", config.output_schema, of_specs),
        ("scopes_from_spec", config.scopes_from_spec, of_specs),
        ("credential", config.credential.is_some(), of_http),
        ("headers", !config.headers.is_empty(), of_http),
        ("tls", config.tls.is_some(), of_http),
        ("proxy", config.proxy.is_some(), of_http),
        ("refresh", config.refresh.is_some(), &["openapi", "mcp", "command"]),
        ("env", !config.env.is_empty(), &["command"]),
    ];
    if let Some((key, _, kinds)) = limited.iter().find(|(_, is_set, kinds)| *is_set && !kinds.contains(&kind)) {
        return Err(ConfigError::new(format!("this is only for a source with `{}`", kinds.join("` or `"))).at(key));
    }
    if config.output_schema && (config.pick_fields || config.max_result_size.is_some()) {
        let why = "with `pick_fields` or `max_result_size`, a result would not fit the schema";
        return Err(ConfigError::new(why).at("output_schema"));
    }
    let mut trimmed = config.overrides.iter().filter(|(_, it)| it.trims() && it.output_schema.is_none());
    if let Some((key, _)) = trimmed.next().filter(|_| config.output_schema) {
        let why = "a trimmed result would not fit the source's `output_schema`; add `output_schema: false` here";
        return Err(ConfigError::new(why).at(key).at("overrides"));
    }
    let needs_caller = [
        ("bind", !config.bind.is_empty()),
        ("credential", config.credential.as_ref().is_some_and(|credential| credential.carries_caller())),
        ("scopes_from_spec", config.scopes_from_spec),
    ];
    match needs_caller.iter().find(|(_, is_set)| *is_set && is_anonymous) {
        Some((key, _)) => {
            Err(ConfigError::new("this needs the caller's token, and an anonymous server has none").at(key))
        }
        None => Ok(()),
    }
}

fn limits(config: &SourceConfig, context: &Context<'_>) -> Result<UpstreamLimits, ConfigError> {
    let limits = &context.main.settings.limits;
    let timeout = Some(config.timeout.unwrap_or(limits.upstream_time)).filter(|timeout| !timeout.0.is_zero());
    Ok(UpstreamLimits {
        timeout: timeout.ok_or_else(|| ConfigError::new("no call could finish in no time").at("timeout"))?,
        reply: limits.upstream_reply,
    })
}

fn command(words: &[String], config: &SourceConfig, context: &Context<'_>) -> Result<Command, ConfigError> {
    let (program, arguments) = words.split_first().ok_or_else(|| ConfigError::new("name a program").at("command"))?;
    let variable = |(name, value): (&String, &WordOr<String, _>)| match value {
        WordOr::Word(text) => Ok((name.clone(), WordOr::Word(text.clone()))),
        WordOr::Other(secret) => {
            context.environment.secret(secret).map(|secret| (name.clone(), WordOr::Other(secret))).at(name)
        }
    };
    Ok(Command {
        // A bare name is looked for on the PATH.
        program: if program.contains(std::path::is_separator) { context.folder.join(program) } else { program.into() },
        arguments: arguments.to_vec(),
        folder: context.folder.to_owned(),
        environment: config.env.iter().map(variable).collect::<Result<_, _>>().at("env")?,
    })
}

/// `url` is where the configuration says that the service is.
fn upstream(config: &SourceConfig, url: Option<&HttpUrl>, context: &Context<'_>) -> Result<Upstream, ConfigError> {
    let (environment, clients, settings) = (context.environment, &context.constants.clients, &context.main.settings);
    let secrets = [
        ("credential", config.credential.is_some()),
        ("headers", config.headers.values().any(|value| matches!(value, WordOr::Other(_)))),
        ("tls", config.tls.as_ref().is_some_and(|tls| tls.has_client_certificate())),
    ];
    if let Some((key, _)) = secrets.iter().find(|(_, has_secret)| *has_secret && url.is_none()) {
        return Err(ConfigError::new(
            "this needs a `base_url`; without one, the spec would choose where the secret goes",
        )
        .at(key));
    }
    let audience = url.map_or("", HttpUrl::trimmed);
    let shared = CredentialContext {
        environment,
        clients,
        cache: context.tokens,
        signing_keys: settings.signing_keys.as_ref(),
        audience,
    };
    let credential = config
        .credential
        .as_ref()
        .map(|credential| Credential::new(credential, &shared))
        .transpose()
        .at("credential")?;
    let client = clients.get(config.tls.as_deref().unwrap_or(&Tls::default()), config.proxy.as_deref(), environment)?;
    Ok(Upstream::new(
        client,
        resolve_headers(&config.headers, environment).at("headers")?,
        credential,
        limits(config, context)?,
    ))
}

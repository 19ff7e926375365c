//! Building one source of a server.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use toolgate_handlers::Handler;
use toolgate_handlers::catalogue::{Catalogue, Choice, Curation};
use toolgate_handlers::openapi::{Lowering, OpenApiHandler, Outputs};
use toolgate_handlers::settings::{At, HttpUrl, Mistake, Period, WordOr};
use toolgate_handlers::upstream::credential::{Credential, CredentialContext};
use toolgate_handlers::upstream::{Tls, Upstream, UpstreamLimits, resolve_headers};
use url::Url;

use super::plan::Context;
use super::specs::{Remote, SpecSlot};
use crate::config::SourceConfig;
use crate::policy::Policy;
use crate::snapshot::Source;

const USUAL_REFRESH: Period = Period::seconds(60);
const SPEC_TIMEOUT: Period = Period::seconds(30);

pub struct SourcePlan {
    kind: Kind,
    curation: Arc<Curation>,
    choice: Choice,
    needs_spec_scopes: bool,
}

enum Kind {
    OpenApi { slot: Arc<SpecSlot>, base_url: Option<HttpUrl>, upstream: Arc<Upstream> },
}

impl SourcePlan {
    pub fn new(
        position: usize,
        config: &SourceConfig,
        is_anonymous: bool,
        context: &Context<'_>,
    ) -> Result<Self, Mistake> {
        let needs_caller = [
            ("bind", !config.bind.is_empty()),
            ("credential", config.credential.as_ref().is_some_and(|credential| credential.carries_caller())),
            ("scopes_from_spec", config.scopes_from_spec),
        ];
        if let Some((key, _)) = needs_caller.iter().find(|(_, is_set)| *is_set && is_anonymous) {
            return Err(Mistake::new("this needs the caller's token, and an anonymous server has none").at(key));
        }
        let (kind, preset) = match &config.openapi {
            Some(_) => {
                let upstream = Arc::new(upstream(config, config.base_url.as_ref(), context)?);
                let preset = upstream.preset();
                (
                    Kind::OpenApi { slot: spec_slot(config, context)?, base_url: config.base_url.clone(), upstream },
                    preset,
                )
            }
            None => return Err(Mistake::new("a source needs `openapi`")),
        };
        let choice = Choice {
            source: config.name.clone().unwrap_or_else(|| format!("source{}", position + 1)),
            prefix: config.prefix.clone(),
            include: config.include.clone(),
            exclude: config.exclude.clone(),
        };
        let curation = Arc::new(Curation::new(config.overrides.clone(), config.bind.clone(), preset));
        Ok(Self { kind, curation, choice, needs_spec_scopes: config.scopes_from_spec })
    }

    pub fn name(&self) -> &str {
        &self.choice.source
    }

    pub fn spec(&self) -> Option<&Arc<SpecSlot>> {
        let Kind::OpenApi { slot, .. } = &self.kind;
        Some(slot)
    }

    pub fn assemble(&self, policy: &Policy, warnings: &mut Vec<Mistake>) -> Result<Option<Source>, Mistake> {
        let Kind::OpenApi { slot, base_url, upstream } = &self.kind;
        let Some(spec) = slot.state().spec else { return Ok(None) };
        let handler = OpenApiHandler::new(spec.clone(), base_url.as_ref(), upstream.clone())?;
        warnings.extend(handler.base_url_warning().map(|warning| Mistake::new(warning).at("base_url")));
        let catalogue = Catalogue::new(&handler.tools(), &self.curation, self.choice.clone())?;
        warnings.extend(catalogue.warnings());
        self.curation.check_reach(&catalogue)?;
        if self.needs_spec_scopes && catalogue.by_security().next().is_none() {
            return Err(Mistake::new("the spec's `security` gives no served tool a scope").at("scopes_from_spec"));
        }
        let view = policy.view(catalogue, self.needs_spec_scopes);
        Ok(Some(Source { handler: Arc::new(handler), curation: self.curation.clone(), view, spec: Some(spec) }))
    }
}

/// `url` is where the configuration says that the service is.
fn upstream(config: &SourceConfig, url: Option<&HttpUrl>, context: &Context<'_>) -> Result<Upstream, Mistake> {
    let (environment, clients, settings) = (context.environment, &context.constants.clients, &context.main.settings);
    let secrets = [
        ("credential", config.credential.is_some()),
        ("headers", config.headers.values().any(|value| matches!(value, WordOr::Other(_)))),
        ("tls", config.tls.as_ref().is_some_and(|tls| tls.has_client_certificate())),
    ];
    if let Some((key, _)) = secrets.iter().find(|(_, has_secret)| *has_secret && url.is_none()) {
        return Err(
            Mistake::new("this needs a `base_url`; without one, the spec would choose where the secret goes").at(key)
        );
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
    let limits = UpstreamLimits {
        timeout: config.timeout.unwrap_or(settings.limits.upstream_time),
        reply: settings.limits.upstream_reply,
    };
    if limits.timeout.0.is_zero() {
        return Err(Mistake::new("no call could finish in no time").at("timeout"));
    }
    Ok(Upstream::new(client, resolve_headers(&config.headers, environment).at("headers")?, credential, limits))
}

fn spec_slot(config: &SourceConfig, context: &Context<'_>) -> Result<Arc<SpecSlot>, Mistake> {
    let (base, given) = match (&config.openapi, context.tenancy) {
        (Some(WordOr::Other(reference)), Some(tenancy)) => {
            tenancy.documents(reference).map(|(url, all)| (Some(url), all)).at("openapi")?
        }
        (Some(WordOr::Other(_)), None) => {
            return Err(Mistake::new("outside an McpServer, give a path or a URL").at("openapi"));
        }
        _ => (None, HashMap::default()),
    };
    let locate = |text: &str| match (text.contains("://"), context.tenancy) {
        (true, _) => HttpUrl::try_from(text.to_owned()).map(|url| url.0),
        (false, Some(_)) => {
            let beside = base.as_ref().and_then(|base| base.join(text).ok()).filter(|url| given.contains_key(url));
            beside.ok_or_else(|| {
                "a resource cannot name the gateway's files; give a URL, `inline` or `config_map`".into()
            })
        }
        // Parsed again, which folds `..`, so that one file has one name.
        (false, None) => Url::from_file_path(context.folder.join(text))
            .ok()
            .and_then(|url| Url::parse(url.as_str()).ok())
            .ok_or_else(|| "this is not a path".into()),
    };
    let url = match &config.openapi {
        Some(WordOr::Word(text)) => locate(text),
        _ => base.clone().ok_or_else(String::new),
    };
    let url = url.at("openapi")?;
    let overlays = config.overlays.iter().enumerate().map(|(position, text)| locate(text).at(position).at("overlays"));
    let overlays = overlays.collect::<Result<Vec<Url>, _>>()?;
    let is_remote = overlays.iter().chain([&url]).any(|url| url.scheme().starts_with("http"));
    let for_urls = [("spec_headers", !config.spec_headers.is_empty()), ("refresh", config.refresh.is_some())];
    if let Some((key, _)) = for_urls.iter().find(|(_, is_set)| *is_set && !is_remote) {
        return Err(Mistake::new("this is only for a spec that comes from a URL").at(key));
    }
    let wanted =
        config.overrides.iter().filter(|(_, changes)| changes.output_schema == Some(true)).map(|(key, _)| key.clone());
    let outputs = if config.output_schema { Outputs::All } else { Outputs::Only(wanted.collect()) };
    let folder = (url.scheme() == "file").then(|| context.main.input.folder());
    let lowering = Lowering { url, overlays, folder, outputs, limit: context.main.settings.limits.spec_size };
    Ok(context.specs.slot(lowering, is_remote.then(|| remote(config, context)).transpose()?, given))
}

fn remote(config: &SourceConfig, context: &Context<'_>) -> Result<Remote, Mistake> {
    // A spec may be published on a public host while its API has a private authority.
    let tls = Tls { keeps_system_authorities: true, ..config.tls.as_deref().cloned().unwrap_or_default() };
    let client = context.constants.clients.get(&tls, config.proxy.as_deref(), context.environment)?;
    let headers = resolve_headers(&config.spec_headers, context.environment).at("spec_headers")?;
    let refresh = config.refresh.unwrap_or(USUAL_REFRESH).0.max(Duration::from_millis(100));
    let shown = |value: &WordOr<_, toolgate_handlers::settings::SecretValue>| match value {
        WordOr::Word(text) => format!("{text:?}"),
        WordOr::Other(secret) => secret.expose().to_string(),
    };
    let values: Vec<_> = headers.iter().map(|(name, value)| (name, shown(value))).collect();
    let identity = format!("{:p} {refresh:?} {values:?} {:?}", Arc::as_ptr(&client), config.spec_headers);
    let limits = UpstreamLimits { timeout: SPEC_TIMEOUT, reply: context.main.settings.limits.spec_size };
    Ok(Remote {
        identity: toolgate_handlers::identity::hex(&toolgate_handlers::identity::digest(&[identity.as_bytes()])),
        at_origin: Upstream::new(client.clone(), headers, None, limits),
        elsewhere: Upstream::new(client, Vec::new(), None, limits),
        refresh,
    })
}

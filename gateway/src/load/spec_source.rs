//! Finding the spec of an `openapi` source.

use std::sync::Arc;

use foldhash::HashMap;
use toolgate_core::settings::{At, ConfigError, HttpUrl, Period, WordOr};
use toolgate_openapi::{Lowering, Outputs};
use toolgate_upstream::{Tls, Upstream, UpstreamLimits, resolve_headers};
use url::Url;

use super::plan::Context;
use super::specs::{Remote, SpecSlot};
use crate::config::SourceConfig;

const SPEC_TIMEOUT: Period = Period::seconds(30);

pub fn spec_slot(config: &SourceConfig, context: &Context<'_>) -> Result<Arc<SpecSlot>, ConfigError> {
    let (base, given) = match (&config.openapi, context.tenancy) {
        (Some(WordOr::Other(reference)), Some(tenancy)) => {
            tenancy.documents(reference).map(|(url, all)| (Some(url), all)).at("openapi")?
        }
        (Some(WordOr::Other(_)), None) => {
            return Err(ConfigError::new("outside an McpServer, give a path or a URL").at("openapi"));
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
        return Err(ConfigError::new("this is only for a spec that comes from a URL").at(key));
    }
    let wanted =
        config.overrides.iter().filter(|(_, changes)| changes.output_schema == Some(true)).map(|(key, _)| key.clone());
    let outputs = if config.output_schema { Outputs::All } else { Outputs::Only(wanted.collect()) };
    let folder = (url.scheme() == "file").then(|| context.main.input.folder());
    let lowering = Lowering { url, overlays, folder, outputs, limit: context.main.settings.limits.spec_size };
    Ok(context.specs.slot(lowering, is_remote.then(|| remote(config, context)).transpose()?, given))
}

fn remote(config: &SourceConfig, context: &Context<'_>) -> Result<Remote, ConfigError> {
    // A spec may be published on a public host while its API has a private authority.
    let tls = Tls { keeps_system_authorities: true, ..config.tls.as_deref().cloned().unwrap_or_default() };
    let client = context.constants.clients.get(&tls, config.proxy.as_deref(), context.environment)?;
    let headers = resolve_headers(&config.spec_headers, context.environment).at("spec_headers")?;
    let refresh = config.refresh_interval();
    let shown = |value: &WordOr<_, toolgate_core::settings::SecretValue>| match value {
        WordOr::Word(text) => format!("{text:?}"),
        WordOr::Other(secret) => secret.expose().to_string(),
    };
    let values: Vec<_> = headers.iter().map(|(name, value)| (name, shown(value))).collect();
    let identity = format!("{:p} {refresh:?} {values:?} {:?}", Arc::as_ptr(&client), config.spec_headers);
    let limits = UpstreamLimits { timeout: SPEC_TIMEOUT, reply: context.main.settings.limits.spec_size };
    Ok(Remote {
        identity: toolgate_core::crypto::hex(&toolgate_core::crypto::digest(&[identity.as_bytes()])),
        at_origin: Upstream::new(client.clone(), headers, None, limits),
        elsewhere: Upstream::new(client, Vec::new(), None, limits),
        refresh,
    })
}

//! Finding the documents that a source names, and fetching those that have a URL.

use std::sync::Arc;

use tokio::sync::Semaphore;
use toolgate_core::crypto::digest;
use toolgate_core::settings::{At, ConfigError, HttpUrl, Period, SecretValue, WordOr};
use toolgate_upstream::{Tls, Upstream, UpstreamLimits, resolve_headers};
use url::Url;

use super::context::SourceContext;
use crate::config::{DocumentSetting, FetchSettings, HttpSettings, SpecReference};
use crate::load::attached_spec::AttachedSpec;
use crate::load::environment::Secrets;
use crate::load::feeds::SpecFetcher;

const SPEC_TIMEOUT: Period = Period::seconds(30);

/// Returns its URL, and its content if that comes with the configuration.
pub fn locate(
    document: &DocumentSetting,
    context: &SourceContext<'_>,
) -> Result<(Url, Option<AttachedSpec>), ConfigError> {
    let attached = match (document, &context.definition.tenancy) {
        (WordOr::Word(text), _) => return Ok((document_url(text, None, context)?, None)),
        (WordOr::Other(SpecReference::Inline(content)), _) => AttachedSpec::inline(content)?,
        (WordOr::Other(SpecReference::ConfigMap(reference)), Some(tenancy)) => tenancy.attached_spec(reference)?,
        (WordOr::Other(SpecReference::ConfigMap(_)), None) => {
            return Err(ConfigError::new("outside an McpServer, give a path, a URL or `inline`"));
        }
    };
    Ok((attached.url.clone(), Some(attached)))
}

/// `text` is a URL or a path. In a resource, a path can only name a document beside the `attached` spec.
pub fn document_url(
    text: &str,
    attached: Option<&AttachedSpec>,
    context: &SourceContext<'_>,
) -> Result<Url, ConfigError> {
    if text.contains("://") {
        return Ok(HttpUrl::try_from(text.to_owned())?.0);
    }
    if context.definition.tenancy.is_some() {
        if let Some(spec) = attached
            && let Ok(url) = spec.url.join(text)
            && spec.documents.contains_key(&url)
        {
            return Ok(url);
        }
        return Err(ConfigError::new(
            "a resource cannot name the gateway's files; give a URL, `inline` or `config_map`",
        ));
    }
    // Parsing the URL again folds `..`, so that one file has one name.
    let url = Url::from_file_path(context.folder.join(text)).ok().and_then(|url| Url::parse(url.as_str()).ok());
    url.ok_or_else(|| ConfigError::new("this is not a path"))
}

pub fn refuse_keys_for_urls(settings: &FetchSettings<'_>) -> Result<(), ConfigError> {
    let refusal = |key| ConfigError::new("this is only for a spec that comes from a URL").at(key);
    if !settings.headers.is_empty() {
        return Err(refusal("spec_headers"));
    }
    if settings.refresh.is_set() {
        return Err(refusal("refresh"));
    }
    Ok(())
}

/// Limits how many specs a namespace loads at once.
pub fn turns(context: &SourceContext<'_>) -> Option<Arc<Semaphore>> {
    context.definition.origin.namespace().map(|name| context.constants.caches.specs.turns_of(name))
}

pub fn fetch_limits(context: &SourceContext<'_>) -> UpstreamLimits {
    UpstreamLimits { timeout: SPEC_TIMEOUT, reply: context.settings.limits.spec_size }
}

pub fn fetcher(
    spec_url: &Url,
    settings: &FetchSettings<'_>,
    http: &HttpSettings<'_>,
    context: &SourceContext<'_>,
) -> Result<SpecFetcher, ConfigError> {
    // A spec may be published on a public host while its API has a private authority.
    let tls = Tls { keeps_system_authorities: true, ..http.tls.cloned().unwrap_or_default() };
    let client = context.client(&tls, http)?;
    let headers = resolve_headers(settings.headers, context.environment).at("spec_headers")?;
    let refresh = settings.refresh.interval();
    let values: Vec<_> = headers.iter().map(|(name, value)| (name, header_text(value))).collect();
    let identity = format!("{:p} {refresh:?} {values:?} {:?}", Arc::as_ptr(&client), settings.headers);
    let limits = fetch_limits(context);
    let may_lack_secret = context.constants.secrets == Secrets::Optional && !headers.is_empty();
    Ok(SpecFetcher {
        may_lack_secret,
        spec_url: spec_url.clone(),
        at_origin: Upstream::new(client.clone(), headers, None, limits),
        elsewhere: Upstream::new(client, Vec::new(), None, limits),
        introspection: None,
        refresh,
        identity: digest(&[identity.as_bytes()]),
    })
}

/// Shows a secret too, so it is only for hashing.
fn header_text(value: &WordOr<impl std::fmt::Debug, SecretValue>) -> String {
    match value {
        WordOr::Word(text) => format!("{text:?}"),
        WordOr::Other(secret) => secret.expose().to_string(),
    }
}

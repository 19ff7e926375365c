//! A source with `openapi`: an HTTP API that a spec describes.

use std::sync::Arc;

use foldhash::HashMap;
use toolgate_core::crypto::digest;
use toolgate_core::settings::{At, ConfigError, HttpUrl, Period, SecretValue, WordOr};
use toolgate_core::tool::Location;
use toolgate_openapi::{OpenApiHandler, OutputSchemas, Spec, SpecOptions};
use toolgate_upstream::{Tls, Upstream, UpstreamLimits, resolve_headers};
use url::Url;

use super::backend::{Backend, CurrentHandler, Document};
use super::context::SourceContext;
use super::spec_copy::spec_copy;
use crate::config::{CommonSettings, Listing, OpenApiSettings};
use crate::load::constants::LockUse;
use crate::load::feeds::{Feed, SharedSpec, SpecFetcher, SpecLocation, is_http};
use crate::load::tenancy::AttachedSpec;
use crate::state::Origin;

const SPEC_TIMEOUT: Period = Period::seconds(30);

pub struct OpenApiBackend {
    spec: Arc<SharedSpec>,
    base_url: Option<HttpUrl>,
    upstream: Arc<Upstream>,
    /// There, the base URL is given as `--base-url`, and messages must call it that.
    is_from_command_line: bool,
    /// Its base URL may be made up.
    is_of_example: bool,
}

impl OpenApiBackend {
    pub fn new(
        settings: &OpenApiSettings<'_>,
        common: &CommonSettings<'_>,
        context: &SourceContext<'_>,
    ) -> Result<Self, ConfigError> {
        let base_url = settings.spec.base_url;
        let upstream = context.upstream(base_url, &settings.http, common)?;
        let location = locate_spec(settings, common, context)?;
        Ok(Self {
            spec: context.constants.caches.specs.get(location),
            base_url: base_url.cloned(),
            upstream: Arc::new(upstream),
            is_from_command_line: matches!(context.definition.origin, Origin::CommandLine),
            is_of_example: context.definition.origin.is_example(),
        })
    }

    fn handler(&self, spec: Arc<Spec>) -> Result<CurrentHandler, ConfigError> {
        let handler = match OpenApiHandler::new(spec.clone(), self.base_url.as_ref(), self.upstream.clone()) {
            Ok(handler) => handler,
            // Without a base URL, a handler fails only for the lack of one.
            Err(_) if self.is_from_command_line && self.base_url.is_none() => {
                let message = "the spec names no server by a whole URL; say where the API is with --base-url";
                return Err(ConfigError::new(message));
            }
            Err(error) => return Err(error),
        };
        let warning = self.base_url_warning(&handler);
        Ok(CurrentHandler { document: Some(spec), handler: Arc::new(handler), warning })
    }

    fn base_url_warning(&self, handler: &OpenApiHandler) -> Option<ConfigError> {
        let path = handler.path_missing_from_base_url().filter(|_| !self.is_of_example)?;
        let setting = if self.is_from_command_line { "--base-url" } else { "`base_url`" };
        let message = format!("{setting} lacks `{path}`, the path of the spec's server; it is not added for you");
        Some(ConfigError::new(message).at("base_url"))
    }
}

impl Backend for OpenApiBackend {
    fn current(&self) -> Result<Option<CurrentHandler>, ConfigError> {
        let Some(spec) = self.spec.latest() else { return Ok(None) };
        self.handler(spec).map(Some)
    }

    fn with_document(&self, document: &Document) -> Result<Option<CurrentHandler>, ConfigError> {
        let Ok(spec) = document.clone().downcast() else { return self.current() };
        self.handler(spec).map(Some)
    }

    fn feed(&self) -> Option<&Feed> {
        Some(&self.spec.feed)
    }

    fn preset_parameters(&self) -> Vec<(Location, String)> {
        self.upstream.preset_parameters()
    }
}

fn locate_spec(
    settings: &OpenApiSettings<'_>,
    common: &CommonSettings<'_>,
    context: &SourceContext<'_>,
) -> Result<SpecLocation, ConfigError> {
    let mut attached = None;
    let url = match settings.document {
        WordOr::Word(text) => document_url(text, None, context).at("openapi")?,
        WordOr::Other(reference) => {
            let Some(tenancy) = &context.definition.tenancy else {
                return Err(ConfigError::new("outside an McpServer, give a path or a URL").at("openapi"));
            };
            let spec = tenancy.attached_spec(reference).at("openapi")?;
            let url = spec.url.clone();
            attached = Some(spec);
            url
        }
    };
    let mut overlays = Vec::with_capacity(settings.spec.overlays.len());
    for (position, text) in settings.spec.overlays.iter().enumerate() {
        overlays.push(document_url(text, attached.as_ref(), context).at(position).at("overlays")?);
    }
    let fetcher = if is_http(&url) || overlays.iter().any(is_http) {
        Some(fetcher(&url, settings, context)?)
    } else {
        refuse_keys_for_urls(settings)?;
        None
    };
    let folder = if url.scheme() == "file" { Some(context.main_folder.to_owned()) } else { None };
    let outputs = outputs(settings, common);
    let keeps_text = context.server.listing == Listing::Search;
    // Only tools from a URL are held back, but the commands that write a lock record all.
    let has_digests = context.constants.lock == LockUse::Ignored || (context.settings.has_lock && fetcher.is_some());
    let limit = context.settings.limits.spec_size;
    let copy = if fetcher.is_some() { spec_copy(&url, &overlays, settings, context) } else { None };
    Ok(SpecLocation {
        lowering: SpecOptions { url, overlays, folder, outputs, keeps_text, has_digests, limit },
        fetcher,
        copy,
        attached: attached.map_or_else(HashMap::default, |spec| spec.documents),
        turns: context.definition.origin.namespace().map(|name| context.constants.caches.specs.turns_of(name)),
    })
}

/// `text` is a URL or a path. In a resource, a path can only name a document beside the `attached` spec.
fn document_url(text: &str, attached: Option<&AttachedSpec>, context: &SourceContext<'_>) -> Result<Url, ConfigError> {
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

fn refuse_keys_for_urls(settings: &OpenApiSettings<'_>) -> Result<(), ConfigError> {
    let refusal = |key| ConfigError::new("this is only for a spec that comes from a URL").at(key);
    if !settings.spec.headers.is_empty() {
        return Err(refusal("spec_headers"));
    }
    if settings.refresh.is_set() {
        return Err(refusal("refresh"));
    }
    Ok(())
}

fn outputs(settings: &OpenApiSettings<'_>, common: &CommonSettings<'_>) -> OutputSchemas {
    if settings.spec.output_schema || common.overrides.select_output_schemas() {
        return OutputSchemas::All;
    }
    let wanted = common.overrides.entries().filter(|entry| entry.changes.output_schema == Some(true));
    OutputSchemas::Only(wanted.filter_map(|entry| entry.key.map(str::to_owned)).collect())
}

fn fetcher(
    spec_url: &Url,
    settings: &OpenApiSettings<'_>,
    context: &SourceContext<'_>,
) -> Result<SpecFetcher, ConfigError> {
    // A spec may be published on a public host while its API has a private authority.
    let tls = Tls { keeps_system_authorities: true, ..settings.http.tls.cloned().unwrap_or_default() };
    let client = context.client(&tls, &settings.http)?;
    let headers = resolve_headers(settings.spec.headers, context.environment).at("spec_headers")?;
    let refresh = settings.refresh.interval();
    let values: Vec<_> = headers.iter().map(|(name, value)| (name, header_text(value))).collect();
    let identity = format!("{:p} {refresh:?} {values:?} {:?}", Arc::as_ptr(&client), settings.spec.headers);
    let limits = UpstreamLimits { timeout: SPEC_TIMEOUT, reply: context.settings.limits.spec_size };
    Ok(SpecFetcher {
        spec_url: spec_url.clone(),
        at_origin: Upstream::new(client.clone(), headers, None, limits),
        elsewhere: Upstream::new(client, Vec::new(), None, limits),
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

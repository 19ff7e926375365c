//! A source with `openapi`: an HTTP API that a spec describes.

use std::sync::Arc;

use foldhash::HashMap;
use toolgate_core::settings::{At, ConfigError, HttpUrl};
use toolgate_core::tool::Location;
use toolgate_openapi::{OpenApiHandler, OutputSchemas, Spec, SpecOptions};
use toolgate_upstream::Upstream;

use super::backend::{Backend, CurrentHandler, Document};
use super::context::SourceContext;
use super::documents::{document_url, fetcher, locate, refuse_keys_for_urls, turns};
use super::spec_copy::spec_copy;
use crate::config::{CommonSettings, Listing, OpenApiSettings};
use crate::load::constants::LockUse;
use crate::load::feeds::{Feed, Lowering, SharedSpec, SpecLocation, is_http};
use crate::state::Origin;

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
        let Some(spec) = self.spec.latest().and_then(|spec| spec.downcast().ok()) else { return Ok(None) };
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
    let (url, attached) = locate(settings.document, context).at("openapi")?;
    let mut overlays = Vec::with_capacity(settings.spec.overlays.len());
    for (position, text) in settings.spec.overlays.iter().enumerate() {
        overlays.push(document_url(text, attached.as_ref(), context).at(position).at("overlays")?);
    }
    let fetcher = if is_http(&url) || overlays.iter().any(is_http) {
        Some(fetcher(&url, &settings.fetch, &settings.http, context)?)
    } else {
        refuse_keys_for_urls(&settings.fetch)?;
        None
    };
    let folder = if url.scheme() == "file" { Some(context.main_folder.to_owned()) } else { None };
    let outputs = outputs(settings, common);
    let keeps_text = context.server.listing == Listing::Search;
    // Only tools from a URL are held back, but the commands that write a lock record all.
    let has_digests = context.constants.lock == LockUse::Ignored || (context.settings.has_lock && fetcher.is_some());
    let limit = context.settings.limits.spec_size;
    let copy = if fetcher.is_some() {
        spec_copy([&url].into_iter().chain(&overlays), &settings.fetch, &settings.http, context)
    } else {
        None
    };
    Ok(SpecLocation {
        lowering: Lowering::OpenApi(SpecOptions { url, overlays, folder, outputs, keeps_text, has_digests, limit }),
        fetcher,
        copy,
        attached: attached.map_or_else(HashMap::default, |spec| spec.documents),
        turns: turns(context),
    })
}

fn outputs(settings: &OpenApiSettings<'_>, common: &CommonSettings<'_>) -> OutputSchemas {
    if settings.spec.output_schema || common.overrides.select_output_schemas() {
        return OutputSchemas::All;
    }
    let wanted = common.overrides.entries().filter(|entry| entry.changes.output_schema == Some(true));
    OutputSchemas::Only(wanted.filter_map(|entry| entry.key.map(str::to_owned)).collect())
}

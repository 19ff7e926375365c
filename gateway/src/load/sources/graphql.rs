//! A source with `graphql`: stored operations of a GraphQL service.

use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;
use toolgate_core::crypto::digest;
use toolgate_core::settings::{At, ConfigError, HttpUrl, WordOr};
use toolgate_core::unique_id;
use toolgate_graphql::{GraphQlHandler, Operations};
use toolgate_upstream::{Tls, Upstream, resolve_headers};
use url::Url;

use super::backend::{Backend, CurrentHandler, Document};
use super::context::SourceContext;
use super::documents::{fetch_limits, fetcher, locate, refuse_keys_for_urls, turns};
use super::spec_copy::{introspection_copy, spec_copy};
use crate::config::{CommonSettings, DocumentList, GraphQlSettings, SpecReference};
use crate::load::environment::Secrets;
use crate::load::feeds::{Feed, GraphQlDocuments, Lowering, SharedSpec, SpecFetcher, SpecLocation, is_http};

pub struct GraphQlBackend {
    operations: Arc<SharedSpec>,
    url: HttpUrl,
    upstream: Arc<Upstream>,
}

impl GraphQlBackend {
    pub fn new(
        settings: &GraphQlSettings<'_>,
        common: &CommonSettings<'_>,
        context: &SourceContext<'_>,
    ) -> Result<Self, ConfigError> {
        let upstream = context.upstream(Some(settings.url), &settings.http, common)?;
        let operations = context.constants.caches.specs.get(locate_documents(settings, context)?);
        Ok(Self { operations, url: settings.url.clone(), upstream: Arc::new(upstream) })
    }

    fn handler(&self, document: Document) -> Option<CurrentHandler> {
        let operations: Arc<Operations> = document.clone().downcast().ok()?;
        let handler = Arc::new(GraphQlHandler::new(operations, &self.url, self.upstream.clone()));
        Some(CurrentHandler { document: Some(document), handler, warning: None })
    }
}

impl Backend for GraphQlBackend {
    fn current(&self) -> Result<Option<CurrentHandler>, ConfigError> {
        Ok(self.operations.latest().and_then(|document| self.handler(document)))
    }

    fn with_document(&self, document: &Document) -> Result<Option<CurrentHandler>, ConfigError> {
        match self.handler(document.clone()) {
            Some(handler) => Ok(Some(handler)),
            None => self.current(),
        }
    }

    fn feed(&self) -> Option<&Feed> {
        Some(&self.operations.feed)
    }
}

fn locate_documents(settings: &GraphQlSettings<'_>, context: &SourceContext<'_>) -> Result<SpecLocation, ConfigError> {
    let mut attached = HashMap::default();
    let operations = urls_of(settings.operations, &mut attached, context).at("operations")?;
    let (schema, schema_key) = match settings.schema {
        Some(schema) => (urls_of(schema, &mut attached, context).at("schema")?, "schema"),
        None => (vec![settings.url.0.clone()], "graphql"),
    };
    let fetched = Vec::from_iter(schema.iter().chain(&operations).filter(|url| is_http(url)));
    let (fetcher, copy) = match (fetched.first(), settings.schema) {
        (None, _) => refuse_keys_for_urls(&settings.fetch).map(|()| (None, None))?,
        (Some(first), Some(_)) => (
            Some(fetcher(first, &settings.fetch, &settings.http, context)?),
            spec_copy(fetched.iter().copied(), &settings.fetch, &settings.http, context),
        ),
        (Some(_), None) => (Some(introspector(settings, context)?), introspection_copy(&fetched, context)),
    };
    let main = fetched.first().copied().or(operations.first()).unwrap_or(&settings.url.0).clone();
    let main_key = if schema.contains(&main) { schema_key } else { "operations" };
    let documents = GraphQlDocuments { main, main_key, schema, operations, limit: context.settings.limits.spec_size };
    Ok(SpecLocation { lowering: Lowering::GraphQl(documents), fetcher, copy, attached, turns: turns(context) })
}

/// Those that come with the configuration are added to `attached`.
fn urls_of(
    documents: &DocumentList,
    attached: &mut HashMap<Url, Bytes>,
    context: &SourceContext<'_>,
) -> Result<Vec<Url>, ConfigError> {
    let mut urls = Vec::new();
    for document in documents.as_slice() {
        if let WordOr::Other(SpecReference::Inline(WordOr::Other(_))) = document {
            return Err(ConfigError::new("GraphQL is given as text; in YAML, write `inline: |`").at("inline"));
        }
        let (url, content) = locate(document, context)?;
        attached.extend(content.into_iter().flat_map(|content| content.documents));
        urls.push(url);
    }
    Ok(urls)
}

/// It asks with the `spec_headers` if there are any, and otherwise with what a call carries that is no caller's own.
fn introspector(settings: &GraphQlSettings<'_>, context: &SourceContext<'_>) -> Result<SpecFetcher, ConfigError> {
    let GraphQlSettings { url, http, fetch, .. } = settings;
    let fetcher = fetcher(&url.0, fetch, http, context)?;
    let (headers, credential) = if fetch.headers.is_empty() {
        (http.static_headers(), http.credential.filter(|credential| !credential.carries_caller()))
    } else {
        (fetch.headers.clone(), None)
    };
    let client = context.client(http.tls.unwrap_or(&Tls::default()), http)?;
    let headers = resolve_headers(&headers, context.environment)?;
    // Only sources that send nothing of their own share an answer.
    let own = if credential.is_none() && headers.is_empty() { None } else { Some(unique_id()) };
    let identity = digest(&[&fetcher.identity, format!("introspection {:p} {own:?}", Arc::as_ptr(&client)).as_bytes()]);
    let credential = context.credential(Some(url), credential)?;
    let upstream = Upstream::new(client, headers, credential, fetch_limits(context));
    let may_lack_secret = context.constants.secrets == Secrets::Optional && own.is_some();
    Ok(SpecFetcher { introspection: Some(upstream), may_lack_secret, identity, ..fetcher })
}

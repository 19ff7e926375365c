//! A source as it is meant: its kind with the keys of that kind, and the keys that all kinds have.

use std::time::Duration;

use indexmap::IndexMap;
use toolgate_core::Revision;
use toolgate_core::settings::{ConfigError, HttpUrl, Period, Size, WordOr};
use toolgate_upstream::credential::CredentialSettings;
use toolgate_upstream::{HeaderSetting, Proxy, Tls};

use super::documents::{DocumentList, DocumentSetting};
use super::source::{HeaderOrigin, SourceConfig};
use crate::config::{Binding, Naming, Overrides, Selector};

const DEFAULT_REFRESH: Duration = Duration::from_secs(60);
pub(super) const MIN_REFRESH: Duration = Duration::from_millis(100);

pub enum SourceKind<'a> {
    OpenApi(OpenApiSettings<'a>),
    GraphQl(GraphQlSettings<'a>),
    Mcp(McpSettings<'a>),
    /// The name under which it is registered.
    Module(&'a str),
}

pub struct OpenApiSettings<'a> {
    pub document: &'a DocumentSetting,
    pub spec: SpecSettings<'a>,
    pub http: HttpSettings<'a>,
    pub fetch: FetchSettings<'a>,
}

pub struct GraphQlSettings<'a> {
    pub url: &'a HttpUrl,
    pub operations: &'a DocumentList,
    /// `None` if it comes by introspection.
    pub schema: Option<&'a DocumentList>,
    pub http: HttpSettings<'a>,
    pub fetch: FetchSettings<'a>,
}

/// The keys for documents that come from a URL.
#[derive(Clone, Copy)]
pub struct FetchSettings<'a> {
    /// These are the `spec_headers`.
    pub headers: &'a IndexMap<String, HeaderSetting>,
    pub refresh: Refresh,
}

pub struct McpSettings<'a> {
    pub address: McpAddress<'a>,
    pub verbatim_schemas: bool,
    pub revision: Option<Revision>,
    pub refresh: Refresh,
}

pub enum McpAddress<'a> {
    Url { url: &'a HttpUrl, http: HttpSettings<'a> },
    Command { words: &'a [String], env: &'a IndexMap<String, HeaderSetting> },
}

/// The keys that every kind of source has.
pub struct CommonSettings<'a> {
    pub prefix: &'a str,
    pub include: Option<&'a Selector>,
    pub exclude: Option<&'a Selector>,
    pub overrides: &'a Overrides,
    pub hidden: &'a [String],
    pub bind: &'a IndexMap<String, Binding>,
    pub unbound: Option<&'a Selector>,
    pub timeout: Option<Period>,
    pub pick_fields: bool,
    pub max_result_size: Option<Size>,
}

/// The keys that say how tools are made of a spec.
#[derive(Clone, Copy)]
pub struct SpecSettings<'a> {
    pub base_url: Option<&'a HttpUrl>,
    pub overlays: &'a [String],
    pub output_schema: bool,
}

/// The keys of a source that is called over HTTP.
#[derive(Clone, Copy)]
pub struct HttpSettings<'a> {
    pub credential: Option<&'a CredentialSettings>,
    pub headers: &'a IndexMap<String, WordOr<String, HeaderOrigin>>,
    pub tls: Option<&'a Tls>,
    pub proxy: Option<&'a Proxy>,
}

impl HttpSettings<'_> {
    /// The headers that are the same for every caller.
    pub fn static_headers(&self) -> IndexMap<String, HeaderSetting> {
        let mut headers = IndexMap::new();
        for (name, value) in self.headers {
            let setting = match value {
                WordOr::Word(text) => WordOr::Word(text.clone()),
                WordOr::Other(HeaderOrigin::Secret(secret)) => WordOr::Other(secret.clone()),
                WordOr::Other(HeaderOrigin::Claim(_)) => continue,
            };
            headers.insert(name.clone(), setting);
        }
        headers
    }

    /// The name of each header that is filled from the caller's token, with its claim.
    pub fn claim_headers(&self) -> Vec<(String, String)> {
        let mut headers = Vec::new();
        for (name, value) in self.headers {
            if let WordOr::Other(HeaderOrigin::Claim(binding)) = value {
                headers.push((name.clone(), binding.claim.clone()));
            }
        }
        headers
    }
}

/// How often a source is checked for changes.
#[derive(Clone, Copy)]
pub struct Refresh(Option<Period>);

impl Refresh {
    pub fn is_set(self) -> bool {
        self.0.is_some()
    }

    pub fn interval(self) -> Duration {
        self.0.map_or(DEFAULT_REFRESH, |period| period.0.max(MIN_REFRESH))
    }
}

impl SourceConfig {
    /// No key is accepted where it would have no effect: each kind takes the groups of keys that it uses, and a key in
    /// any other group is an error.
    pub fn kind(&self) -> Result<SourceKind<'_>, ConfigError> {
        let mut spec = self.spec_keys();
        let mut spec_headers = self.spec_headers_key();
        let mut graphql = self.graphql_keys();
        let mut http = self.http_keys();
        let mut refresh = self.refresh_key();
        let mut env = self.env_key();
        let mut verbatim = self.verbatim_key();
        let mut revision = self.revision_key();

        let mut kinds = Vec::new();
        if let Some(document) = &self.openapi {
            let fetch = FetchSettings { headers: spec_headers.take(), refresh: refresh.take() };
            kinds.push(SourceKind::OpenApi(OpenApiSettings { document, spec: spec.take(), http: http.take(), fetch }));
        }
        if let Some(url) = &self.graphql {
            let (Some(operations), schema) = graphql.take() else {
                return Err(
                    ConfigError::new("this needs `operations`: the queries and mutations to serve").at("graphql")
                );
            };
            let fetch = FetchSettings { headers: spec_headers.take(), refresh: refresh.take() };
            kinds.push(SourceKind::GraphQl(GraphQlSettings { url, operations, schema, http: http.take(), fetch }));
        }
        if let Some(url) = &self.mcp {
            let address = McpAddress::Url { url, http: http.take() };
            kinds.push(SourceKind::Mcp(McpSettings {
                address,
                verbatim_schemas: verbatim.take(),
                revision: revision.take(),
                refresh: refresh.take(),
            }));
        }
        if let Some(words) = &self.command {
            let address = McpAddress::Command { words, env: env.take() };
            kinds.push(SourceKind::Mcp(McpSettings {
                address,
                verbatim_schemas: verbatim.take(),
                revision: revision.take(),
                refresh: refresh.take(),
            }));
        }
        if let Some(name) = &self.module {
            kinds.push(SourceKind::Module(name));
        }
        let Ok([kind]) = <[SourceKind<'_>; 1]>::try_from(kinds) else {
            return Err(ConfigError::new(
                "a source has exactly one of `openapi`, `graphql`, `mcp`, `command` and `module`",
            ));
        };

        spec.refuse_unless_taken()?;
        spec_headers.refuse_unless_taken()?;
        graphql.refuse_unless_taken()?;
        http.refuse_unless_taken()?;
        refresh.refuse_unless_taken()?;
        env.refuse_unless_taken()?;
        revision.refuse_unless_taken()?;
        verbatim.refuse_unless_taken()?;
        if self.instructions.is_some() && matches!(kind, SourceKind::Module(_) | SourceKind::GraphQl(_)) {
            let source = if self.module.is_some() { "a module" } else { "a GraphQL service" };
            let message = format!("{source} has no instructions; give the server its own");
            return Err(ConfigError::new(message).at("instructions"));
        }
        if self.unbound.is_some() && self.bind.is_empty() {
            return Err(ConfigError::new("this is only for a source with `bind`").at("unbound"));
        }
        self.overrides.check()?;
        if self.openapi.is_none()
            && let Some(entry) = self.overrides.entries().find(|entry| entry.changes.poll.is_some())
        {
            return Err(entry.locate(ConfigError::new("this is only for a source with `openapi`").at("poll")));
        }
        if self.output_schema {
            self.refuse_trimming()?;
        }
        Ok(kind)
    }

    pub fn common(&self) -> CommonSettings<'_> {
        CommonSettings {
            prefix: &self.prefix,
            include: self.include.as_deref(),
            exclude: self.exclude.as_deref(),
            overrides: &self.overrides,
            hidden: &self.hidden,
            bind: &self.bind,
            unbound: self.unbound.as_deref(),
            timeout: self.timeout,
            pick_fields: self.pick_fields,
            max_result_size: self.max_result_size,
        }
    }

    /// `position` is that among the server's sources.
    pub fn name_at(&self, position: usize) -> String {
        self.name.clone().unwrap_or_else(|| format!("source{}", position + 1))
    }

    /// Whether both take their tools from the same place.
    pub fn has_tools_of(&self, other: &Self) -> bool {
        self.openapi == other.openapi
            && self.overlays == other.overlays
            && self.graphql == other.graphql
            && self.operations == other.operations
            && self.schema == other.schema
            && self.mcp == other.mcp
            && self.command == other.command
            && self.module == other.module
    }

    /// Whether both call the same API, so that the tools of one can stand in for those of the other.
    pub fn has_api_of(&self, other: &Self) -> bool {
        let has_same_url = self.base_url.is_some() && self.base_url == other.base_url;
        let has_same_service = self.graphql.is_some() && self.graphql == other.graphql;
        self.has_tools_of(other) || has_same_service || (has_same_url && self.overlays == other.overlays)
    }

    /// Where the configuration says that calls go.
    pub fn upstream_url(&self) -> Option<&HttpUrl> {
        self.mcp.as_ref().or(self.graphql.as_ref()).or(self.base_url.as_ref())
    }

    /// Whether its tools are the same wherever its calls go.
    pub fn has_tools_apart_from_upstream(&self) -> bool {
        self.openapi.is_some() || self.schema.is_some() || self.module.is_some()
    }

    /// See [`HttpSettings::claim_headers`].
    pub fn claim_headers(&self) -> Vec<(String, String)> {
        self.http_keys().settings.claim_headers()
    }

    /// The first key that cannot work without the caller's token.
    pub fn key_that_needs_caller(&self) -> Option<&'static str> {
        first_set([
            ("bind", !self.bind.is_empty()),
            ("headers", !self.claim_headers().is_empty()),
            ("credential", self.credential.as_ref().is_some_and(|credential| credential.carries_caller())),
            ("scopes_from_spec", self.scopes_from_spec),
        ])
    }

    fn spec_keys(&self) -> KeyGroup<SpecSettings<'_>> {
        KeyGroup {
            settings: SpecSettings {
                base_url: self.base_url.as_ref(),
                overlays: &self.overlays,
                output_schema: self.output_schema,
            },
            unused_key: first_set([
                ("base_url", self.base_url.is_some()),
                ("naming", self.naming != Naming::OperationId),
                ("overlays", !self.overlays.is_empty()),
                ("output_schema", self.output_schema),
                ("scopes_from_spec", self.scopes_from_spec),
            ]),
            only_for: "`openapi`",
        }
    }

    fn spec_headers_key(&self) -> KeyGroup<&IndexMap<String, HeaderSetting>> {
        KeyGroup {
            settings: &self.spec_headers,
            unused_key: first_set([("spec_headers", !self.spec_headers.is_empty())]),
            only_for: "`openapi` or `graphql`",
        }
    }

    fn graphql_keys(&self) -> KeyGroup<(Option<&DocumentList>, Option<&DocumentList>)> {
        KeyGroup {
            settings: (self.operations.as_ref(), self.schema.as_ref()),
            unused_key: first_set([("operations", self.operations.is_some()), ("schema", self.schema.is_some())]),
            only_for: "`graphql`",
        }
    }

    fn http_keys(&self) -> KeyGroup<HttpSettings<'_>> {
        KeyGroup {
            settings: HttpSettings {
                credential: self.credential.as_deref(),
                headers: &self.headers,
                tls: self.tls.as_deref(),
                proxy: self.proxy.as_deref(),
            },
            unused_key: first_set([
                ("credential", self.credential.is_some()),
                ("headers", !self.headers.is_empty()),
                ("tls", self.tls.is_some()),
                ("proxy", self.proxy.is_some()),
            ]),
            only_for: "`openapi` or `mcp` or `graphql`",
        }
    }

    fn refresh_key(&self) -> KeyGroup<Refresh> {
        KeyGroup {
            settings: Refresh(self.refresh),
            unused_key: first_set([("refresh", self.refresh.is_some())]),
            only_for: "`openapi` or `mcp` or `command` or `graphql`",
        }
    }

    fn revision_key(&self) -> KeyGroup<Option<Revision>> {
        KeyGroup {
            settings: self.revision,
            unused_key: first_set([("revision", self.revision.is_some())]),
            only_for: "`mcp` or `command`",
        }
    }

    fn env_key(&self) -> KeyGroup<&IndexMap<String, HeaderSetting>> {
        KeyGroup { settings: &self.env, unused_key: first_set([("env", !self.env.is_empty())]), only_for: "`command`" }
    }

    fn verbatim_key(&self) -> KeyGroup<bool> {
        KeyGroup {
            settings: self.verbatim_schemas,
            unused_key: first_set([("verbatim_schemas", self.verbatim_schemas)]),
            only_for: "`mcp` or `command`",
        }
    }

    /// A result that is trimmed no longer fits an output schema.
    fn refuse_trimming(&self) -> Result<(), ConfigError> {
        if self.pick_fields || self.max_result_size.is_some() {
            let message = "with `pick_fields` or `max_result_size`, a result would not fit the schema";
            return Err(ConfigError::new(message).at("output_schema"));
        }
        for entry in self.overrides.entries() {
            if entry.changes.trims() && entry.changes.output_schema.is_none() {
                let message =
                    "a trimmed result would not fit the source's `output_schema`; add `output_schema: false` here";
                return Err(entry.locate(ConfigError::new(message)));
            }
        }
        Ok(())
    }
}

/// Keys that only some kinds of source use.
struct KeyGroup<T> {
    settings: T,
    /// The first of the keys that is set, as long as no kind has taken the group.
    unused_key: Option<&'static str>,
    /// The kinds that take it, as the error names them.
    only_for: &'static str,
}

impl<T: Copy> KeyGroup<T> {
    fn take(&mut self) -> T {
        self.unused_key = None;
        self.settings
    }

    fn refuse_unless_taken(self) -> Result<(), ConfigError> {
        match self.unused_key {
            Some(key) => Err(ConfigError::new(format!("this is only for a source with {}", self.only_for)).at(key)),
            None => Ok(()),
        }
    }
}

fn first_set<const N: usize>(keys: [(&'static str, bool); N]) -> Option<&'static str> {
    keys.into_iter().find(|(_, is_set)| *is_set).map(|(key, _)| key)
}

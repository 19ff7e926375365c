//! The top level of the main configuration file.

use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU8;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolgate_core::json::excerpt;
use toolgate_core::settings::{ConfigError, HttpUrl, Secret, WordOr, did_you_mean};

use super::database::DatabaseConfig;
use super::issuer::IssuerConfig;
use super::kubernetes::KubernetesConfig;
use super::limits::{Limits, Shutdown};
use super::login::BrandingConfig;
use super::origin::BrowserOrigin;
use super::server::{AuthConfig, RuleConfig, ServerConfig};
use super::telemetry::{AuditConfig, AuditWord, TracingConfig, UsageConfig};
use super::template::{Template, TemplateConfig};

/// The configuration of a toolgate gateway. Relative paths start at the file that holds them.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Config {
    /// The address for MCP, `/healthz` and `/readyz`.
    pub listen: SocketAddr,
    /// The URL that clients use. The default is `http://<listen>`; it is required when `listen` is not loopback.
    pub public_url: Option<HttpUrl>,
    /// Serves `listen` over TLS. The files are read again when they change.
    pub tls: Option<ListenerTls>,
    /// The address for `/metrics`, the console and the management API. Off by default.
    pub admin_listen: Option<SocketAddr>,
    /// Who may use the console. Without it, the console is served on loopback only.
    pub console: Option<ConsoleConfig>,
    /// Who may use the management API, which is off without this.
    pub management: Option<ManagementConfig>,
    /// A file that `toolgate lock` wrote. Tools from a spec URL or an MCP server that differ from it are held back.
    pub lock: Option<PathBuf>,
    /// Threads that serve requests. The default is the number of CPUs available.
    pub workers: Option<NonZeroU8>,
    /// Where the audit log goes. The default is `stdout`.
    pub audit: Option<WordOr<AuditWord, AuditConfig>>,
    /// Keys of at least 32 characters that seal the state that clients carry. The first seals, and all open.
    pub state_keys: Vec<Secret>,
    /// PEM private keys for `signed_identity`. The first signs, and all are published.
    pub signing_keys: Vec<Secret>,
    /// What replicas share.
    pub store: Option<StoreConfig>,
    /// Holds sign-ins, API keys, blocks and tenants. The default is `toolgate.db`, which is opened only if something needs it.
    pub database: Option<DatabaseConfig>,
    /// The name and the logo on the pages that people see.
    pub branding: BrandingConfig,
    /// Browser origins that may call, besides that of `public_url`.
    pub allowed_origins: Vec<BrowserOrigin>,
    /// A folder of more servers, one `<serverId>.yaml` each.
    pub servers_dir: Option<PathBuf>,
    /// Also serves `McpServer` resources.
    pub kubernetes: Option<KubernetesConfig>,
    /// Exports a trace of each call.
    pub tracing: Option<TracingConfig>,
    /// The counts of calls, which are kept whenever the database is open.
    pub usage: UsageConfig,
    pub limits: Limits,
    pub shutdown: Shutdown,
    /// Who issues tokens, by a name that servers refer to.
    pub issuers: IndexMap<String, IssuerConfig>,
    /// Rules that refuse calls on every server.
    pub deny: Vec<RuleConfig>,
    /// Servers with places for values, by a name that their tenants refer to.
    #[schemars(with = "IndexMap<String, TemplateConfig>")]
    pub templates: IndexMap<String, Arc<Template>>,
    /// Each is served at `/server/<serverId>`.
    pub servers: IndexMap<String, Arc<ServerConfig>>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 8080).into(),
            public_url: None,
            tls: None,
            admin_listen: None,
            console: None,
            management: None,
            lock: None,
            workers: None,
            audit: None,
            state_keys: Vec::new(),
            signing_keys: Vec::new(),
            store: None,
            database: None,
            branding: BrandingConfig::default(),
            allowed_origins: Vec::new(),
            servers_dir: None,
            kubernetes: None,
            tracing: None,
            usage: UsageConfig::default(),
            limits: Limits::default(),
            shutdown: Shutdown::default(),
            issuers: IndexMap::new(),
            deny: Vec::new(),
            templates: IndexMap::new(),
            servers: IndexMap::new(),
        }
    }
}

impl Config {
    pub fn template(&self, name: &str) -> Result<&Arc<Template>, ConfigError> {
        self.templates.get(name).ok_or_else(|| {
            let hint = did_you_mean(name, self.templates.keys().map(String::as_str));
            ConfigError::new(format!("there is no template `{}`.{hint}", excerpt(name, 128))).at("template")
        })
    }

    /// Whether this file names the database, or uses something that needs it.
    pub fn opens_database(&self) -> bool {
        self.database.is_some()
            || self.management.is_some()
            || self.issuers.values().any(|issuer| issuer.login.is_some())
            || self.templates.values().any(|template| template.example().is_ok_and(|server| server.needs_database()))
            || self.servers.values().any(|server| server.needs_database())
    }

    /// Returns the keys that differ in `other` and take effect only at start.
    pub fn changes_needing_restart(&self, other: &Self) -> Vec<&'static str> {
        let watched = |config: &Self| config.kubernetes.as_ref().map(KubernetesConfig::watched_namespaces);
        let keys = [
            ("listen", self.listen != other.listen),
            ("tls", self.tls != other.tls),
            ("admin_listen", self.admin_listen != other.admin_listen),
            ("workers", self.workers != other.workers),
            ("audit", self.audit != other.audit),
            ("store", self.store != other.store),
            ("database", self.database.clone().unwrap_or_default() != other.database.clone().unwrap_or_default()),
            ("tracing", self.tracing != other.tracing),
            ("usage", self.usage != other.usage),
            ("kubernetes.namespaces", watched(self) != watched(other)),
        ];
        keys.into_iter().filter(|(_, differs)| *differs).map(|(key, _)| key).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConsoleConfig {
    /// `claims` is required. The default audience is `<public_url>/console`.
    pub auth: AuthConfig,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ManagementConfig {
    /// `claims` is required. The default audience is `<public_url>/management`.
    pub auth: AuthConfig,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListenerTls {
    /// The PEM certificate chain.
    pub cert_file: PathBuf,
    /// The PEM private key.
    pub key_file: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StoreConfig {
    /// A Redis or Valkey server: `redis://` or `rediss://`, with any password in it.
    pub redis_url: Secret,
    /// PEM authorities to trust in place of the system's.
    #[serde(default)]
    pub ca_file: Option<PathBuf>,
}

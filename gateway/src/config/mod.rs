//! The configuration as plain data. `load` turns it into what is served.

mod curation;
mod file;
mod issuer;
mod kubernetes;
mod server;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

pub use curation::{Binding, Override, Selector};
pub use file::YamlFile;
use indexmap::IndexMap;
pub use issuer::{IntrospectionConfig, IssuerConfig};
pub use kubernetes::{Grant, KubernetesConfig};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use server::*;
use toolgate_core::settings::{HttpUrl, Period, Secret, Size, WordOr};
use toolgate_upstream::{HeaderSetting, Tls};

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
    /// The address for `/metrics` and the console. Off by default.
    pub admin_listen: Option<SocketAddr>,
    /// Who may use the console. Without it, the console is served on loopback only.
    pub console: Option<ConsoleConfig>,
    /// A file that `toolgate lock` wrote. Tools from a spec URL or an MCP server that differ from it are held back.
    pub lock: Option<PathBuf>,
    /// Threads that serve requests. The default is the number of CPUs available.
    pub workers: Option<std::num::NonZeroU8>,
    /// Where the audit log goes. The default is `stdout`.
    pub audit: Option<WordOr<AuditWord, AuditConfig>>,
    /// Keys of at least 32 characters that seal the state that clients carry. The first seals, and all open.
    pub state_keys: Vec<Secret>,
    /// PEM private keys for `signed_identity`. The first signs, and all are published.
    pub signing_keys: Vec<Secret>,
    /// What replicas share.
    pub store: Option<StoreConfig>,
    /// Browser origins that may call, besides that of `public_url`.
    pub allowed_origins: Vec<HttpUrl>,
    /// A folder of more servers, one `<serverId>.yaml` each.
    pub servers_dir: Option<PathBuf>,
    /// Also serves `McpServer` resources.
    pub kubernetes: Option<KubernetesConfig>,
    /// Exports a trace of each call.
    pub tracing: Option<TracingConfig>,
    pub limits: Limits,
    pub shutdown: Shutdown,
    /// Who issues tokens, by a name that servers refer to.
    pub issuers: IndexMap<String, IssuerConfig>,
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
            lock: None,
            workers: None,
            audit: None,
            state_keys: Vec::new(),
            signing_keys: Vec::new(),
            store: None,
            allowed_origins: Vec::new(),
            servers_dir: None,
            kubernetes: None,
            tracing: None,
            limits: Limits::default(),
            shutdown: Shutdown::default(),
            issuers: IndexMap::new(),
            servers: IndexMap::new(),
        }
    }
}

impl Config {
    /// The keys that differ in `other` and take effect only at start.
    pub fn changes_needing_restart(&self, other: &Self) -> Vec<&'static str> {
        let watched = |config: &Self| config.kubernetes.as_ref().map(KubernetesConfig::watched_namespaces);
        let keys = [
            ("listen", self.listen != other.listen),
            ("tls", self.tls != other.tls),
            ("admin_listen", self.admin_listen != other.admin_listen),
            ("workers", self.workers != other.workers),
            ("audit", self.audit != other.audit),
            ("store", self.store != other.store),
            ("tracing", self.tracing != other.tracing),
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
pub struct ListenerTls {
    /// The PEM certificate chain.
    pub cert_file: PathBuf,
    /// The PEM private key.
    pub key_file: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AuditWord {
    Stdout,
    Stderr,
    None,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct AuditConfig {
    /// A file to append to, in place of standard output. It is opened again after a rotation.
    pub file: Option<PathBuf>,
    /// Also records each call's arguments.
    pub arguments: bool,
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

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Limits {
    /// The size of a request's body.
    pub request_body: Size,
    /// How deeply a request's JSON may nest; at most 512.
    pub json_depth: usize,
    /// The time to send a request's head.
    pub request_head_time: Period,
    /// The time to send a request's body.
    pub request_body_time: Period,
    /// How long a connection may be idle, or leave a reply unread.
    pub idle_time: Period,
    /// The size of an upstream's reply, after decompression.
    pub upstream_reply: Size,
    /// The time for an upstream to answer, where its source has no `timeout`.
    pub upstream_time: Period,
    /// Calls in flight for each server, on each replica.
    pub calls_in_flight: usize,
    /// Streams of change notices for each server, on each replica.
    pub open_streams: usize,
    /// The size of a spec, with its references.
    pub spec_size: Size,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            request_body: Size::mebibytes(8),
            json_depth: 128,
            request_head_time: Period::seconds(10),
            request_body_time: Period::seconds(30),
            // Over the 60 s after which most load balancers let go of a connection themselves.
            idle_time: Period::seconds(75),
            upstream_reply: Size::mebibytes(16),
            upstream_time: Period::seconds(30),
            calls_in_flight: 1024,
            open_streams: 16_384,
            spec_size: Size::mebibytes(128),
        }
    }
}

/// What happens on SIGTERM.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Shutdown {
    /// How long new requests are still taken after `/readyz` has turned false.
    pub delay: Period,
    /// How long calls in flight then have to finish.
    pub timeout: Period,
}

impl Default for Shutdown {
    fn default() -> Self {
        Self { delay: Period::seconds(0), timeout: Period::seconds(45) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TracingConfig {
    /// An OTLP/HTTP collector, as in `http://collector:4318`. Without a path, `/v1/traces` is added.
    pub otlp_url: HttpUrl,
    /// The share of calls without a trace of their own that get one, from 0 to 1. The default is 1.
    #[serde(default)]
    pub sample: Option<f64>,
    /// The default is `toolgate`.
    #[serde(default)]
    pub service_name: Option<String>,
    #[serde(default)]
    pub headers: IndexMap<String, HeaderSetting>,
    #[serde(default)]
    pub tls: Tls,
}

//! A scratch folder, a mock orders API and an issuer, from which a test builds its gateways.

use std::path::{Path, PathBuf};

use jsonwebtoken::Algorithm;
use serde_json::{Value, json};

use crate::{Gateway, Issuer, MockApi, Output, merged};

pub const PUBLIC_URL: &str = "https://mcp.example";
pub const ORDERS_SPEC: &str = include_str!("../../openapi-specs/orders.yaml");

pub struct World {
    folder: tempfile::TempDir,
    pub api: MockApi,
    /// [`World::config`] names this issuer `corp`.
    pub issuer: Issuer,
}

impl World {
    pub async fn new() -> Self {
        let issuer = Issuer::new("https://corp.example", Algorithm::ES256);
        let world = Self { folder: tempfile::tempdir().unwrap(), api: MockApi::start().await, issuer };
        world.write("orders.yaml", ORDERS_SPEC);
        world.write("corp.jwks.json", world.issuer.jwks().to_string());
        world
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Writes a file atomically, and creates its folders.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder().join(name);
        let draft = self.folder().join(".draft");
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&draft, content).unwrap();
        std::fs::rename(draft, &path).unwrap();
        path
    }

    /// The orders spec, in front of the mock API.
    pub fn source(&self, changes: Value) -> Value {
        merged(json!({"openapi": "orders.yaml", "base_url": self.api.url}), changes)
    }

    /// A server of [`World::source`] on which any token of the issuer may call any tool.
    pub fn server(&self, changes: Value) -> Value {
        merged(json!({"auth": {"issuers": ["corp"]}, "sources": [self.source(json!({}))], "allow": "all"}), changes)
    }

    /// A server without tokens, of [`World::source`] with these changes.
    pub fn open_server(&self, source_changes: Value) -> Value {
        json!({"auth": "anonymous", "sources": [self.source(source_changes)]})
    }

    pub fn config(&self, servers: Value, changes: Value) -> Value {
        let issuers = json!({"corp": {"url": self.issuer.url, "jwks_file": "corp.jwks.json"}});
        merged(json!({"public_url": PUBLIC_URL, "workers": 1, "issuers": issuers, "servers": servers}), changes)
    }

    /// Writes `url` as `redis.url`, and gives the `store` that names that file.
    pub fn store(&self, url: &str) -> Value {
        self.write("redis.url", url);
        json!({"redis_url": {"file": "redis.url"}})
    }

    pub async fn gateway(&self, servers: Value) -> Gateway {
        self.gateway_with(servers, json!({})).await
    }

    pub async fn gateway_with(&self, servers: Value, changes: Value) -> Gateway {
        Gateway::start(self.folder(), self.config(servers, changes), &[]).await
    }

    /// Runs a command of the CLI with `--config`, after writing `config` as `cli.yaml`.
    pub async fn run(&self, config: &Value, command: &str, arguments: &[&str]) -> Output {
        self.write("cli.yaml", format!("{config:#}"));
        let arguments = [&[command, "--config", "cli.yaml"], arguments].concat();
        crate::run(self.folder(), &arguments, &[]).await
    }

    pub fn token(&self, server: &str, claims: Value) -> String {
        self.issuer.token(merged(json!({"aud": format!("{PUBLIC_URL}/server/{server}")}), claims))
    }
}

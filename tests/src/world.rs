//! A scratch folder, a mock orders API and an issuer, from which a test builds its gateways.

use std::path::{Path, PathBuf};

use jsonwebtoken::Algorithm;
use serde_json::{Value, json};

use crate::{Gateway, Issuer, MockApi, Output};

pub const PUBLIC_URL: &str = "https://mcp.example";
pub const ORDERS_SPEC: &str = include_str!("../../openapi-specs/orders.yaml");

/// `base` with the top-level members of `changes` laid over it. Null takes a member out.
pub fn merged(mut base: Value, changes: Value) -> Value {
    for (key, value) in changes.as_object().unwrap() {
        match value {
            Value::Null => _ = base.as_object_mut().unwrap().shift_remove(key),
            value => base[key] = value.clone(),
        }
    }
    base
}

pub struct World {
    folder: tempfile::TempDir,
    pub api: MockApi,
    /// Named `corp` in [`World::config`].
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

    /// Writes a file in one step, making the folders on its way.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let (path, draft) = (self.folder().join(name), self.folder().join(".draft"));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&draft, content).unwrap();
        std::fs::rename(draft, &path).unwrap();
        path
    }

    /// The orders spec, in front of the mock API.
    pub fn source(&self, changes: Value) -> Value {
        merged(json!({"openapi": "orders.yaml", "base_url": self.api.url}), changes)
    }

    /// A server of [`World::source`] that allows every token of the issuer everything.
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
        crate::run(self.folder(), &[&[command, "--config", "cli.yaml"], arguments].concat(), &[]).await
    }

    pub fn token(&self, server: &str, claims: Value) -> String {
        self.issuer.token(merged(json!({"aud": format!("{PUBLIC_URL}/server/{server}")}), claims))
    }
}

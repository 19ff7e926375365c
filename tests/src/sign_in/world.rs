//! A world whose issuer `corp` has `login`. Its gateways are replicas of each other.

use std::ops::Deref;

use serde_json::{Value, json};

use super::browser::Browser;
use super::client::{OAuthClient, Tokens};
use super::provider::Provider;
use crate::{Gateway, World, merged};

pub struct SignInWorld {
    world: World,
    pub provider: Provider,
    /// The settings of `login`.
    pub login: Value,
    /// The setting `database`. At first it is `toolgate.db` in the world's folder.
    pub database: Value,
}

impl Deref for SignInWorld {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl SignInWorld {
    pub async fn new() -> Self {
        let (mut world, provider) = (World::new().await, Provider::start().await);
        world.issuer = provider.issuer.clone();
        world.write("client.secret", "a-secret-of-the-client");
        world.write("state.key", "0123456789abcdef".repeat(4));
        let login = json!({"client_id": Provider::CLIENT_ID, "client_secret": {"file": "client.secret"}});
        Self { world, provider, login, database: json!({"file": "toolgate.db"}) }
    }

    /// Has the gateways that start from now on use the PostgreSQL at `url`.
    pub fn use_postgres(&mut self, url: &str) {
        self.write("database.url", url);
        self.database = json!({"postgres_url": {"file": "database.url"}});
    }

    /// As [`World::server`], and it admits everyone who can sign in.
    pub fn server(&self, changes: Value) -> Value {
        merged(self.world.server(json!({"auth": {"issuers": ["corp"], "claims": {}}})), changes)
    }

    pub fn config(&self, servers: Value, changes: Value) -> Value {
        let mut config = self.world.config(servers, json!({"state_keys": [{"file": "state.key"}]}));
        config["issuers"]["corp"] = json!({"url": self.issuer.url, "login": self.login});
        config["database"] = self.database.clone();
        merged(config, changes)
    }

    pub async fn gateway(&self, servers: Value) -> Gateway {
        self.gateway_with(servers, json!({})).await
    }

    pub async fn gateway_with(&self, servers: Value, changes: Value) -> Gateway {
        Gateway::start(self.folder(), self.config(servers, changes), &[]).await
    }

    pub fn browser(&self, person: &str, replicas: &[&Gateway]) -> Browser {
        Browser::new(person, replicas, &[&self.provider.api.url])
    }

    /// A new client signs `person` in to `server`, in a new browser.
    pub async fn sign_in(&self, gateway: &Gateway, person: &str, server: &str) -> (OAuthClient, Tokens) {
        let client = OAuthClient::register(gateway).await;
        let flow = client.flow(server, json!({}));
        let tokens = client.finish(gateway, &mut self.browser(person, &[gateway]), &flow).await;
        (client, tokens)
    }
}

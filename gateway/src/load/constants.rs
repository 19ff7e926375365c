//! What stays the same for as long as the process runs.

use std::net::SocketAddr;
use std::sync::Arc;

use indexmap::IndexMap;
use toolgate_core::Handler;
use toolgate_core::crypto::{hex, random};
use toolgate_core::memory::MemoryPool;
use toolgate_upstream::Clients;
use toolgate_upstream::credential::TokenCache;

use super::environment::Secrets;
use super::feeds::SpecCache;
use crate::config::Config;

/// What the program that embeds the gateway has registered, by name.
pub type Modules = IndexMap<String, Arc<dyn Handler>>;

pub struct Constants {
    /// Where the gateway really listens.
    pub address: SocketAddr,
    pub is_tls: bool,
    pub secrets: Secrets,
    pub modules: Modules,
    pub sessions: Sessions,
    pub lock: LockUse,
    pub database: DatabaseUse,
    /// Seals state where `state_keys` has none.
    pub spare_key: String,
    pub caches: Caches,
    /// What requests, replies and messages hold.
    pub memory: Arc<MemoryPool>,
}

/// Which clients have a session.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sessions {
    /// Those of a server with `sessions`.
    AsConfigured,
    /// All of them, as over stdio.
    Always,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LockUse {
    Enforced,
    /// For the commands that compare tools with the lock.
    Ignored,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DatabaseUse {
    /// It is made if the configuration needs it, and then kept up with.
    Followed,
    /// For the commands that run no call.
    Unopened,
}

/// What servers share with each other, and with their successors after a reload.
#[derive(Default)]
pub struct Caches {
    pub(super) clients: Clients,
    pub(super) tokens: Arc<TokenCache>,
    pub(super) specs: SpecCache,
    /// What the lists of MCP servers hold.
    pub(super) lists: Arc<MemoryPool>,
}

impl Constants {
    pub fn new(config: &Config, secrets: Secrets) -> Self {
        Self {
            address: config.listen,
            is_tls: config.tls.is_some(),
            secrets,
            modules: Modules::new(),
            sessions: Sessions::AsConfigured,
            lock: LockUse::Enforced,
            database: DatabaseUse::Followed,
            spare_key: hex(&random::<32>()),
            caches: Caches::default(),
            memory: Arc::default(),
        }
    }
}

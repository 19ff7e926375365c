//! One shared client for each combination of TLS and proxy settings.

use std::sync::Arc;

use toolgate_core::crypto::digest;
use toolgate_core::interner::Interner;
use toolgate_core::settings::{At, ConfigError, Environment};

use crate::client::Client;
use crate::proxy::Proxy;
use crate::reach::Reach;
use crate::tls::{Tls, TlsPems};

/// Connections are shared only where TLS and proxy settings are the same.
#[derive(Default)]
pub struct Clients(Interner<[u8; 32], Client>);

impl Clients {
    pub fn get(
        &self,
        tls: &Tls,
        proxy: Option<&Proxy>,
        environment: &dyn Environment,
    ) -> Result<Arc<Client>, ConfigError> {
        self.find(tls, proxy, Reach::Anywhere, environment)
    }

    /// The client for URLs that a stranger chose, which connects only to public addresses. It has no proxy, since that
    /// would resolve names out of sight.
    pub fn for_public_hosts(&self, environment: &dyn Environment) -> Result<Arc<Client>, ConfigError> {
        self.find(&Tls::default(), None, Reach::Public, environment)
    }

    fn find(
        &self,
        tls: &Tls,
        proxy: Option<&Proxy>,
        reach: Reach,
        environment: &dyn Environment,
    ) -> Result<Arc<Client>, ConfigError> {
        let pems = tls.read_pems(environment).at("tls")?;
        let proxy_password = match proxy {
            Some(proxy) => proxy.read_password(environment).at("proxy")?,
            None => None,
        };
        let settings = ClientSettings { tls, pems, proxy, proxy_password, reach };
        self.0.get_or_try(settings.digest(), || settings.build())
    }
}

/// Everything that a client is made from, with its files and secrets read.
struct ClientSettings<'a> {
    tls: &'a Tls,
    pems: TlsPems,
    proxy: Option<&'a Proxy>,
    proxy_password: Option<Arc<str>>,
    reach: Reach,
}

impl ClientSettings<'_> {
    fn digest(&self) -> [u8; 32] {
        let Self { tls, pems, proxy, proxy_password, reach } = self;
        let has_ca_file = tls.ca_file.is_some();
        let extends_system_authorities = tls.keeps_system_authorities && !pems.authorities.is_empty();
        let rest = format!("{proxy:?} {proxy_password:?} {has_ca_file} {extends_system_authorities} {reach:?}");
        digest(&[&pems.authorities, &pems.chain, &pems.key, rest.as_bytes()])
    }

    fn build(&self) -> Result<Client, ConfigError> {
        let config = self.tls.client_config(&self.pems).at("tls")?;
        let proxy = match self.proxy {
            Some(proxy) => Some(proxy.to_reqwest(self.proxy_password.as_deref()).at("proxy")?),
            None => None,
        };
        Ok(Client::new(config, proxy, self.reach))
    }
}

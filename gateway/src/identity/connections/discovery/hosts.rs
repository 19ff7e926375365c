//! Where the URLs that an MCP server and its authorization server name may lead.

use std::sync::Arc;

use toolgate_core::settings::{ConfigError, HttpUrl};
use toolgate_upstream::Client;
use url::{Host, Url};

use super::error::{DiscoveryError, quoted, unusable};

const MAX_URL_BYTES: usize = 2048;

/// Refuses a host that the server's author is not granted.
pub type HostGrant = Arc<dyn Fn(&HttpUrl) -> Result<(), ConfigError> + Send + Sync>;

pub struct Hosts {
    /// The source's URL, and the client with its `tls` and `proxy`.
    pub source: (HttpUrl, Arc<Client>),
    /// The issuer that the configuration names, and the client with the credential's `tls` and `proxy`.
    pub issuer: Option<(HttpUrl, Arc<Client>)>,
    /// It connects only to public addresses.
    pub public_client: Arc<Client>,
    /// `None` for a server of the operator's.
    pub grant: Option<HostGrant>,
}

impl Hosts {
    /// The URL that `text` is, if the gateway or a browser may be sent there. `name` says what it is for.
    pub(super) fn url(&self, name: &str, text: &str) -> Result<HttpUrl, DiscoveryError> {
        let url = HttpUrl::try_from(text.to_owned()).ok();
        let Some(url) = url.filter(|url| url.0.fragment().is_none() && text.len() <= MAX_URL_BYTES) else {
            return Err(unusable(format!("`{name}` is {}, which is no plain web URL", quoted(text))));
        };
        self.client_for(&url).map_err(|error| unusable(format!("`{name}`: {error}")))?;
        Ok(url)
    }

    /// The client that may connect to `url`.
    pub fn client_for(&self, url: &HttpUrl) -> Result<&Arc<Client>, DiscoveryError> {
        if let Some(grant) = &self.grant {
            grant(url).map_err(|error| unusable(error.to_string()))?;
        }
        if let Some((issuer, client)) = &self.issuer
            && issuer.0.origin() == url.0.origin()
        {
            return Ok(client);
        }
        let (source, source_client) = &self.source;
        if is_own_host(&source.0, &url.0) {
            Ok(source_client)
        } else if url.0.scheme() == "https" {
            Ok(&self.public_client)
        } else {
            let origin = url.0.origin().ascii_serialization();
            Err(unusable(format!("{origin} is neither served over HTTPS nor the configured `issuer`")))
        }
    }
}

/// Another port counts only where the host is an address. A name could be made to resolve to another machine.
fn is_own_host(source: &Url, url: &Url) -> bool {
    let is_address = matches!(source.host(), Some(Host::Ipv4(_) | Host::Ipv6(_) | Host::Domain("localhost")));
    let is_as_secure = url.scheme() == "https" || source.scheme() == "http";
    source.origin() == url.origin() || (is_address && is_as_secure && source.host() == url.host())
}

#[cfg(test)]
mod tests {
    use toolgate_upstream::{Clients, Tls};

    use std::path::Path;

    use toolgate_core::settings::{Environment, Secret, SecretValue};

    use super::*;

    struct Empty;

    impl Environment for Empty {
        fn secret(&self, _: &Secret) -> Result<SecretValue, ConfigError> {
            Err(ConfigError::new("there are no secrets"))
        }

        fn file(&self, _: &Path) -> Result<Vec<u8>, ConfigError> {
            Err(ConfigError::new("there are no files"))
        }
    }

    #[test]
    fn a_grant_covers_every_url_and_does_not_widen_the_reach() {
        let clients = Clients::default();
        let is_granted = |url: &HttpUrl| url.0.host_str().is_some_and(|host| host.ends_with(".team.example"));
        let hosts = Hosts {
            source: (
                HttpUrl::try_from("https://mcp.team.example".to_owned()).unwrap(),
                clients.get(&Tls::default(), None, &Empty).unwrap(),
            ),
            issuer: None,
            public_client: clients.for_public_hosts(&Empty).unwrap(),
            grant: Some(Arc::new(move |url| is_granted(url).then_some(()).ok_or(ConfigError::new("not granted")))),
        };
        let granted = hosts.url("token_endpoint", "https://login.team.example/token").unwrap();
        assert!(Arc::ptr_eq(hosts.client_for(&granted).unwrap(), &hosts.public_client));
        let refusal = hosts.url("token_endpoint", "https://other.example/token").unwrap_err();
        assert_eq!(refusal.to_string(), "`token_endpoint`: not granted");
    }

    #[test]
    fn only_a_source_at_an_address_may_name_other_ports() {
        let is_own = |source: &str, url: &str| is_own_host(&source.parse().unwrap(), &url.parse().unwrap());
        assert!(is_own("http://tickets.internal/mcp", "http://tickets.internal:80/token"));
        assert!(!is_own("http://tickets.internal/mcp", "http://tickets.internal:81/token"));
        assert!(is_own("http://127.0.0.1:1/mcp", "http://127.0.0.1:2/token"));
        assert!(!is_own("http://127.0.0.1:1/mcp", "http://127.0.0.2:1/token"));
        assert!(!is_own("https://127.0.0.1:1/mcp", "http://127.0.0.1:2/token"));
    }
}

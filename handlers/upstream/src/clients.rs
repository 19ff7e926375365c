//! The TLS and proxy settings of a service, and the client that each combination of them gets.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolgate_core::crypto::digest;
use toolgate_core::interner::Interner;
use toolgate_core::settings::{At, ConfigError, Environment, HttpUrl, Secret};

use super::Client;

/// Where the system has none, plain HTTP and `ca_file` still work.
static SYSTEM_AUTHORITIES: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    store.into()
});

/// TLS towards a service. Certificates are PEM.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Tls {
    /// Authorities to trust in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// The same as `ca_file`, kept as a secret.
    pub ca: Option<Secret>,
    /// A client certificate chain.
    pub cert_file: Option<PathBuf>,
    /// The client certificate's private key.
    pub key_file: Option<PathBuf>,
    /// The same as `cert_file`, kept as a secret.
    pub cert: Option<Secret>,
    /// The same as `key_file`, kept as a secret.
    pub key: Option<Secret>,
    /// Trusts the system's authorities as well.
    #[serde(skip)]
    pub keeps_system_authorities: bool,
}

impl Tls {
    pub fn has_client_certificate(&self) -> bool {
        self.cert_file.is_some() || self.cert.is_some()
    }
}

/// An HTTP proxy. Without one, connections are direct whatever the environment says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Proxy {
    pub url: HttpUrl,
    #[serde(default)]
    pub username: Option<String>,
    #[serde(default)]
    pub password: Option<Secret>,
}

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
        let pem = |name: &str, file: &Option<PathBuf>, secret: &Option<Secret>| match (file, secret) {
            (Some(_), Some(_)) => Err(ConfigError::new(format!("give either `{name}` or `{name}_file`")).at("tls")),
            (Some(file), None) | (None, Some(Secret::File(file))) => environment.file(file).at("tls"),
            (None, Some(secret)) => Ok(environment.secret(secret).at(name).at("tls")?.expose().as_bytes().to_vec()),
            (None, None) => Ok(Vec::new()),
        };
        let authorities = pem("ca", &tls.ca_file, &tls.ca)?;
        let (chain, key) = (pem("cert", &tls.cert_file, &tls.cert)?, pem("key", &tls.key_file, &tls.key)?);
        let password = proxy.and_then(|proxy| proxy.password.as_ref()).map(|secret| {
            if let Secret::File(file) = secret {
                // The password is built into the client, which reading its file this way renews on a change.
                let _ = environment.file(file);
            }
            environment.secret(secret)
        });
        let password = password.transpose().at("password").at("proxy")?.map(|secret| secret.expose());
        let route = format!(
            "{proxy:?} {password:?} {} {}",
            tls.ca_file.is_some(),
            tls.keeps_system_authorities && !authorities.is_empty()
        );
        self.0.get_or_try(digest(&[&authorities, &chain, &key, route.as_bytes()]), || {
            let config =
                trusted(tls, &authorities).and_then(|trusted| client_config(trusted, &chain, &key)).at("tls")?;
            let through = |proxy: &Proxy| {
                let route = reqwest::Proxy::all(proxy.url.0.clone()).map_err(|error| error.to_string())?;
                let (username, has_login) =
                    (proxy.username.as_deref().unwrap_or_default(), proxy.username.is_some() || password.is_some());
                Ok::<_, String>(if has_login {
                    route.basic_auth(username, password.as_deref().unwrap_or_default())
                } else {
                    route
                })
            };
            Client::new(config, proxy.map(through).transpose().at("proxy")?).at("tls")
        })
    }
}

fn trusted(tls: &Tls, pem: &[u8]) -> Result<Arc<RootCertStore>, String> {
    if tls.ca_file.is_none() && tls.ca.is_none() {
        return Ok(SYSTEM_AUTHORITIES.clone());
    }
    let mut store = if tls.keeps_system_authorities { (**SYSTEM_AUTHORITIES).clone() } else { RootCertStore::empty() };
    let (added, _) = store.add_parsable_certificates(CertificateDer::pem_slice_iter(pem).flatten());
    (added > 0).then(|| store.into()).ok_or_else(|| "the CA holds no PEM certificate".to_owned())
}

fn client_config(trusted: Arc<RootCertStore>, chain: &[u8], key: &[u8]) -> Result<ClientConfig, String> {
    let builder = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().map_err(|error| error.to_string())?;
    let builder = builder.with_root_certificates(trusted);
    if chain.is_empty() && key.is_empty() {
        return Ok(builder.with_no_client_auth());
    }
    // One file may hold both.
    let both = [chain, b"\n", key].concat();
    let chain: Vec<_> = CertificateDer::pem_slice_iter(&both).flatten().collect();
    let key = PrivateKeyDer::from_pem_slice(&both).ok().filter(|_| !chain.is_empty());
    let key = key.ok_or("a client certificate needs both a PEM certificate and its PEM private key")?;
    builder.with_client_auth_cert(chain, key).map_err(|error| format!("the client certificate cannot be used: {error}"))
}

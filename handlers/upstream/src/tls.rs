//! The TLS settings of a service, and the rustls configuration that is made from them.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use rustls::client::WebPkiServerVerifier;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolgate_core::settings::{At, ConfigError, Environment, Secret};

use crate::verifier::Verifier;

/// This is empty on a system that has none. Plain HTTP and `ca_file` still work there.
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

/// The PEM texts that a [`Tls`] names. One that it does not name is empty.
pub(crate) struct TlsPems {
    pub authorities: Vec<u8>,
    pub chain: Vec<u8>,
    pub key: Vec<u8>,
}

impl Tls {
    pub fn has_client_certificate(&self) -> bool {
        self.cert_file.is_some() || self.cert.is_some()
    }

    pub(crate) fn read_pems(&self, environment: &dyn Environment) -> Result<TlsPems, ConfigError> {
        Ok(TlsPems {
            authorities: read_pem("ca", self.ca_file.as_deref(), self.ca.as_ref(), environment)?,
            chain: read_pem("cert", self.cert_file.as_deref(), self.cert.as_ref(), environment)?,
            key: read_pem("key", self.key_file.as_deref(), self.key.as_ref(), environment)?,
        })
    }

    pub(crate) fn client_config(&self, pems: &TlsPems) -> Result<ClientConfig, ConfigError> {
        let authorities = self.trusted_authorities(&pems.authorities)?;
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .map_err(|error| ConfigError::new(error.to_string()))?;
        let configured: Vec<_> = CertificateDer::pem_slice_iter(&pems.authorities).flatten().collect();
        let builder = if configured.is_empty() {
            builder.with_root_certificates(authorities)
        } else {
            let standard = WebPkiServerVerifier::builder_with_provider(authorities, provider)
                .build()
                .map_err(|error| ConfigError::new(error.to_string()))?;
            builder.dangerous().with_custom_certificate_verifier(Arc::new(Verifier { standard, configured }))
        };
        if pems.chain.is_empty() && pems.key.is_empty() {
            return Ok(builder.with_no_client_auth());
        }

        // One file may hold both the chain and the key.
        let both = [&pems.chain[..], b"\n", &pems.key[..]].concat();
        let chain: Vec<_> = CertificateDer::pem_slice_iter(&both).flatten().collect();
        match PrivateKeyDer::from_pem_slice(&both) {
            Ok(key) if !chain.is_empty() => builder
                .with_client_auth_cert(chain, key)
                .map_err(|error| ConfigError::new(format!("the client certificate cannot be used: {error}"))),
            _ => Err(ConfigError::new("a client certificate needs both a PEM certificate and its PEM private key")),
        }
    }

    fn trusted_authorities(&self, pem: &[u8]) -> Result<Arc<RootCertStore>, ConfigError> {
        if self.ca_file.is_none() && self.ca.is_none() {
            return Ok(SYSTEM_AUTHORITIES.clone());
        }
        let mut store =
            if self.keeps_system_authorities { (**SYSTEM_AUTHORITIES).clone() } else { RootCertStore::empty() };
        let (added, _ignored) = store.add_parsable_certificates(CertificateDer::pem_slice_iter(pem).flatten());
        if added == 0 {
            return Err(ConfigError::new("the CA holds no PEM certificate"));
        }
        Ok(store.into())
    }
}

/// Reads the setting that can be given either as the secret `name` or as the file `{name}_file`.
fn read_pem(
    name: &str,
    file: Option<&Path>,
    secret: Option<&Secret>,
    environment: &dyn Environment,
) -> Result<Vec<u8>, ConfigError> {
    match (file, secret) {
        (Some(_), Some(_)) => Err(ConfigError::new(format!("give either `{name}` or `{name}_file`"))),
        (Some(file), None) => environment.file(file),
        // Reading it as a file has the client rebuilt when it changes.
        (None, Some(Secret::File(file))) => environment.file(file),
        (None, Some(secret)) => Ok(environment.secret(secret).at(name)?.expose().as_bytes().to_vec()),
        (None, None) => Ok(Vec::new()),
    }
}

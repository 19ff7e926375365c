//! TLS on the listener, with a certificate that is read again when its files change.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arc_swap::ArcSwap;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;
use toolgate_core::files::{self, ReadError, Stamp, Watch};
use toolgate_core::settings::ConfigError;

use crate::config::ListenerTls;

const MAX_PEM_BYTES: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ListenerTlsError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("{} holds no PEM certificate", .0.display())]
    NoCertificate(PathBuf),
    #[error("{} holds no PEM private key", .0.display())]
    NoPrivateKey(PathBuf),
    #[error("the key does not go with the certificate: {0}")]
    KeyMismatch(rustls::Error),
    #[error(transparent)]
    ProtocolVersions(rustls::Error),
}

impl From<ListenerTlsError> for ConfigError {
    fn from(error: ListenerTlsError) -> Self {
        Self::new(error.to_string())
    }
}

pub fn acceptor(config: &ListenerTls, folder: &Path) -> Result<TlsAcceptor, ListenerTlsError> {
    let files = CertificateFiles { chain: folder.join(&config.cert_file), key: folder.join(&config.key_file) };
    let certificate = Arc::new(Certificate::follow(files)?);
    let mut server_config = rustls::ServerConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()
        .map_err(ListenerTlsError::ProtocolVersions)?
        .with_no_client_auth()
        .with_cert_resolver(certificate);
    server_config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(server_config).into())
}

/// The last good content of the certificate's files.
struct Certificate {
    current: Arc<ArcSwap<CertifiedKey>>,
    _watch: Watch,
}

impl Certificate {
    fn follow(files: CertificateFiles) -> Result<Self, ListenerTlsError> {
        let stamps = vec![Stamp::of(&files.chain), Stamp::of(&files.key)];
        let current = Arc::new(ArcSwap::from_pointee(files.read()?));
        let latest = current.clone();
        let watch = Watch::new(stamps, move || match files.read() {
            Ok(fresh) => {
                latest.store(Arc::new(fresh));
                tracing::info!("the listener has a new certificate");
            }
            Err(error) => tracing::error!(error = error.to_string(), "the listener keeps its certificate"),
        });
        Ok(Self { current, _watch: watch })
    }
}

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.current.load_full())
    }
}

impl fmt::Debug for Certificate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.current.fmt(formatter)
    }
}

struct CertificateFiles {
    chain: PathBuf,
    key: PathBuf,
}

impl CertificateFiles {
    fn read(&self) -> Result<CertifiedKey, ListenerTlsError> {
        let chain_pem = files::read(&self.chain, MAX_PEM_BYTES)?;
        let key_pem = files::read(&self.key, MAX_PEM_BYTES)?;
        let chain = match CertificateDer::pem_slice_iter(&chain_pem).collect::<Result<Vec<_>, _>>() {
            Ok(chain) if !chain.is_empty() => chain,
            _ => return Err(ListenerTlsError::NoCertificate(self.chain.clone())),
        };
        let key =
            PrivateKeyDer::from_pem_slice(&key_pem).map_err(|_| ListenerTlsError::NoPrivateKey(self.key.clone()))?;
        CertifiedKey::from_der(chain, key, &default_provider()).map_err(ListenerTlsError::KeyMismatch)
    }
}

//! TLS on the listener, with a certificate that is read again when its files change.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::ArcSwap;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;
use toolgate_core::files;
use toolgate_core::files::Stamp;

use crate::config::ListenerTls;

const POLL: Duration = Duration::from_secs(1);

#[derive(Debug)]
struct Certificate(ArcSwap<CertifiedKey>);

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.0.load_full())
    }
}

pub fn acceptor(config: &ListenerTls, folder: &Path) -> Result<TlsAcceptor, String> {
    let paths = [&config.cert_file, &config.key_file].map(|path| folder.join(path));
    let stamps = paths.each_ref().map(|path| Stamp::of(path));
    let certificate = Arc::new(Certificate(ArcSwap::from_pointee(read(&paths)?)));
    tokio::spawn(keep_fresh(Arc::downgrade(&certificate), paths, stamps));
    let builder =
        rustls::ServerConfig::builder_with_provider(default_provider().into()).with_safe_default_protocol_versions();
    let mut config = builder.map_err(|error| error.to_string())?.with_no_client_auth().with_cert_resolver(certificate);
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}

fn read([chain_path, key_path]: &[PathBuf; 2]) -> Result<CertifiedKey, String> {
    let (chain, key) = (files::read(chain_path, 1 << 20)?, files::read(key_path, 1 << 20)?);
    let chain =
        CertificateDer::pem_slice_iter(&chain).collect::<Result<Vec<_>, _>>().ok().filter(|chain| !chain.is_empty());
    let chain = chain.ok_or_else(|| format!("{} holds no PEM certificate", chain_path.display()))?;
    let key =
        PrivateKeyDer::from_pem_slice(&key).map_err(|_| format!("{} holds no PEM private key", key_path.display()))?;
    CertifiedKey::from_der(chain, key, &default_provider())
        .map_err(|error| format!("the key does not go with the certificate: {error}"))
}

async fn keep_fresh(certificate: Weak<Certificate>, paths: [PathBuf; 2], mut stamps: [Stamp; 2]) {
    loop {
        tokio::time::sleep(POLL).await;
        let Some(certificate) = certificate.upgrade() else { return };
        if stamps.iter().any(Stamp::has_changed) {
            stamps = paths.each_ref().map(|path| Stamp::of(path));
            match read(&paths) {
                Ok(fresh) => {
                    certificate.0.store(Arc::new(fresh));
                    tracing::info!("the listener has a new certificate");
                }
                Err(error) => tracing::error!(error, "the listener keeps its certificate"),
            }
        }
    }
}

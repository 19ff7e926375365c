//! Trusting a service whose own certificate is among the configured authorities.
//!
//! By default `openssl req -x509` marks a certificate as an authority's, and names the host only in its common name.
//! webpki refuses a server's certificate for either.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, SignatureScheme};

/// The DER of the object identifier 2.5.4.3.
const COMMON_NAME: [u8; 5] = [0x06, 0x03, 0x55, 0x04, 0x03];

#[derive(Debug)]
pub(crate) struct Verifier {
    pub standard: Arc<WebPkiServerVerifier>,
    /// The certificates of `ca` or `ca_file`.
    pub configured: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let mut outcome = self.standard.verify_server_cert(certificate, intermediates, host, ocsp_response, now);
        if !self.configured.iter().any(|configured| configured == certificate) {
            return outcome;
        }
        // webpki has checked the dates by the time that it finds this, but not the name.
        if outcome.as_ref().is_err_and(is_marked_as_authority) {
            let parsed = ParsedCertificate::try_from(certificate)?;
            outcome = verify_server_name(&parsed, host).map(|()| ServerCertVerified::assertion());
        }
        if outcome.as_ref().is_err_and(has_no_alternative_names) && has_common_name(certificate, &host.to_str()) {
            return Ok(ServerCertVerified::assertion());
        }
        outcome
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.standard.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.standard.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.standard.supported_verify_schemes()
    }
}

fn is_marked_as_authority(error: &Error) -> bool {
    let Error::InvalidCertificate(CertificateError::Other(other)) = error else { return false };
    matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
}

fn has_no_alternative_names(error: &Error) -> bool {
    matches!(error, Error::InvalidCertificate(CertificateError::NotValidForNameContext { presented, .. }) if presented.is_empty())
}

/// The certificate is one that was configured, so its subject is searched and not parsed.
fn has_common_name(certificate: &CertificateDer<'_>, host: &str) -> bool {
    let Ok(parsed) = webpki::EndEntityCert::try_from(certificate) else { return false };
    let subject = parsed.subject();
    memchr::memmem::find_iter(subject, &COMMON_NAME).any(|start| {
        let [_string_type, length @ 0..0x80, rest @ ..] = &subject[start + COMMON_NAME.len()..] else { return false };
        rest.get(..usize::from(*length)).is_some_and(|name| name.eq_ignore_ascii_case(host.as_bytes()))
    })
}

//! TLS to PostgreSQL, with the certificates that libpq accepts and a browser would not.

use std::{path::Path, sync::Arc, time::Duration};

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, OtherError, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
    sign::{CertifiedKey, SingleCertAndKey},
};
use x509_cert::{
    Certificate,
    der::{Decode, oid::db::rfc4519::COMMON_NAME},
    ext::pkix::SubjectAltName,
};

use crate::base::{
    config::{DatabaseUrl, Verification},
    error::{Error, Result},
    outbound::tls,
};

pub(super) fn client_config(url: &DatabaseUrl) -> Result<ClientConfig> {
    let authorities = match &url.root_certificates {
        _ if url.verification == Verification::Nothing => Vec::new(),
        Some(file) => certificates("sslrootcert", file)?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(authorities.iter().cloned());
    let mut config = tls::trusting([]);
    let provider = Arc::clone(config.crypto_provider());
    let algorithms = provider.signature_verification_algorithms;
    let own = if url.root_certificates.is_some() { authorities } else { Vec::new() };
    config.dangerous().set_certificate_verifier(Arc::new(Verifier {
        verification: url.verification,
        roots,
        own,
        algorithms,
    }));
    if let Some(client) = &url.client_certificate {
        let key =
            PrivateKeyDer::from_pem_file(&client.key).map_err(|error| unreadable("sslkey", &client.key, error))?;
        let key =
            provider.key_provider.load_private_key(key).map_err(|error| unreadable("sslkey", &client.key, error))?;
        let identity = CertifiedKey::new(certificates("sslcert", &client.chain)?, key);
        config.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
    }
    config.enable_sni = url.sends_name;
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(config)
}

fn certificates(key: &str, file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let certificates = CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let certificates = certificates.map_err(|error| unreadable(key, file, error))?;
    if certificates.is_empty() { Err(unreadable(key, file, "it holds no PEM certificate")) } else { Ok(certificates) }
}

fn unreadable(key: &str, file: &Path, why: impl std::fmt::Display) -> Error {
    Error::invalid(format!("cannot read {key} {}: {why}", file.display()))
}

#[derive(Debug)]
struct Verifier {
    verification: Verification,
    roots: RootCertStore,
    /// The certificates in `sslrootcert`, of which one may be the server's own.
    own: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.verification == Verification::Nothing {
            return Ok(ServerCertVerified::assertion());
        }
        let parsed = ParsedCertificate::try_from(leaf)?;
        let fields = Certificate::from_der(leaf).ok().map(|certificate| certificate.tbs_certificate);
        // OpenSSL marks a self-signed certificate as an authority, and the usual check refuses a server that shows one.
        let trusted = match fields.as_ref().filter(|fields| fields.issuer == fields.subject && self.own.contains(leaf))
        {
            Some(fields) => check_dates(fields.validity, now),
            None => {
                verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, intermediates, now, self.algorithms.all)
            }
        };
        trusted.map_err(advising(
            "name its authority with sslrootcert=FILE in DATABASE_URL, or use sslmode=prefer alone to check nothing",
        ))?;
        let has_common_name = !self.own.is_empty() && fields.is_some_and(|fields| is_named_by_subject(&fields, name));
        if self.verification == Verification::AuthorityAndName && !has_common_name {
            verify_server_name(&parsed, name).map_err(advising(
                "to check only its authority, put sslmode=verify-ca and sslrootcert=FILE in DATABASE_URL",
            ))?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn check_dates(validity: x509_cert::time::Validity, now: UnixTime) -> Result<(), rustls::Error> {
    match Duration::from_secs(now.as_secs()) {
        now if now < validity.not_before.to_unix_duration() => Err(CertificateError::NotValidYet.into()),
        now if now > validity.not_after.to_unix_duration() => Err(CertificateError::Expired.into()),
        _ => Ok(()),
    }
}

/// PostgreSQL's manual makes certificates that name their host only in the subject.
fn is_named_by_subject(fields: &x509_cert::TbsCertificate, host: &ServerName) -> bool {
    let mut attributes = fields.subject.0.iter().flat_map(|part| part.0.iter());
    let name = attributes.find(|attribute| attribute.oid == COMMON_NAME).map(|attribute| attribute.value.value());
    matches!(fields.get::<SubjectAltName>(), Ok(None))
        && name.is_some_and(|name| name.eq_ignore_ascii_case(host.to_str().as_bytes()))
}

#[derive(Debug, thiserror::Error)]
#[error("{0}; {1}")]
struct Advice(rustls::Error, &'static str);

fn advising(advice: &'static str) -> impl Fn(rustls::Error) -> rustls::Error {
    move |error| rustls::Error::Other(OtherError(Arc::new(Advice(error, advice))))
}

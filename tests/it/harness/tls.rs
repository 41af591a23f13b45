//! A certificate authority that every server under test trusts, and nothing else does.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};

use super::process::root;

static AUTHORITY: LazyLock<(Issuer<'static, KeyPair>, PathBuf)> = LazyLock::new(|| {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "Atoll test authority");
    let (key, file) = (KeyPair::generate().unwrap(), root().join("authority.pem"));
    std::fs::write(&file, params.self_signed(&key).unwrap().pem()).unwrap();
    (Issuer::new(params, key), file)
});

/// The authority's certificate, as a PEM file.
pub fn authority() -> &'static Path {
    &AUTHORITY.1
}

/// A certificate for host names or addresses, and its key, both as PEM.
pub fn certificate(names: &[&str]) -> (String, String) {
    let params = CertificateParams::new(names.iter().map(|&name| name.to_owned()).collect::<Vec<_>>()).unwrap();
    let key = KeyPair::generate().unwrap();
    (params.signed_by(&key, &AUTHORITY.0).unwrap().pem(), key.serialize_pem())
}

pub fn server_config(names: &[&str]) -> Arc<rustls::ServerConfig> {
    let (certificate, key) = certificate(names);
    let chain = vec![CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap()];
    let provider = Arc::clone(atoll::base::outbound::tls::client_config().crypto_provider());
    let builder = rustls::ServerConfig::builder_with_provider(provider);
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    Arc::new(builder.with_single_cert(chain, PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap()).unwrap())
}

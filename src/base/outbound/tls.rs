//! The TLS client configuration that every outgoing connection shares.

use std::sync::{Arc, LazyLock};

use rustls::{ClientConfig, RootCertStore, pki_types::CertificateDer};

/// Trusts the system's authorities, or those in `SSL_CERT_FILE`. They are read on first use.
pub fn client_config() -> Arc<ClientConfig> {
    static SHARED: LazyLock<Arc<ClientConfig>> =
        LazyLock::new(|| Arc::new(trusting(rustls_native_certs::load_native_certs().certs)));
    SHARED.clone()
}

pub fn trusting(authorities: impl IntoIterator<Item = CertificateDer<'static>>) -> ClientConfig {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(authorities);
    ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .expect("aws-lc supports the default versions")
        .with_root_certificates(roots)
        .with_no_client_auth()
}

//! The certificates with which this host serves HTTPS.

mod files;

use std::sync::Arc;

use anyhow::Result;
use files::Files;
use rustls::{client::verify_server_name, pki_types::ServerName, server::ParsedCertificate, sign::CertifiedKey};

use crate::base::config::Config;

pub struct Certificates {
    files: Option<Files>,
}

impl Certificates {
    /// Reads nothing yet, so that commands run without the files.
    pub fn new(config: &'static Config) -> Self {
        let paths = config.tls.certificate.as_deref().zip(config.tls.key.as_deref());
        Self { files: paths.map(|(certificate, key)| Files::new(certificate, key)) }
    }

    /// Loads the certificates, and keeps them current from then on.
    pub async fn start(&'static self) -> Result<()> {
        if let Some(files) = &self.files {
            files.load().await?;
            tokio::spawn(files.follow());
        }
        Ok(())
    }

    /// What to show a client that asks for `server_name`. `None` refuses the handshake.
    pub async fn certificate_for(&self, _server_name: Option<&str>) -> Option<Arc<CertifiedKey>> {
        self.files.as_ref()?.current()
    }
}

/// Whether a client would accept `certificate` for `name`.
pub fn covers(certificate: &CertifiedKey, name: &str) -> bool {
    let leaf = certificate.end_entity_cert().and_then(ParsedCertificate::try_from);
    matches!((leaf, ServerName::try_from(name)), (Ok(leaf), Ok(name)) if verify_server_name(&leaf, &name).is_ok())
}

//! The certificates with which this host serves HTTPS.

pub mod acme;
mod files;
mod leaf;

use std::sync::Arc;

use acme::Acme;
use anyhow::{Result, bail};
use files::Files;
use rustls::{client::verify_server_name, pki_types::ServerName, server::ParsedCertificate, sign::CertifiedKey};

use crate::{base::outbound::Outbound, store::Stores};

pub struct Certificates(Source);

enum Source {
    HttpsOff,
    Files(Files),
    Acme(Box<Acme>),
    /// HTTPS is on, with neither files nor an authority.
    Missing,
}

impl Certificates {
    /// Reads nothing yet, so that commands run without the files.
    pub fn new(stores: &'static Stores, outbound: &'static Outbound) -> Self {
        let tls = &stores.config.tls;
        Self(match (tls.certificate.as_deref().zip(tls.key.as_deref()), &stores.config.acme.directory) {
            _ if tls.port.is_none() => Source::HttpsOff,
            (Some((certificate, key)), _) => Source::Files(Files::new(certificate, key)),
            (None, Some(directory)) => Source::Acme(Box::new(Acme::new(stores, outbound, directory))),
            (None, None) => Source::Missing,
        })
    }

    pub fn acme(&self) -> Option<&Acme> {
        if let Source::Acme(acme) = &self.0 { Some(acme) } else { None }
    }

    /// When the certificate from the operator's file ends, once it has been loaded.
    pub fn file_expiry(&self) -> Option<jiff::Timestamp> {
        let Source::Files(files) = &self.0 else { return None };
        leaf::Leaf::of(files.current()?.cert.first()?).ok().map(|leaf| leaf.expires_at)
    }

    /// Loads the certificates, and keeps them current from then on.
    pub async fn start(&'static self) -> Result<()> {
        match &self.0 {
            Source::HttpsOff => {}
            Source::Files(files) => {
                files.load().await?;
                tokio::spawn(files.follow());
            }
            Source::Acme(acme) => acme.start().await?,
            Source::Missing => {
                bail!("ATOLL_HTTPS_PORT needs ATOLL_TLS_CERTIFICATE and ATOLL_TLS_KEY, or ATOLL_ACME_DIRECTORY_URL")
            }
        }
        Ok(())
    }

    /// What to show a client that asks for `server_name`. `None` refuses the handshake.
    pub async fn certificate_for(&self, server_name: Option<&str>) -> Option<Arc<CertifiedKey>> {
        match &self.0 {
            Source::Files(files) => files.current(),
            Source::Acme(acme) => acme.certificate_for(server_name).await,
            Source::HttpsOff | Source::Missing => None,
        }
    }
}

/// Whether a client would accept `certificate` for `name`.
pub fn covers(certificate: &CertifiedKey, name: &str) -> bool {
    let leaf = certificate.end_entity_cert().and_then(ParsedCertificate::try_from);
    matches!((leaf, ServerName::try_from(name)), (Ok(leaf), Ok(name)) if verify_server_name(&leaf, &name).is_ok())
}

//! A certificate and key that the operator keeps in PEM files.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::{Result, anyhow};
use parking_lot::RwLock;
use rustls::{
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};
use zeroize::Zeroizing;

use super::leaf::Leaf;
use crate::base::metrics;

const READ_EVERY: Duration = Duration::from_secs(5);

pub(super) struct Files {
    certificate: &'static Path,
    key: &'static Path,
    current: RwLock<Option<Arc<CertifiedKey>>>,
}

impl Files {
    pub fn new(certificate: &'static Path, key: &'static Path) -> Self {
        Self { certificate, key, current: RwLock::default() }
    }

    pub fn current(&self) -> Option<Arc<CertifiedKey>> {
        self.current.read().clone()
    }

    /// Serves what the files hold, unless that is broken. Returns whether the certificate changed.
    pub async fn load(&self) -> Result<bool> {
        let unusable = |setting: &str, path: &Path, problem: String| {
            anyhow!("cannot use {} (see {setting}): {problem}", path.display())
        };
        let bad_chain = |problem| unusable("ATOLL_TLS_CERTIFICATE", self.certificate, problem);
        let bad_key = |problem| unusable("ATOLL_TLS_KEY", self.key, problem);

        let pem = tokio::fs::read(self.certificate).await.map_err(|error| bad_chain(error.to_string()))?;
        let chain: Option<Vec<_>> = CertificateDer::pem_slice_iter(&pem).map(Result::ok).collect();
        let chain = chain.filter(|chain| !chain.is_empty());
        let chain = chain.ok_or_else(|| bad_chain("it is not a list of whole PEM certificates".into()))?;
        let pem = Zeroizing::new(tokio::fs::read(self.key).await.map_err(|error| bad_key(error.to_string()))?);
        let key = PrivateKeyDer::from_pem_slice(&pem);
        let key = key.map_err(|_| bad_key("it holds no unencrypted PEM private key".into()))?;
        let pair = CertifiedKey::from_der(chain, key, &aws_lc_rs::default_provider()).map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => bad_key("it is not the key of the first certificate".into()),
            rustls::Error::InvalidCertificate(_) => bad_chain(error.to_string()),
            _ => bad_key(error.to_string()),
        })?;
        let expiry = Leaf::of(&pair.cert[0]).map_or(0, |leaf| leaf.expires_at.as_second());
        metrics::gauges().certificate_expiry_time_seconds.with_label_values(&["file"]).set(expiry);
        let pair = Arc::new(pair);
        Ok(self.current.write().replace(pair.clone()).is_none_or(|old| old.cert != pair.cert))
    }

    /// Reads the contents and not the dates, which a swapped link or a copy can leave as they were.
    pub async fn follow(&self) {
        let mut reported = None;
        loop {
            tokio::time::sleep(READ_EVERY).await;
            let outcome = self.load().await.map_err(|error| error.to_string());
            match &outcome {
                Ok(true) => tracing::info!(file = %self.certificate.display(), "serving a new certificate"),
                Err(error) if reported.as_ref() != Some(error) => tracing::warn!(error, "keeping the old certificate"),
                _ => {}
            }
            reported = outcome.err();
        }
    }
}

//! What a chain's first certificate says about itself.

use std::sync::Arc;

use instant_acme::CertificateIdentifier;
use jiff::Timestamp;
use rustls::{
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};
use x509_cert::{Certificate, der::Decode, ext::pkix::AuthorityKeyIdentifier, time::Time};

use crate::{
    base::{
        error::{Error, Result},
        outbound,
    },
    store::certificate::Pair,
};

pub struct Leaf {
    pub starts_at: Timestamp,
    pub expires_at: Timestamp,
    /// The authority's name for it.
    pub id: Option<CertificateIdentifier<'static>>,
}

impl Leaf {
    pub fn read(chain: &str) -> Result<Self> {
        Self::of(&CertificateDer::from_pem_slice(chain.as_bytes()).map_err(Error::internal)?)
    }

    pub fn of(der: &CertificateDer) -> Result<Self> {
        let fields = Certificate::from_der(der).map_err(Error::internal)?.tbs_certificate;
        let time = |time: Time| Timestamp::try_from(time.to_system_time()).map_err(Error::internal);
        let issuer = fields.get::<AuthorityKeyIdentifier>().ok().flatten().and_then(|(_, found)| found.key_identifier);
        let serial = fields.serial_number.as_bytes();
        Ok(Self {
            starts_at: time(fields.validity.not_before)?,
            expires_at: time(fields.validity.not_after)?,
            id: issuer.map(|issuer| CertificateIdentifier::new(issuer.as_bytes().into(), serial.into())),
        })
    }
}

/// Fails unless the key is the certificate's.
pub fn certified(pair: &Pair) -> Result<Arc<CertifiedKey>> {
    let chain = CertificateDer::pem_slice_iter(pair.chain.as_bytes()).collect::<Result<_, _>>();
    let (chain, key) =
        (chain.map_err(Error::internal)?, PrivateKeyDer::from_pem_slice(&pair.key).map_err(Error::internal)?);
    let certified = CertifiedKey::from_der(chain, key, outbound::tls::client_config().crypto_provider());
    certified.map(Arc::new).map_err(Error::internal)
}

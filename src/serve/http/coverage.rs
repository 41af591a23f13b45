use std::{cell::RefCell, net::IpAddr, sync::Arc};

use http::{Request, header, uri::Authority};
use rustls::sign::CertifiedKey;

use crate::{base::config::names_this_machine, service::certificates};

/// The names that a connection may be asked for. Browsers use one connection for all the names of its certificate.
pub(super) struct Coverage {
    certificate: Arc<CertifiedKey>,
    /// Nearly every request names the same as the one before.
    last_admitted: RefCell<Vec<u8>>,
}

impl Coverage {
    pub fn new(certificate: Arc<CertifiedKey>) -> Self {
        Self { certificate, last_admitted: RefCell::default() }
    }

    pub fn admits<B>(&self, request: &Request<B>) -> bool {
        let in_target = request.uri().authority().map(|authority| authority.as_str().as_bytes());
        let named = in_target.or_else(|| Some(request.headers().get(header::HOST)?.as_bytes()));
        let Some(named) = named.filter(|&named| *self.last_admitted.borrow() != named) else { return true };
        let is_admitted = Authority::try_from(named).is_ok_and(|authority| {
            let host = authority.host().trim_matches(['[', ']']);
            // Probes come by address, and no other connection would serve them better.
            host.parse::<IpAddr>().is_ok() || names_this_machine(host) || certificates::covers(&self.certificate, host)
        });
        if is_admitted {
            self.last_admitted.replace(named.to_vec());
        }
        is_admitted
    }
}

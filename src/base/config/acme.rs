use std::{net::SocketAddr, path::PathBuf};

use codec::Handle;
use lettre::Address;
use url::Url;

use super::Reader;

settings! {
    /// Automatic certificates
    pub struct AcmeSettings {
        /// The ACME authority that issues certificates when HTTPS is on and no files are given. To use one is to accept
        /// its terms of service.
        directory: Option<Url> = "ATOLL_ACME_DIRECTORY_URL",
            default "https://acme-v02.api.letsencrypt.org/directory", dev "";
        /// The address at which the authority can reach the operator.
        email: Option<Address> = "ATOLL_ACME_EMAIL";
        /// Where to answer DNS queries for `_acme-challenge` under each handle domain, such as `192.0.2.1:53`, over UDP
        /// and TCP. With it, each domain gets a wildcard certificate.
        dns_listen: Vec<SocketAddr> = "ATOLL_ACME_DNS_LISTEN";
        /// The name server that the NS record for `_acme-challenge` names. Unset, it is the hostname.
        dns_name: Option<String> = "ATOLL_ACME_DNS_NAME";
        /// The other way to wildcards: a program that is run as `PROGRAM present NAME VALUE` to add a TXT record, and
        /// with `cleanup` to remove it.
        dns_hook: Option<PathBuf> = "ATOLL_ACME_DNS_HOOK";
        /// How many handles may get a first certificate of their own in seven days.
        handles_per_week: u32 = "ATOLL_ACME_HANDLES_PER_WEEK", default "40", in 0..=100_000;
    }
    check check;
}

impl AcmeSettings {
    pub fn has_wildcards(&self) -> bool {
        !self.dns_listen.is_empty() || self.dns_hook.is_some()
    }
}

fn check(acme: &AcmeSettings, reader: &mut Reader) {
    if acme.directory.as_ref().is_some_and(|url| url.scheme() != "https") {
        reader.refuse("ATOLL_ACME_DIRECTORY_URL", "must be an https URL");
    }
    if !acme.dns_listen.is_empty() && acme.dns_hook.is_some() {
        reader.refuse("ATOLL_ACME_DNS_HOOK", "cannot be set together with ATOLL_ACME_DNS_LISTEN");
    }
    if acme.dns_name.as_deref().is_some_and(|name| Handle::check(name).is_err()) {
        reader.refuse("ATOLL_ACME_DNS_NAME", "must be a host name such as ns.example.com");
    }
}

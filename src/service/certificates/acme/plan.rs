//! Which names get a certificate.

use codec::Handle;
use serde::Serialize;

use crate::{base::config::Config, service::identity::handle};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// The hostname, or another name that the server's own DIDs give it.
    Host,
    Wildcard,
    /// A name that gets one only while an account has it.
    Handle,
}

pub struct Plan {
    config: &'static Config,
    /// Nothing if the public URL names an address or `localhost`, for which no authority issues.
    pub hostname: Option<&'static str>,
    pub wildcards: Vec<String>,
}

impl Plan {
    pub fn new(config: &'static Config) -> Self {
        let domains = config.identity.user_domains.iter().filter(|_| config.acme.has_wildcards());
        let mut wildcards: Vec<_> = domains.map(|domain| format!("*{}", domain.as_str())).collect();
        wildcards.sort();
        wildcards.dedup();
        let hostname = Some(config.server.public_url.host()).filter(|host| Handle::check(host).is_ok());
        Self { config, hostname, wildcards }
    }

    /// The names that are ordered without waiting for a visitor.
    pub fn standing(&self) -> impl Iterator<Item = &str> {
        self.hostname.into_iter().chain(self.wildcards.iter().map(String::as_str))
    }

    pub fn wildcard_over(&self, name: &str) -> Option<&str> {
        let parent = &name[name.find('.')?..];
        self.wildcards.iter().map(String::as_str).find(|wildcard| &wildcard[1..] == parent)
    }

    /// Why the settings call for a certificate with exactly this name, if they do.
    pub fn kind(&self, name: &str) -> Option<Kind> {
        if self.wildcards.iter().any(|wildcard| wildcard == name) {
            Some(Kind::Wildcard)
        } else if self.hostname == Some(name) {
            // It has its own, so that the host works before any zone is delegated.
            Some(Kind::Host)
        } else if Handle::check(name).is_err() || self.wildcard_over(name).is_some() {
            None
        } else if handle::is_own_name(self.config, name) {
            Some(Kind::Host)
        } else {
            let is_domain = || handle::is_hosted(self.config, &format!(".{name}"));
            (handle::is_hosted(self.config, name) || is_domain()).then_some(Kind::Handle)
        }
    }

    /// The server that the challenges' zones are delegated to.
    pub fn name_server(&self) -> &str {
        self.config.acme.dns_name.as_deref().unwrap_or(self.config.server.public_url.host())
    }
}

/// Where the authority looks for the TXT record that proves a wildcard.
pub fn challenge_name(wildcard: &str) -> String {
    wildcard.replacen('*', "_acme-challenge", 1)
}

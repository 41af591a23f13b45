//! Who can have limits of their own, and which.

use std::fmt;

use codec::Did;
use ipnet::IpNet;

use crate::{
    base::{
        config,
        db::Conn,
        error::{Error, Result},
        ratelimit::{self, Bucket, Holders},
    },
    store::account::{self, Account, quota::Quota},
};

const CLIENT_ID_MAX_BYTES: usize = 2048;

pub enum Subject {
    Account(Account),
    Network(IpNet),
    /// An OAuth `client_id`.
    App(String),
}

impl Subject {
    /// A URL is an app, an address or CIDR network is a network, and anything else names an account.
    pub async fn find(conn: &Conn, text: &str) -> Result<Self> {
        let text = text.trim();
        if text.starts_with("https://") || text.starts_with("http://") {
            let is_plain = text.len() <= CLIENT_ID_MAX_BYTES && text.bytes().all(|byte| byte.is_ascii_graphic());
            if !is_plain || url::Url::parse(text).is_err() {
                return Err(Error::invalid("A client_id is a URL, written exactly as the app sends it"));
            }
            Ok(Self::App(text.to_owned()))
        } else if text.split('/').next().is_some_and(|address| address.parse::<std::net::IpAddr>().is_ok()) {
            ratelimit::parse_network(text).map(Self::Network)
        } else {
            account::get(conn, text).await.map(Self::Account)
        }
    }

    pub(super) fn account(&self) -> Option<&Account> {
        if let Self::Account(account) = self { Some(account) } else { None }
    }

    pub(super) fn did(&self) -> Option<&Did> {
        self.account().map(|account| &account.did)
    }

    pub fn can_have(&self, limit: Limit) -> bool {
        match limit.holders() {
            Holders::Nobody => false,
            Holders::Accounts => matches!(self, Self::Account(_)),
            Holders::Networks => matches!(self, Self::Network(_)),
            Holders::Anyone => true,
        }
    }

    pub(super) fn require(&self, limit: Limit) -> Result<()> {
        let why = match limit.holders() {
            _ if self.can_have(limit) => return Ok(()),
            Holders::Accounts => "can be set only for an account",
            Holders::Networks => "can be set only for a network",
            Holders::Nobody | Holders::Anyone => "guards against guessing, so it is the same for everyone",
        };
        Err(Error::invalid(format!("{} {why}", limit.name())))
    }
}

/// As it is stored.
impl fmt::Display for Subject {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Account(account) => out.write_str(account.did.as_str()),
            Self::Network(network) => network.fmt(out),
            Self::App(client_id) => out.write_str(client_id),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    Quota(Quota),
    Budget(Bucket),
}

impl Limit {
    pub fn all() -> impl Iterator<Item = Self> {
        Quota::ALL.into_iter().map(Self::Quota).chain(Bucket::ALL.iter().copied().map(Self::Budget))
    }

    /// That of its setting.
    pub fn name(self) -> String {
        match self {
            Self::Quota(quota) => quota.as_str().to_owned(),
            Self::Budget(bucket) => bucket.setting(),
        }
    }

    /// Takes a setting's name in any case and with or without `ATOLL_`, or a budget's name as a refusal gives it.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let is_named = |limit: &Self| {
            let name = limit.name();
            let budget = if let Self::Budget(bucket) = limit { bucket.name() } else { &name };
            [&name, name.trim_start_matches("ATOLL_"), budget].iter().any(|name| name.eq_ignore_ascii_case(text))
        };
        Self::all().find(is_named).ok_or_else(|| {
            let names = Vec::from_iter(Self::all().filter(|limit| limit.can_be_own()).map(Self::name));
            Error::invalid(format!("{text:?} is not a quota or rate limit. These are: {}", names.join(", ")))
        })
    }

    /// Reads a value as the setting does, with its units and range.
    pub fn size(self, text: &str) -> Result<u64> {
        let name = self.name();
        let max = if let Self::Budget(_) = self { i32::MAX as u64 } else { 1 << 60 };
        config::count(&name, text.trim(), max).map_err(|problem| Error::invalid(format!("{name} {problem}")))
    }

    /// Whether any subject can have it.
    pub fn can_be_own(self) -> bool {
        self.holders() != Holders::Nobody
    }

    fn holders(self) -> Holders {
        match self {
            Self::Quota(_) => Holders::Accounts,
            Self::Budget(bucket) => bucket.holders(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_limit_is_named_like_a_setting() {
        for limit in Limit::all() {
            assert_eq!(limit.size("7").ok(), Some(7), "{}", limit.name());
        }
    }
}

//! Which handles an account may take, and which host names are handles.

use std::ops::RangeInclusive;

use codec::{Did, Handle};

use super::Identities;
use crate::{
    base::{
        config::Config,
        db::{Lookup, Reads},
        error::{Error, Kind, Result},
    },
    resolve::{
        cache::Freshness,
        domain::{ask_domain, is_unusable_name},
        unresolved::Unresolved,
    },
    store::account,
};

pub const LABEL_LENGTH: RangeInclusive<usize> = 3..=18;
/// The Bluesky app matches on this text.
pub const UNVERIFIED: &str = "External handle did not resolve to DID";

/// Only an operator can give out a name that is reserved, blocked or offensive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reserved {
    Refuse,
    Allow,
}

/// A handle that an account asks for. `InvalidHandle` is for one that is well-formed, as at the reference.
pub fn parse(text: &str) -> Result<Handle> {
    text.parse::<Handle>().map_err(|error| Error::invalid(format!("Input/handle must be a valid handle: {error}")))
}

/// Refuses a handle that `owner` may not have, taken or not. Without a DID yet, only hosted handles will do.
pub async fn check(identities: &Identities, handle: &Handle, owner: Option<&Did>, reserved: Reserved) -> Result<()> {
    if reserved == Reserved::Refuse {
        account::admission::check_handle(&identities.db.conn().await?, handle).await?;
    }
    if let Some(label) = hosted_label(identities.config, handle.as_str()) {
        return check_hosted(identities.config, handle, label, reserved);
    }
    if is_unusable_name(handle.as_str()) {
        return Err(Kind::InvalidHandle.because("Handle TLD is invalid or disallowed"));
    }
    let owner = owner.ok_or_else(|| Kind::UnsupportedDomain.because("Not a supported handle domain"))?;
    let unverified = || Error::invalid(UNVERIFIED);
    match points_to(identities, handle, owner, Freshness::Fresh).await {
        Ok(true) => Ok(()),
        Ok(false) => Err(unverified()),
        Err(error) => Err(unverified().caused_by(error)),
    }
}

fn check_hosted(config: &Config, handle: &Handle, label: &str, reserved: Reserved) -> Result<()> {
    let is_reserved = || {
        is_own_name(config, handle.as_str())
            || config.identity.reserved_handles.iter().any(|name| name.eq_ignore_ascii_case(label))
    };
    if label.contains('.') {
        Err(Kind::InvalidHandle.because("Invalid characters in handle"))
    } else if label.len() < *LABEL_LENGTH.start() {
        Err(Kind::InvalidHandle.because("Handle too short"))
    } else if label.len() > *LABEL_LENGTH.end() {
        Err(Kind::InvalidHandle.because("Handle too long"))
    } else if reserved == Reserved::Refuse && is_reserved() {
        Err(Kind::HandleNotAvailable.because("Reserved handle"))
    } else {
        Ok(())
    }
}

pub fn not_found() -> Error {
    Kind::HandleNotFound.because("Unable to resolve handle")
}

/// What comes before the longest of our domains that `name` is under.
fn hosted_label<'a>(config: &Config, name: &'a str) -> Option<&'a str> {
    config.identity.user_domains.iter().filter_map(|domain| domain.strip_from(name)).min_by_key(|label| label.len())
}

/// Whether this server, and nobody else, says whose handle `name` is.
pub fn is_hosted(config: &Config, name: &str) -> bool {
    hosted_label(config, name).is_some()
}

/// Whether requests for `name` are meant to come here: a hosted handle, or one of our domains itself.
pub fn is_served(identities: &Identities, name: &str) -> bool {
    is_hosted(identities.config, name) || is_hosted(identities.config, &format!(".{name}"))
}

/// Whether `host` is a name of the server itself: in its public URL or the former one, or in its `did:web` or an alias.
pub fn is_own_name(config: &Config, host: &str) -> bool {
    let names = |did: &Did| {
        did.method() == "web" && did.identifier().split('%').next().is_some_and(|name| name.eq_ignore_ascii_case(host))
    };
    config.server.origins().any(|origin| host.eq_ignore_ascii_case(origin.host())) || config.own_dids().any(names)
}

/// A handle's host serves its DID and nothing else, so that it cannot pass for the PDS.
pub fn is_handle_host(identities: &Identities, host: &str) -> bool {
    let host = host.trim_end_matches('.');
    is_hosted(identities.config, host) && !is_own_name(identities.config, host)
}

/// The DID of the active account that has the handle.
pub async fn active_did(reads: &'static Reads, handle: &Handle) -> Result<Option<Did>> {
    static ACTIVE: Lookup<(String,)> = Lookup::new(
        "SELECT k.n, a.did FROM unnest($1::text[]) WITH ORDINALITY k(handle, n),
         LATERAL (SELECT did FROM accounts WHERE handle = k.handle AND status = 'active' OFFSET 0) a",
    );
    let rows = reads.lookup(&ACTIVE, (handle.to_string(),)).await?;
    rows.first().map(|row| row.get::<_, &str>(1).parse().map_err(Error::internal)).transpose()
}

/// Whether the world sees the handle point to `did`; unlike [`resolve_handle`], this takes no account's word for it.
pub(super) async fn points_to(
    identities: &Identities,
    handle: &Handle,
    did: &Did,
    freshness: Freshness,
) -> Result<bool> {
    if is_hosted(identities.config, handle.as_str()) {
        let holder = account::find(&identities.db.conn().await?, handle.as_str()).await?;
        return Ok(holder.is_some_and(|holder| holder.did == *did && holder.status.is_active()));
    }
    match ask_domain(identities.resolver, handle, freshness).await {
        Err(error @ Unresolved::Unavailable(_)) => Err(error.into()),
        answer => Ok(answer.is_ok_and(|answer| answer == *did)),
    }
}

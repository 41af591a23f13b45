//! Which handles an account may take, and which host names are handles.

use std::ops::RangeInclusive;

use codec::{Did, Handle};

use super::{Freshness, resolve};
use crate::{
    app::{App, Core},
    db::Lookup,
    error::{Error, Kind, Result},
};

/// Where a handle's host says whose it is.
pub const DID_PATH: &str = "/.well-known/atproto-did";

const LABEL_LENGTH: RangeInclusive<usize> = 3..=18;
/// The handle specification's list: none of these exists in the public DNS.
const UNUSABLE_TLDS: [&str; 8] = ["alt", "arpa", "example", "internal", "invalid", "local", "localhost", "onion"];

/// Only an operator can give out a reserved name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reserved {
    Refuse,
    Allow,
}

/// A handle that an account asks for.
pub fn parse(text: &str) -> Result<Handle> {
    text.parse::<Handle>().map_err(|error| Kind::InvalidHandle.because(error.to_string()))
}

/// Refuses a handle that `owner` may not have, taken or not. Without a DID yet, only hosted handles will do.
pub async fn check(app: &App, handle: &Handle, owner: Option<&Did>, reserved: Reserved) -> Result<()> {
    if let Some(label) = hosted_label(app, handle.as_str()) {
        return check_hosted(app, handle, label, reserved);
    }
    if is_unusable_name(handle.as_str()) {
        return Err(Kind::InvalidHandle.because("Handle TLD is invalid or disallowed"));
    }
    let owner = owner.ok_or_else(|| Kind::UnsupportedDomain.because("Not a supported handle domain"))?;
    // The Bluesky app matches on this text.
    let unverified = || Error::invalid("External handle did not resolve to DID");
    match resolve::points_to(app, handle, owner, Freshness::Fresh).await {
        Ok(true) => Ok(()),
        Ok(false) => Err(unverified()),
        Err(error) => Err(unverified().caused_by(error)),
    }
}

fn check_hosted(app: &App, handle: &Handle, label: &str, reserved: Reserved) -> Result<()> {
    let is_reserved = || {
        is_own_name(app, handle.as_str())
            || app.config.identity.reserved_handles.iter().any(|name| name.eq_ignore_ascii_case(label))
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
fn hosted_label<'a>(app: &App, name: &'a str) -> Option<&'a str> {
    app.config.identity.user_domains.iter().filter_map(|domain| domain.strip_from(name)).min_by_key(|label| label.len())
}

/// Whether this server, and nobody else, says whose handle `name` is.
pub fn is_hosted(app: &App, name: &str) -> bool {
    hosted_label(app, name).is_some()
}

/// Whether requests for `name` are meant to come here: a hosted handle, or one of our domains itself.
pub fn is_served(app: &App, name: &str) -> bool {
    is_hosted(app, name) || is_hosted(app, &format!(".{name}"))
}

/// Whether `host` is a name of the server itself: in its public URL, or in its `did:web` or an alias.
pub fn is_own_name(app: &App, host: &str) -> bool {
    let names = |did: &Did| {
        did.method() == "web" && did.identifier().split('%').next().is_some_and(|name| name.eq_ignore_ascii_case(host))
    };
    let (server, aliases) = (&app.config.server, &app.config.identity.did_aliases);
    host.eq_ignore_ascii_case(server.public_url.host()) || names(&server.did) || aliases.iter().any(names)
}

/// A handle's host serves its DID and nothing else, so that it cannot pass for the PDS.
pub fn is_handle_host(app: &App, host: &str) -> bool {
    let host = host.trim_end_matches('.');
    is_hosted(app, host) && !is_own_name(app, host)
}

/// The DID of the active account that has the handle.
pub async fn active_did(core: &'static Core, handle: &Handle) -> Result<Option<Did>> {
    static ACTIVE: Lookup<(String,)> = Lookup::new(
        "SELECT k.n, a.did FROM unnest($1::text[]) WITH ORDINALITY k(handle, n),
         LATERAL (SELECT did FROM accounts WHERE handle = k.handle AND status = 'active' OFFSET 0) a",
    );
    let rows = core.reads.lookup(&ACTIVE, (handle.to_string(),)).await?;
    rows.first().map(|row| row.get::<_, &str>(1).parse().map_err(Error::internal)).transpose()
}

/// Whether the lower-case `name` is under a top-level domain that the public cannot resolve.
pub fn is_unusable_name(name: &str) -> bool {
    name.rsplit('.').next().is_some_and(|tld| UNUSABLE_TLDS.contains(&tld))
}

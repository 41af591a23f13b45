//! Handles as people type them, and their rules in people's words.

use codec::{Did, Handle};

use crate::{
    base::{
        config::{Config, identity::UserDomain},
        error::{Error, Kind, Result},
    },
    service::identity::handle::{LABEL_LENGTH, UNVERIFIED},
    store::account::admission::OFFENSIVE,
};

pub fn rule() -> String {
    let (least, most) = LABEL_LENGTH.into_inner();
    format!("{least} to {most} letters, digits or inner hyphens, with no dots or spaces")
}

fn broken_rule() -> Error {
    Error::invalid(format!("A name here has {}.", rule()))
}

/// A name without a dot is completed with `domain`, or else with the server's first.
pub fn typed(config: &Config, typed: &str, domain: &str) -> Result<Handle> {
    let name = typed.trim().trim_start_matches('@');
    let domains = &config.identity.user_domains;
    let domain =
        domains.iter().find(|known| known.as_str() == domain).or(domains.first()).filter(|_| !name.contains('.'));
    format!("{name}{}", domain.map_or("", UserDomain::as_str)).parse().map_err(|_| broken_rule())
}

/// Rewords a refusal that apps know by the protocol's words. `owner` is the account, if it exists already.
pub fn explain(error: Error, handle: &Handle, owner: Option<&Did>) -> Error {
    match (error.kind(), owner) {
        (Kind::InvalidHandle, _) if error.message() == OFFENSIVE => Error::invalid("That name is not allowed here."),
        (Kind::InvalidHandle, _) => broken_rule(),
        (Kind::UnsupportedDomain, _) => Error::invalid(format!(
            "A name here has {}. You can switch to a domain of your own once you have an account.",
            rule()
        )),
        (Kind::HandleNotAvailable, _) => Error::invalid("That name is reserved. Please choose another."),
        (_, Some(did)) if error.message() == UNVERIFIED => Error::invalid(format!(
            "The domain {handle} does not point to your account. If it is yours, give _atproto.{handle} a DNS TXT \
             record that reads did={did}, and try again in some minutes. For a name on this server, leave out the dots."
        )),
        (Kind::UpstreamFailure, _) => error.kind().because(
            "The public directory of accounts is not answering, so this is not done yet. \
             Send the same details again in a few minutes.",
        ),
        _ => error,
    }
}

//! `com.atproto.server`: signing up, signing in, and looking after an account.

mod app_passwords;
mod email;
mod invites;
mod lifecycle;
mod service_auth;
mod sessions;
mod signup;

use crate::serve::xrpc::Endpoint;

/// These methods take a few short strings.
const BODY_MAX: u64 = 16 * 1024;

pub fn endpoints() -> Vec<Endpoint> {
    let small = [
        signup::endpoints(),
        sessions::endpoints(),
        app_passwords::endpoints(),
        email::endpoints(),
        lifecycle::endpoints(),
        service_auth::endpoints(),
    ];
    small.into_iter().flatten().map(|endpoint| endpoint.body_max(BODY_MAX)).chain(invites::endpoints()).collect()
}

//! The console at `/admin`.

mod access;
mod chromium;
mod overview;

use crate::{
    harness::*,
    oauth::{
        factors::{enrol, totp},
        surfer::Surfer,
    },
};

/// A member of staff with an authenticator.
struct Member {
    account: Account,
    key: String,
    recovery_codes: Vec<String>,
    /// It signed in before there was an authenticator.
    first_browser: Surfer,
}

impl Member {
    fn new(pds: &Pds, role: &str, handle: &str) -> Self {
        let account = pds.sign_up(handle);
        pds.cli(&["staff", "grant", handle, "--role", role]).ok();
        let mut first_browser = Surfer::signed_in(pds, &account);
        first_browser.open("/admin").sees("Add an authenticator app or a passkey");
        let (key, _, recovery_codes) = enrol(&mut first_browser);
        Self { account, key, recovery_codes, first_browser }
    }

    fn sign_in_with(&self, pds: &Pds, code: &str) -> Surfer {
        let mut surfer = Surfer::new(pds);
        surfer.open("/admin").sign_in(&self.account).submit("/account/login/code", &[("code", code)]).is_at("/admin");
        surfer
    }

    fn sign_in(&self, pds: &Pds) -> Surfer {
        self.sign_in_with(pds, &totp(&self.key, 30))
    }
}

use std::time::Duration;

use url::Url;

use super::{Reader, upkeep::Switch};

settings! {
    /// Accounts
    pub struct AccountSettings {
        /// Lets people create accounts with a new DID. While it is off, an account can move in only with an invite.
        /// `atoll signup mode` overrides this and the next.
        signup_enabled: bool = "ATOLL_SIGNUP_ENABLED", default "false", dev "true";
        /// Asks every new account for an invite code, also one that moves in.
        invite_required: bool = "ATOLL_INVITE_CODE_REQUIRED", default "false";
        /// Refuses addresses at known throw-away mail services, at sign-up and when an owner changes theirs.
        refuse_throwaway_email: bool = "ATOLL_REFUSE_THROWAWAY_EMAIL", default "true";
        /// While invites are required, each account earns one per interval: 3600 or more, or 0 for none.
        invite_interval: Duration = "ATOLL_INVITE_INTERVAL_SECONDS", default "0", in 0..=31_536_000;
        /// Earned invites that an account may hold unused.
        invite_max_open: u32 = "ATOLL_INVITE_MAX_OPEN", default "5", in 1..=1000;
        /// The fewest characters in a new password.
        password_min_length: usize = "ATOLL_PASSWORD_MIN_LENGTH", default "8", dev "1", in 1..=64;
        /// Sessions of one kind, or of one app password, per account. To make room, those that were never refreshed end
        /// first, and then the idlest. 0 means no limit.
        session_max_count: u32 = "ATOLL_SESSION_MAX_COUNT", default "100", in 0..=1000;
        /// Signing keys that `reserveSigningKey` may hold at once.
        reserved_key_limit: u32 = "ATOLL_RESERVED_SIGNING_KEY_LIMIT", default "10000", in 1..=10_000;
        /// Runs the worker that deletes sessions, reserved keys and the marks of used service tokens once they expire.
        /// `auto` is on, after a week's notice on a database from 0.1.0.
        cleanup_enabled: Switch = "ATOLL_ACCOUNT_CLEANUP_ENABLED", default "auto";
        /// The privacy policy that apps show at sign-up, as an HTTPS URL.
        privacy_policy: Option<Url> = "ATOLL_PRIVACY_POLICY_URL";
        /// The terms of service that apps show at sign-up, as an HTTPS URL.
        terms_of_service: Option<Url> = "ATOLL_TERMS_OF_SERVICE_URL";
        /// The operator's public email address.
        contact_email: Option<lettre::Address> = "ATOLL_CONTACT_EMAIL";
    }
    check check;
}

fn check(accounts: &AccountSettings, reader: &mut Reader) {
    if (1..3600).contains(&accounts.invite_interval.as_secs()) {
        reader.refuse("ATOLL_INVITE_INTERVAL_SECONDS", "must be 0, or from 3600 to 31536000");
    }
    let links = [
        ("ATOLL_PRIVACY_POLICY_URL", &accounts.privacy_policy),
        ("ATOLL_TERMS_OF_SERVICE_URL", &accounts.terms_of_service),
    ];
    for (name, _) in links.iter().filter(|(_, url)| url.as_ref().is_some_and(|url| url.scheme() != "https")) {
        reader.refuse(name, "must start with https://");
    }
}

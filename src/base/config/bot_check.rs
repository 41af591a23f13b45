use url::Url;

use super::{Choice, Origin, Reader, names_this_machine};

protocol::words! { pub enum BotCheck { Off = "off", Work = "work", Hcaptcha = "hcaptcha" } }

impl Choice for BotCheck {}

settings! {
    /// The check against bots
    pub struct BotCheckSettings {
        /// What a new account must pass: `off`, `work` (a puzzle that the browser solves by itself) or `hcaptcha`.
        kind: BotCheck = "ATOLL_SIGNUP_CHECK", default "off";
        /// How many tries the puzzle takes on average. Each is 2,000 rounds of PBKDF2.
        work: u32 = "ATOLL_SIGNUP_WORK", default "3000", in 1..=1_000_000;
        /// The apps that may show `/gate/signup` and get its answer. The first is the one that phones return to.
        app_origins: Vec<Origin> = "ATOLL_SIGNUP_APP_ORIGINS", default "https://bsky.app";
        /// The site key from hCaptcha.
        hcaptcha_site_key: Option<String> = "ATOLL_HCAPTCHA_SITE_KEY";
        /// The secret from hCaptcha.
        hcaptcha_secret: Option<String> = "ATOLL_HCAPTCHA_SECRET_KEY";
        /// Where hCaptcha's answers are verified.
        hcaptcha_url: Url = "ATOLL_HCAPTCHA_VERIFY_URL", default "https://api.hcaptcha.com/siteverify";
    }
    check check;
}

fn check(settings: &BotCheckSettings, reader: &mut Reader) {
    let keys = [
        ("ATOLL_HCAPTCHA_SITE_KEY", &settings.hcaptcha_site_key),
        ("ATOLL_HCAPTCHA_SECRET_KEY", &settings.hcaptcha_secret),
    ];
    for (name, _) in keys.iter().filter(|(_, key)| settings.kind == BotCheck::Hcaptcha && key.is_none()) {
        reader.refuse(name, "is needed for hCaptcha");
    }
    let url = &settings.hcaptcha_url;
    if url.scheme() != "https" && !url.host_str().is_some_and(names_this_machine) {
        reader.refuse("ATOLL_HCAPTCHA_VERIFY_URL", "must start with https://");
    }
}

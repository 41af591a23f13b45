//! The settings under which Atoll stands in for an installation.

use std::{collections::HashMap, fmt};

use data_encoding::{BASE64, HEXLOWER_PERMISSIVE};

use super::Installation;
use crate::{
    config::{Config, Mode, env_file, secrets},
    error::{Error, Result},
};

/// Variables that differ in name only.
const RENAMED: &[(&str, &str)] = &[
    ("PDS_ADMIN_PASSWORD", "ATOLL_ADMIN_PASSWORD"),
    ("PDS_DID_PLC_URL", "ATOLL_PLC_DIRECTORY_URL"),
    ("PDS_RECOVERY_DID_KEY", "ATOLL_PLC_RECOVERY_KEY"),
    ("PDS_BSKY_APP_VIEW_CDN_URL_PATTERN", "ATOLL_IMAGE_CDN_URL_PATTERN"),
    ("PDS_BLOB_UPLOAD_LIMIT", "ATOLL_BLOB_MAX_BYTES"),
    ("PDS_MAX_REPO_IMPORT_SIZE", "ATOLL_IMPORT_MAX_BYTES"),
    ("PDS_PROXY_MAX_RESPONSE_SIZE", "ATOLL_PROXY_MAX_REPLY_BYTES"),
    ("PDS_RATE_LIMIT_BYPASS_IPS", "ATOLL_RATE_LIMIT_BYPASS_CIDRS"),
    ("PDS_OAUTH_TRUSTED_CLIENTS", "ATOLL_OAUTH_TRUSTED_CLIENTS"),
    ("PDS_SERVICE_NAME", "ATOLL_BRAND_NAME"),
    ("PDS_PRIMARY_COLOR", "ATOLL_BRAND_COLOR"),
    ("PDS_PRIVACY_POLICY_URL", "ATOLL_PRIVACY_POLICY_URL"),
    ("PDS_TERMS_OF_SERVICE_URL", "ATOLL_TERMS_OF_SERVICE_URL"),
    ("PDS_CONTACT_EMAIL_ADDRESS", "ATOLL_CONTACT_EMAIL"),
];

const MILLISECONDS: &[(&str, &str)] = &[
    ("PDS_INVITE_INTERVAL", "ATOLL_INVITE_INTERVAL_SECONDS"),
    ("PDS_REPO_BACKFILL_LIMIT_MS", "ATOLL_FIREHOSE_REPLAY_SECONDS"),
    ("PDS_PROXY_HEADERS_TIMEOUT", "ATOLL_PROXY_REPLY_TIMEOUT_SECONDS"),
    ("PDS_PROXY_BODY_TIMEOUT", "ATOLL_PROXY_BODY_TIMEOUT_SECONDS"),
];

/// Each with the id that it has in its DID document.
const SERVICES: &[(&str, &str, &str)] = &[
    ("PDS_BSKY_APP_VIEW_DID", "ATOLL_APPVIEW_PROXY", "bsky_appview"),
    ("PDS_MOD_SERVICE_DID", "ATOLL_MOD_SERVICE_PROXY", "atproto_labeler"),
    ("PDS_REPORT_SERVICE_DID", "ATOLL_REPORT_SERVICE_PROXY", "atproto_labeler"),
];

/// The reference has no quotas, and an account that was over one here could write nothing more.
const QUOTAS: &[(&str, u64)] = &[
    ("ATOLL_REPO_MAX_ACCOUNT_BYTES", 1_000_000_000_000),
    ("ATOLL_REPO_MAX_ACCOUNT_BLOCKS", 1_000_000_000),
    ("ATOLL_BLOB_MAX_ACCOUNT_BYTES", 100_000_000_000_000),
    ("ATOLL_BLOB_MAX_ACCOUNT_COUNT", 1_000_000_000),
];

/// What an operator would miss without being told.
const UNMATCHED: &[(&str, &str)] = &[
    ("PDS_PLC_ROTATION_KEY_KMS_KEY_ID", "without that key, handles cannot change and accounts cannot move away"),
    ("PDS_HCAPTCHA_SITE_KEY", "sign-up has no captcha, so consider ATOLL_INVITE_CODE_REQUIRED=true"),
    ("PDS_RATE_LIMIT_BYPASS_KEY", "list its holders' addresses in ATOLL_RATE_LIMIT_BYPASS_CIDRS"),
    ("PDS_MODERATION_EMAIL_SMTP_URL", "all mail goes through ATOLL_EMAIL_SMTP_URL"),
];

/// As text, they are `NAME=value` lines that a shell and `--env-file` read alike.
pub struct Settings {
    mode: Mode,
    lines: Vec<(&'static str, String)>,
    /// What could not be matched, and why.
    pub warnings: Vec<String>,
}

impl Settings {
    pub fn of(pds: &Installation) -> Result<Self> {
        let host = pds.get("PDS_HOSTNAME").unwrap_or("localhost");
        let (mode, url, domain) = match host {
            "localhost" => (Mode::Dev, format!("http://localhost:{}", pds.get("PDS_PORT").unwrap_or("2583")), "test"),
            _ => (Mode::Production, format!("https://{host}"), host),
        };
        let given = |name, default: String| pds.get(name).map_or(default, str::to_owned);
        let mut identity = vec![
            ("ATOLL_PUBLIC_URL", url),
            ("ATOLL_PDS_DID", given("PDS_SERVICE_DID", format!("did:web:{host}"))),
            ("ATOLL_AVAILABLE_USER_DOMAINS", given("PDS_SERVICE_HANDLE_DOMAINS", format!(".{domain}"))),
            ("ATOLL_REFERENCE_JWT_SECRET", given("PDS_JWT_SECRET", String::new())),
        ];
        identity.extend(rotation_key(pds)?.map(|key| ("ATOLL_PLC_ROTATION_KEY", key)));
        let mut this = Self { mode, lines: Vec::new(), warnings: Vec::new() };
        this.add(identity).map_err(|why| Error::invalid(format!("pds.env does not describe a host: {why}")))?;

        let invites = pds.flag("PDS_INVITE_REQUIRED") != Some(false);
        this.lines
            .extend([("ATOLL_SIGNUP_ENABLED", "true".into()), ("ATOLL_INVITE_CODE_REQUIRED", invites.to_string())]);
        if pds.get("PDS_INVITE_REQUIRED").is_some() && pds.flag("PDS_INVITE_REQUIRED").is_none() {
            this.warnings
                .push("PDS_INVITE_REQUIRED is neither true nor false, which the reference takes for true".into());
        }
        for &(theirs, ours) in RENAMED {
            this.translate(pds, theirs, |value| vec![(ours, value.to_owned())]);
        }
        for &(theirs, ours) in MILLISECONDS {
            let seconds = |value: &str| value.parse().map_or(value.to_owned(), |ms: u64| ms.div_ceil(1000).to_string());
            this.translate(pds, theirs, |value| vec![(ours, seconds(value))]);
        }
        for &(theirs, ours, id) in SERVICES {
            this.translate(pds, theirs, |did| vec![(ours, format!("{did}#{id}"))]);
        }
        this.translate(pds, "PDS_EMAIL_SMTP_URL", |url| {
            let sender = given("PDS_EMAIL_FROM_ADDRESS", String::new());
            vec![("ATOLL_EMAIL_SMTP_URL", url.to_owned()), ("ATOLL_EMAIL_FROM_ADDRESS", sender)]
        });
        this.translate(pds, "PDS_CRAWLERS", |urls| {
            vec![("ATOLL_RELAY_URLS", urls.to_owned()), ("ATOLL_RELAY_CRAWL_ENABLED", "true".to_owned())]
        });
        this.lines.extend(QUOTAS.iter().map(|(name, value)| (*name, value.to_string())));
        let unmatched = UNMATCHED.iter().filter(|(name, _)| pds.get(name).is_some());
        this.warnings.extend(unmatched.map(|(name, advice)| format!("{name} has no match in Atoll: {advice}")));
        Ok(this)
    }

    /// The two without which no command can start.
    pub fn identity(&self) -> impl Iterator<Item = (String, String)> {
        self.lines.iter().take(2).map(|(name, value)| ((*name).to_owned(), value.clone()))
    }

    fn translate(&mut self, pds: &Installation, name: &str, to: impl FnOnce(&str) -> Vec<(&'static str, String)>) {
        if let Some(Err(why)) = pds.get(name).map(|value| self.add(to(value))) {
            self.warnings.push(format!("{name} is left out, because {why}"));
        }
    }

    /// Adds only what the server would start with.
    fn add(&mut self, lines: Vec<(&'static str, String)>) -> Result<(), String> {
        let others = secrets::generate() + "DATABASE_URL=postgres://localhost";
        let others = others.lines().filter_map(|line| line.split_once('='));
        let all = others.chain(self.lines.iter().chain(&lines).map(|(name, value)| (*name, value.as_str())));
        let variables: HashMap<_, _> = all.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        Config::load(self.mode, variables).map(|_| self.lines.extend(lines)).map_err(|problems| problems.0.join("; "))
    }
}

fn rotation_key(pds: &Installation) -> Result<Option<String>> {
    const NAME: &str = "PDS_PLC_ROTATION_KEY_K256_PRIVATE_KEY_HEX";
    let secret = pds.get(NAME).and_then(|hex| HEXLOWER_PERMISSIVE.decode(hex.as_bytes()).ok());
    match secret.filter(|secret| secret.len() == 32) {
        None if pds.get("PDS_PLC_ROTATION_KEY_KMS_KEY_ID").is_none() => {
            Err(Error::invalid(format!("pds.env needs {NAME}, as 64 hexadecimal digits")))
        }
        secret => Ok(secret.map(|secret| BASE64.encode(&secret))),
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines.iter().try_for_each(|(name, value)| f.write_str(&env_file::line(name, value)))
    }
}

//! The settings under which Atoll stands in for an installation.

use std::fmt;

use anyhow::{Result, anyhow};
use data_encoding::{BASE64, HEXLOWER_PERMISSIVE};

use super::Installation;
use crate::base::config::{Config, Mode, env_file, secrets};

/// Variables that differ in name only.
const RENAMED: &[(&str, &str)] = &[
    ("PDS_ADMIN_PASSWORD", "ATOLL_ADMIN_PASSWORD"),
    ("PDS_RECOVERY_DID_KEY", "ATOLL_PLC_RECOVERY_KEY"),
    ("PDS_BLOB_UPLOAD_LIMIT", "ATOLL_BLOB_MAX_BYTES"),
    ("PDS_MAX_REPO_IMPORT_SIZE", "ATOLL_IMPORT_MAX_BYTES"),
    ("PDS_PROXY_MAX_RESPONSE_SIZE", "ATOLL_PROXY_MAX_REPLY_BYTES"),
    ("PDS_RATE_LIMIT_BYPASS_IPS", "ATOLL_RATE_LIMIT_BYPASS_CIDRS"),
    ("PDS_OAUTH_TRUSTED_CLIENTS", "ATOLL_OAUTH_TRUSTED_CLIENTS"),
    ("PDS_SERVICE_NAME", "ATOLL_BRAND_NAME"),
    ("PDS_PRIMARY_COLOR", "ATOLL_BRAND_COLOR"),
    ("PDS_LOGO_URL", "ATOLL_BRAND_LOGO"),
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

/// The start of the reference's names for a service, that of ours, and the service's id in its DID document.
const SERVICES: &[(&str, &str, &str)] = &[
    ("PDS_BSKY_APP_VIEW", "ATOLL_APPVIEW", "bsky_appview"),
    ("PDS_MOD_SERVICE", "ATOLL_MOD_SERVICE", "atproto_labeler"),
    ("PDS_REPORT_SERVICE", "ATOLL_REPORT_SERVICE", "atproto_labeler"),
];

const IMAGE_PATTERN: &str = "ATOLL_IMAGE_CDN_URL_PATTERN";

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
    ("PDS_HCAPTCHA_SITE_KEY", "ATOLL_SIGNUP_CHECK=hcaptcha is the nearest, and guards createAccount too"),
    ("PDS_RATE_LIMIT_BYPASS_KEY", "list its holders' addresses in ATOLL_RATE_LIMIT_BYPASS_CIDRS"),
    ("PDS_DISABLE_SSRF_PROTECTION", "requests are proxied to public HTTPS addresses only"),
    ("PDS_MODERATION_EMAIL_SMTP_URL", "all mail goes through ATOLL_EMAIL_SMTP_URL"),
];

type Line = (String, String);

fn line(name: &str, value: impl ToString) -> Line {
    (name.to_owned(), value.to_string())
}

/// As text, they are `NAME=value` lines that a shell and `--env-file` read alike.
pub struct Settings {
    mode: Mode,
    lines: Vec<Line>,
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
            line("ATOLL_PUBLIC_URL", url),
            line("ATOLL_PDS_DID", given("PDS_SERVICE_DID", format!("did:web:{host}"))),
            line("ATOLL_AVAILABLE_USER_DOMAINS", given("PDS_SERVICE_HANDLE_DOMAINS", format!(".{domain}"))),
            line("ATOLL_REFERENCE_JWT_SECRET", given("PDS_JWT_SECRET", String::new())),
            line("ATOLL_PLC_DIRECTORY_URL", given("PDS_DID_PLC_URL", "https://plc.directory".to_owned())),
        ];
        identity.extend(rotation_key(pds)?.map(|key| line("ATOLL_PLC_ROTATION_KEY", key)));
        let mut this = Self { mode, lines: Vec::new(), warnings: Vec::new() };
        this.add(identity).map_err(|why| anyhow!("pds.env does not describe a host: {why}"))?;

        let invites = pds.flag("PDS_INVITE_REQUIRED") != Some(false);
        this.lines.extend([line("ATOLL_SIGNUP_ENABLED", true), line("ATOLL_INVITE_CODE_REQUIRED", invites)]);
        if pds.get("PDS_INVITE_REQUIRED").is_some() && pds.flag("PDS_INVITE_REQUIRED").is_none() {
            this.warnings
                .push("PDS_INVITE_REQUIRED is neither true nor false, which the reference takes for true".into());
        }
        for &(theirs, ours) in RENAMED {
            this.translate(pds, theirs, |value| vec![line(ours, value)]);
        }
        for &(theirs, ours) in MILLISECONDS {
            let seconds = |value: &str| value.parse().map_or(value.to_owned(), |ms: u64| ms.div_ceil(1000).to_string());
            this.translate(pds, theirs, |value| vec![line(ours, seconds(value))]);
        }
        this.translate(pds, "PDS_EMAIL_SMTP_URL", |url| {
            let sender = given("PDS_EMAIL_FROM_ADDRESS", String::new());
            vec![line("ATOLL_EMAIL_SMTP_URL", url), line("ATOLL_EMAIL_FROM_ADDRESS", sender)]
        });
        this.route_services(pds)?;
        this.route_relays(pds);
        this.lines.extend(QUOTAS.iter().map(|(name, value)| line(name, value)));
        let unmatched = UNMATCHED.iter().filter(|(name, _)| pds.get(name).is_some());
        this.warnings.extend(unmatched.map(|(name, advice)| format!("{name} has no match in Atoll: {advice}")));
        Ok(this)
    }

    /// Those that the takeover itself needs: no command starts without the first two, and the third says which
    /// events are still wanted.
    pub fn for_takeover(&self) -> impl Iterator<Item = Line> {
        let needed = ["ATOLL_PUBLIC_URL", "ATOLL_PDS_DID", "ATOLL_FIREHOSE_REPLAY_SECONDS"];
        self.lines.iter().filter(move |(name, _)| needed.contains(&name.as_str())).cloned()
    }

    /// A service that the reference lacks gets empty lines, which undo what `atoll init` wrote above them.
    fn route_services(&mut self, pds: &Installation) -> Result<()> {
        for &(theirs, ours, id) in SERVICES {
            let (service, url) = match (pds.get(&format!("{theirs}_DID")), pds.get(&format!("{theirs}_URL"))) {
                (Some(did), Some(url)) => (format!("{did}#{id}"), origin_of(url)),
                (None, None) => Default::default(),
                _ => {
                    self.warnings.push(format!("{theirs}_DID and {theirs}_URL are left out, as only one is set"));
                    Default::default()
                }
            };
            // Were it left out, its requests could go to another service.
            self.add(vec![line(&format!("{ours}_PROXY"), service), line(&format!("{ours}_URL"), url)])
                .map_err(|why| anyhow!("{theirs}_DID and {theirs}_URL name no service: {why}"))?;
        }
        self.translate(pds, "PDS_BSKY_APP_VIEW_CDN_URL_PATTERN", |pattern| vec![line(IMAGE_PATTERN, pattern)]);
        if self.lines.iter().all(|(name, _)| name != IMAGE_PATTERN) {
            self.lines.push(line(IMAGE_PATTERN, ""));
        }
        Ok(())
    }

    /// One relay that Atoll cannot use must not cost the others.
    fn route_relays(&mut self, pds: &Installation) {
        let mut relays = Vec::new();
        let crawlers = pds.get("PDS_CRAWLERS").unwrap_or_default().split(',').map(str::trim);
        for (n, crawler) in (1..).zip(crawlers).filter(|(_, crawler)| !crawler.is_empty()) {
            relays.push(origin_of(crawler));
            if let Err(why) = self.check(&[line("ATOLL_RELAY_URLS", relays.join(","))]) {
                relays.pop();
                self.warnings.push(format!("entry {n} of PDS_CRAWLERS is left out, because {why}"));
            }
        }
        self.lines.push(line("ATOLL_RELAY_URLS", relays.join(",")));
        self.lines.push(line("ATOLL_RELAY_CRAWL_ENABLED", !relays.is_empty()));
    }

    fn translate(&mut self, pds: &Installation, name: &str, to: impl FnOnce(&str) -> Vec<Line>) {
        if let Some(Err(why)) = pds.get(name).map(|value| self.add(to(value))) {
            self.warnings.push(format!("{name} is left out, because {why}"));
        }
    }

    /// Adds only what the server would start with.
    fn add(&mut self, lines: Vec<Line>) -> Result<(), String> {
        self.check(&lines).map(|()| self.lines.extend(lines))
    }

    fn check(&self, lines: &[Line]) -> Result<(), String> {
        let others = secrets::generate() + "DATABASE_URL=postgres://atoll@localhost:5432/atoll";
        let others = others.lines().filter_map(|text| text.split_once('=')).map(|(name, value)| line(name, value));
        let variables = others.chain(self.lines.iter().chain(lines).cloned()).collect();
        Config::load(self.mode, variables).map(drop).map_err(|problems| problems.0.join("; "))
    }
}

/// The reference uses only the origin of a service's URL.
fn origin_of(url: &str) -> String {
    url::Url::parse(url).map_or(url.to_owned(), |url| url.origin().ascii_serialization())
}

fn rotation_key(pds: &Installation) -> Result<Option<String>> {
    const NAME: &str = "PDS_PLC_ROTATION_KEY_K256_PRIVATE_KEY_HEX";
    let secret = pds.get(NAME).and_then(|hex| HEXLOWER_PERMISSIVE.decode(hex.as_bytes()).ok());
    match secret.filter(|secret| secret.len() == 32) {
        None if pds.get("PDS_PLC_ROTATION_KEY_KMS_KEY_ID").is_none() => {
            Err(anyhow!("pds.env needs {NAME}, as 64 hexadecimal digits"))
        }
        secret => Ok(secret.map(|secret| BASE64.encode(&secret))),
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines.iter().try_for_each(|(name, value)| f.write_str(&env_file::line(name, value)))
    }
}

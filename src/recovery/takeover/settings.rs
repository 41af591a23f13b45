//! The settings under which Atoll stands in for an installation.

use std::{collections::HashMap, fmt};

use anyhow::{Result, anyhow};
use data_encoding::{BASE64, HEXLOWER_PERMISSIVE};

use super::{
    Installation,
    variables::{MILLISECONDS, NEEDLESS, RENAMED, SERVICES, UNKNOWN, UNMATCHED},
};
use crate::base::config::{Config, Mode, env_file, secrets};

const BLOB_STORAGE: &str = "ATOLL_BLOB_STORAGE";
const IMAGE_PATTERN: &str = "ATOLL_IMAGE_CDN_URL_PATTERN";

type Line = (String, String);

fn line(name: &str, value: impl ToString) -> Line {
    (name.to_owned(), value.to_string())
}

/// As text, they are `NAME=value` lines that a shell and `--env-file` read alike.
pub struct Settings {
    mode: Mode,
    pub lines: Vec<Line>,
    /// What could not be matched, and why.
    pub warnings: Vec<String>,
}

impl Settings {
    /// Blobs keep their kind of store, unless the settings that Atoll has been `given` choose one.
    pub fn of(pds: &Installation, given: &HashMap<String, String>) -> Result<Self> {
        let mut this = Self::of_host(pds)?;
        this.keep_blob_store(pds, given);
        for name in pds.unread().into_iter().filter(|name| !NEEDLESS.contains(name)) {
            let difference = UNMATCHED.iter().find(|(start, _)| name.starts_with(start)).map_or(UNKNOWN, |it| it.1);
            this.warnings.push(format!("{name} has no match in Atoll: {difference}"));
        }
        Ok(this)
    }

    fn of_host(pds: &Installation) -> Result<Self> {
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
        this.route_mail(pds);
        if pds.flag("PDS_ACCEPTING_REPO_IMPORTS") == Some(false) {
            this.lines.push(line("ATOLL_IMPORT_ENABLED", false));
        }
        this.route_services(pds)?;
        this.route_relays(pds);
        Ok(this)
    }

    /// Those that the takeover itself needs: no command starts without the first two, the third says which events are
    /// still wanted, and the rest where blobs go.
    pub fn for_takeover(&self) -> impl Iterator<Item = Line> {
        let needed = ["ATOLL_PUBLIC_URL", "ATOLL_PDS_DID", "ATOLL_FIREHOSE_REPLAY_SECONDS", BLOB_STORAGE, "ATOLL_S3_"];
        self.lines.iter().filter(move |(name, _)| needed.iter().any(|start| name.starts_with(start))).cloned()
    }

    fn keep_blob_store(&mut self, pds: &Installation, given: &HashMap<String, String>) {
        let given = |name: &str| given.get(name).map(|value| value.trim()).filter(|value| !value.is_empty());
        let bucket = pds.bucket();
        let kind = if bucket.is_some() { "s3" } else { "disk" };
        if let Some(chosen) = given(BLOB_STORAGE) {
            if !chosen.eq_ignore_ascii_case(kind) {
                self.warnings
                    .push(format!("the reference's blobs are in {kind} storage, but {BLOB_STORAGE} is {chosen}"));
            }
        } else if let Some(bucket) = bucket.filter(|_| given("ATOLL_S3_BUCKET").is_none()) {
            let (id, secret) = bucket.keys.unwrap_or_default();
            self.lines.extend([
                line(BLOB_STORAGE, kind),
                line("ATOLL_S3_ENDPOINT", &bucket.endpoint),
                line("ATOLL_S3_BUCKET", bucket.name),
                line("ATOLL_S3_REGION", bucket.region),
                line("ATOLL_S3_PATH_STYLE", bucket.path_style),
                line("ATOLL_S3_ACCESS_KEY_ID", id),
                line("ATOLL_S3_SECRET_ACCESS_KEY", secret),
                line("ATOLL_S3_SESSION_TOKEN", bucket.session_token.unwrap_or_default()),
            ]);
        } else if kind == "s3" || given("ATOLL_DATA_DIRECTORY").or(given("ATOLL_BLOB_DIRECTORY")).is_some() {
            self.lines.push(line(BLOB_STORAGE, kind));
        } else {
            self.warnings.push("blobs go into PostgreSQL; set ATOLL_DATA_DIRECTORY to keep them on disk".into());
        }
    }

    /// The reference's mail library takes its options from the URL's query.
    fn route_mail(&mut self, pds: &Installation) {
        let mut unknown = Vec::new();
        self.translate(pds, "PDS_EMAIL_SMTP_URL", |url| {
            // A password may hold a question mark.
            let server = url.rfind('@').unwrap_or_default();
            let (url, query) = url.split_at(url[server..].find('?').map_or(url.len(), |at| server + at));
            let sender = pds.get("PDS_EMAIL_FROM_ADDRESS").unwrap_or_default();
            let mut lines = vec![line("ATOLL_EMAIL_SMTP_URL", url), line("ATOLL_EMAIL_FROM_ADDRESS", sender)];
            let mut is_implicit =
                url.to_lowercase().starts_with("smtps:") || url.trim_end_matches('/').ends_with(":465");
            let mut tls = None;
            for (name, value) in url::form_urlencoded::parse(query.trim_start_matches('?').as_bytes()) {
                match (&*name, &*value) {
                    ("ignoreTLS", "true") => tls = tls.or(Some("none")),
                    ("requireTLS", "true") => tls = Some("starttls"),
                    ("secure", "true") => (is_implicit, tls) = (true, Some("implicit")),
                    ("tls.rejectUnauthorized", "false") => lines.push(line("ATOLL_EMAIL_SMTP_VERIFY", false)),
                    ("ignoreTLS" | "requireTLS" | "secure", "false") | ("tls.rejectUnauthorized", "true") => {}
                    _ => unknown.push(format!("the option {name:?} of PDS_EMAIL_SMTP_URL has no match, and no effect")),
                }
            }
            lines.extend(tls.map(|tls| line("ATOLL_EMAIL_SMTP_TLS", if is_implicit { "implicit" } else { tls })));
            lines
        });
        self.warnings.extend(unknown);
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
        None if !pds.has("PDS_PLC_ROTATION_KEY_KMS_KEY_ID") => {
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

//! Every setting, read once at start-up. Each group lives in the file of its area.

#[macro_use]
mod table;
mod database_url;
mod values;

pub mod accounts;
pub mod acme;
pub mod backups;
pub mod blobs;
pub mod bot_check;
pub mod env_file;
pub mod firehose;
pub mod identity;
pub mod lexicons;
pub mod limits;
pub mod mail;
pub mod names;
pub mod oauth;
mod password_file;
pub mod proxy;
pub mod relays;
pub mod repos;
pub mod secrets;
pub mod server;
pub mod tls;
pub mod traces;
pub mod upkeep;

use std::{collections::HashMap, fmt::Write};

pub use database_url::{DatabaseUrl, Verification};
pub use names::misspelt;
pub use protocol::operator::units::Unit;
pub use table::{Reader, Row, Section};
pub use values::{Choice, Key, Origin, Secret, Setting, names_this_machine};

/// Which defaults apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Production,
    Dev,
}

macro_rules! groups {
    ($($field:ident: $group:ty,)+) => {
        pub struct Config {
            pub mode: Mode,
            $(pub $field: $group,)+
        }

        const SECTIONS: &[Section] = &[$(<$group>::SECTION),+];

        fn read_groups(reader: &mut Reader) -> Option<Config> {
            $(let $field = <$group>::read(reader);)+
            Some(Config { mode: reader.mode, $($field: $field?),+ })
        }
    };
}

groups! {
    server: server::ServerSettings,
    tls: tls::TlsSettings,
    acme: acme::AcmeSettings,
    database: server::DatabaseSettings,
    keys: server::KeySettings,
    accounts: accounts::AccountSettings,
    bot_check: bot_check::BotCheckSettings,
    identity: identity::IdentitySettings,
    outbound: identity::OutboundSettings,
    oauth: oauth::OauthSettings,
    mail: mail::MailSettings,
    repos: repos::RepoSettings,
    lexicons: lexicons::LexiconSettings,
    blobs: blobs::BlobSettings,
    firehose: firehose::FirehoseSettings,
    proxy: proxy::ProxySettings,
    relays: relays::RelaySettings,
    limits: limits::LimitSettings,
    backups: backups::BackupSettings,
    audit: upkeep::Audit,
    operations: server::OperationSettings,
    traces: traces::TraceSettings,
}

/// Every missing or invalid setting, each as a sentence that starts with its name.
#[derive(Debug, thiserror::Error)]
#[error("these settings need attention:\n  {}", .0.join("\n  "))]
pub struct Problems(pub Vec<String>);

impl Config {
    pub fn load(mode: Mode, mut variables: HashMap<String, String>) -> Result<Self, Problems> {
        server::derive_defaults(mode, &mut variables);
        let mut reader = Reader { mode, variables: &variables, problems: Vec::new() };
        let config = read_groups(&mut reader).filter(|_| reader.problems.is_empty());
        config.ok_or(Problems(reader.problems))
    }

    /// The server's DID, and its aliases.
    pub fn own_dids(&self) -> impl Iterator<Item = &codec::Did> {
        std::iter::once(&self.server.did).chain(&self.identity.did_aliases)
    }

    /// Whether a token with this audience is meant for this server.
    pub fn is_audience(&self, did: &str) -> bool {
        self.own_dids().any(|own| own.as_str() == did)
    }

    pub fn is_dev(&self) -> bool {
        self.mode == Mode::Dev
    }
}

fn rows() -> impl Iterator<Item = &'static Row> {
    SECTIONS.iter().flat_map(|section| section.rows)
}

/// Reads `text` as the numeric setting `name` would. `max` bounds one that has no range of its own.
pub fn count(name: &str, text: &str, max: u64) -> Result<u64, String> {
    let row = rows().find(|row| row.name == name).ok_or("is not a setting")?;
    Unit::of(name).unwrap_or(Unit::Things).count(text, Some(row.range.as_ref().unwrap_or(&(0..=max))))
}

/// The settings table as Markdown, a section for each group.
pub fn markdown() -> String {
    let mut page = String::new();
    let code = |value: &str| if value.is_empty() { "none".to_owned() } else { format!("`{value}`") };
    for section in SECTIONS {
        let title = section.title.trim().trim_end_matches('.');
        let _ = write!(page, "\n## {title}\n\n| Variable | Default | Meaning |\n|---|---|---|\n");
        for row in section.rows {
            let unset = if (row.required)() { "**required**" } else { "none" };
            let default = row.default.map_or(unset.to_owned(), code);
            let dev = row.dev.map(|dev| format!(" (dev: {})", code(dev))).unwrap_or_default();
            let range = row.range.as_ref().map(|range| format!(" From {} to {}.", range.start(), range.end()));
            let meaning = row.doc.concat().trim().replace('|', "\\|") + &range.unwrap_or_default();
            let _ = writeln!(page, "| `{}` | {default}{dev} | {meaning} |", row.name);
        }
    }
    page
}

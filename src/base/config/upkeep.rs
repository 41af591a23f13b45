//! The switches of the workers that delete.

use std::time::Duration;

use super::{Config, Setting};

settings! {
    /// Audit log
    pub struct Audit {
        /// Runs the worker that deletes workers' old entries. What operators and moderators did is kept.
        /// `auto` is on, after a week's notice on a database from 0.1.0.
        retention_enabled: Switch = "ATOLL_AUDIT_RETENTION_ENABLED", default "auto";
        /// The age at which that worker deletes an entry.
        retention: Duration = "ATOLL_AUDIT_RETENTION_SECONDS", default "7d", in 3600..=31_536_000;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switch {
    On,
    Off,
    /// On, though nobody asked for it. An operator who upgrades from 0.1.0 first gets time to object.
    Auto,
}

impl Switch {
    pub fn is_on(self) -> bool {
        self != Self::Off
    }
}

impl From<bool> for Switch {
    fn from(is_on: bool) -> Self {
        if is_on { Self::On } else { Self::Off }
    }
}

impl Setting for Switch {
    fn parse(text: &str) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("auto") {
            return Ok(Self::Auto);
        }
        bool::parse(text).map(Self::from).map_err(|problem| format!("{problem}, or auto"))
    }
}

/// One worker's switch, as an operator is told of it.
pub struct Chore {
    pub variable: &'static str,
    pub switch: Switch,
    /// What the worker deletes.
    pub deletes: String,
}

impl Config {
    pub fn chores(&self) -> [Chore; 6] {
        let chore = |variable, switch, deletes| Chore { variable, switch, deletes };
        let span = |age: Duration| match age.as_secs() {
            86_400 => "a day".to_owned(),
            seconds if seconds % 86_400 == 0 => format!("{} days", seconds / 86_400),
            seconds => format!("{seconds} seconds"),
        };
        let Self { firehose, repos, blobs, accounts, identity, audit, .. } = self;
        [
            chore(
                "ATOLL_EVENT_RETENTION_ENABLED",
                firehose.retention_enabled,
                format!("firehose events older than {}", span(firehose.retention())),
            ),
            chore(
                "ATOLL_HISTORY_COMPACTION_ENABLED",
                repos.compaction_enabled,
                format!("revisions and replaced records older than {}", span(repos.history_retention)),
            ),
            chore(
                "ATOLL_BLOB_CLEANUP_ENABLED",
                blobs.cleanup_enabled,
                format!("the bytes of deleted blobs, and uploads left unused for {}", span(blobs.grace)),
            ),
            chore("ATOLL_ACCOUNT_CLEANUP_ENABLED", accounts.cleanup_enabled, "expired sessions".to_owned()),
            chore(
                "ATOLL_SIGNUP_CLEANUP_ENABLED",
                identity.signup_cleanup_enabled,
                "old sign-ups that the PLC directory never took".to_owned(),
            ),
            chore(
                "ATOLL_AUDIT_RETENTION_ENABLED",
                audit.retention_enabled,
                format!(
                    "workers' audit entries older than {}, and earlier traces of deleted accounts",
                    span(audit.retention)
                ),
            ),
        ]
    }
}

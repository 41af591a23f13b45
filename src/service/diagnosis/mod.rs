//! Checks of what a host depends on, each with the way to mend it. `atoll doctor` and the console show them.

pub mod certificates;
pub mod mail;
pub mod relays;

use std::{fmt::Display, time::Duration};

use serde::Serialize;

pub const TIMEOUT: Duration = Duration::from_secs(30);
pub const NOT_PUBLIC: &str = "A development instance is not on the public network.";

#[derive(Clone, Serialize)]
#[serde(tag = "status", rename_all = "lowercase")]
pub enum Diagnosis {
    Ok {
        detail: String,
    },
    Skipped {
        detail: String,
    },
    /// The host can run, but lacks something.
    Warning {
        problem: String,
        fix: String,
    },
    Failed {
        problem: String,
        fix: String,
    },
}

impl Diagnosis {
    pub fn ok(detail: impl Display) -> Self {
        Self::Ok { detail: detail.to_string() }
    }

    pub fn skipped(detail: &str) -> Self {
        Self::Skipped { detail: detail.to_owned() }
    }

    pub fn warning(problem: impl Display, fix: impl Display) -> Self {
        Self::Warning { problem: format!("{problem:#}"), fix: fix.to_string() }
    }

    pub fn failed(problem: impl Display, fix: impl Display) -> Self {
        Self::Failed { problem: format!("{problem:#}"), fix: fix.to_string() }
    }

    pub fn of(outcome: Result<(), impl Display>, detail: impl Display, fix: &str) -> Self {
        outcome.map_or_else(|problem| Self::failed(problem, fix), |()| Self::ok(detail))
    }

    /// Gives up on a check that takes too long.
    pub async fn in_time(check: impl Future<Output = Self>) -> Self {
        let late = |_| Self::failed("There was no answer in time.", "Check the address, and any firewall on the way.");
        tokio::time::timeout(TIMEOUT, check).await.unwrap_or_else(late)
    }

    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Failed { .. })
    }
}

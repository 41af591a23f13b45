//! Structured logs on standard error. They name endpoints, never paths or headers, which can hold secrets.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

use crate::{
    config::server::{LogFormat, Operations},
    error::Error,
    runtime,
};

pub fn start(settings: &Operations) {
    // Libraries log requests and credentials at their lower levels.
    let filter = Targets::new().with_default(Level::ERROR).with_target("atoll", settings.log_level);
    let lines = fmt::layer().with_writer(std::io::stderr).with_target(false);
    let lines = match settings.log_format {
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
        LogFormat::Text => lines.boxed(),
    };
    tracing_subscriber::registry().with(filter).with(lines).init();
    std::panic::set_hook(Box::new(|panic| tracing::error!(%panic, "panic")));
}

/// Warns at most once a second: an outage fails every request alike, and must not flood the log as well.
pub fn sparingly(during: &str, error: &Error) {
    static LAST: AtomicU64 = AtomicU64::new(0);
    let now = runtime::unix_seconds();
    if LAST.swap(now, Relaxed) != now {
        tracing::warn!(during, %error, "unavailable");
    }
}

//! Structured logs on standard error. They name endpoints, never paths or headers, which can hold secrets.

use std::{collections::BTreeMap, panic::Location};

use parking_lot::Mutex;
use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

use crate::base::{
    config::server::{LogFormat, OperationSettings},
    error::Error,
    runtime,
};

pub fn start(settings: &OperationSettings) {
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

/// Warns at most once a second from each place that calls it: an outage fails every request alike, and must neither
/// flood the log nor hide another fault. `dropped` counts that place's warnings that were left out since its last line.
#[track_caller]
pub fn sparingly(during: &str, error: &Error) {
    static THROTTLE: Throttle = Throttle::new();
    if let Some(dropped) = THROTTLE.admit(runtime::unix_seconds()) {
        tracing::warn!(during, %error, dropped, "unavailable");
    }
}

struct Throttle(Mutex<BTreeMap<&'static Location<'static>, CallSite>>);

#[derive(Default)]
struct CallSite {
    last_second: Option<u64>,
    dropped: u64,
}

impl Throttle {
    const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    /// If the caller may log in this `second`, gives how often it was refused since it last did.
    #[track_caller]
    fn admit(&self, second: u64) -> Option<u64> {
        let mut sites = self.0.lock();
        let site = sites.entry(Location::caller()).or_default();
        if site.last_second.replace(second) == Some(second) {
            site.dropped += 1;
            return None;
        }
        Some(std::mem::take(&mut site.dropped))
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Seek};

    use super::*;

    #[test]
    fn the_next_line_counts_the_warnings_that_were_dropped() {
        let throttle = Throttle::new();
        let admitted = [7, 7, 7, 8, 9].map(|second| throttle.admit(second));
        assert_eq!(admitted, [Some(0), None, None, Some(2), Some(0)]);
    }

    #[test]
    fn a_flood_from_one_place_does_not_hide_the_warning_of_another() {
        let mut file = tempfile::tempfile().unwrap();
        let error = Error::unavailable("down");
        tracing::subscriber::with_default(fmt().with_writer(file.try_clone().unwrap()).finish(), || {
            (0..100).for_each(|_| sparingly("proxying", &error));
            sparingly("committing", &error);
        });
        let mut log = String::new();
        file.rewind().and_then(|()| file.read_to_string(&mut log)).unwrap();
        assert!((1..100).contains(&log.matches("proxying").count()), "{log}");
        assert_eq!(log.matches("committing").count(), 1, "{log}");
    }
}

use std::time::Duration;

use codec::Handle;

use super::{Mode, Origin, Reader};

const RELAYS_MAX: usize = 10;

settings! {
    /// Relays
    pub struct RelaySettings {
        /// Up to ten relays, as HTTPS origins on port 443, separated by commas. Under `atoll dev` one may be
        /// `http://localhost:PORT`. Setting this asks for no crawl.
        urls: Vec<Origin> = "ATOLL_RELAY_URLS";
        /// Asks those relays to crawl this host, again and again. Turn it on for one node.
        crawl_enabled: bool = "ATOLL_RELAY_CRAWL_ENABLED", default "false";
        /// The pause between those rounds.
        crawl_interval: Duration = "ATOLL_RELAY_CRAWL_INTERVAL_SECONDS", default "900", in 300..=86400;
    }
    check check;
}

impl RelaySettings {
    /// Each relay once, in the order given.
    pub fn distinct(&self) -> impl Iterator<Item = &Origin> {
        self.urls.iter().enumerate().filter(|(n, relay)| !self.urls[..*n].contains(relay)).map(|(_, relay)| relay)
    }
}

fn check(relays: &RelaySettings, reader: &mut Reader) {
    if relays.urls.len() > RELAYS_MAX {
        reader.refuse("ATOLL_RELAY_URLS", "may hold at most ten relays");
    }
    if relays.urls.is_empty() && relays.crawl_enabled {
        reader.refuse("ATOLL_RELAY_URLS", "needs a relay when ATOLL_RELAY_CRAWL_ENABLED is true");
    }
    for (n, relay) in (1..).zip(&relays.urls) {
        let is_local = reader.mode == Mode::Dev && !relay.is_https() && relay.host() == "localhost";
        if !is_local && https_hostname(relay).is_none() {
            reader.refuse("ATOLL_RELAY_URLS", format!("entry {n} must use HTTPS on port 443, with a DNS name"));
        }
    }
}

/// The host of an origin that is `https://` and a DNS name, and nothing more.
pub fn https_hostname(origin: &Origin) -> Option<&str> {
    Some(origin.authority()).filter(|name| origin.is_https() && Handle::check(name).is_ok())
}

//! Session tickets. Each day's key follows from the host's own, so all cores and nodes agree without talking.

use aws_lc_rs::hmac;
use rustls::server::ProducesTickets;

use crate::base::{config::Key, runtime, vault::Vault};

const DAY_SECONDS: u32 = 86_400;
const CONTEXT: &str = "TLS session ticket";

pub(super) fn today() -> u64 {
    runtime::unix_seconds() / u64::from(DAY_SECONDS)
}

pub(super) struct Tickets(Vault);

impl Tickets {
    /// It also opens yesterday's tickets, and those of a node whose clock has passed midnight already.
    pub fn of_day(secret: &Key, day: u64) -> Self {
        let secret = hmac::Key::new(hmac::HMAC_SHA256, &secret.0);
        let key = |day: u64| -> [u8; 32] {
            let tag = hmac::sign(&secret, format!("{CONTEXT} {day}").as_bytes());
            tag.as_ref().try_into().expect("SHA-256 gives 32 bytes")
        };
        Self(Vault::new(&key(day), &[key(day.saturating_sub(1)), key(day + 1)]))
    }
}

impl ProducesTickets for Tickets {
    fn enabled(&self) -> bool {
        true
    }

    fn lifetime(&self) -> u32 {
        DAY_SECONDS
    }

    fn encrypt(&self, session: &[u8]) -> Option<Vec<u8>> {
        Some(self.0.seal(session, CONTEXT))
    }

    fn decrypt(&self, ticket: &[u8]) -> Option<Vec<u8>> {
        self.0.open(ticket, CONTEXT).ok().map(|session| session.to_vec())
    }
}

impl std::fmt::Debug for Tickets {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Tickets")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_opens_for_one_more_day_and_only_on_its_own_host() {
        let ticket = Tickets::of_day(&Key([1; 32]), 100).encrypt(b"session").unwrap();
        let opens = |secret, day| Tickets::of_day(&Key([secret; 32]), day).decrypt(&ticket).is_some();
        assert_eq!([98, 99, 100, 101, 102].map(|day| opens(1, day)), [false, true, true, true, false]);
        assert!(!opens(2, 100));
    }
}

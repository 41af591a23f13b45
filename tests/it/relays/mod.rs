mod announce;
mod crawl;
mod lost;
mod status;

use crate::harness::*;

const HOSTNAME: &str = "pds.example.com";

/// A development server with a public name, whose relays are these mocks.
fn with_relays<'a>(relays: impl IntoIterator<Item = &'a Mock>) -> Builder {
    let urls: Vec<_> = relays.into_iter().map(|relay| relay.url.as_str()).collect();
    Pds::builder().env("ATOLL_PUBLIC_URL", format!("https://{HOSTNAME}")).env("ATOLL_RELAY_URLS", urls.join(", "))
}

/// The details of an operation's audit entries, oldest first.
fn audited(pds: &Pds, operation: &str, did: Option<&str>) -> Vec<Value> {
    let sql = "SELECT details FROM audit_log
        WHERE operation = $1 AND did IS NOT DISTINCT FROM $2 AND actor = 'operator' ORDER BY id";
    pds.sql().query(sql, &[&operation, &did]).iter().map(|row| row.get(0)).collect()
}

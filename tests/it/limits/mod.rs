mod addresses;
mod backends;
mod budgets;
mod guesses;
mod honest;
mod own;

use crate::harness::*;

const DESCRIBE: &str = "/xrpc/com.atproto.server.describeServer";

/// Limits are on, and loopback is a trusted proxy.
fn limited(general: u32) -> Builder {
    let builder = Pds::builder().env("ATOLL_RATE_LIMIT_BYPASS_CIDRS", "").env("ATOLL_XRPC_RATE_LIMIT", general);
    builder.env("ATOLL_TRUSTED_PROXY_CIDRS", "127.0.0.1, ::ffff:10.0.0.0/104")
}

/// Limits are on, each at its default.
fn by_default() -> Builder {
    limited(1).unset("ATOLL_XRPC_RATE_LIMIT")
}

/// Sends the requests at the same time, and gives their statuses from lowest to highest.
fn at_once(requests: impl IntoIterator<Item = Request>) -> Vec<u16> {
    let send = |request: Request| std::thread::spawn(move || request.send().status);
    let threads: Vec<_> = requests.into_iter().map(send).collect();
    let mut statuses: Vec<_> = threads.into_iter().map(|thread| thread.join().unwrap()).collect();
    statuses.sort();
    statuses
}

fn from(client: &Client, address: &str) -> Client {
    client.with_header("x-forwarded-for", address)
}

#[track_caller]
fn remaining(response: &Response) -> u32 {
    response.header("ratelimit-remaining").unwrap_or_else(|| panic!("not metered: {response:?}")).parse().unwrap()
}

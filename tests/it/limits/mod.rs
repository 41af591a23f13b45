mod addresses;
mod backends;
mod budgets;

use crate::harness::*;

const DESCRIBE: &str = "/xrpc/com.atproto.server.describeServer";

/// Limits are on, and loopback is a trusted proxy.
fn limited(general: u32) -> Builder {
    let builder = Pds::builder().env("ATOLL_RATE_LIMIT_BYPASS_CIDRS", "").env("ATOLL_XRPC_RATE_LIMIT", general);
    builder.env("ATOLL_TRUSTED_PROXY_CIDRS", "127.0.0.1, ::ffff:10.0.0.0/104")
}

fn from(client: &Client, address: &str) -> Client {
    client.with_header("x-forwarded-for", address)
}

#[track_caller]
fn remaining(response: &Response) -> u32 {
    response.header("ratelimit-remaining").unwrap_or_else(|| panic!("not metered: {response:?}")).parse().unwrap()
}

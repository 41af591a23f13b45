//! A client cannot choose its address: only what trusted proxies appended to `X-Forwarded-For` counts.
//!
//! An input is the trusted networks, the peer, and then the header's fields, a line each.
#![no_main]

use std::net::IpAddr;

use http::{HeaderMap, HeaderName, HeaderValue};
use libfuzzer_sys::fuzz_target;
use protocol::client_address::{Networks, resolve};

const SEEDS: [&str; 3] = [
    "10.0.0.0/8\n10.0.0.1\n192.0.2.1, 198.51.100.7,\t10.0.0.2",
    "::1/128,10.0.0.0/8\n::1\n2001:db8::1,::ffff:10.1.2.3",
    "10.0.0.1/32\n10.0.0.1\n192.0.2.1\n192.0.2.2",
];

fuzz_target!(init: fuzz::sow("forwarded_for", SEEDS), |input: &[u8]| {
    check(input);
});

fn check(input: &[u8]) -> Option<()> {
    let mut lines = input.split(|&byte| byte == b'\n');
    let networks = str::from_utf8(lines.next()?).ok()?.split(',').map(|network| network.parse().ok());
    let trusted = Networks::new(networks.collect::<Option<_>>()?);
    let peer: IpAddr = str::from_utf8(lines.next()?).ok()?.parse().ok()?;
    let fields: Vec<_> = lines.collect();
    let found = resolve(peer, &headers(&fields)?, &trusted).unwrap_or(peer);
    let [field] = fields[..] else {
        assert_eq!(found, peer);
        return None;
    };
    assert_eq!(found, follow(peer, field, &trusted).unwrap_or(peer));

    // Whatever a client sent, it is known by the address that the proxy appended, or else as the proxy.
    let client = IpAddr::from([203, 0, 113, 9]);
    let found = resolve(peer, &headers(&[&[field, b", 203.0.113.9"].concat()])?, &trusted).unwrap_or(peer);
    assert!(trusted.contains(client) || found == client || found == peer);
    Some(())
}

fn headers(fields: &[&[u8]]) -> Option<HeaderMap> {
    let name = HeaderName::from_static("x-forwarded-for");
    fields.iter().map(|field| Some((name.clone(), HeaderValue::from_bytes(field).ok()?))).collect()
}

/// Asks each trusted hop in turn who came before it.
fn follow(mut current: IpAddr, field: &[u8], trusted: &Networks) -> Option<IpAddr> {
    let hops = str::from_utf8(field).ok()?.split(',').map(|hop| hop.trim_matches([' ', '\t']).parse().ok());
    let mut hops = hops.collect::<Option<Vec<IpAddr>>>().filter(|hops| hops.len() <= 32 && field.len() <= 2048)?;
    while let Some(earlier) = hops.pop_if(|_| trusted.contains(current)) {
        current = earlier.to_canonical();
    }
    Some(current)
}

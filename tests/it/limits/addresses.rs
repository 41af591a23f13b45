//! Whose budget a request is charged to.

use super::{DESCRIBE, from, limited, remaining};
use crate::harness::*;

/// Checks that each request takes one more from the same budget.
#[track_caller]
fn share_a_budget(requests: impl IntoIterator<Item = Request>) {
    for (spent, request) in (1..).zip(requests) {
        assert_eq!(remaining(&request.send()), 100 - spent, "{request:?}");
    }
}

#[test]
fn the_chain_is_walked_from_the_right_to_the_first_stranger() {
    let pds = limited(100).start();
    let via = |chain: &str| from(&pds, chain).get(DESCRIBE);
    share_a_budget(
        ["192.0.2.1", "198.51.100.9, 192.0.2.1", "192.0.2.1,10.1.2.3 , 127.0.0.1", "::ffff:192.0.2.1"].map(via),
    );
    share_a_budget(["10.0.0.1", "10.0.0.1, 10.0.0.2"].map(via));
    share_a_budget(["2001:db8::1", "2001:DB8::ffff:2"].map(via));
    share_a_budget(["2001:db8:0:1::1"].map(via));
    share_a_budget([via(&["192.0.2.32"; 32].join(","))]);

    let (many, long) = (["192.0.2.7"; 33].join(","), format!("192.0.2.7,{}192.0.2.7", " ".repeat(2048)));
    let malformed = [
        "host.example",
        "192.0.2.7:80",
        "[2001:db8::7]",
        "fe80::1%eth0",
        "unknown, 192.0.2.7",
        "192.0.2.7,",
        &many,
        &long,
    ];
    let ignored = [("forwarded", "for=192.0.2.7"), ("x-real-ip", "192.0.2.7"), ("cf-connecting-ip", "192.0.2.7")];
    let ignored = ignored.map(|(name, value)| pds.get(DESCRIBE).header(name, value));
    let twice = via("192.0.2.7").append_header("x-forwarded-for", "192.0.2.8");
    share_a_budget([pds.get(DESCRIBE), twice].into_iter().chain(malformed.map(via)).chain(ignored));
}

#[test]
fn forwarded_addresses_are_ignored_by_default() {
    let pds = limited(100).unset("ATOLL_TRUSTED_PROXY_CIDRS").start();
    share_a_budget(["192.0.2.1", "192.0.2.2"].map(|address| from(&pds, address).get(DESCRIBE)));
}

#[test]
fn listed_networks_bypass_every_budget() {
    let pds = limited(1).env("ATOLL_RATE_LIMIT_BYPASS_CIDRS", "192.0.2.0/24").start();
    let statuses = |address| [(); 2].map(|()| from(&pds, address).get(DESCRIBE).send().status);
    assert_eq!((statuses("192.0.2.9"), statuses("192.0.3.9")), ([200, 200], [200, 429]));
}

#[test]
fn a_malformed_chain_does_not_gain_the_exemption_of_its_proxy() {
    let pds = limited(1).env("ATOLL_RATE_LIMIT_BYPASS_CIDRS", "127.0.0.1").start();
    let statuses = |request: Request| [(); 2].map(|()| request.send().status);
    assert_eq!(statuses(pds.get(DESCRIBE)), [200, 200]);
    assert_eq!(statuses(from(&pds, "nonsense, 192.0.2.9").get(DESCRIBE)), [200, 429]);
    let twice = from(&pds, "192.0.2.8").get(DESCRIBE).append_header("x-forwarded-for", "192.0.2.9");
    assert_eq!(statuses(twice), [429, 429]);
}

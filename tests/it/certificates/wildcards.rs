use std::{fs, os::unix::fs::PermissionsExt};

use super::stage::*;
use crate::harness::*;

const HANDLE: &str = "anyone.pds.example.com";

#[test]
#[ignore = "needs pebble"]
fn a_fresh_host_gets_its_hostname_and_wildcard_once_and_all_nodes_share_them() {
    let authority = Authority::start();
    let responder = || format!("127.0.0.1:{}", free_port());
    let host = authority.host().env("ATOLL_ACME_EMAIL", "ops@example.com").env("ATOLL_ACME_DNS_LISTEN", responder());
    // The node that the authority reaches runs no worker, so it answers for orders that others place.
    let answering = authority.visits(host).env("ATOLL_READ_ONLY", true).stopped();
    let node = || another_node(&answering).env("ATOLL_ACME_DNS_LISTEN", responder()).unset("ATOLL_READ_ONLY").stopped();
    let (mut first, mut second) = (node(), node());
    first.cli(&["migrate"]).ok();
    let mut answering = answering;
    answering.restart();
    assert_eq!(doctor(&first)["status"], "warning");
    authority.dns.delegate(ZONE, answering.variable("ATOLL_ACME_DNS_LISTEN").parse().unwrap());
    first.restart();
    second.restart();

    let served = |node: &Pds| [HOST, HANDLE].map(|name| authority.wait_for(node, name));
    let certificates = served(&first);
    assert_ne!(certificates[0], certificates[1]);
    assert!(served(&second) == certificates && served(&answering) == certificates);
    assert_eq!(authority.orders(), [WILDCARD, HOST]);
    assert_eq!(authority.payloads("/sign-me-up")[0]["contact"], json!(["mailto:ops@example.com"]));

    let wildcard = status(&first, WILDCARD);
    assert_eq!([&wildcard["expiresAt"], &wildcard["renewsAt"]].map(hours_until), [90 * 24, 60 * 24]);
    assert_eq!([&wildcard["lastError"], &wildcard["missingRecord"]], [&Value::Null; 2]);
    assert_eq!(doctor(&first)["status"], "ok");
    let expiry = time(&wildcard["expiresAt"]).as_second();
    eventually("the gauges", || {
        gauge(&answering, r#"atoll_certificate_expiry_time_seconds{kind="wildcard"}"#) == expiry
            && gauge(&answering, "atoll_certificates_missing") == 0
    });
    assert_eq!(first.sql().count("certificates WHERE position('PRIVATE KEY' IN sealed_key) = 0"), 2);
}

#[test]
#[ignore = "needs pebble"]
fn a_missing_delegation_is_named_and_leaves_the_hostname_working() {
    let (authority, responder) = (Authority::start(), format!("127.0.0.1:{}", free_port()));
    let host = authority.visits(authority.host()).env("ATOLL_ACME_DNS_LISTEN", &responder).start();
    let record = "_acme-challenge.pds.example.com. IN NS pds.example.com.";
    assert_eq!(wait_for_error(&host, WILDCARD, "TXT")["missingRecord"], record);
    authority.wait_for(&host, HOST);
    assert_eq!(authority.served(&host, HANDLE), None);
    let diagnosis = doctor(&host);
    assert!(diagnosis["status"] == "failed" && text(&diagnosis["fix"]).contains(record), "{diagnosis}");
    eventually("the gauge", || gauge(&host, "atoll_certificates_missing") == 1);

    authority.dns.delegate(ZONE, responder.parse().unwrap());
    host.cli(&["certificates", "renew", "other.example.com"]).fails("not a name that this host renews");
    host.cli(&["certificates", "renew", WILDCARD]).ok();
    authority.wait_for(&host, HANDLE);
    assert_eq!(status(&host, WILDCARD)["lastError"], Value::Null);
}

#[test]
#[ignore = "needs pebble"]
fn a_hook_publishes_and_removes_the_record_and_sees_none_of_our_secrets() {
    let (authority, folder) = (Authority::start(), scratch());
    let [hook, calls, token] = ["hook", "calls", "token"].map(|name| folder.path().join(name));
    let script = r#"#!/bin/sh
        test -e "$PROVIDER/token" || { echo "no token" >&2; exit 3; }
        echo "$* $DATABASE_URL$ATOLL_KEY_ENCRYPTION_KEY" >>"$PROVIDER/calls""#;
    fs::write(&hook, script).unwrap();
    fs::set_permissions(&hook, fs::Permissions::from_mode(0o755)).unwrap();
    let host = authority.visits(authority.host()).env("ATOLL_ACME_DNS_HOOK", hook.display());
    let host = host.env("PROVIDER", folder.path().display()).start();
    wait_for_error(&host, WILDCARD, "ATOLL_ACME_DNS_HOOK failed: exit status: 3: no token");
    fs::write(token, "").unwrap();
    host.cli(&["certificates", "renew", WILDCARD]).ok();

    // The record shows only after the hook has ended, so the server has to wait for it.
    eventually("a look-up", || authority.dns.asked().contains(&format!("{ZONE}.")));
    let value = fs::read_to_string(&calls).unwrap().split(' ').nth(2).unwrap().to_owned();
    authority.dns.set_txt(ZONE, &[&value]);
    authority.wait_for(&host, HANDLE);
    assert_eq!(fs::read_to_string(calls).unwrap(), format!("present {ZONE}. {value} \ncleanup {ZONE}. {value} \n"));
}
